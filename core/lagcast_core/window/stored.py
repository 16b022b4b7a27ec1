"""The stored rows beyond the window: summed over periods, or rolled up to a longer step.

Both start from the stream's own steps, so they agree with the window wherever they overlap it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from threading import Lock
from typing import Literal, NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.cancellation import cancelled_by
from lagcast_core.history import Ids
from lagcast_core.observations import Observations
from lagcast_core.window.aggregation import BinnedRows, aggregate_by_step, ordered_readings
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.grid import Grid
from lagcast_core.window.rolling import NEVER
from lagcast_core.window.rules import MIN_WINDOW_STEPS, Rules
from lagcast_core.window.series import SeriesIndex
from lagcast_core.window.source import RowSource

Statistic = Literal["sum", "min", "max"]

ROLLUP_STEPS = 1500  # the most coarse steps in a rollup
_CELLS_PER_ENTRY = 3  # the window cells that take as much memory


class PeriodSums(NamedTuple):
    """Sums by period of every series that has a reading in one. `entries.step` is the period."""

    ids: Ids
    entries: BinnedRows  # `series` are numbered as in `ids`, and `readings` count steps
    first: Ints  # each series' first step with a reading


@dataclass
class _Rollup:
    """The entries of one coarse grid and statistic, kept between questions."""

    buffer: Buffer
    codes: tuple[float, ...]
    entries: BinnedRows
    since: int  # the first coarse step that it holds
    stale: int  # the time from which the source has to be read again


class StoredSteps:
    """Reads the source's cells past the window. Safe to share between threads.

    `codes` are values to leave out, as they stand for missing readings.
    """

    def __init__(self, source: RowSource, rules: Rules, grid: Grid) -> None:
        self._source, self._rules, self._grid = source, rules, grid
        self._rollups: dict[tuple[Grid, Statistic], _Rollup] = {}
        # Two locks, so that a write, which only marks rollups stale, never waits for a long read.
        self._read_lock, self._state_lock = Lock(), Lock()

    @property
    def cells(self) -> int:
        with self._state_lock:
            return _CELLS_PER_ENTRY * sum(len(one.entries.step) for one in self._rollups.values())

    def changed(self, since: int) -> None:
        """Take note that the source has new rows from this time on."""
        with self._state_lock:
            for rollup in self._rollups.values():
                rollup.stale = min(rollup.stale, since)

    def first_step(self) -> int:
        """A step that no stored row is earlier than."""
        return self._grid.index_of(extent[0]) if (extent := self._source.extent()) else NEVER

    def sums(self, edges: Ints, codes: tuple[float, ...] = ()) -> PeriodSums:
        """Sum each series by period. Period p is the steps from `edges[p]` up to `edges[p + 1]`."""
        buffer = self._buffer(codes)
        entries = self._read(buffer, edges, "sum")
        entries, ids, numbers = _in_order_of_ids(entries, buffer.series)
        return PeriodSums(ids, entries, buffer.series.first[numbers])

    def rolled_up(
        self,
        coarse: Grid,
        statistic: Statistic,
        last: int,
        ids: Ids,
        zero: Bools,
        codes: tuple[float, ...],
    ) -> Floats:
        """Coarse steps x series, for the newest coarse steps up to `last`.

        Each holds the lowest or highest of the stream's own steps in it, or for "sum" their mean.
        `zero` marks the series whose steps without a row count as zero.
        """
        room = max(self._rules.max_cells // (4 * _CELLS_PER_ENTRY * len(zero)), MIN_WINDOW_STEPS)
        first_whole = self._coarse_step(coarse, self.first_step() - 1) + 1
        since = max(last + 1 - min(ROLLUP_STEPS, room), first_whole)
        # It goes on if the request is cancelled, or impatient clients would never get an answer.
        with self._read_lock, cancelled_by(None):
            entries, held = self._caught_up(coarse, statistic, since, last, codes)
        entries = entries._replace(series=held.among(ids)[entries.series])
        entries = entries.take((entries.series >= 0) & (entries.step <= last))
        first = int(entries.step.min(initial=last + 1))
        lengths = np.diff(self._edges(coarse, first, last + 1))
        return _dense(entries._replace(step=entries.step - first), statistic, lengths, zero)

    def _caught_up(
        self, coarse: Grid, statistic: Statistic, since: int, last: int, codes: tuple[float, ...]
    ) -> tuple[BinnedRows, Ids]:
        """The rollup from `since` to at least `last`. Only what has changed is read."""
        with self._state_lock:
            rollup = self._rollups.get((coarse, statistic))
            if rollup is None or rollup.codes != codes or since < rollup.since:
                rollup = _Rollup(self._buffer(codes), codes, BinnedRows.empty(), since, -NEVER)
                self._rollups[coarse, statistic] = rollup
            stale, rollup.stale = rollup.stale, NEVER
        try:
            stale = self._refresh(rollup, coarse, statistic, stale, since, last)
        finally:  # after a failure, all that was stale still is
            with self._state_lock:
                rollup.stale = min(rollup.stale, stale)
        entries, ids, _ = _in_order_of_ids(rollup.entries, rollup.buffer.series)
        return entries, ids

    def _refresh(
        self, rollup: _Rollup, coarse: Grid, statistic: Statistic, stale: int, since: int, last: int
    ) -> int:
        """Read again from the time `stale` on. Returns the time up to which it has been read."""
        start = since
        if stale > self._grid.start_of(int(self._edges(coarse, since, since)[0])):
            start = self._coarse_step(coarse, self._grid.index_of(stale))
        edges = self._edges(coarse, start, max(start, last + 1))
        old, new = rollup.entries, self._read(rollup.buffer, edges, statistic)
        kept = old.take((old.step >= since) & (old.step < start))
        entries = BinnedRows.join([kept, new._replace(step=new.step + start)])
        index = rollup.buffer.series
        used = np.bincount(entries.series, minlength=len(index)) > 0
        if 2 * used.sum() < len(used):  # series come and go
            entries = entries._replace(series=index.keep(used)[entries.series])
        rollup.entries, rollup.since = entries, since
        return self._grid.start_of(int(edges[-1]))

    def _coarse_step(self, coarse: Grid, step: int) -> int:
        """The coarse step that one of the stream's own lies in."""
        return coarse.index_of(self._grid.time_of(step))

    def _edges(self, coarse: Grid, start: int, stop: int) -> Ints:
        """The stream's first step in each coarse one from `start` to `stop`."""
        return self._grid.first_from(coarse.starts(np.arange(start, stop + 1)))

    def _buffer(self, codes: tuple[float, ...]) -> Buffer:
        def pick(rows: Observations) -> Observations:
            rows = ordered_readings(rows, self._rules)
            return rows.take(~np.isin(rows.value, codes)) if codes else rows

        return Buffer(self._source, pick, self._grid, self._rules.combine)

    def _read(self, buffer: Buffer, edges: Ints, statistic: Statistic) -> BinnedRows:
        """One entry for each period between the `edges` and each series with a cell in it."""

        def parts() -> Iterator[BinnedRows]:
            for cells in filter(len, buffer.read(int(edges[0]), int(edges[-1]))):
                buffer.series.admit(cells.step, cells.series)
                period = (np.searchsorted(edges, cells.steps, "right") - 1).repeat(cells.sizes)
                ones = np.ones(len(cells), np.int64)
                yield BinnedRows(period, cells.series, cells.values, ones)

        return BinnedRows.join([*aggregate_by_step(parts(), statistic, overlap=0)])


def _in_order_of_ids(entries: BinnedRows, index: SeriesIndex) -> tuple[BinnedRows, Ids, Ints]:
    """The entries with their series numbered as in the sorted ids; those ids; their old numbers."""
    numbers, ids = index.sort(np.arange(len(index)))
    return entries._replace(series=np.argsort(numbers)[entries.series]), ids, numbers


def _dense(entries: BinnedRows, statistic: Statistic, lengths: Ints, zero: Bools) -> Floats:
    """The entries as coarse steps x series. `lengths` counts the stream's own steps in each."""
    values, length = np.full((len(lengths), len(zero)), np.nan), lengths[entries.step]
    if statistic == "sum":
        found = entries.total / np.where(zero[entries.series], length, entries.readings)
    else:
        with_zeros = (np.minimum if statistic == "min" else np.maximum)(entries.total, 0)
        has_zeros = zero[entries.series] & (entries.readings < length)
        found = np.where(has_zeros, with_zeros, entries.total)
    values[entries.step, entries.series] = found
    # Zeros count from a series' first row on, which may be late in its first coarse step.
    seen = ~np.isnan(values[:, zero])
    begun = np.logical_or.accumulate(seen)
    whole = np.vstack([begun[:1], begun[:-1]]) | ~begun[-1:]
    values[:, zero] = np.where(whole, np.where(seen, values[:, zero], 0), np.nan)
    return values
