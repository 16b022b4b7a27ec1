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
from lagcast_core.window.aggregation import BinnedRows, aggregate_by_step, in_order, readings_of
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.grid import Grid
from lagcast_core.window.rolling import NEVER
from lagcast_core.window.rules import MIN_WINDOW_STEPS, Rules
from lagcast_core.window.source import RowSource

Statistic = Literal["sum", "min", "max"]

ROLLUP_STEPS = 1500
_CELLS_AN_ENTRY = 3  # the window cells that take as much memory


class PeriodSums(NamedTuple):
    """Of every series with a reading in the periods. `entries.step` is the period's number."""

    ids: Ids
    entries: BinnedRows  # `series` are numbered as in `ids`, and `readings` count steps
    first: Ints  # each series' first step with a reading


@dataclass
class _Rollup:
    buffer: Buffer
    codes: tuple[float, ...]
    entries: BinnedRows
    since: int  # the first long step that it holds
    stale: int  # the time from which the source has to be read again


class StoredSteps:
    """Safe to share between threads. `codes` are values to leave out, as missing readings."""

    def __init__(self, source: RowSource, rules: Rules, grid: Grid) -> None:
        self._source, self._rules, self._grid = source, rules, grid
        self._rollups: dict[tuple[Grid, Statistic], _Rollup] = {}
        self._reading, self._noting = Lock(), Lock()  # so that a write never waits for a long read

    @property
    def cells(self) -> int:
        with self._noting:
            return _CELLS_AN_ENTRY * sum(len(one.entries.step) for one in self._rollups.values())

    def changed(self, since: int) -> None:
        """Take note that the source has new rows from this time on."""
        with self._noting:
            for rollup in self._rollups.values():
                rollup.stale = min(rollup.stale, since)

    def first_step(self) -> int:
        """No stored row is in an earlier one."""
        return self._grid.index_of(extent[0]) if (extent := self._source.extent()) else NEVER

    def sums(self, edges: Ints, codes: tuple[float, ...] = ()) -> PeriodSums:
        """Period p has the steps from `edges[p]` up to `edges[p + 1]`."""
        buffer = self._buffer(codes)
        entries = self._read(buffer, edges, "sum")
        numbers, ids = buffer.series.sort(np.arange(len(buffer.series)))
        entries = entries._replace(series=np.argsort(numbers)[entries.series])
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
        """The newest coarse steps up to `last` x these series.

        Each holds the lowest or highest of the stream's own steps in it, or for "sum" their mean.
        `zero` marks the series whose steps without a row count as zero.
        """
        room = max(self._rules.max_cells // (4 * _CELLS_AN_ENTRY * len(zero)), MIN_WINDOW_STEPS)
        oldest = coarse.index_of(self._grid.time_of(self.first_step() - 1)) + 1  # that is whole
        since = max(last + 1 - min(ROLLUP_STEPS, room), oldest)
        with self._reading, cancelled_by(None):  # or impatient clients would never get one
            entries, held = self._caught_up(coarse, statistic, since, last, codes)
        entries = entries._replace(series=held.among(ids)[entries.series])
        entries = entries.take((entries.series >= 0) & (entries.step <= last))
        first = int(entries.step.min(initial=last + 1))
        lengths = np.diff(self._edges(coarse, first, last + 1))
        return _dense(entries._replace(step=entries.step - first), statistic, lengths, zero)

    def _caught_up(
        self, coarse: Grid, statistic: Statistic, since: int, last: int, codes: tuple[float, ...]
    ) -> tuple[BinnedRows, Ids]:
        """The entries from `since` to `last` at least. Only what has changed is read."""
        with self._noting:
            rollup = self._rollups.get((coarse, statistic))
            if rollup is None or rollup.codes != codes or since < rollup.since:
                rollup = _Rollup(self._buffer(codes), codes, BinnedRows.none(), since, -NEVER)
                self._rollups[coarse, statistic] = rollup
            stale, rollup.stale = rollup.stale, NEVER
        try:
            start = since
            if stale > self._grid.start_of(int(self._edges(coarse, since, since)[0])):
                start = coarse.index_of(self._grid.time_of(self._grid.index_of(stale)))
            edges = self._edges(coarse, start, max(start, last + 1))
            new = self._read(rollup.buffer, edges, statistic)
            kept = rollup.entries.take(
                (rollup.entries.step >= since) & (rollup.entries.step < start)
            )
            entries = BinnedRows.join([kept, new._replace(step=new.step + start)])
            index = rollup.buffer.series
            used = np.bincount(entries.series, minlength=len(index)) > 0
            if 2 * used.sum() < len(used):  # series come and go
                entries = entries._replace(series=index.keep(used)[entries.series])
            rollup.entries, rollup.since = entries, since
            stale = self._grid.start_of(int(edges[-1]))
        finally:
            with self._noting:
                rollup.stale = min(rollup.stale, stale)
        numbers, ids = index.sort(np.arange(len(index)))
        return entries._replace(series=np.argsort(numbers)[entries.series]), ids

    def _edges(self, coarse: Grid, start: int, stop: int) -> Ints:
        """The stream's first step in each coarse one from `start` to `stop`."""
        return self._grid.first_from(coarse.starts(np.arange(start, stop + 1)))

    def _buffer(self, codes: tuple[float, ...]) -> Buffer:
        def pick(rows: Observations) -> Observations:
            rows = in_order(readings_of(rows, self._rules), self._rules.events)
            return rows.take(~np.isin(rows.value, codes)) if codes else rows

        return Buffer(self._source, pick, self._grid, self._rules.combine)

    def _read(self, buffer: Buffer, edges: Ints, statistic: Statistic) -> BinnedRows:
        def parts() -> Iterator[BinnedRows]:
            for cells in filter(len, buffer.read(int(edges[0]), int(edges[-1]))):
                buffer.series.admit(cells.step, cells.series)
                period = (np.searchsorted(edges, cells.steps, "right") - 1).repeat(cells.sizes)
                ones = np.ones(len(cells), np.int64)
                yield BinnedRows(period, cells.series, cells.values, ones)

        return BinnedRows.join([*aggregate_by_step(parts(), statistic, overlap=0)])


def _dense(entries: BinnedRows, statistic: Statistic, lengths: Ints, zero: Bools) -> Floats:
    """Coarse steps x series. `lengths` are in the stream's own steps."""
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
