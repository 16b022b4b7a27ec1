"""Keeps a stream of dates on those dates when its time zone changes.

A date is stored as its midnight, so every row has to move. The change of settings only notes that
they must. `finish` moves them in commits of bounded size, and is run again if it was interrupted.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from msgspec import structs

from lagcast.reading.times.zones import DAYLIGHT_ZONES
from lagcast.store import models, uploads
from lagcast.store.change import Change
from lagcast.store.compaction import Edit, compact
from lagcast.store.contents import EXCLUSIONS, PAST
from lagcast.store.deletion import REWRITE_ROWS
from lagcast.store.head import DateZones, Head
from lagcast.store.keys import StoredStream
from lagcast.store.manifest import Segment
from lagcast.store.parts import Part, Selection
from lagcast.store.plans import PLANS
from lagcast.store.races import retrying
from lagcast.store.snapshot import Snapshot
from lagcast.store.spans import spans_of
from lagcast_core.arrays import Ints
from lagcast_core.observations import Observations
from lagcast_core.window.dates import are_dates, same_dates
from lagcast_core.window.rolling import NEVER


def note_new_zone(change: Change, before: str, zone: str) -> None:
    """With the change of settings: if every row is a date, they are all to move."""
    head, zones = change.head, None
    if head.clock == "utc":
        stored = Snapshot(change.stream, head).read()
        if all(are_dates(np.unique(rows.time), before).all() for rows in stored):
            older = head.config.date_zones.earlier if head.config.date_zones else ()
            zones = DateZones(zone, tuple(dict.fromkeys([before, *older])), moved_until=-NEVER)
    change.configure(date_zones=zones)


def note_stranded_dates(change: Change, first_zone: str, zone: str) -> None:
    """Release 0.1 left dates at the old zone's midnight, and stored later ones beside them.

    `first_zone` is the one that the stream had before any was stated. Another is believed only if
    the stream has dates in both, and all in that one were sent first: rows at 06:00 in Berlin are
    midnights in New York too.
    """
    candidates = list(dict.fromkeys([first_zone, "UTC", *DAYLIGHT_ZONES]))
    last_stranded, first_local = -1, NEVER
    for part in Snapshot(change.stream, change.head).read_parts():
        local = are_dates(part.rows.time, zone)
        stranded = np.unique(part.rows.time[~local])
        if not (candidates := [one for one in candidates if are_dates(stranded, one).all()]):
            return
        last_stranded = int(part.sequence.max(where=~local, initial=last_stranded))
        first_local = int(part.sequence.min(where=local, initial=first_local))
    believed = first_local < NEVER or candidates[0] in (first_zone, "UTC")
    if believed and 0 <= last_stranded < first_local:
        change.configure(date_zones=DateZones(zone, (candidates[0],), moved_until=-NEVER))


def on_own_dates(head: Head, rows: Observations) -> Observations:
    """New rows that are dates of an earlier zone, as in an old download, on the stream's dates."""
    if (zones := head.config.date_zones) is None or not head.rows or rows.clock != "utc":
        return rows
    times = _moved(rows.time, zones)
    return replace(rows, time=times) if are_dates(times, zones.zone).all() else rows


def note_times_of_day(change: Change, rows: Observations) -> None:
    """Once a row has one, the stream is no longer one of dates."""
    zones = change.config.date_zones
    if zones and not (change.has_rows and are_dates(rows.time, zones.zone).all()):
        change.configure(date_zones=None)


def is_due(head: Head) -> bool:
    return head.config.date_zones is not None and head.config.date_zones.moved_until is not None


def finish(stream: StoredStream) -> None:
    retrying(stream, lambda head: compact(stream, head))
    while not retrying(stream, lambda head: _commit_some(stream, head)):
        pass


def _commit_some(stream: StoredStream, head: Head) -> bool:
    """Whether that finished the job."""
    if (zones := head.config.date_zones) is None or zones.moved_until is None:
        return True
    edit = Edit(stream, head)
    done = [one for one in edit.manifest.segments if one.last <= zones.moved_until]
    to_do, rewritten, removed = list(edit.manifest.segments[len(done) :]), 0, 0
    for run in _runs(to_do.copy(), zones):
        pieces = [piece for segment in run for piece in segment.pieces]
        before = edit.settle(edit.load(pieces))
        times = _moved(before.rows.time, zones)
        moved = Part(replace(before.rows, time=times), before.sequence)
        # Where a date was stored in both zones, the row that was sent last wins.
        after = edit.settle([moved.take(np.lexsort((moved.sequence, times)))])
        done, to_do = done + edit.replace(pieces, after), to_do[len(run) :]
        rewritten, removed = rewritten + len(before), removed + len(before) - len(after)
        if rewritten >= REWRITE_ROWS:
            break
    change, spans, counts = edit.change, edit.spans(), head.segments
    if spans and not to_do:
        spans = spans_of(replace(spans, time=_moved(spans.time, zones)))
        _move_past_forecasts(change, zones)
        _move_plans(change, zones)
        _move_uploads(change, zones)
        _move_exclusions(change, zones)
    change.configure(
        date_zones=structs.replace(zones, moved_until=done[-1].last if to_do else None)
    )
    models.withdraw(change)
    # It counts as a retraction, so that every window is built afresh.
    counted = {"removed": counts.removed + removed, "retractions": counts.retractions + 1}
    edit.commit(done + to_do, spans, "attempt", "log", **counted)
    return not to_do


def _runs(segments: list[Segment], zones: DateZones) -> Iterator[list[Segment]]:
    """Segments that have to move together, as their times would otherwise overlap."""
    start = 0
    for stop, segment in enumerate(segments[1:], 1):
        edge = np.array([segments[stop - 1].last, segment.first])
        last, first = _moved(edge, zones)
        if last < min(first, segment.first):
            yield segments[start:stop]
            start = stop
    if segments:
        yield segments[start:]


def _move_past_forecasts(change: Change, zones: DateZones) -> None:
    tables = {}
    for kept in change.get(PAST):
        if (table := change.stream.table(PAST, kept)) is not None:
            origin, until = _moved(np.array([kept.origin, kept.until]), zones).tolist()
            table = _with_moved_times(table, zones)
            tables[PAST.relisted(kept, table, origin=origin, until=until)] = table
    by_origin = {kept.origin: kept for kept in tables}  # a date may have been one in both zones
    change.put_tables(PAST, [by_origin[origin] for origin in sorted(by_origin)], tables)


def _move_plans(change: Change, zones: DateZones) -> None:
    def moved(time: int) -> int:
        return int(_moved(np.array([time]), zones)[0])

    tables = {}
    for edition in change.get(PLANS):
        if (table := change.stream.table(PLANS, edition)) is not None:
            table, origin = _with_moved_times(table, zones), edition.origin
            overrides = tuple(
                structs.replace(one, start=moved(one.start), stop=moved(one.stop))
                for one in edition.overrides
            )
            changes = {"origin": None if origin is None else moved(origin), "overrides": overrides}
            tables[PLANS.relisted(edition, table, **changes)] = table
    change.put_tables(PLANS, list(tables), tables)


def _move_exclusions(change: Change, zones: DateZones) -> None:
    moved = []
    for exclusion in change.get(EXCLUSIONS):
        start, stop = _moved(np.array([exclusion.start, exclusion.stop]), zones).tolist()
        moved.append(replace(exclusion, start=start, stop=stop))
    if moved:
        change.put(EXCLUSIONS, moved)


def _move_uploads(change: Change, zones: DateZones) -> None:
    def moved(part: Part) -> Part:
        return Part(replace(part.rows, time=_moved(part.rows.time, zones)), part.sequence).by_time()

    before, after = uploads.listed(change.stream, change.head), []
    for upload in before:
        first, last = _moved(np.array([upload.first, upload.last]), zones).tolist()
        upload = uploads.rewritten(change, upload, Selection(), moved)
        after.append(structs.replace(upload, first=first, last=last))
    uploads.put(change, before, after)


def _with_moved_times(table: pa.Table, zones: DateZones) -> pa.Table:
    times = pa.array(_moved(table["time"].to_numpy(), zones))
    return table.set_column(table.column_names.index("time"), "time", times)


def _moved(times: Ints, zones: DateZones) -> Ints:
    return same_dates(times, zones.earlier, zones.zone)
