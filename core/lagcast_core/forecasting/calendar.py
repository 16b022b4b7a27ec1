"""What the date says about a step: its weekday, its place in the month and year, and holidays."""

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.history import History
from lagcast_core.holidays import holidays_of

_NEAR_HOLIDAY = 7  # days


class Calendar:
    """For the first `rows` rows of a history and of its future, and for R holiday regions."""

    def __init__(self, history: History, rows: int) -> None:
        steps = history.steps_of(np.arange(rows + 1))
        self.positions = history.timeline.position(steps[:-1])
        self._days = history.timeline.days(steps)
        self._regions = sorted({region for region in history.holidays if region})
        code = {region: 1 + index for index, region in enumerate(self._regions)}
        region = np.array([code.get(name or "", 0) for name in history.holidays] or [0])
        self.region: Ints = np.broadcast_to(region, len(history.locations))  # 0 has no holidays
        self._dates = np.zeros(rows + 1, np.int64)
        if self._days is not None:
            self._dates = np.floor(self._days + 1e-6).astype(np.int64)
        tables = [self._holidays(region) for region in (None, *self._regions)]
        # Rows x R: the share of a step's days that are holidays, and the nearest one.
        self.holidays, self._since, self._which = np.stack(tables, -1)
        self.day_off: Bools = ((self._dates[:-1, None] + 3) % 7 >= 5) | (self.holidays > 0)
        if self._days is None or np.diff(self._dates[-8:]).mean() > 2:
            self.day_off[:] = False  # only steps of a day or less have any
        self._earlier: dict[int, Ints] = {}

    @property
    def new_day(self) -> Bools:
        return np.diff(self._dates[:-1], prepend=self._dates[0] - 1) > 0

    def phases(self, period: float) -> Floats:
        """2 x rows: the sine and cosine of each row's place in that cycle."""
        angle = (2 * np.pi * (self.positions / (period or np.inf) % 1)).astype(np.float32)
        return np.array([np.sin(angle), np.cos(angle)])

    def months_before(self, count: int) -> Ints:
        """For each row, that of the same day of the month and time so many earlier, or -1."""
        assert self._days is not None
        if count not in self._earlier:
            days, months = self._days[:-1], self._months
            apart = months.astype("datetime64[D]") - (months - count)
            then = days - apart.astype(np.int64)
            rows = np.searchsorted(np.maximum.accumulate(days), then - 1e-6)
            same = (np.abs(days[rows] - then) < 0.5) & (months[rows] == months - count)
            self._earlier[count] = np.where(same, rows, -1)
        return self._earlier[count]

    def features(self, rows: Ints, periods: tuple[float, float], yearly: bool) -> list[Floats]:
        """Without `yearly` none that a history of under a year would mistake for time itself."""
        features = [self.positions[rows] % period for period in periods if period]
        if self._days is None:
            return features
        dates, months = self._dates[:-1].astype("datetime64[D]"), self._months
        day = (dates - months).astype(np.int64)
        columns = [(self._dates[:-1] + 3) % 7, day, (months + 1 - dates).astype(np.int64)]
        columns += [months.astype(np.int64) % 12 * 31 + day] if yearly else []
        return features + [column[rows].astype(float) for column in columns]

    def nearest_holiday(self, rows: Ints, location: Ints, none: Bools) -> list[Floats]:
        """The days since it and which it is, but as if none were near where `none`."""
        region = self.region[location] * ~none
        return [self._since[rows, region], self._which[rows, region]]

    @property
    def _months(self) -> "np.typing.NDArray[np.datetime64]":
        return self._dates[:-1].astype("datetime64[D]").astype("datetime64[M]")

    def _holidays(self, region: str | None) -> Floats:
        """For each row: the share of holidays, the days since the nearest, and which it is."""
        start, stop = self._dates[:-1], self._dates[1:]
        if region is None or self._days is None:
            return np.outer([0.0, 2 * _NEAR_HOLIDAY, 0], np.ones(len(start)))
        years = 1970 + self._dates[[0, -1]] // 365.2425
        dates, names = holidays_of(region, int(years[0]) - 1, int(years[1]) + 1)
        stop = np.where(stop > start + 3, stop, start + 1)  # a Friday's step is not the weekend's
        share = (np.searchsorted(dates, stop) - np.searchsorted(dates, start)) / (stop - start)
        nearest = np.searchsorted((dates[1:] + dates[:-1]) / 2, start)
        since = start - dates[nearest]
        near = np.abs(since) <= _NEAR_HOLIDAY
        return np.stack([share, np.where(near, since, 2 * _NEAR_HOLIDAY), names[nearest] * near])
