"""A cache of the stored rows as cells on one grid. It reads from the source whatever it lacks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.observations import Observations
from lagcast_core.window.aggregation import (
    BinnedRows,
    SparseCells,
    aggregate_by_step,
    run_starts,
    to_cells,
)
from lagcast_core.window.grid import Grid
from lagcast_core.window.rolling import NEVER, RollingArray
from lagcast_core.window.rules import Aggregate
from lagcast_core.window.series import UNKNOWN, SeriesIndex
from lagcast_core.window.source import RowSource, newest_first
from lagcast_core.window.steps import HOUR

_NOTHING: Ints = np.empty(0, np.int64)
_READ_ACROSS = 16  # steps that are this near each other are fetched in one read


class StepCounts(NamedTuple):
    """The filled steps, rising, and how many series and readings each has."""

    steps: Ints = _NOTHING
    series: Ints = _NOTHING
    readings: Ints = _NOTHING

    def take(self, index: Ints | Bools | slice) -> "StepCounts":
        return StepCounts(self.steps[index], self.series[index], self.readings[index])

    def until(self, step: int) -> "StepCounts":
        return self.take(slice(np.searchsorted(self.steps, step, "right")))

    def plus(self, parts: list[SparseCells]) -> "StepCounts":
        """These counts with those of further cells added."""
        added = [(cells.steps, cells.sizes, cells.readings) for cells in parts]
        steps, series, readings = map(np.concatenate, zip(self, *added, strict=True))
        if not len(steps) or (steps[1:] > steps[:-1]).all():
            return StepCounts(steps, series, readings)
        order = np.argsort(steps, kind="stable")
        steps = steps[order]
        starts = run_starts(steps)
        return StepCounts(
            steps[starts], *(np.add.reduceat(a[order], starts) for a in (series, readings))
        )


class Buffer:
    """The cells of the newest steps: a dense `array` for the window, and sparse ones on their way.

    New cells are pending, in sparse form, until `arrange` says which of them make up the array.
    Those after the step `last_admitted` stay pending, so rows far ahead cost no more than their own
    size. `per_step` and `series` describe every stored row from the step `since` on, whether or not
    it is in the array.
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

        For the variables in `categories`, a cell is the step's last row and not an aggregate.
        """
        self._categories = categories
        self._source, self._pick, self.grid, self._aggregate = source, pick, grid, aggregate
        # On a wall clock, a repeated hour can put rows outside their step's span.
        self._margin = 0 if grid.frame == "UTC" else HOUR
        self.clear()

    def clear(self) -> None:
        self.since, self.last_admitted = NEVER, -NEVER
        self.per_step, self.series, self.array = StepCounts(), SeriesIndex(), RollingArray()
        self.columns, self.ids = self.series.sort(_NOTHING)  # the series in each column
        self._pending: list[SparseCells] = []
        self._stale: list[Ints] = []  # steps that have to be read again

    def add(self, rows: Observations) -> None:
        """Take in picked rows that the source holds. Seeing them twice does no harm."""
        steps = self.grid.index(rows.time)
        if not (wanted := steps >= self.since).all():
            rows, steps = rows.take(wanted).trimmed(), steps[wanted]
        if not len(rows):
            return
        series = self.series.number(rows)
        # A cell that may already have had readings is read again, as these may replace them.
        may_replace = self.series.newest_time[series] >= self._earliest_times(steps)
        if may_replace.any():
            self._stale.append(stale := np.unique(steps[may_replace]))
            # A replaced row may be the one that showed another series' upload to be late.
            self.series.before_upload[self.series.last >= stale[0]] = UNKNOWN
        self._hold(list(self._aggregated([self._binned(rows, steps, series)])))

    def read_back(self, until: Callable[[StepCounts], bool]) -> None:
        """Bring `per_step` up to date, and read older steps `until` it is enough or has all."""
        if self._stale:
            self._read_again(np.unique(np.concatenate(self._stale)))
            self._stale = []
        if self.since == -NEVER or (self.since < NEVER and until(self.per_step)):
            return
        first, last = self._source.extent() or (0, 0)
        extent = self.grid.index_of(first), self.grid.index_of(last)
        for start, parts in newest_first(self.read, extent, self.since):
            self.since = start
            self._hold(parts)
            if until(self.per_step):
                return

    def admit(self, last: int) -> None:
        """Let the cells up to this step count in their series' first and last. It may not fall."""
        self.last_admitted = last
        for cells in self._pending:
            admitted = cells.within(cells.steps <= last)
            self.series.admit(admitted.step, admitted.series)

    def steps_ahead(self) -> Ints:
        """By series: in how many steps after `last_admitted` it has readings."""
        ahead = [cells.within(cells.steps > self.last_admitted).series for cells in self._pending]
        return np.bincount(np.concatenate([_NOTHING, *ahead]), minlength=len(self.series))

    def block(self, steps: Ints, series: Ints, capacity: int = 0) -> RollingArray:
        """A dense copy of some rising steps of some series, pending cells included."""
        self._recover_dropped(steps, series)
        columns = self.series.positions_in(self.columns)[series]
        block = self.array.copy(steps, columns, max(capacity, len(steps)))
        self._write_pending(block, series)
        return block

    def arrange(self, steps: Ints, chosen: Bools, max_steps: int) -> None:
        """Make `array` these admitted steps of the chosen series, and drop the other cells."""
        series = self.series
        same = np.count_nonzero(chosen) == len(self.columns) and chosen[self.columns].all()
        if same and self.array.slide(steps):
            self._recover_dropped(steps, self.columns)
            self._write_pending(self.array, self.columns)
        else:
            columns, ids = (self.columns, self.ids) if same else series.sort(np.flatnonzero(chosen))
            self.array = self.block(steps, columns, _capacity(len(steps), max_steps))
            self.columns, self.ids = columns, ids
        series.last_dropped = np.where(chosen, np.minimum(series.last, steps[0] - 1), series.last)
        self._keep_pending(lambda held: held > self.last_admitted)
        if len(self._pending) > 1:
            self._pending = [SparseCells.join(self._pending)]

    def release(self, since: int) -> None:
        """Stop following the steps before this one, which `array` must not hold."""
        if since > self.since:
            self.since, self.per_step = since, self.per_step.take(self.per_step.steps >= since)
            self._prune_series(since)

    def expire(self, before: int) -> None:
        """Take note that the source's rows before this time have been deleted."""
        step, held = self.grid.index_of(before), self.array.steps
        if self.grid.start_of(step) != before or not (held >= step).any():
            self.clear()
        elif self.since <= step:
            self.since, self.per_step = -NEVER, self.per_step.take(self.per_step.steps >= step)
            self.array.slide(held[held >= step])
            self._keep_pending(lambda steps: steps >= step)
            self.series.last[self.series.last < step] = -NEVER
            self.series.newest_time[self.series.newest_time < before] = -NEVER
            self._prune_series(step)

    def columns_of(self, rows: Observations) -> Ints:
        """Each row's column in `array`, or -1."""
        return self.series.positions_in(self.columns)[self.series.find(rows)]

    def read(self, start: int, stop: int) -> Iterator[SparseCells]:
        """The source's cells in the steps from `start` up to `stop`. They are not held."""

        def binned() -> Iterator[BinnedRows]:
            for rows in map(self._pick, self._source.read(*self._time_range(start, stop))):
                steps = self.grid.index(rows.time)
                if not (inside := (steps >= start) & (steps < stop)).all():
                    rows, steps = rows.take(inside), steps[inside]
                if len(rows):
                    yield self._binned(rows, steps, self.series.number(rows))

        return self._aggregated(binned())

    def read_uploads(self, start: int, stop: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Each row's step, series and upload number, for the known series in these steps."""
        for rows, upload in self._source.read_uploads(*self._time_range(start, stop)):
            steps, series = self.grid.index(rows.time), self.series.find(rows)
            if (wanted := (steps >= start) & (steps < stop) & (series >= 0)).any():
                yield steps[wanted], series[wanted], upload[wanted]

    def _prune_series(self, since: int) -> None:
        """Drop the series that have no row from this step on, once that is worth the work."""
        gone = self.series.newest_time < self._earliest_times(np.array([since]))
        gone[self.columns] = False
        if 4 * np.count_nonzero(gone) > len(gone):
            numbers = self.series.keep(~gone)
            self.columns = numbers[self.columns]
            self._pending = [replace(c, series=numbers[c.series]) for c in self._pending]

    def _write_pending(self, array: RollingArray, series: Ints) -> None:
        """Write the pending cells that belong in `array`, whose columns are these series."""
        columns = self.series.positions_in(series)
        for cells in self._pending:
            if ((rows := array.rows_of(cells.steps)) >= 0).any():
                rows = rows.repeat(cells.sizes)
                array.write(rows, columns[cells.series], cells.values, cells.counts)

    def _recover_dropped(self, steps: Ints, series: Ints) -> None:
        """Read the cells that were dropped, as those of a series that is back after a long time."""
        first, dropped = self.series.first, self.series.last_dropped
        series = series[(dropped[series] >= steps[0]) & (first[series] <= dropped[series])]
        if len(series):
            start, filled = max(first[series].min(), steps[0]), self.per_step.steps
            self._read_again(filled[(filled >= start) & (filled <= dropped[series].max())])
            dropped[series] = steps[0] - 1

    def _read_again(self, steps: Ints) -> None:
        """Replace what is held of some filled steps, which must rise."""
        positions = np.searchsorted(self.per_step.steps, steps)
        breaks = np.flatnonzero(np.diff(positions) > _READ_ACROSS) + 1
        runs = np.split(steps, breaks) if len(steps) else []
        read = (cells for run in runs for cells in self.read(int(run[0]), int(run[-1]) + 1))
        parts = [cells.within(np.isin(cells.steps, steps)) for cells in read]
        self._keep_pending(lambda held: ~np.isin(held, steps))
        self.per_step = self.per_step.take(~np.isin(self.per_step.steps, steps))
        self._hold(parts)

    def _keep_pending(self, wanted: Callable[[Ints], Bools]) -> None:
        """Keep only the pending cells whose steps are `wanted`."""
        kept = (cells.within(wanted(cells.steps)) for cells in self._pending)
        self._pending = [cells for cells in kept if len(cells)]

    def _hold(self, parts: list[SparseCells]) -> None:
        parts = [cells for cells in parts if len(cells)]
        self._pending += parts
        self.per_step = self.per_step.plus(parts)

    def _binned(self, rows: Observations, steps: Ints, series: Ints) -> BinnedRows:
        """The rows as entries. Entries have no times, so `newest_time` is updated here."""
        np.maximum.at(self.series.newest_time, series, rows.time)
        return BinnedRows(steps, series, rows.value, np.broadcast_to(np.int64(1), len(rows)))

    def _aggregated(self, chunks: Iterable[BinnedRows]) -> Iterator[SparseCells]:
        only_last = self._is_category if self._categories else None
        overlap = 1 if self._margin else 0
        parts = aggregate_by_step(chunks, self._aggregate, overlap, only_last)
        return (to_cells(part, self._aggregate) for part in parts)

    def _is_category(self, series: Ints) -> Bools:
        return np.isin(self.series.variable[series], self.series.variables.find(self._categories))

    def _time_range(self, start: int, stop: int) -> tuple[int, int]:
        """Times between which all rows of the steps from `start` up to `stop` lie."""
        first, last = self.grid.starts(np.array([start, stop])).tolist()
        return max(first - self._margin, -NEVER), min(last + self._margin, NEVER)

    def _earliest_times(self, steps: Ints) -> Ints:
        """For each step, a time that none of its rows is earlier than. It is above -NEVER."""
        return np.maximum(self.grid.starts(steps), self._margin + 1 - NEVER) - self._margin


def _capacity(steps: int, max_steps: int) -> int:
    """The rows for a new array: enough to grow towards `max_steps`, and an eighth more to slide."""
    grown = max(steps, max_steps) if 16 * steps > max_steps else 8 * steps
    return grown * 9 // 8 + 16
