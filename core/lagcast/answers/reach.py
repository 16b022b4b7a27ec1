"""The steps that a question is about, and the row of the answer that each belongs to."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from lagcast.answers.queries import AheadQuery, ForecastQuery, later
from lagcast.answers.view import View
from lagcast.tables import spell_time, step_column, time_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting import MAX_HORIZON
from lagcast_core.window.alignment import calendar_grid
from lagcast_core.window.rollup import longer_step
from lagcast_core.window.steps import Step

_MOST_OBSERVED_STEPS = 100_000


@dataclass(frozen=True)
class Reach:
    """Consecutive steps of `view`, which is rolled up if the stream's own would be too many."""

    view: View
    rolled: bool
    steps: Ints
    rows: Ints  # of each step, rising
    weights: Floats  # how many of the stream's own steps each stands for
    times: Ints  # of each row
    until: Ints | None  # its last step's, where a row joins steps

    @classmethod
    def of(cls, view: View, query: AheadQuery, *, may_roll_up: bool = True) -> Self:
        grid, joins = view.grid, isinstance(query, ForecastQuery) and query.joins_steps
        period = _period(view, query) if isinstance(query, ForecastQuery) else None
        first, last = _first_and_last(view, query, period, joins)
        if period:
            ends = grid.times(np.array([first, last]))
            calendar = calendar_grid(period, grid.timezone, int(ends[0]))
            periods = calendar.index(ends)
            first, stop = grid.first_from(calendar.starts(periods + np.arange(2))).tolist()
            last = stop - 1
        own, steps, weights = _steps(view, first, last, period, may_roll_up)
        if not joins:
            steps, weights = steps[steps > own.origin], weights[steps > own.origin]
            rows, times, until = steps - steps[0], own.grid.times(steps), None
        elif period:
            periods, rows = np.unique(calendar.index(own.grid.times(steps)), return_inverse=True)
            times = calendar.starts(periods)
            until = grid.times(grid.first_from(calendar.starts(periods + 1)) - 1)
        else:
            rows = np.zeros(len(steps), np.int64)
            times, until = np.split(grid.times(np.array([first, last])), 2)
        return cls(own, own is not view, steps, rows, weights, times, until)

    @property
    def observed(self) -> int:
        """How many of the steps are at or before the origin."""
        return max(0, self.view.origin + 1 - int(self.steps[0]))

    @property
    def start(self) -> int:
        """The first step ahead."""
        return int(self.steps[0]) + self.observed - self.view.origin

    @property
    def horizon(self) -> int:
        return int(self.steps[-1]) - self.view.origin

    def add_up(self, values: Floats, steps: slice) -> Floats:
        """Rows x N sums of the steps x N values that some of the steps have."""
        sums = np.zeros((len(self.times), values.shape[1]))
        rows, starts = np.unique(self.rows[steps], return_index=True)
        sums[rows] = np.add.reduceat(values * self.weights[steps, None], starts)
        return sums

    def time_columns(self, repeats: int) -> dict[str, pa.Array]:
        """`origin`, `time` and perhaps `until`, for so many series."""
        grid, rows = self.view.grid, np.tile(np.arange(len(self.times)), repeats)
        columns = {"origin": step_column(grid, np.array([self.view.origin])).take(0 * rows)}
        for name, times in ("time", self.times), ("until", self.until):
            if times is not None:
                columns[name] = time_column(times, grid.clock, grid.timezone).take(rows)
        return columns

    def step_column(self, rows: int) -> dict[str, pa.Array]:
        """`step`, if it is not the stream's own."""
        return {"step": pa.repeat(str(self.view.grid.step), rows)} if self.rolled else {}


def _period(view: View, query: ForecastQuery) -> Step | None:
    if query.period is None:
        return None
    if query.over_steps:
        raise InputError("give either period or over_steps", field="period")
    period, step = Step.parse(query.period, "period"), view.grid.step
    period.in_steps(step, "period")
    if period.unit == "step" and step.unit != "step":
        raise InputError("a period has a unit, as in 1d, 1w, 1mo, 1q or 1y", field="period")
    if period.length < (step.length * 5 // 7 if step.unit == "bd" else step.length):
        raise InputError(f"it is shorter than the stream's step of {step}", field="period")
    return period


def _first_and_last(
    view: View, query: AheadQuery, period: Step | None, joins: bool
) -> tuple[int, int]:
    grid, origin = view.grid, view.origin
    start, stop = query.times(grid.clock, grid.timezone)
    if start is not None and query.start > 1:
        raise InputError("give either start or from", field="from")
    if stop is not None and query.horizon is not None:
        raise InputError("give either horizon or to", field="to")
    first = origin + query.start if start is None else int(grid.first_from(np.array(start)))
    if query.horizon is not None:
        length = Step.parse(query.horizon, "horizon")
        last = origin + length.in_steps(grid.step, "horizon")
        grid.time_of(last)  # which refuses what is past the calendar's end
        if period and length.unit == "mo":  # an average month would reach into one more period
            end = later(grid.time_of(origin + 1), length, grid.timezone)
            last = last if grid.step.unit == "mo" else int(grid.first_from(np.array(end))) - 1
    elif stop is not None:
        last = int(grid.first_from(np.array(stop))) - 1
    else:
        last = origin + view.usual_horizon
        last = first + view.usual_horizon - 1 if start is not None and first > last else last
    if last <= origin:
        spelled = spell_time(grid.time_of(origin), grid.clock, grid.timezone)
        raise InputError(f"it is not after the origin, {spelled}", field="to")
    if first > last:
        if stop is not None and start is not None:
            raise InputError(f"no step of {grid.step} lies between it and 'to'", field="from")
        field = "start" if start is None else "from"
        raise InputError(f"it is past the horizon of {last - origin:,} steps", field=field)
    return first if joins else max(first, origin + 1), last


def _steps(
    view: View, first: int, last: int, period: Step | None, may_roll_up: bool
) -> tuple[View, Ints, Floats]:
    origin, grid = view.origin, view.grid
    in_window = first >= view.history.steps[0] or not view.full
    if last - origin <= MAX_HORIZON and in_window and origin - first < _MOST_OBSERVED_STEPS:
        return view, np.arange(first, last + 1), np.ones(last + 1 - first)
    if not may_roll_up:
        raise InputError(
            f"here the limit is {MAX_HORIZON:,} steps ahead, and the window's steps back",
            field="horizon" if period is None else "period",
        )
    step = longer_step(grid.step, last + 1 - min(first, origin + 1), period, MAX_HORIZON)
    rolled = view.rolled_up(step)
    low, high = rolled.grid.index(grid.times(np.array([first, last]))).tolist()
    steps = np.arange(low, max(high, rolled.origin + 1) + 1)
    edges = grid.first_from(rolled.grid.starts(np.append(steps, steps[-1] + 1)))
    return rolled, steps, np.diff(edges.clip(first, last + 1)).astype(float)
