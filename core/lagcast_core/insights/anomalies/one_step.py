"""Readings beside their one-step forecasts, in units of each series' usual error.

An autoregression on each series' last two steps is cheap enough to screen every reading. Those
that surprise it are forecast again by the prior.
"""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import LEAST_READINGS
from lagcast_core.forecasting.moments import carried_forward, mean_of, ratio, root, square
from lagcast_core.insights.anomalies.forecasts import Expected, PastForecasts

_OUTLIER = 6.0  # usual errors past which a reading is not learnt from
_USUAL_SHARE = 0.1  # of the usual error in the prior's variance, in case that is too small
_COUNTING_NOISE = 0.5  # the standard deviation of a Poisson count's square root


@dataclass(frozen=True)
class OneStep:
    """Rows x S arrays, in units of each series' usual error."""

    values: Floats
    forecast: Floats
    deviation: Floats  # of the forecast, on the reading's side
    counting_noise: Floats  # S: the part of it that no other series can explain
    limits: Floats  # 2 x S: the lowest and highest possible value


class Autoregression:
    """Fitted to the newest `count` rows of some series, without their seasons."""

    def __init__(self, forecasts: PastForecasts, series: Ints, count: int) -> None:
        self._forecasts, self.series, rows = forecasts, series, slice(-count, None)
        self._skewed = forecasts.skewed(series)
        values = root(forecasts.values[rows].take(series, 1), self._skewed)
        self.first_row = len(forecasts.values) - len(values)
        deseasonalised = forecasts.deseasonalised(rows, series)
        self.errors, self._usual = _fit(deseasonalised)
        self._unit = np.maximum(self._usual, 1e-12 * np.abs(mean_of(values)) + 1e-100)
        self.levels = (deseasonalised / self._unit).clip(-1e100, 1e100)
        self._values = (values / self._unit).clip(-1e100, 1e100)
        self._values[np.cumsum(~np.isnan(values), 0) <= LEAST_READINGS] = np.nan

    def surprises(self) -> Floats:
        """Each reading's error. Any change of a series that had been constant is a large one."""
        held = carried_forward(self._values)
        changes = np.nan_to_num(np.diff(held, axis=0, prepend=held[:1]))
        return np.where(self._usual > 0, np.nan_to_num(self.errors), changes)

    def one_step(self, rows: Ints, doubtful: Bools) -> OneStep:
        """At these rows of the history. The prior forecasts the `doubtful` rows x S cells."""
        values = self._values[rows - self.first_row]
        forecast, deviation = values - self.errors[rows - self.first_row], np.ones(values.shape)
        cells = row, column = np.nonzero(doubtful & ~np.isnan(values))
        ahead = np.ones((1, len(row)), np.int64)
        prior = self._forecasts.by_prior(self.series[column], rows[row] - 1, ahead)
        prior = Expected(*(root(q[0], self._skewed[column]) / self._unit[column] for q in prior))
        variance = (1 - _USUAL_SHARE) * prior.tail_deviation(values[cells]) ** 2 + _USUAL_SHARE
        deviation[cells] = np.sqrt(variance)
        # The peers' weights were fitted to the autoregression's errors, so its forecast stands
        # unless it was clearly misled.
        error = np.abs(values[cells] - forecast[cells])
        closer = 3 * np.abs(values[cells] - prior.median) * deviation[cells].clip(max=1) < error
        misled = (error > _OUTLIER) | closer | (self._usual[column] == 0)
        forecast[cells] = np.where(misled, prior.median, forecast[cells])

        limits, counts = self._forecasts.limits(self.series)
        noise = counts * _COUNTING_NOISE / self._unit
        limits = root(limits, self._skewed) / self._unit
        return OneStep(values, forecast, np.maximum(deviation, noise), noise, limits)

    def in_own_units(self, values: Floats, columns: Ints) -> Floats:
        return square(values * self._unit[columns], self._skewed[columns])


def _fit(values: Floats) -> tuple[Floats, Floats]:
    """For T x S values: the errors in units of each series' usual one, and that unit."""
    centred = values - mean_of(values)
    # A gap takes the reading before it, so that a series that reports seldom has lags too.
    padded = np.pad(np.nan_to_num(carried_forward(centred)), ((2, 0), (0, 0)), "edge")
    lags = np.stack([padded[1:-1].T, padded[:-2].T], 1)
    changes = centred - padded[1:-1]
    sound = (np.abs(changes) <= _OUTLIER * _usual_size(changes)).T
    sound[:, 1:] &= sound[:, :-1] | np.isnan(changes[:-1].T)
    learnt = lags * sound[:, None]
    gram = learnt @ lags.transpose(0, 2, 1)
    ridge = (1e-3 * gram[:, :1, :1] + 1e-12) * np.eye(2)
    weights = np.linalg.solve(gram + ridge, learnt @ padded[2:].T[..., None])
    errors = centred - (weights * lags).sum(1).T
    usual = _usual_size(errors)
    return ratio(errors, usual), usual


def _usual_size(errors: Floats) -> Floats:
    """A root mean square that a few outliers do not inflate."""
    size = np.abs(errors)
    usual = mean_of(size)
    for _ in range(2):
        usual = np.sqrt(mean_of(np.minimum(size, _OUTLIER * usual) ** 2))
    return usual
