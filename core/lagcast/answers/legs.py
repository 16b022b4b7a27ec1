"""The future in legs: the stream's own steps for the first 1,000, and then ever longer ones.

Where the legs meet depends on the stream alone, never on the question. So every time is forecast
in the same way whatever else is asked, and a longer question contains a shorter one's answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from lagcast.answers.view import View
from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import MAX_HORIZON
from lagcast_core.window.alignment import calendar_grid
from lagcast_core.window.grid import Grid
from lagcast_core.window.steps import Step
from lagcast_core.window.stored import Statistic

_ROUND_STEPS = "1us 10us 100us 1ms 10ms 100ms 1s 5s 15s 1min 5min 15min 1h 6h 1d 1w 1mo 1y".split()
_SEASONAL_STEPS = "1h", "1d", "1mo", "1y"  # none is skipped, as each is the last to show a season
_LEAST_RATIO, _MOST_RATIO = 4, 240  # of one leg's step to that of the leg before
_ENOUGH_HISTORY = 24  # steps


@dataclass(frozen=True)
class Leg:
    """Consecutive steps of `grid`, from the step `first`."""

    grid: Grid
    first: int
    edges: Ints  # the stream's own step at which each begins, and the one after the last

    @classmethod
    def between(cls, own: Grid, grid: Grid, start: int, stop: int) -> Self:
        """Over the stream's own steps from `start` up to `stop`, which may cut its ends."""
        if grid == own:
            return cls(own, start, np.arange(start, stop + 1))
        first, last = grid.index(own.times(np.array([start, stop - 1]))).tolist()
        inner = own.first_from(grid.starts(np.arange(first + 1, last + 1)))
        return cls(grid, first, np.concatenate([[start], inner, [stop]]))

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def weights(self) -> Floats:
        """How many of the stream's own steps each stands for."""
        return np.diff(self.edges).astype(float)

    def ahead(self, view: View, statistic: Statistic = "sum") -> tuple[View, int, int]:
        """The stream at this leg's step, and the leg's first and last step after that origin."""
        view = view if self.grid == view.grid else view.rolled_up(self.grid, statistic)
        return view, self.first - view.origin, self.first + len(self) - 1 - view.origin


def legs_between(view: View, start: int, stop: int) -> Iterator[Leg]:
    """Those that cover the stream's steps from `start`, which is after the origin, up to `stop`."""
    own = grid = view.grid
    next_time = own.time_of(view.origin + 1)
    while start < stop:
        end, longer = stop, grid
        limit = grid.index_of(next_time) + MAX_HORIZON
        if grid.index_of(own.time_of(stop - 1)) >= limit:
            # A leg goes on to the end of the next one's step, so that no step is split.
            longer = calendar_grid(_next_step(grid.step, view), own.timezone, next_time)
            last_step = longer.index_of(grid.time_of(limit - 1))
            end = min(stop, int(own.first_from(longer.starts(np.array([last_step + 1])))[0]))
        if start < end:
            yield Leg.between(own, grid, start, end)
        start, grid = max(start, end), longer


def _next_step(step: Step, view: View) -> Step:
    """The longest that the history has enough of, and otherwise the shortest that will do."""
    if step.unit == "step":
        choices = [Step(step.count * factor, "step") for factor in (5, 10, 20, 50, 100)]
    else:
        choices = []
        for name in _ROUND_STEPS:
            ratio = Step.parse(name).length / step.length
            if ratio >= _LEAST_RATIO and (ratio <= _MOST_RATIO or not choices):
                choices.append(Step.parse(name))
                if name in _SEASONAL_STEPS:
                    break
    history = view.stored_steps * view.grid.step.length
    enough = [one for one in choices if history >= _ENOUGH_HISTORY * one.length]
    return enough[-1] if enough else choices[0]
