"""A history as all experts see it, and the forecasts that they are asked for."""

from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.calendar import Calendar
from lagcast_core.forecasting.periods import Periods
from lagcast_core.forecasting.seasons import Profiles, fit_profiles, profile_cycles
from lagcast_core.history import History

T = TypeVar("T")

LEAST_READINGS = 12  # that show a habit
_ANGLE_ROWS = 512
_LATELY = np.array([0, 1, 2, 3, 5, 8, 13, 21, 34])  # lags at which a live series has some reading


class Cells(NamedTuple):
    """K horizons for each of N series and origins."""

    series: Ints  # N
    origin: Ints  # N rows
    ahead: Ints  # K x N, from 1

    @classmethod
    def at_origin(cls, row: int, series: Ints, horizon: int) -> "Cells":
        ahead = np.broadcast_to(np.arange(1, horizon + 1)[:, None], (horizon, len(series)))
        return cls(series, np.full(len(series), row), ahead)

    def take(self, chosen: Ints | Bools | slice) -> "Cells":
        return Cells(self.series[chosen], self.origin[chosen], self.ahead[:, chosen])

    @property
    def target(self) -> Ints:
        return self.origin + self.ahead


class Context:
    """`known` is an earlier fit's profiles, with each series' number in them or -1.

    `plain` profiles have no roots and no seasons.
    """

    def __init__(
        self,
        history: History,
        periods: Periods,
        horizon: int,
        plain: bool = False,
        known: tuple[Profiles, Ints] | None = None,
    ) -> None:
        self.history, self.periods, self.horizon = history, periods, horizon
        self.rows, self.ids = len(history.steps), history.ids
        self.angles = _northerly(history.values[-_ANGLE_ROWS:])
        self.values = history.values
        if self.angles.any():
            self.values = np.where(
                self.angles & (self.values > 180), self.values - 360, self.values
            )
        self._plain, self._known = plain, known
        self._memos: dict[Hashable, Any] = {}
        self.assumed: dict[str, Callable[[Floats], Floats]] = {}

    def assuming(self, name: str, future: Callable[[Floats], Floats]) -> "Context":
        """With that input's values after the origin replaced. `future` is given all its rows."""
        other = copy(self)
        other.assumed, other._memos = {name: future}, dict(self._memos)
        return other

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        # Before Python 3.12, cached_property would make all streams share one lock.
        if key not in self._memos:
            self._memos[key] = make()
        made: T = self._memos[key]
        return made

    def calendar(self, rows: int = 0) -> Calendar:
        """For at least that many rows, and for all up to the horizon."""
        rows = self.rows + self.horizon * max(1, -((self.rows - rows - 1) // self.horizon))
        return self.once(("calendar", rows), lambda: Calendar(self.history, rows))

    @property
    def maturity(self) -> float:
        """0 while the history has too few spells of any kind to show a habit, and rising to 1."""
        return min(max(self.rows / max(self.horizon, 6) / 4 - 1.5, 0), 1)

    def tested(self, ahead: Ints) -> Floats:
        """1 up to the horizon, and fading past it, where nothing was learnt or scored."""
        return np.minimum(self.horizon / ahead, 1)

    @property
    def readings(self) -> int:
        return self.once("readings", lambda: int(np.count_nonzero(self.values == self.values)))

    @property
    def profiles(self) -> Profiles:
        return self.once("profiles", self._profiles)

    def departures(self, rows: slice | Ints, series: Ints) -> Floats:
        """The values less what is routine, in units of their spread; NaN in gaps."""
        if isinstance(rows, slice):
            values = self.values[rows].take(series, 1)
        else:
            values = self.values[np.ix_(rows, series)]
        return self.profiles.departures(
            values, self.calendar().positions[: self.rows][rows], series
        )

    def outcomes(self, steps: Ints, series: Ints) -> Floats:
        values = self.history.at(steps, series)
        return np.where(self.angles[series] & (values > 180), values - 360, values)

    def outcomes_of(self, cells: Cells) -> Floats:
        return self.outcomes(self.history.steps[cells.origin] + cells.ahead, cells.series)

    def sane(self, outcomes: Floats, series: Ints) -> Bools:
        """Which are there, and are no fault that would be a pity to learn from."""
        low, high = self.profiles.sane[:, series]
        sane: Bools = (low <= outcomes) & (outcomes <= high)
        return sane

    def sample(self, random: np.random.Generator, origins: Ints, horizons: int) -> Cells:
        """A series for each origin, if it was reporting then, at horizons spread over all."""
        series = random.integers(len(self.angles), size=len(origins))
        return self.cells(random, series, origins, horizons)

    def cells(
        self, random: np.random.Generator, series: Ints, origins: Ints, horizons: int
    ) -> Cells:
        horizons = min(horizons, self.horizon)
        edges = np.arange(horizons + 1)[:, None] * self.horizon // horizons
        ahead = 1 + random.integers(edges[:-1], edges[1:], (horizons, len(origins)))
        lately = self.values[(origins - _LATELY[:, None]).clip(0), series]
        return Cells(series, origins, ahead).take(np.isfinite(lately).any(0))

    def _profiles(self) -> Profiles:
        positions, variable = self.calendar().positions[: self.rows], self.ids.variable
        if self._known is None:
            cycles = () if self._plain else profile_cycles(self.history, self.periods)
            return fit_profiles(self.values, positions, variable, cycles, not self._plain)
        known, source = self._known
        new = source < 0
        if np.array_equal(source, np.arange(len(known.centre))):
            return known
        added = fit_profiles(
            self.values[:, new], positions, variable[new], known.cycles, not self._plain
        )
        return known.joined(added, np.where(new, len(known.centre) + new.cumsum() - 1, source))


def _northerly(values: Floats) -> Bools:
    """Compass bearings that pass north so often that they are smoother from -180 to 180."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    angles: Bools = (low >= 0) & (low < 10) & (high > 350) & (high <= 360)
    values = values[:, angles]
    turned = np.where(values > 180, values - 360, values)
    plain, smooth = (np.nansum(np.abs(np.diff(x, axis=0)), 0) for x in (values, turned))
    angles[angles] = (smooth < 0.6 * plain) & ((turned > 0) & (turned < 20)).any(0)
    return angles
