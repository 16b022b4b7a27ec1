"""A time x location x variable array that slides forward and takes in new series."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.observations import Observations, positions
from lagcast_core.window.rules import Aggregate

NEVER = np.iinfo(np.int64).max
BLOCK_CELLS = 1 << 21  # scratch arrays stay this small
_MAX_COUNT = np.iinfo(np.uint16).max
_MAX_FLOAT = np.finfo(np.float64).max


class Tensor:
    """Row r of `values` and `counts` is grid step `steps[r]`; column `p * M + m` is a series.

    A cell without readings has count 0 and is NaN, or zero from its series' `zero_since` on.
    Rows never move within a buffer, so views that were handed out keep their meaning.
    """

    def __init__(self, aggregate: Aggregate) -> None:
        self.aggregate = aggregate
        self.steps: Ints = np.empty(0, np.int64)
        self.locations: tuple[str, ...] = ()
        self.variables: tuple[str, ...] = ()
        self.first: Ints = np.empty(0, np.int64)  # step of each series' first reading
        self.last: Ints = np.empty(0, np.int64)
        self._zero_since: Ints = np.empty(0, np.int64)
        self._values: Floats = np.empty((0, 0))
        self._counts = np.empty((0, 0), np.uint16)
        self._top = 0

    @property
    def values(self) -> Floats:
        return self._values[self._top : self._top + len(self.steps)]

    @property
    def counts(self) -> NDArray[np.uint16]:
        return self._counts[self._top : self._top + len(self.steps)]

    def cube(self, rows: slice) -> Floats:
        """A read-only view of some rows, as T x P x M."""
        view = self.values[rows]
        view = view.reshape(len(view), len(self.locations), len(self.variables))
        view.flags.writeable = False
        return view

    def rows_of(self, steps: Ints) -> Ints:
        """The row of each step, or -1."""
        if not len(self.steps):
            return np.full(len(steps), -1)
        if int(self.steps[-1]) - int(self.steps[0]) < len(self.steps):
            inside = (steps >= self.steps[0]) & (steps <= self.steps[-1])
            return np.where(inside, steps - self.steps[0], -1)
        rows = np.minimum(np.searchsorted(self.steps, steps), len(self.steps) - 1)
        return np.where(self.steps[rows] == steps, rows, -1)

    def arrange(
        self, steps: Ints, locations: tuple[str, ...], variables: tuple[str, ...], most: int
    ) -> None:
        """Take on these rows and ids, keeping shared cells. Rows will not grow past `most`."""
        dropped = int(np.searchsorted(self.steps, steps[0])) if len(steps) else len(self.steps)
        kept = len(self.steps) - dropped
        slides = (
            (locations, variables) == (self.locations, self.variables)
            and self._top + dropped + len(steps) <= len(self._values)
            and np.array_equal(self.steps[dropped:], steps[:kept])
        )
        if slides:
            self._top, self.steps = self._top + dropped, steps
            self._clear(np.arange(kept, len(steps)))
        else:
            # Spare rows are not touched, so they take no memory until they are used.
            wanted = max(len(steps), most) if 16 * len(steps) > most else 8 * len(steps)
            capacity = wanted * 9 // 8 + 16
            self._move(steps, locations, variables, capacity)

    def write(self, rows: Observations, steps: Ints, *, single: bool) -> Ints:
        """Add ordered rows to empty cells. Returns the steps where they met earlier readings.

        Those must be made again with `rewrite`. `single` promises one row per cell.
        """
        series = self.columns_of(rows)
        known = _where(series >= 0)
        np.minimum.at(self.first, series[known], steps[known])
        np.maximum.at(self.last, series[known], steps[known])
        row = self.rows_of(steps)
        inside = _where((series >= 0) & (row >= 0))
        width = self._values.shape[1]
        cells, values = (row * width + series)[inside], rows.value[inside]
        counts: Ints | int = 1
        if not single:
            cells, slots = np.unique(cells, return_inverse=True)
            values, counts = _combine([(slots, values)], len(cells), self.aggregate)
        taken = self.counts.reshape(-1)[cells] > 0
        self.values.reshape(-1)[cells] = values
        self.counts.reshape(-1)[cells] = counts
        return np.unique(self.steps[cells[taken] // width])

    def rewrite(self, steps: Ints, chunks: Iterable[tuple[Observations, Ints]]) -> None:
        """Make some rising steps again from all of their rows, given in order with their steps."""
        width = self._values.shape[1]

        def placed(rows: Observations, row_steps: Ints) -> tuple[Ints, Floats]:
            series = self.columns_of(rows)
            keep = (series >= 0) & np.isin(row_steps, steps)
            return (np.searchsorted(steps, row_steps) * width + series)[keep], rows.value[keep]

        parts = (placed(rows, row_steps) for rows, row_steps in chunks)
        values, counts = _combine(parts, len(steps) * width, self.aggregate)
        rows, counts = self.rows_of(steps), counts.reshape(-1, width)
        self.values[rows] = np.where(counts > 0, values.reshape(-1, width), self._blank(steps))
        self.counts[rows] = counts

    def fill_zeros(self, since: Ints) -> None:
        """Make each series' empty cells zero from its step in `since` on, and NaN before."""
        changed = np.flatnonzero(since != self._zero_since)
        self._zero_since = since
        for series in self.blocks(changed, len(self.steps)):
            blank = self._blank(self.steps, series)
            self.values[:, series] = np.where(self.counts[:, series], self.values[:, series], blank)

    @staticmethod
    def blocks(items: Ints, cells_each: int) -> list[Ints]:
        size = max(1, BLOCK_CELLS // max(1, cells_each))
        return [items[start : start + size] for start in range(0, len(items), size)]

    def columns_of(self, rows: Observations) -> Ints:
        """Each row's column, or -1."""
        location = positions(rows.locations, self.locations)[rows.location].astype(np.int64)
        variable = positions(rows.variables, self.variables)[rows.variable]
        return np.where(
            (location >= 0) & (variable >= 0), location * len(self.variables) + variable, -1
        )

    def _blank(self, steps: Ints, series: Ints | slice = slice(None)) -> Floats:
        return np.where(steps[:, None] >= self._zero_since[series], 0.0, np.nan)

    def _clear(self, rows: Ints) -> None:
        for block in self.blocks(rows, self._values.shape[1]):
            self.values[block] = self._blank(self.steps[block])
            self.counts[block] = 0

    def _move(
        self, steps: Ints, locations: tuple[str, ...], variables: tuple[str, ...], capacity: int
    ) -> None:
        location = positions(locations, self.locations)[:, None].astype(np.int64)
        variable = positions(variables, self.variables)
        old = ((location >= 0) & (variable >= 0)).ravel()
        source = (location * len(self.variables) + variable).ravel()[old]

        def moved(array: NDArray[Any], fill: float) -> NDArray[Any]:
            if old.all():
                return array.take(source, axis=-1)
            result = np.full((*array.shape[:-1], len(old)), fill, array.dtype)
            result[..., old] = array[..., source]
            return result

        old_rows, values, counts = self.rows_of(steps), self.values, self.counts
        self.first, self.last = moved(self.first, NEVER), moved(self.last, -NEVER)
        self._zero_since = moved(self._zero_since, NEVER)
        self.steps, self.locations, self.variables, self._top = steps, locations, variables, 0
        self._values = np.empty((capacity, len(old)))
        self._counts = np.empty((capacity, len(old)), np.uint16)
        for block in self.blocks(np.flatnonzero(old_rows >= 0), len(old)):
            self._values[block] = moved(values[old_rows[block]], np.nan)
            self._counts[block] = moved(counts[old_rows[block]], 0)
        self._clear(np.flatnonzero(old_rows < 0))


def _where(keep: Bools) -> Bools | slice:
    """An index that copies nothing when everything is kept."""
    return slice(None) if keep.all() else keep


def _combine(
    parts: Iterable[tuple[Ints, Floats]], cells: int, aggregate: Aggregate
) -> tuple[Floats, Ints]:
    """Each cell's value and count. Adding one by one makes sums the same for any batching."""
    totals = np.full(cells, 0.0 if aggregate in ("mean", "sum") else np.nan)
    counts = np.zeros(cells, np.int64)
    with np.errstate(over="ignore"):
        for cell, value in parts:
            counts += np.bincount(cell, minlength=cells)
            if aggregate == "last":
                totals[cell] = value
            elif aggregate in ("min", "max"):
                (np.fmin if aggregate == "min" else np.fmax).at(totals, cell, value)
            else:
                np.add.at(totals, cell, value)
    if aggregate == "mean":
        totals /= np.maximum(counts, 1)
    return totals.clip(-_MAX_FLOAT, _MAX_FLOAT), np.minimum(counts, _MAX_COUNT)
