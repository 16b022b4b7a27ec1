"""The regular grid that readings are placed on, in the user's own calendar convention."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.observations import Clock
from lagcast_core.window.steps import DAY, MONTH, Step
from lagcast_core.window.zones import from_wall, to_wall

MONTH_END = 31  # as a day of the month, it stands for the last one
MONDAY = 4  # the first one, in days since 1970-01-01
_LAST_TIME = np.iinfo(np.int64).max - 100 * DAY  # early in 2262


@dataclass(frozen=True)
class Grid:
    """Step i is labelled `times(i)` and holds the readings from `starts(i)` to `starts(i + 1)`."""

    step: Step
    timezone: str = "UTC"  # of seasons and answers
    frame: str = "UTC"  # the zone on whose wall clock the steps are evenly spaced
    anchor: int = 0  # where labels fall within a step; for months and business days, within a day
    slack: int = 0  # how long before its label a step begins; for months, before the 1st
    day: int = 0  # months: the labels' day of the month; business days: the first, from Monday
    month: int = 0  # steps of several months: the first that is labelled, from January

    @property
    def clock(self) -> Clock:
        return "steps" if self.step.unit == "step" else "utc"

    def count(self, length: str | int, field: str | None = None) -> int:
        """A count of steps, or a duration such as `24h`, as a count of steps."""
        return Step.parse(length, field).in_steps(self.step, field)

    def index(self, times: Ints) -> Ints:
        """The step that each time falls in."""
        wall = to_wall(self.frame, times) + self.slack
        if self.step.unit == "mo":
            return (month_of(wall) - self.month) // self.step.count
        if self.step.unit == "bd":
            week, weekday = np.divmod((wall - self.anchor) // DAY - MONDAY - self.day, 7)
            workday: Ints = 5 * week + np.minimum(weekday, 4)
            return workday // self.step.count
        return (wall - self.anchor) // self.step.length

    def times(self, steps: Ints) -> Ints:
        """Each step's label."""
        if steps.size and int(steps.max()) * self.step.length + self.anchor > _LAST_TIME:
            raise InputError("that reaches past the year 2261", field="horizon")
        wall = self._wall(steps)
        if self.step.unit == "mo":
            last_day = month_start(month_of(wall) + 1) - DAY
            wall = np.minimum(wall + (self.day - 1) * DAY, last_day) + self.anchor
        return from_wall(self.frame, wall)

    def starts(self, steps: Ints) -> Ints:
        """When each step begins. Beyond the calendar's ends, the lowest or highest time."""
        reach = _LAST_TIME // self.step.length - 1
        starts = from_wall(self.frame, self._wall(steps.clip(-reach, reach)) - self.slack)
        return np.where(np.abs(steps) > reach, np.sign(steps) * np.iinfo(np.int64).max, starts)

    def first_from(self, times: Ints) -> Ints:
        """The first step whose label is at or after each time."""
        steps = self.index(times)
        return steps + (self.times(steps) < times)

    def index_of(self, time: int) -> int:
        return int(self.index(np.array([time]))[0])

    def time_of(self, step: int) -> int:
        return int(self.times(np.array([step]))[0])

    def start_of(self, step: int) -> int:
        return int(self.starts(np.array([step]))[0])

    # What follows makes a grid the `Timeline` of a history, and is described there.

    def cycles(self) -> dict[str, float]:
        lengths = {"day": DAY, "week": 7 * DAY, "year": 12 * MONTH}
        cycles = {name: length / self.step.length for name, length in lengths.items()}
        return {name: n for name, n in cycles.items() if n >= 2 and self.clock == "utc"}

    def position(self, steps: Ints) -> Floats:
        if self.step.unit in ("step", "bd", "mo"):
            return steps.astype(np.float64)
        if self.frame == self.timezone:
            return steps + self.anchor / self.step.length
        whole, part = np.divmod(to_wall(self.timezone, self.times(steps)), self.step.length)
        return whole + part / self.step.length

    def days(self, steps: Ints) -> Floats | None:
        if self.clock == "steps":
            return None
        # A model may look further ahead than the calendar goes. There its dates stand still.
        last = (_LAST_TIME - self.anchor) // self.step.length
        return to_wall(self.timezone, self.times(steps.clip(max=last))) / DAY

    def _wall(self, steps: Ints) -> Ints:
        """Wall time of each step's label; for months, of the 1st."""
        steps = np.asarray(steps, np.int64)
        if self.step.unit == "mo":
            return month_start(steps * self.step.count + self.month)
        if self.step.unit == "bd":
            week, weekday = np.divmod(steps * self.step.count, 5)
            days: Ints = 7 * week + weekday + MONDAY + self.day
            return days * DAY + self.anchor
        return steps * self.step.length + self.anchor


def month_of(wall: Ints) -> Ints:
    """Months since January 1970."""
    return (wall // DAY).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def month_start(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) * DAY
