"""Where a window finds the stored rows."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from lagcast_core.observations import Observations

CHUNK_ROWS = 1 << 20


class Source(Protocol):
    """All rows of a stream. It may be ahead of the batches a window has seen, but never behind."""

    def extent(self) -> tuple[int, int] | None:
        """Times at or before the first row and at or after the last one; None without rows."""
        ...

    def read(self, start: int, stop: int) -> Iterable[Observations]:
        """The rows with `start <= time < stop`, without those replaced or deleted.

        Chunks are of bounded size and follow each other in time; within one, rows of the same
        identity stand as they were sent.
        """
        ...


class MemorySource:
    """A table in memory, of which a replay shows the first `visible` rows in time order."""

    def __init__(self, rows: Observations, *, events: bool = False) -> None:
        self.rows = rows.ordered(keep_repeats=events)
        self.visible = len(self.rows)

    def extent(self) -> tuple[int, int] | None:
        times = self.rows.time[: self.visible]
        return (int(times[0]), int(times[-1])) if self.visible else None

    def read(self, start: int, stop: int) -> Iterator[Observations]:
        first, end = np.searchsorted(self.rows.time[: self.visible], [start, stop])
        return self.rows.take(slice(first, end)).chunks(CHUNK_ROWS)
