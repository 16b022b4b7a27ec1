"""The list of a stream's compacted rows: segments of disjoint time, each made of a few pieces."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from lagcast.store.parts import Part, Selection


class SegmentPiece(Struct, frozen=True):
    """A stored part in time order. Unless it holds events, no reading stands in it twice."""

    key: str
    first: int
    last: int
    rows: int
    sequence: int  # the highest among its rows


class Segment(Struct, frozen=True):
    """Oldest piece first: a reading in a later piece replaces one in an earlier piece."""

    pieces: tuple[SegmentPiece, ...]

    @property
    def first(self) -> int:
        return min(piece.first for piece in self.pieces)

    @property
    def last(self) -> int:
        return max(piece.last for piece in self.pieces)

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)


class Manifest(Struct, frozen=True):
    segments: tuple[Segment, ...] = ()
    spans: str | None = None  # the key of the part that `spans.py` describes

    def pieces(self) -> list[SegmentPiece]:
        return [piece for segment in self.segments for piece in segment.pieces]

    def around(self, times: Selection) -> "Manifest":
        """Without the segments that lie wholly outside these times."""
        low, high = 0, len(self.segments)
        if times.start is not None:
            low = bisect_left(self.segments, times.start, key=lambda segment: segment.last)
        if times.stop is not None:
            high = bisect_left(self.segments, times.stop, key=lambda segment: segment.first)
        return Manifest(self.segments[low:high])

    def place(
        self, parts: Sequence[Part]
    ) -> Iterator[tuple[tuple[SegmentPiece, ...], Part | None]]:
        """Each segment's pieces with its share of the rows, those before the next segment."""
        groups = [segment.pieces for segment in self.segments] or [()]
        if not parts:
            yield from ((pieces, None) for pieces in groups)
            return
        rows = Part.concat(parts).by_time()
        starts = np.array([segment.first for segment in self.segments[1:]], np.int64)
        edges = [0, *np.searchsorted(rows.rows.time, starts), len(rows)]
        for pieces, start, stop in zip(groups, edges, edges[1:], strict=False):
            yield pieces, rows.take(slice(start, stop)) if stop > start else None
