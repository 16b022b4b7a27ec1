"""Readings beside their one-step forecasts, in units of each series' usual error.

An autoregression on each series' last two steps is cheap enough to screen every reading. Those
that surprise it are forecast again by the prior.
"""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import LEAST_READINGS
from lagcast_core.forecasting.moments import blocks, carried_forward, mean_of, ratio, root, square
from lagcast_core.insights.anomalies.forecasts import Expected, Hindcasts
from lagcast_core.parallel import for_each

_BLOCK_CELLS = 1 << 15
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


class OneStepModel:
    """Fitted to the newest `count` rows of some series, without their seasons."""

    def __init__(self, forecasts: Hindcasts, series: Ints, count: int) -> None:
        self._forecasts, self.series, self._rows = forecasts, series, slice(-count, None)
        self._skewed, count = forecasts.skewed(series), len(forecasts.values[self._rows])
        self.first_row = len(forecasts.values) - count
        # The fit runs along time, so each series' rows lie together in memory.
        self.errors = np.empty((count, len(series)), order="F")
        self._usual, self._unit = np.empty((2, len(series)))
        self._first_judged = np.empty(len(series), np.int64)  # once it has enough readings

        def fit_block(block: slice) -> None:
            levels = np.asfortranarray(forecasts.deseasonalised(self._rows, series[block]))
            self.errors[:, block], self._usual[block] = _fit(levels)
            values = root(forecasts.values[self._rows].take(series[block], 1), self._skewed[block])
            least = 1e-12 * np.abs(mean_of(np.asfortranarray(values))) + 1e-100
            self._unit[block] = np.maximum(self._usual[block], least)
            readings = np.cumsum(levels == levels, 0, np.int32)
            self._first_judged[block] = self.first_row + (readings <= LEAST_READINGS).sum(0)

        for_each(fit_block, blocks(len(series), max(_BLOCK_CELLS // count, 8)))

    def levels(self, columns: Ints) -> Floats:
        """Rows x those series, without their seasons."""
        levels = self._forecasts.deseasonalised(self._rows, self.series[columns])
        return (levels / self._unit[columns]).clip(-1e100, 1e100)

    def surprises(self) -> Floats:
        """Each reading's error. Any change of a series that had been constant is a large one."""
        surprises = self.errors
        if len(constant := np.flatnonzero(self._usual == 0)):
            rows = self.first_row + np.arange(len(surprises))
            held, surprises = carried_forward(self._values(rows, constant)), surprises.copy("F")
            surprises[:, constant] = np.diff(held, axis=0, prepend=held[:1])
        return _without_gaps(surprises)

    def one_step(self, rows: Ints, doubtful: Bools) -> OneStep:
        """At these rows of the history. The prior forecasts the `doubtful` rows x S cells."""
        values = self._values(rows, np.arange(len(self.series)))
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

    def _values(self, rows: Ints, columns: Ints) -> Floats:
        values = self._forecasts.values[np.ix_(rows, self.series[columns])]
        values = (root(values, self._skewed[columns]) / self._unit[columns]).clip(-1e100, 1e100)
        return np.where(rows[:, None] < self._first_judged[columns], np.nan, values)


def _fit(values: Floats) -> tuple[Floats, Floats]:
    """For T x S values: the errors in units of each series' usual one, and that unit."""
    centred = values - mean_of(values)
    # A gap takes the reading before it, so that a series that reports seldom has lags too.
    padded = np.pad(_without_gaps(carried_forward(centred)), ((2, 0), (0, 0)), "edge")
    table = np.stack([padded[1:-1].T, padded[:-2].T, padded[2:].T], 1)  # two lags, and the target
    changes = centred - padded[1:-1]
    sound = (np.abs(changes) <= _OUTLIER * _usual_size(changes)).T
    sound[:, 1:] &= sound[:, :-1] | np.isnan(changes[:-1].T)
    moments = np.vecdot((table[:, :2] * sound[:, None])[:, :, None], table[:, None])
    ridge = (1e-3 * moments[:, :1, :1] + 1e-12) * np.eye(2)
    weights = np.linalg.solve(moments[..., :2] + ridge, moments[..., 2:])
    errors = centred - (weights.mT @ table[:, :2])[:, 0].T
    usual = _usual_size(errors)
    return ratio(errors, usual), usual


def _usual_size(errors: Floats) -> Floats:
    """A root mean square that a few outliers do not inflate."""
    size = np.abs(errors)
    usual = mean_of(size)
    for _ in range(2):
        usual = np.sqrt(mean_of(np.minimum(size, _OUTLIER * usual) ** 2))
    return usual


def _without_gaps(values: Floats) -> Floats:
    gaps = np.isnan(values)
    return np.where(gaps, 0, values) if gaps.any() else values
