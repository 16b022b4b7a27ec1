"""What a writer remembers of a stream, to count replaced readings without reading it all."""

from dataclasses import dataclass, field, replace

import numpy as np

from lagcast.store.head import Head
from lagcast.store.keys import StoredStream
from lagcast.store.manifest import SegmentPiece
from lagcast.store.parts import Part, distinct, reading_hashes, series_hashes
from lagcast.store.spans import SpanIndex
from lagcast_core.arrays import Bools, Ints
from lagcast_core.observations import Observations

MAX_RUNS = 8


class Run:
    """The readings of one batch or a few, between two times."""

    def __init__(self, first: int, last: int, readings: Observations | Ints) -> None:
        self.first, self.last, self._readings = first, last, readings

    def __len__(self) -> int:
        return len(self._readings)

    @classmethod
    def of(cls, part: Part) -> "Run":
        """Of rows in time order. If no reading stands in them twice, their hashes can wait."""
        rows = part.rows
        readings = rows if part.settled else distinct(reading_hashes(rows))
        return cls(int(rows.time[0]), int(rows.time[-1]), readings)

    def hashes(self) -> Ints:
        """Sorted. They are needed only once another run overlaps this one."""
        if isinstance(readings := self._readings, Observations):
            readings = self._readings = distinct(reading_hashes(readings))
        return readings


@dataclass(frozen=True)
class ReadingIndex:
    """A stream up to `sequence`. Immutable, so that a failed commit leaves nothing to undo."""

    layout: tuple[str, str | None, int]
    sequence: int
    series: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # sorted hashes
    log: tuple[Run, ...] = ()
    pieces: tuple[SegmentPiece, ...] = ()
    last_compacted: int = 0
    spans: SpanIndex | None = None

    @classmethod
    def at(cls, stream: StoredStream, head: Head, earlier: "ReadingIndex | None") -> "ReadingIndex":
        layout = head.history, head.segments.manifest, head.segments.sequence
        known = earlier
        if known is None or known.layout != layout or known.sequence > head.sequence:
            known = cls(layout, head.segments.sequence)
            manifest = stream.manifest(head)
            if manifest.spans:
                spans = stream.parts(head, [manifest.spans])[0].rows
                known = replace(
                    known,
                    series=series_in(spans),
                    pieces=tuple(manifest.pieces()),
                    last_compacted=manifest.segments[-1].last,
                    spans=SpanIndex(spans),
                )
        for part in stream.log(head, known.sequence):
            known = known.plus(series_in(part.rows), Run.of(part))
        return known

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        spans = 150 * len(self.series) if self.spans else 0
        return spans + self.series.nbytes + 8 * sum(map(len, self.log))

    def plus(self, series: Ints, run: Run) -> "ReadingIndex":
        """After one more batch."""
        log = [*self.log, run]
        # Merging neighbours of like size keeps both the runs and the copying few.
        while len(log) > MAX_RUNS:
            sizes = [*map(len, log)]
            at = min(range(len(log) - 1), key=lambda at: sizes[at] + sizes[at + 1])
            a, b = log[at : at + 2]
            hashes = np.sort(np.concatenate([a.hashes(), b.hashes()]), kind="stable")
            log[at : at + 2] = [Run(min(a.first, b.first), max(a.last, b.last), hashes)]
        if np.array_equal(self.series, series):
            series = self.series
        elif len(self.series):
            new = series[~_contains(self.series, series)]
            series = (
                np.insert(self.series, self.series.searchsorted(new), new)
                if len(new)
                else self.series
            )
        return replace(self, sequence=self.sequence + 1, series=series, log=tuple(log))

    def count_new(self, stream: StoredStream, head: Head, rows: Observations, run: Run) -> int:
        """How many distinct readings among `rows` the stream does not hold."""
        overlapping = [one for one in self.log if one.first <= run.last and run.first <= one.last]
        is_late = self.spans is not None and run.first <= self.last_compacted
        if not (overlapping or is_late):
            return len(run)
        new = run.hashes()
        for logged in overlapping:
            new = new[~_contains(logged.hashes(), new)]
        if self.spans is None or not is_late or not len(new):
            return len(new)
        suspects = np.flatnonzero(self.spans.covers(rows))
        if not len(suspects):
            return len(new)
        suspects = suspects[np.argsort(rows.time[suspects])]
        time, hashes = rows.time[suspects], reading_hashes(rows)[suspects]
        held = np.zeros(len(hashes), bool)
        first, last = int(time[0]), int(time[-1])
        for piece in [p for p in self.pieces if p.first <= last and first <= p.last]:
            within = slice(time.searchsorted(piece.first), time.searchsorted(piece.last, "right"))
            if not held[within].all():
                held[within] |= _contains(stream.hashes(head, piece), hashes[within])
        return len(new) - int(_contains(new, distinct(hashes[held])).sum())


def _contains(ordered: Ints, wanted: Ints) -> Bools:
    found: Bools = ordered.take(ordered.searchsorted(wanted), mode="clip") == wanted
    return found


def series_in(rows: Observations) -> Ints:
    """Sorted hashes."""
    if (possible := len(rows.locations) * len(rows.variables)) < len(rows) // 4:
        present = np.zeros(possible, bool)  # which spares sorting a hash for every row
        present[rows.series if len(rows.variables) > 1 else rows.location] = True
        location, variable = np.divmod(np.flatnonzero(present), len(rows.variables))
        rows = replace(rows, location=location, variable=variable)
    return distinct(series_hashes(rows))
