"""Which of a file's events a stream already holds, as when the file has grown since its last load.

Events have no identity, so equal rows may be the same events or others. The whole overlap tells.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pyarrow.parquet import read_metadata

from lagcast.reading import ReadOptions, read_file
from lagcast.store.parts import reading_marks
from lagcast.tables import spell_time
from lagcast_client import Stream
from lagcast_core.arrays import Bools, Ints
from lagcast_core.errors import InputError
from lagcast_core.observations import Clock, Observations
from lagcast_core.window.rolling import NEVER


@dataclass
class Scope:
    """The times and ids that some rows touch."""

    clock: Clock = "utc"
    first: int = NEVER
    last: int = -NEVER
    locations: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)

    def widen(self, rows: Observations) -> None:
        self.clock = rows.clock
        self.first = int(rows.time.min(initial=self.first))
        self.last = int(rows.time.max(initial=self.last))
        self.locations.update(rows.locations)
        self.variables.update(rows.variables)


class Overlap:
    """The stored events within a file's scope. Values known ahead are not events."""

    def __init__(self, stream: Stream, file: Scope, known_ahead: Collection[str]) -> None:
        self._variables, self._stored = file.variables - set(known_ahead), Scope()
        marks = [np.empty(0, np.int64)]
        for rows in _download(stream, file):
            rows = rows.take(rows.matches(locations=file.locations, variables=self._variables))
            self._stored.widen(rows)
            marks.append(_marks(rows))
        self._marks = np.concatenate(marks)
        self._marks.sort()

    def __len__(self) -> int:
        return len(self._marks)

    def is_repeated_by(self, batches: Iterable[Observations]) -> bool:
        """Whether the file holds the stored events themselves. An unclear case is an error."""
        first, last = self._stored.first, self._stored.last
        matched = new = new_within = 0
        stored_come_first = True  # as after an interrupted load
        for rows, held in self._compare(batches):
            fresh = ~held & rows.matches(variables=self._variables)
            stored_come_first &= not (held & (new + fresh.cumsum() > 0)).any()
            matched, new = matched + int(held.sum()), new + int(fresh.sum())
            new_within += int((fresh & (first < rows.time) & (rows.time < last)).sum())
        if 2 * matched <= len(self):
            return False
        continued = first < last and (stored_come_first or not new_within)
        if matched == len(self) and (continued or not new):
            return True
        raise InputError(
            f"{matched:,} of the file's {matched + new:,} events equal events that the stream "
            "holds. Give --overlap skip if they are the same ones, or --overlap add if they are not"
        )

    def removed_from(self, batches: Iterable[Observations]) -> Iterator[Observations]:
        return (rows.take(~held) for rows, held in self._compare(batches))

    def _compare(self, batches: Iterable[Observations]) -> Iterator[tuple[Observations, Bools]]:
        """Each batch, and which of its rows are stored. A stored event matches one row."""
        used = np.zeros(len(self), np.int32)  # counted at the first of each run of equal marks
        for rows in batches:
            marks = _marks(rows)
            order = np.argsort(marks, kind="stable")
            marks = marks[order]
            start, stop = (np.searchsorted(self._marks, marks, side) for side in ("left", "right"))
            turn = np.arange(len(marks)) - np.searchsorted(marks, marks)
            found = np.flatnonzero(start < stop)
            found = found[turn[found] + used[start[found]] < (stop - start)[found]]
            np.add.at(used, start[found], 1)
            held = np.zeros(len(rows), bool)
            held[order[found]] = True
            yield rows, held


def _download(stream: Stream, scope: Scope) -> Iterator[Observations]:
    start, end = (spell_time(time, scope.clock, "UTC") for time in (scope.first, scope.last))
    options = ReadOptions(time_format="steps" if scope.clock == "steps" else None)
    with TemporaryDirectory() as folder:
        path = Path(folder, "stored.parquet")
        stream.download_observations(path, start=start, end=end)
        if read_metadata(path).num_rows:
            yield from (batch.observations for batch in read_file(path, options))


def _marks(rows: Observations) -> Ints:
    """A 64-bit hash of each whole row."""
    marks = reading_marks(rows)
    return (marks ^ marks >> 31) * 0x2545F4914F6CDD1D + rows.value.view(np.int64)
