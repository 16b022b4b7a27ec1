"""How to find the same phase in the past: a fixed number of steps back, or a calendar month."""

from math import ceil
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints

NO_PERIOD = 1e7  # so long that no cycle has passed
_SHORTEST_MONTH, _LONGEST_MONTH = 28, 31


class FixedCycle(NamedTuple):
    period: Floats  # in steps: one for each origin, or one for all

    @classmethod
    def of(cls, period: float) -> "FixedCycle":
        return cls(np.array([period or NO_PERIOD]))

    def cycles_in(self, steps: Ints) -> int:
        """The most that so many steps of any origin's past can hold, or begin to."""
        return ceil(float((steps / self.period).max()))

    def begun(self, origin: Ints, ahead: Ints) -> Floats:
        """How many cycles before the target its phase was last seen."""
        return np.ceil(ahead / self.period)

    def lags(self, origin: Ints, ahead: Ints, cycles: Floats) -> Ints:
        """The steps from the origin back to so many cycles before the target."""
        return np.rint(cycles * self.period).astype(np.int64) - ahead


class CalendarMonth(NamedTuple):
    """The phase is the time since the month began. A shorter month stands in with its end."""

    starts: Ints  # each month's first row, from that of row 0, which may be negative
    period: Floats  # the steps in the longest month

    @classmethod
    def of(cls, days: Floats, rows: Ints, steps_a_day: float) -> "CalendarMonth":
        """From the time of each of these rows, in days since 1970."""
        first, last = np.floor(days[[0, -1]]).astype("datetime64[D]").astype("datetime64[M]")
        months = np.arange(first, last + np.timedelta64(1, "M"))
        dates = months.astype("datetime64[D]").astype(np.int64)
        starts = rows[np.searchsorted(days, dates - 1e-6).clip(max=len(rows) - 1)]
        starts[0] -= int((days[0] - dates[0]) * steps_a_day + 1e-3)
        return cls(starts, np.array([_LONGEST_MONTH * steps_a_day]))

    def cycles_in(self, steps: Ints) -> int:
        return ceil(float(steps.max() / self.period[0]) * _LONGEST_MONTH / _SHORTEST_MONTH)

    def begun(self, origin: Ints, ahead: Ints) -> Floats:
        now, then = self._month(origin), self._month(origin + ahead)
        later_in_its_month = ahead > self.starts[then] - self.starts[now]
        months: Floats = (then - now + later_in_its_month).astype(np.float64)
        return months

    def lags(self, origin: Ints, ahead: Ints, cycles: Floats) -> Ints:
        month = self._month(origin + ahead)
        earlier = month - cycles.astype(np.int64)
        row = self.starts.take(earlier, mode="clip") + origin + ahead - self.starts[month]
        ends = np.append(self.starts[1:] - 1, int(NO_PERIOD))
        row = np.minimum(row, ends.take(earlier, mode="clip"))
        return np.where(earlier >= 0, origin - row, int(NO_PERIOD))

    def _month(self, rows: Ints) -> Ints:
        return (np.searchsorted(self.starts, rows, "right") - 1).clip(0)


Cycle = FixedCycle | CalendarMonth
