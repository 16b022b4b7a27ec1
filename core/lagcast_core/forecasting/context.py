"""A history as the forecaster reads it, and the cells that it is asked to forecast."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.calendar import Calendar
from lagcast_core.forecasting.moments import ratio, root
from lagcast_core.forecasting.periods import Periods
from lagcast_core.forecasting.profiles import Profiles, fit_profiles, profile_cycles
from lagcast_core.history import History, Ids

T = TypeVar("T")

LEAST_READINGS = 12  # of a series, before anything is learnt from it
_ANGLE_ROWS = 512
_RECENT_LAGS = np.array([0, 1, 2, 3, 5, 8, 13, 21, 34])  # at one of which a live series has a value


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
    """A history with its seasons, and with what has been worked out from it so far.

    `source` is each series' number at the last fit, or -1, and `profiles` are that fit's. Without
    them the context is that of a fit: its series are its own, and it finds their profiles.
    """

    def __init__(
        self,
        history: History,
        periods: Periods,
        horizon: int,
        source: Ints | None = None,
        profiles: Profiles | None = None,
    ) -> None:
        self.history, self.periods, self.horizon = history, periods, horizon
        self.rows, self.ids = len(history.steps), history.ids
        self.source = np.arange(len(self.ids.variable)) if source is None else source
        self.angles = northerly(history.values)
        self.values = history.values
        if self.angles.any():
            self.values = turned(self.values, self.angles)
        self._fitted_profiles = profiles
        self._memos: dict[Hashable, Any] = {}
        self._making: dict[Hashable, Lock] = {}

    def of_other(self, values: Floats, rows: range) -> "Context":
        """Other series at these rows, which may go past the origin, with the same seasons."""
        count, history = values.shape[1], self.history
        ids = Ids(tuple(map(str, range(count))), ("",), np.arange(count), np.zeros(count, np.int64))
        other = History(values, history.steps_of(np.array(rows)), ids, history.timeline)
        return Context(other, self.periods, self.horizon)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """A second thread waits for the first. `make` must not ask an `Outlook`, which has locks.

        Before Python 3.12, cached_property would make all streams share one lock.
        """
        if key not in self._memos:
            with self._making.setdefault(key, Lock()):
                if key not in self._memos:
                    self._memos[key] = make()
        made: T = self._memos[key]
        return made

    def calendar(self, rows: int = 0) -> Calendar:
        """For at least that many rows, and for all up to the horizon."""
        chunk = self.horizon + 32  # so that most callers share one
        rows = self.rows + chunk * max(1, -((self.rows - rows - 1) // chunk))
        return self.once(("calendar", rows), lambda: Calendar(self.history, rows))

    @property
    def season(self) -> int:
        """The steps of the shortest season, or 0."""
        return round(self.periods[0])

    @property
    def profiles(self) -> Profiles:
        return self.once("profiles", self._profiles)

    def departures(self, rows: slice | Ints, series: Ints) -> Floats:
        """The values less their seasonal profile, in units of their spread; NaN in gaps."""
        if isinstance(rows, slice):
            values = self.values[rows].take(series, 1)
        else:
            values = self.values[np.ix_(rows, series)]
        positions = self.calendar().positions[: self.rows][rows]
        return self.profiles.departures(values, positions, series)

    def departures_at(self, rows: Ints, series: Ints) -> Floats:
        """The same of each series at a row of its own."""
        profiles, positions = self.profiles, self.calendar().positions[rows]
        values = root(self.values[rows, series], profiles.rooted[series])
        standard = ratio(values - profiles.centre[series], profiles.spread[series])
        return standard - profiles.usual(positions, series)

    def outcomes(self, steps: Ints, series: Ints) -> Floats:
        return turned(self.history.at(steps, series), self.angles[series])

    def outcomes_of(self, cells: Cells) -> Floats:
        return self.outcomes(self.history.steps[cells.origin] + cells.ahead, cells.series)

    def sample(
        self, random: np.random.Generator, series: Ints, origins: Ints, horizons: int
    ) -> Cells:
        """So many horizons, spread over all, for the series that had a past and were reporting."""
        horizons = min(horizons, self.horizon)
        edges = np.arange(horizons + 1)[:, None] * self.horizon // horizons
        ahead = 1 + random.integers(edges[:-1], edges[1:], (horizons, len(origins)))
        recent = self.values[(origins - _RECENT_LAGS[:, None]).clip(0), series]
        # A series' first forecasts are far wider than its later ones, and would mislead about them.
        earlier = self.values[
            (origins - LEAST_READINGS + 1 - _RECENT_LAGS[:, None]).clip(0), series
        ]
        counted = np.isfinite(recent).any(0) & np.isfinite(earlier).any(0)
        return Cells(series, origins, ahead).take(counted)

    def _profiles(self) -> Profiles:
        positions, variable = self.calendar().positions[: self.rows], self.ids.variable
        known, new = self._fitted_profiles, self.source < 0
        if known is None:
            cycles = profile_cycles(self.history, self.periods)
            return fit_profiles(self.values, positions, variable, cycles, roots=True)
        if np.array_equal(self.source, np.arange(len(known.centre))):
            return known
        added = fit_profiles(
            self.values[:, new], positions, variable[new], known.cycles, bool(known.rooted.any())
        )
        return known.joined(added, np.where(new, len(known.centre) + new.cumsum() - 1, self.source))


def turned(values: Floats, angles: Bools) -> Floats:
    return np.where(angles & (values > 180), values - 360, values)


def northerly(values: Floats) -> Bools:
    """Compass bearings that pass north so often that they are smoother from -180 to 180."""
    values = values[-_ANGLE_ROWS:]
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    angles: Bools = (low >= 0) & (low < 10) & (high > 350) & (high <= 360)
    values = values[:, angles]
    signed = turned(values, angles[angles])
    plain, smooth = (np.nansum(np.abs(np.diff(x, axis=0)), 0) for x in (values, signed))
    angles[angles] = (smooth < 0.6 * plain) & ((signed > 0) & (signed < 20)).any(0)
    return angles
