"""Finding the stored rows that a write takes the place of, so that it can be undone."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.limits import MAX_REPLACED_ROWS
from lagcast.store.change import Change
from lagcast.store.compaction import Edit
from lagcast.store.manifest import Segment
from lagcast.store.parts import Part, Selection, reading_hashes
from lagcast.store.snapshot import Snapshot
from lagcast.store.spans import spans_of, spans_without
from lagcast_core.arrays import Bools, Ints
from lagcast_core.errors import LimitError
from lagcast_core.observations import Observations


def replaced_readings(change: Change, rows: Observations, pending: Sequence[Part]) -> list[Part]:
    """Those of the rows' times and series. The `pending` batches are in the same commit."""
    hashes, found = reading_hashes(rows), []
    for part in chain(_around(Snapshot(change.stream, change.head), rows.time), pending):
        first, stop = rows.time.searchsorted(part.rows.time[[0, -1]] + [0, 1])
        if first < stop:
            found.append(part.where(are_among(part, hashes[first:stop])))
    return [Part.concat(found).by_time().last_sent()] if pending and found else found


def are_among(part: Part, hashes: Ints) -> Bools:
    """Which of its readings have one of these hashes."""
    return np.asarray(pc.is_in(pa.array(reading_hashes(part.rows)), pa.array(hashes)))


def count_among(parts: Sequence[Part], hashes: Ints) -> int:
    return sum(int(are_among(part, hashes).sum()) for part in parts)


def _around(snapshot: Snapshot, times: Ints) -> Iterator[Part]:
    """The stored rows, less the segments between those that have any of these rising times."""
    at, stop = 0, int(times[-1]) + 1
    while at < len(times) and (part := next(snapshot.read_parts(int(times[at]), stop), None)):
        yield part
        at = int(times.searchsorted(part.rows.time[-1], "right"))


def clear_period(change: Change, period: Selection, spared: Collection[int]) -> list[Part]:
    """Take these rows out of the segments, but for the `spared` batches'. The log must be empty."""
    edit, segments, cleared = Edit(change.stream, change.head, change), list[Segment](), []
    touched = {*edit.manifest.around(period).segments}
    if (count := sum(segment.rows for segment in touched)) > MAX_REPLACED_ROWS:
        raise LimitError(
            f"that period has {count:,} stored values, and one request may replace those of up "
            f"to {MAX_REPLACED_ROWS:,}; replace it in parts"
        )
    staying = []
    for segment in edit.manifest.segments:
        if segment in touched:
            part = edit.settle(edit.load(segment.pieces))
            going = period.matches(part.rows) & ~np.isin(part.sequence, list(spared))
            staying.append(spans_of(part.rows.take(~going)))
            if going.any():
                cleared.append(part.take(going))
                segments += edit.replace(segment.pieces, part.take(~going))
                continue
        segments.append(segment)
    if cleared and (spans := edit.spans()):
        # A series that goes on outside the period may keep a span that is now too long.
        spans = spans_of(Observations.concat([spans_without(spans, period), *staying]))
        before = change.head.segments
        removed = before.removed + sum(map(len, cleared))
        counts = {"removed": removed, "retractions": before.retractions + 1}
        edit.stage(segments, spans if segments else None, **counts)
    return cleared
