"""Readings beside their one-step forecasts, on a scale that all series share.

A small regression on each series' last two steps screens them. Those that it finds surprising are
put to the prior, which has never seen the stream, so a fault is no less odd once it was fitted on.
"""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import LEAST_READINGS, Cells, PlacedModel
from lagcast_core.forecasting.distribution.limits import find_limits
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Q01, Q99, SCORES
from lagcast_core.forecasting.moments import carried_forward, mean_of, ratio, root, square

HABIT_ROWS = 1000  # that show what is usual
_SURPRISING, _FAULTY = 2.0, 6.0  # usual misses; a faulty one is not learnt from
_CAUTION = 0.1  # the share of the usual miss in a forecast's variance, lest it be too sure
_COUNTING_NOISE = 0.5  # the standard deviation of a Poisson count's square root


@dataclass(frozen=True)
class Readings:
    """T x S arrays, in units of each series' usual miss."""

    values: Floats
    forecast: Floats  # from the step before
    width: Floats  # its standard deviation on the reading's side
    graininess: Floats  # S: the noise of counting, which no other series can explain
    own_miss: Floats  # by the regression; for at least HABIT_ROWS rows, if there are
    limits: Floats  # 2 x S: the lowest and highest possible value
    unit: Floats  # S: of the root, for a rooted series
    rooted: Bools

    def restore(self, standard: Floats, series: Ints) -> Floats:
        return square(standard * self.unit[series], self.rooted[series])


def take_readings(model: PlacedModel, series: Ints, count: int) -> Readings:
    """Of the last `count` rows, which do not include the first."""
    context, rows = model.context, slice(-max(HABIT_ROWS, count), None)
    rooted, spread = context.profiles.rooted[series], context.profiles.spread[series]
    past = root(context.values[rows].take(series, 1), rooted)
    own, usual = _own_misses(np.where(spread > 0, spread * context.departures(rows, series), past))
    unit = np.maximum(usual, 1e-12 * np.abs(mean_of(past)) + 1e-100)
    values = (past[-count:] / unit).clip(-1e100, 1e100)
    values[np.cumsum(~np.isnan(past), 0)[-count:] <= LEAST_READINGS] = np.nan
    forecast, width = values - own[-count:], np.ones(values.shape)

    odd = row, column = np.nonzero(
        (np.abs(values - forecast) > _SURPRISING)
        | (usual == 0) & (values != values[0]) & ~np.isnan(values)
    )
    cells = Cells(series[column], context.rows - count + row - 1, np.ones((1, len(row)), np.int64))
    low, median, high = (
        root(model.prior(cells).knots[[Q01, MEDIAN, Q99], 0], rooted[column]) / unit[column]
    )
    reach = np.where(values[odd] > median, high - median, median - low) / SCORES[Q99]
    width[odd] = np.sqrt((1 - _CAUTION) * reach**2 + _CAUTION)
    # The peers' weights suit the regression's misses, so those stand unless it was clearly misled.
    miss = np.abs(values[odd] - forecast[odd])
    closer = 3 * np.abs(values[odd] - median) * width[odd].clip(max=1) < miss
    misled = (miss > _FAULTY) | closer | (usual[column] == 0)
    forecast[odd] = np.where(misled, median, forecast[odd])

    limits = find_limits(context, series).lasting(np.arange(len(series)))
    graininess = limits.whole * (limits.lowest == 0) * _COUNTING_NOISE / unit
    ends = root(np.stack([limits.lowest, limits.highest]), rooted) / unit
    return Readings(
        values, forecast, np.maximum(width, graininess), graininess, own, ends, unit, rooted
    )


def _own_misses(departures: Floats) -> tuple[Floats, Floats]:
    """For T x S departures: the misses in units of each series' usual one, and that unit."""
    centred = departures - mean_of(departures)
    # A gap takes the reading before it, so that a series that reports seldom has lags too.
    padded = np.pad(np.nan_to_num(carried_forward(centred)), ((2, 0), (0, 0)), "edge")
    lags = np.stack([padded[1:-1].T, padded[:-2].T], 1)
    misses = centred - padded[1:-1]
    sound = (np.abs(misses) <= _FAULTY * _usual(misses)).T
    sound[:, 1:] &= sound[:, :-1] | np.isnan(misses[:-1].T)
    learnt = lags * sound[:, None]
    gram = learnt @ lags.transpose(0, 2, 1)
    ridge = (1e-3 * gram[:, :1, :1] + 1e-12) * np.eye(2)
    weights = np.linalg.solve(gram + ridge, learnt @ padded[2:].T[..., None])
    misses = centred - (weights * lags).sum(1).T
    usual = _usual(misses)
    return ratio(misses, usual), usual


def _usual(misses: Floats) -> Floats:
    """A root mean square that a few faults do not inflate."""
    size = np.abs(misses)
    usual = mean_of(size)
    for _ in range(2):
        usual = np.sqrt(mean_of(np.minimum(size, _FAULTY * usual) ** 2))
    return usual
