"""A cache of the stored rows as cells on one grid. It reads from the source whatever it lacks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.observations import Observations
from lagcast_core.window.aggregation import BinnedRows, SparseCells, aggregate_by_step, to_cells
from lagcast_core.window.grid import Grid
from lagcast_core.window.rolling import NEVER, RollingArray
from lagcast_core.window.rules import Aggregate
from lagcast_core.window.series import UNKNOWN, SeriesIndex
from lagcast_core.window.source import RowSource, newest_first
from lagcast_core.window.steps import HOUR

_NOTHING: Ints = np.empty(0, np.int64)


class StepCounts(NamedTuple):
    """The steps that hold data, rising, and how many series and readings each has."""

    steps: Ints = _NOTHING
    series: Ints = _NOTHING
    readings: Ints = _NOTHING

    def take(self, index: Ints | Bools | slice) -> "StepCounts":
        return StepCounts(self.steps[index], self.series[index], self.readings[index])

    def until(self, step: int) -> "StepCounts":
        return self.take(slice(np.searchsorted(self.steps, step, "right")))

    def plus(self, parts: list[SparseCells]) -> "StepCounts":
        added = [(cells.steps, cells.sizes, cells.readings) for cells in parts]
        steps, series, readings = map(np.concatenate, zip(self, *added, strict=True))
        if not len(steps) or (steps[1:] > steps[:-1]).all():
            return StepCounts(steps, series, readings)
        order = np.argsort(steps, kind="stable")
        steps = steps[order]
        starts = np.flatnonzero(np.append(True, steps[1:] != steps[:-1]))
        return StepCounts(
            steps[starts], *(np.add.reduceat(a[order], starts) for a in (series, readings))
        )


class Buffer:
    """The cells of the newest steps: a dense `array` for the window, and sparse ones on their way.

    New cells wait in sparse form until `arrange` says which of them make up the array. Those after
    the step `top` go on waiting, so rows far ahead cost no more than their own size. `per_step` and
    `series` describe every stored row from the step `since` on, whether or not it is in the array.
    """

    def __init__(
        self,
        source: RowSource,
        pick: Callable[[Observations], Observations],
        grid: Grid,
        aggregate: Aggregate,
        categories: tuple[str, ...] = (),
    ) -> None:
        """`pick` gives the rows that belong in this buffer, ordered.

        Of the variables in `categories`, a step has its last row and no aggregate.
        """
        self._categories = categories
        self._source, self._pick, self.grid, self._aggregate = source, pick, grid, aggregate
        # On a wall clock, a repeated hour can put rows outside their step's span.
        self._margin = 0 if grid.frame == "UTC" else HOUR
        self.clear()

    def clear(self) -> None:
        self.since, self.top = NEVER, -NEVER
        self.per_step, self.series, self.array = StepCounts(), SeriesIndex(), RollingArray()
        self.columns, self.ids = self.series.sort(_NOTHING)  # the array's series
        self._waiting: list[SparseCells] = []
        self._stale: list[Ints] = []

    def add(self, rows: Observations) -> None:
        """Take in picked rows that the source holds. Seeing them twice does no harm."""
        steps = self.grid.index(rows.time)
        if not (wanted := steps >= self.since).all():
            rows, steps = rows.take(wanted).trimmed(), steps[wanted]
        if not len(rows):
            return
        series = self.series.number(rows)
        self.series.before_upload[series] = UNKNOWN
        # A cell that may already have had readings is read again, as these may replace them.
        met = self.series.newest[series] >= self._start_of(steps)
        if met.any():
            self._stale.append(np.unique(steps[met]))
        self._hold(list(self._cells([self._binned(rows, steps, series)])))

    def cover(self, enough: Callable[[StepCounts], bool]) -> None:
        """Bring `per_step` up to date, and read back until it is long `enough` or has all steps."""
        if self._stale:
            self._read_again(np.unique(np.concatenate(self._stale)))
            self._stale = []
        if self.since == -NEVER or (self.since < NEVER and enough(self.per_step)):
            return
        first, last = self._source.extent() or (0, 0)
        extent = self.grid.index_of(first), self.grid.index_of(last)
        for start, parts in newest_first(self.read, extent, self.since):
            self.since = start
            self._hold(parts)
            if enough(self.per_step):
                return

    def admit(self, top: int) -> None:
        """Let the cells up to this step count in their series' first and last. It may not fall."""
        self.top = top
        for cells in self._waiting:
            admitted = cells.within(cells.steps <= top)
            self.series.admit(admitted.step, admitted.series)

    def steps_ahead(self) -> Ints:
        """By series: how many steps after `top` it has readings in."""
        ahead = [c.within(c.steps > self.top).series for c in self._waiting]
        return np.bincount(np.concatenate([_NOTHING, *ahead]), minlength=len(self.series))

    def block(self, steps: Ints, series: Ints, capacity: int = 0) -> RollingArray:
        """A copy of some rising steps of some series."""
        self._recover(steps, series)
        columns = self._positions_in(self.columns)[series]
        block = self.array.copy(steps, columns, max(capacity, len(steps)))
        self._write(block, series)
        return block

    def arrange(self, steps: Ints, chosen: Bools, most: int) -> None:
        """Make `array` these steps, up to `top`, of the chosen series. It may grow to `most`."""
        series = self.series
        same = np.count_nonzero(chosen) == len(self.columns) and chosen[self.columns].all()
        if same and self.array.slide(steps):
            self._recover(steps, self.columns)
            self._write(self.array, self.columns)
        else:
            columns, ids = (self.columns, self.ids) if same else series.sort(np.flatnonzero(chosen))
            wanted = max(len(steps), most) if 16 * len(steps) > most else 8 * len(steps)
            self.array = self.block(steps, columns, wanted * 9 // 8 + 16)
            self.columns, self.ids = columns, ids
        series.dropped = np.where(chosen, np.minimum(series.last, steps[0] - 1), series.last)
        self._keep_waiting(lambda held: held > self.top)
        if len(self._waiting) > 1:
            self._waiting = [SparseCells.join(self._waiting)]

    def release(self, since: int) -> None:
        """Stop following the steps before this one, which `array` must not hold."""
        if since > self.since:
            self.since, self.per_step = since, self.per_step.take(self.per_step.steps >= since)
            self._prune(since)

    def forget(self, before: int) -> None:
        """The rows before this time have been deleted."""
        step, held = self.grid.index_of(before), self.array.steps
        if self.grid.start_of(step) != before or not (held >= step).any():
            self.clear()
        elif self.since <= step:
            self.since, self.per_step = -NEVER, self.per_step.take(self.per_step.steps >= step)
            self.array.slide(held[held >= step])
            self._keep_waiting(lambda steps: steps >= step)
            self.series.last[self.series.last < step] = -NEVER
            self.series.newest[self.series.newest < before] = -NEVER
            self._prune(step)

    def columns_of(self, rows: Observations) -> Ints:
        """Each row's column in `array`, or -1."""
        return self._positions_in(self.columns)[self.series.find(rows)]

    def _positions_in(self, numbers: Ints) -> Ints:
        """By series: where it stands among `numbers`, or -1. So does the series -1."""
        positions = np.full(len(self.series) + 1, -1)
        positions[numbers] = np.arange(len(numbers))
        return positions

    def _prune(self, since: int) -> None:
        """Drop the series that have no row from this step on, once that is worth the work."""
        gone = self.series.newest < self._start_of(np.array([since]))
        gone[self.columns] = False
        if 4 * np.count_nonzero(gone) > len(gone):
            numbers = self.series.keep(~gone)
            self.columns = numbers[self.columns]
            self._waiting = [replace(c, series=numbers[c.series]) for c in self._waiting]

    def _write(self, array: RollingArray, series: Ints) -> None:
        columns = self._positions_in(series)
        for cells in self._waiting:
            if ((rows := array.rows_of(cells.steps)) >= 0).any():
                rows = rows.repeat(cells.sizes)
                array.write(rows, columns[cells.series], cells.values, cells.counts)

    def _recover(self, steps: Ints, series: Ints) -> None:
        """Read the cells that were dropped, as those of a series that is back after a long time."""
        first, dropped = self.series.first, self.series.dropped
        series = series[(dropped[series] >= steps[0]) & (first[series] <= dropped[series])]
        if len(series):
            start, filled = max(first[series].min(), steps[0]), self.per_step.steps
            self._read_again(filled[(filled >= start) & (filled <= dropped[series].max())])
            dropped[series] = steps[0] - 1

    def _read_again(self, steps: Ints) -> None:
        """Replace what is held of some filled steps, which must rise."""
        rows = np.searchsorted(self.per_step.steps, steps)
        runs = np.split(steps, np.flatnonzero(np.diff(rows) > 16) + 1) if len(steps) else []
        read = (cells for run in runs for cells in self.read(int(run[0]), int(run[-1]) + 1))
        parts = [cells.within(np.isin(cells.steps, steps)) for cells in read]
        self._keep_waiting(lambda held: ~np.isin(held, steps))
        self.per_step = self.per_step.take(~np.isin(self.per_step.steps, steps))
        self._hold(parts)

    def _keep_waiting(self, wanted: Callable[[Ints], Bools]) -> None:
        kept = (cells.within(wanted(cells.steps)) for cells in self._waiting)
        self._waiting = [cells for cells in kept if len(cells)]

    def _hold(self, parts: list[SparseCells]) -> None:
        parts = [cells for cells in parts if len(cells)]
        self._waiting += parts
        self.per_step = self.per_step.plus(parts)

    def read(self, start: int, stop: int) -> Iterator[SparseCells]:
        """The cells of the steps from `start` up to `stop`."""

        def binned() -> Iterator[BinnedRows]:
            for rows in map(self._pick, self._source.read(*self._times(start, stop))):
                steps = self.grid.index(rows.time)
                if not (inside := (steps >= start) & (steps < stop)).all():
                    rows, steps = rows.take(inside), steps[inside]
                if len(rows):
                    yield self._binned(rows, steps, self.series.number(rows))

        return self._cells(binned())

    def read_uploads(self, start: int, stop: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Each row's step, series and upload number, for the known series in these steps."""
        for rows, upload in self._source.read_uploads(*self._times(start, stop)):
            steps, series = self.grid.index(rows.time), self.series.find(rows)
            if (wanted := (steps >= start) & (steps < stop) & (series >= 0)).any():
                yield steps[wanted], series[wanted], upload[wanted]

    def _times(self, start: int, stop: int) -> tuple[int, int]:
        first, last = self.grid.starts(np.array([start, stop])).tolist()
        return max(first - self._margin, -NEVER), min(last + self._margin, NEVER)

    def _binned(self, rows: Observations, steps: Ints, series: Ints) -> BinnedRows:
        np.maximum.at(self.series.newest, series, rows.time)
        return BinnedRows(steps, series, rows.value, np.broadcast_to(np.int64(1), len(rows)))

    def _cells(self, chunks: Iterable[BinnedRows]) -> Iterator[SparseCells]:
        def is_category(series: Ints) -> Bools:
            return np.isin(
                self.series.variable[series], self.series.variables.find(self._categories)
            )

        only_last = is_category if self._categories else None
        parts = aggregate_by_step(chunks, self._aggregate, bool(self._margin), only_last)
        return (to_cells(part, self._aggregate) for part in parts)

    def _start_of(self, steps: Ints) -> Ints:
        """No row of a step is earlier than this."""
        return np.maximum(self.grid.starts(steps), self._margin + 1 - NEVER) - self._margin
