"""Some series on one regular grid of local time, which is all that the prior is told."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.calendar import Calendar
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.periods import Periods
from lagcast_core.forecasting.prior.cycles import CalendarMonth, Cycle, FixedCycle

_MOST_EMPTY_ROWS = 50_000  # a week of 15 s steps fits
_LEAST_STEPS_A_WEEK = 5  # for the day of the month to mean anything


class RowCalendar(NamedTuple):
    """The calendar of the grid's rows, those of the future included."""

    periods: Periods
    day_off: Bools  # rows x holiday regions
    month: Cycle


@dataclass(frozen=True)
class ValueTable:
    cells: Floats  # a NaN, which any index before the first row is clipped to, and then `values`
    values: Floats  # rows x series
    region: Ints  # each series' column of `clock.day_off`
    clock: RowCalendar

    @classmethod
    def of(cls, values: Floats, series: Ints, region: Ints, clock: RowCalendar) -> "ValueTable":
        """Of some columns of T x S values."""
        cells = np.empty(1 + len(values) * len(series))
        cells[0], chosen = np.nan, cells[1:].reshape(len(values), len(series))
        chosen[:] = values[:, _as_slice(series)]
        return cls(cells, chosen, region, clock)


class LocalGrid:
    """Puts a history's rows where their local time says, so that a lag of a day is a day.

    Rows move at a clock change, and after a long outage that was cut out of the history.
    """

    def __init__(self, context: Context, last_row: int) -> None:
        calendar = context.calendar(last_row)
        self._context, self._region = context, calendar.region
        key = ("local grid", len(calendar.positions))
        self.row, self.clock = context.once(key, partial(_rows_and_clock, context, calendar))

    def table(self, series: Ints, rows: int) -> ValueTable:
        """Of these distinct series, as far as the history's first so many rows."""
        values, row = self._context.values[:rows], self.row[:rows]
        region = self._region[self._context.ids.location[series]]
        if (np.diff(row) == 1).all():
            return ValueTable.of(values, series, region, self.clock)
        moved = _moved(values[:, series], row, rows == self._context.rows)
        return ValueTable.of(moved, np.arange(len(series)), region, self.clock)


def _rows_and_clock(context: Context, calendar: Calendar) -> tuple[Ints, RowCalendar]:
    history, rows = context.history, _local_rows(calendar.positions, max(context.periods[:2]))
    day_off = np.zeros((rows[-1] + 1, calendar.day_off.shape[1]), bool)
    day_off[rows] = calendar.day_off
    month: Cycle = FixedCycle.of(0)
    if (steps_a_week := history.timeline.cycles().get("week", 0)) >= _LEAST_STEPS_A_WEEK:
        days = history.timeline.days(history.steps_of(np.arange(len(rows))))
        assert days is not None
        month = CalendarMonth.of(days, rows, steps_a_week / 7)
    return rows, RowCalendar(context.periods, day_off, month)


def _as_slice(columns: Ints) -> Ints | slice:
    """Neighbouring columns are copied much faster as a slice."""
    if len(columns) and (np.diff(columns) == 1).all():
        return slice(columns[0], columns[-1] + 1)
    return columns


def _local_rows(positions: Floats, period: float) -> Ints:
    """A gap longer than the period loses its whole cycles, and so keeps the phase."""
    gaps = np.diff(np.round(positions - positions[0])).astype(np.int64)
    if (gaps == 1).all():
        return np.arange(len(positions))
    cycle = max(round(period), 1)
    gaps = np.where(gaps > cycle, (gaps - 1) % cycle + 1, gaps)
    rows: Ints = np.cumulative_sum(gaps, include_initial=True)
    # So many outages, or steps so short, that the phases are not worth the room.
    if rows[-1] > 2 * len(rows) + min(cycle, _MOST_EMPTY_ROWS):
        return np.arange(len(rows))
    return np.maximum.accumulate(rows)


def _moved(values: Floats, rows: Ints, ends_at_origin: bool) -> Floats:
    """A repeated hour keeps its first readings, since no origin in it has seen the second ones.

    Only the history's own origin overwrites one.
    """
    moved = np.full((rows[-1] + 1, values.shape[1]), np.nan)
    moved[rows[::-1]] = values[::-1]
    for again in 1 + np.flatnonzero(np.diff(rows) == 0):
        is_origin = ends_at_origin and again == len(rows) - 1
        wanted = np.isnan(moved[rows[again]]) | is_origin & ~np.isnan(values[again])
        np.copyto(moved[rows[again]], values[again], where=wanted)
    return moved
