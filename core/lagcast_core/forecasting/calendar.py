"""Where each step falls in the seasons, and which days and holidays it contains."""

from collections.abc import Mapping

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.history import History
from lagcast_core.holidays import holidays_of

_LONG_WEEKEND = 3  # days from a Friday's business-day step to the next, which are not part of it
_SHORTEST_MONTH = 28


def weekday(days: Ints) -> Ints:
    """From 0 for Monday, of days since 1970."""
    return (days + 3) % 7


class Calendar:
    """For the first `rows` rows of a history and of its future.

    Row t covers the `days[t]` days from `first_day[t]`, counted from 1970. A step of a day or less
    covers the one day that it lies in. Arrays of rows x R have a column for each holiday region.
    """

    def __init__(self, history: History, rows: int) -> None:
        steps = history.steps_of(np.arange(rows))
        self.positions = history.timeline.position(steps)
        start, stop = history.timeline.days(steps), history.timeline.days(steps + 1)
        self.dated = start is not None
        self.first_day, self.days = np.zeros(rows, np.int64), np.ones(rows, np.int64)
        if start is not None and stop is not None:
            self.first_day, self.days = _days_covered(start, stop)

        self.regions = (None, *sorted({region for region in history.holidays if region}))
        code = {region: index for index, region in enumerate(self.regions)}
        region = np.array([code[name or None] for name in history.holidays] or [0])
        self.region: Ints = np.broadcast_to(region, len(history.locations))
        # The number of holidays in each row.
        self.holidays: Floats = np.column_stack([self._holiday_count(one) for one in self.regions])
        weekend = weekday(self.first_day) >= 5
        self.day_off: Bools = (weekend[:, None] | (self.holidays > 0)) & self.daily_or_finer

    @property
    def daily_or_finer(self) -> bool:
        return self.dated and bool(self.days[0] == 1)

    @property
    def monthly(self) -> bool:
        return bool(_SHORTEST_MONTH <= self.days[0] <= 31)

    def phases(self, period: float) -> Floats:
        """2 x rows: the sine and cosine of each row's place in that cycle. 0 means no cycle."""
        angle = (2 * np.pi * (self.positions / (period or np.inf) % 1)).astype(np.float32)
        return np.array([np.sin(angle), np.cos(angle)])

    def count(self, dates: Ints) -> Ints:
        """How many of these rising dates each row contains."""
        before = np.searchsorted(dates, self.first_day)
        return np.searchsorted(dates, self.first_day + self.days) - before

    def named_holidays(self, region: str | None) -> Mapping[str, Ints]:
        """Each one's dates, from the year before the first row to the year after the last."""
        if region is None or not self.dated:
            return {}
        first, last = (1970 + self.first_day[[0, -1]] // 365.2425).astype(int).tolist()
        return holidays_of(region, first - 1, last + 1)

    def _holiday_count(self, region: str | None) -> Floats:
        dates = np.concatenate([np.zeros(0, np.int64), *self.named_holidays(region).values()])
        return self.count(np.unique(dates)).astype(np.float32)


def _days_covered(start: Floats, stop: Floats) -> tuple[Ints, Ints]:
    """From the labels of each step and the next."""
    first, after = (np.floor(days + 1e-6).astype(np.int64) for days in (start, stop))
    if after[0] - first[0] >= _SHORTEST_MONTH:
        # A month may be labelled by any of its days, such as its last.
        months = [days.astype("datetime64[D]").astype("datetime64[M]") for days in (first, after)]
        if (np.diff(months[1] - months[0]) == np.timedelta64(0)).all():
            first, after = (month.astype("datetime64[D]").astype(np.int64) for month in months)
    return first, np.where(after > first + _LONG_WEEKEND, after - first, 1)
