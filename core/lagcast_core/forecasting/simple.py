"""The forecast of a series with too little history: its last reading, as a random walk."""

from functools import cached_property

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.scaling import Traits, learn_scaling
from lagcast_core.forecasting.moments import mean_of
from lagcast_core.forecasting.uncertainty.marginals import Marginals
from lagcast_core.history import History

LEAST_READINGS = 12  # a series with fewer gets this forecast
RECENT = 24  # steps that show how much a series moves


class LastReading:
    def __init__(self, history: History, traits: Traits) -> None:
        self._values = history.values.reshape(len(history.values), -1)
        self._traits = traits

    def marginals(self, horizon: int, series: Ints) -> Marginals:
        variable = series % len(self._traits.rooted)
        values = self._values[:, series]
        newest = len(values) - 1 - np.isfinite(values)[::-1].argmax(0)
        rows = newest + np.arange(1 - RECENT, 1)[:, None]
        values = np.where(rows >= 0, np.take_along_axis(values, rows.clip(0), 0), np.nan)
        values = learn_scaling(values, self._traits, variable).tame(values)
        age = np.isfinite(values)[::-1].argmax(0)
        last = values[-1 - age, np.arange(len(series))]
        last = np.where(np.isnan(last), self._peers[0][variable], last)
        moves = np.diff(values, axis=0) ** 2
        count = np.isfinite(moves).sum(0)
        # With few steps to judge by, lean on the variable's other locations and widen.
        prior = np.where(self._peers[1][variable] > 0, self._peers[1][variable], (0.1 * last) ** 2)
        variance = np.where(count >= 3, mean_of(moves), (np.nansum(moves, 0) + prior) / (count + 1))
        ahead = np.arange(1, horizon + 1)[:, None] + age + len(self._values) - 1 - newest
        terms = np.zeros((3, horizon, len(series)))
        terms[0] = last
        return Marginals.normal(terms, np.sqrt(variance * (1 + 2 / (count + 1)) * ahead))

    def departures(self, rows: Ints, series: Ints) -> Floats:
        values = self._values[np.ix_(rows, series)]
        departures: Floats = values - mean_of(values)
        return departures

    @cached_property
    def _peers(self) -> tuple[Floats, Floats]:
        """Each variable's recent mean, and its mean squared step."""
        recent = self._values[-RECENT:].reshape(
            min(RECENT, len(self._values)), -1, len(self._traits.rooted)
        )
        count = recent.shape[2]
        return mean_of(recent.reshape(-1, count)), mean_of(
            (np.diff(recent, axis=0) ** 2).reshape(-1, count)
        )
