"""The steps that a question is about, and the row of the answer that each belongs to."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from lagcast.answers.legs import Leg, legs_between
from lagcast.answers.queries import AheadQuery, ForecastQuery, Joining, later
from lagcast.answers.view import View
from lagcast.limits import MAX_PERIODS
from lagcast.tables import spell_time, step_column, time_column
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError
from lagcast_core.window.alignment import calendar_grid
from lagcast_core.window.steps import Step


@dataclass(frozen=True)
class Reach:
    """Row r of a series has the stream's steps from `edges[r]` up to `edges[r + 1]`."""

    view: View
    legs: tuple[Leg, ...]  # of the steps after the origin
    edges: Ints
    times: Ints  # of each row
    until: Ints | None  # its last step's, where a row joins steps

    @classmethod
    def of(cls, view: View, query: AheadQuery) -> Self:
        grid, joins = view.grid, isinstance(query, ForecastQuery) and query.joins_steps
        period = period_of(view, query) if isinstance(query, ForecastQuery) else None
        first, last = _first_and_last(view, query, period, joins)
        times, edges = None, np.array([first, last + 1])
        if period:
            times, edges = _periods(view, period, first, last)
        legs = tuple(legs_between(view, max(int(edges[0]), view.origin + 1), int(edges[-1])))
        if not joins:
            edges = np.concatenate([edges[:1], *(leg.edges[1:] for leg in legs)])
        times = grid.times(edges[:-1]) if times is None else times
        return cls(view, legs, edges, times, grid.times(edges[1:] - 1) if joins else None)

    @property
    def horizon(self) -> int:
        """In the stream's own steps; 0 if all of it is over."""
        return max(int(self.edges[-1]) - 1 - self.view.origin, 0)

    @property
    def rolled(self) -> bool:
        """Whether some of it is forecast in longer steps."""
        return any(leg.grid != self.view.grid for leg in self.legs)

    @property
    def forecast_steps(self) -> int:
        """How many it takes to forecast a series, as each leg is forecast from the origin on."""
        own, start = self.view.grid, self.view.origin + 1
        return sum(len(Leg.between(own, leg.grid, start, int(leg.edges[-1]))) for leg in self.legs)

    def time_columns(self, repeats: int) -> dict[str, pa.Array]:
        """`origin`, `time` and perhaps `until`, for so many series."""
        grid, rows = self.view.grid, np.tile(np.arange(len(self.times)), repeats)
        columns = {"origin": step_column(grid, np.array([self.view.origin])).take(0 * rows)}
        for name, times in ("time", self.times), ("until", self.until):
            if times is not None:
                columns[name] = time_column(times, grid.clock, grid.timezone).take(rows)
        return columns

    def step_column(self, rows: Ints) -> dict[str, pa.Array]:
        """If the answer is `rolled`, the longest `step` in which each of these rows is forecast."""
        if not self.rolled:
            return {}
        grids, starts = [leg.grid for leg in self.legs], [leg.edges[0] for leg in self.legs]
        steps = pa.array([str(grid.step) for grid in (self.view.grid, *grids)])
        return {"step": steps.take(np.searchsorted(starts, self.edges[1:])[rows])}


def _periods(view: View, period: Step, first: int, last: int) -> tuple[Ints, Ints]:
    """Of the periods that these steps touch and that have steps: their starts, and their edges."""
    ends = view.grid.times(np.array([first, last]))
    calendar = calendar_grid(period, view.grid.timezone, int(ends[0]))
    low, high = calendar.index(ends).tolist()
    if high - low >= MAX_PERIODS:
        cause = f"that is {high + 1 - low:,} periods of {period}, and the limit is {MAX_PERIODS:,}"
        raise InputError(cause, field="period")
    starts = calendar.starts(np.arange(low, high + 2))
    edges = view.grid.first_from(starts)
    return starts[:-1][np.diff(edges) > 0], np.unique(edges)


def period_of(view: View, query: Joining) -> Step | None:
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
    start, stop = query.times_ahead(grid.clock, grid.timezone)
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
    if last <= origin and not (joins and start is not None):  # a period that is over has a total
        spelled = spell_time(grid.time_of(origin), grid.clock, grid.timezone)
        raise InputError(f"it is not after the origin, {spelled}", field="to")
    if first > last:
        if stop is not None and start is not None:
            raise InputError(f"no step of {grid.step} lies between it and 'to'", field="from")
        field = "start" if start is None else "from"
        raise InputError(f"it is past the horizon of {last - origin:,} steps", field=field)
    return first if joins else max(first, origin + 1), last
