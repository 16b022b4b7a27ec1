"""Where a window finds the stored rows."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Protocol, TypeVar

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.observations import Observations
from lagcast_core.window.rolling import NEVER

CHUNK_ROWS = 1 << 20
_MIN_ROWS = 1 << 12

Chunk = TypeVar("Chunk", bound=Sized)


class RowSource(Protocol):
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

    def read_uploads(self, start: int, stop: int) -> Iterable[tuple[Observations, Ints]]:
        """The rows of `read` in time order, with the number of the upload that brought each row.

        Later uploads have higher numbers. A source that does not know them gives nothing.
        """
        ...


class MemorySource:
    """A table in memory."""

    def __init__(self, rows: Observations, *, events: bool = False) -> None:
        self.rows = rows.ordered(keep_repeats=events)

    def extent(self) -> tuple[int, int] | None:
        times = self.rows.time
        return (int(times[0]), int(times[-1])) if len(times) else None

    def read(self, start: int, stop: int) -> Iterator[Observations]:
        first, end = np.searchsorted(self.rows.time, [start, stop])
        return self.rows.take(slice(first, end)).chunks(CHUNK_ROWS)

    def read_uploads(self, start: int, stop: int) -> Iterable[tuple[Observations, Ints]]:
        return ()


def newest_first(
    read: Callable[[int, int], Iterable[Chunk]], extent: tuple[int, int] | None, stop: int
) -> Iterator[tuple[int, list[Chunk]]]:
    """Walk back from `stop`, giving each span's start and chunks. The last start is -NEVER.

    Spans adapt to the rows they meet, so a caller that stops early has read little more than it
    needed, and one row decades away from the rest costs only a few empty reads.
    """
    first, last = extent or (stop, stop)
    end, total = min(stop, last + 1), 0
    span = (end - first) // 1024 + 1
    while stop > -NEVER:
        start = end - span if end - span > first else -NEVER
        chunks, rows = [], 0
        for chunk in read(start, stop):
            if rows > 4 * CHUNK_ROWS and span > 1:  # too many to hold: try a shorter span
                span = max(1, min(span, end - first) // 8)
                break
            chunks.append(chunk)
            rows += len(chunk)
        else:
            yield start, chunks
            stop = end = start
            total += rows
            wanted = min(max(total // 8, _MIN_ROWS), CHUNK_ROWS)
            span = max(1, min(16 * span, span * wanted // max(rows, 1)))
