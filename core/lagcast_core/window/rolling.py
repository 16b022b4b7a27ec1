"""A steps x series array that slides forward."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagcast_core.arrays import Floats, Ints

NEVER = np.iinfo(np.int64).max  # later than any step or time; -NEVER is earlier than any
_BLOCK_CELLS = 1 << 21  # scratch arrays stay this small

Counts = NDArray[np.uint16]


class RollingArray:
    """Row r of `values` and `counts` is grid step `steps[r]`, and each column is a series.

    A cell without readings has count 0 and is NaN, or zero once `fill_zeros` says so. Rows never
    move within the storage, so views that were handed out keep their meaning.
    """

    def __init__(self, width: int = 0, capacity: int = 0) -> None:
        self.steps: Ints = np.empty(0, np.int64)
        self._zero_since: Ints = np.full(width, NEVER)
        # Spare rows are not touched, so they take no memory until they are used.
        self._values: Floats = np.empty((capacity, width))
        self._counts: Counts = np.empty((capacity, width), np.uint16)
        self._offset = 0  # of row 0 in the storage

    @property
    def values(self) -> Floats:
        return self._values[self._offset : self._offset + len(self.steps)]

    @property
    def counts(self) -> Counts:
        return self._counts[self._offset : self._offset + len(self.steps)]

    def rows_of(self, steps: Ints) -> Ints:
        """The row of each step, or -1."""
        if not len(self.steps):
            return np.full(len(steps), -1)
        rows = np.minimum(np.searchsorted(self.steps, steps), len(self.steps) - 1)
        return np.where(self.steps[rows] == steps, rows, -1)

    def slide(self, steps: Ints) -> bool:
        """Take on these steps in place, if they only drop old ones and add new ones; else False."""
        dropped = int(np.searchsorted(self.steps, steps[0]))
        kept = len(self.steps) - dropped
        fits = self._offset + dropped + len(steps) <= len(self._values)
        if not fits or not np.array_equal(self.steps[dropped:], steps[:kept]):
            return False
        self._offset, self.steps = self._offset + dropped, steps
        self._clear(np.arange(kept, len(steps)))
        return True

    def copy(self, steps: Ints, columns: Ints, capacity: int) -> "RollingArray":
        """A new array of these steps and columns. A column of -1, or an unknown step, is empty."""
        new = columns < 0

        def chosen(array: NDArray[Any], fill: float) -> NDArray[Any]:
            result = array.take(columns, axis=-1)
            result[..., new] = fill
            return result

        copy, rows = RollingArray(len(columns), capacity), np.full(len(steps), -1)
        copy.steps = steps
        if not new.all():
            rows, copy._zero_since = self.rows_of(steps), chosen(self._zero_since, NEVER)
        for block in blocks_of(np.flatnonzero(rows >= 0), max(len(columns), len(self._zero_since))):
            copy.values[block] = chosen(self.values[rows[block]], np.nan)
            copy.counts[block] = chosen(self.counts[rows[block]], 0)
        copy._clear(np.flatnonzero(rows < 0))
        return copy

    def write(self, rows: Ints, columns: Ints, values: Floats, counts: Counts) -> None:
        """Set single cells, but for those whose row or column is -1."""
        inside = (rows >= 0) & (columns >= 0)
        keep = slice(None) if inside.all() else inside
        cells = (rows * len(self._zero_since) + columns)[keep]
        self.values.reshape(-1)[cells] = values[keep]
        self.counts.reshape(-1)[cells] = counts[keep]

    def first_rows(self, earliest: Ints) -> Ints:
        """Each column's first row with a reading, searched for from its step in `earliest` on."""
        rows = np.searchsorted(self.steps, earliest)
        columns, stride = np.arange(len(rows)), 1  # most are found at once, so start small
        while len(columns := columns[rows[columns] < len(self.steps)]):
            ahead = np.minimum(rows[columns] + np.arange(stride)[:, None], len(self.steps) - 1)
            seen = self.counts[ahead, columns] > 0
            found = seen.any(axis=0)
            rows[columns] += np.where(found, seen.argmax(axis=0), stride)
            columns = columns[~found]
            stride = min(4 * stride, _BLOCK_CELLS // max(len(columns), 1) + 1)
        return rows

    def fill_zeros(self, since: Ints) -> None:
        """Make each series' empty cells zero from its step in `since` on, and NaN before."""
        before, after = (np.maximum(each, self.steps[0]) for each in (self._zero_since, since))
        changed, self._zero_since = np.flatnonzero(before != after), since
        for series in blocks_of(changed, len(self.steps)):
            rows = slice(np.searchsorted(self.steps, np.maximum(before, after)[series].max()))
            values, counts = self.values[rows], self.counts[rows]
            blank = self._blank(self.steps[rows], series)
            values[:, series] = np.where(counts[:, series], values[:, series], blank)

    def _blank(self, steps: Ints, series: Ints | slice = slice(None)) -> Floats:
        return np.where(steps[:, None] >= self._zero_since[series], 0.0, np.nan)

    def _clear(self, rows: Ints) -> None:
        for block in blocks_of(rows, len(self._zero_since)):
            self.values[block] = self._blank(self.steps[block])
            self.counts[block] = 0


def blocks_of(items: Ints, cells_each: int) -> list[Ints]:
    """Split `items` so that a scratch array with `cells_each` for each item stays small."""
    size = max(1, _BLOCK_CELLS // max(1, cells_each))
    return [items[start : start + size] for start in range(0, len(items), size)]
