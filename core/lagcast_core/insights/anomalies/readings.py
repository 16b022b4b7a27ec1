"""Readings beside their one-step forecasts, on a scale that all series share."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.baseline.scaling import Scaling
from lagcast_core.forecasting.model import positions
from lagcast_core.forecasting.moments import mean_of
from lagcast_core.forecasting.simple import LEAST_READINGS
from lagcast_core.forecasting.uncertainty.marginals import SCORES
from lagcast_core.forecasting.uncertainty.network import MEDIAN, Q01, Q99
from lagcast_core.insights.anomalies.own_past import own_misses
from lagcast_core.insights.hindsight import Hindsight

HABIT_ROWS = 1000  # that show what is usual
_BLOCK_CELLS = 200_000
_CAUTION = 0.1  # the share of the usual miss in a forecast's variance, lest it be too sure
_COUNTING_NOISE = 0.5  # the standard deviation of a Poisson count's square root


@dataclass(frozen=True)
class Readings:
    """T x S arrays, in units of each series' usual miss."""

    values: Floats
    forecast: Floats  # the median, from the step before
    width: Floats  # its standard deviation on the reading's side
    graininess: Floats  # S: the noise of counting, which no other series can explain
    own_miss: Floats  # by the series' own past alone; for at least HABIT_ROWS rows, if there are
    limits: Floats  # 2 x S: the lowest and highest possible value
    unit: Scaling  # back to the user's units


def take_readings(hindsight: Hindsight, series: Ints) -> Readings:
    """A series that is new or was constant at the fit is forecast from its own past alone."""
    count, scaling = hindsight.count, hindsight.scaling(series)
    modelled = hindsight.covers(series) & (scaling.spread > 0)
    past = hindsight.values(series, max(HABIT_ROWS, count))
    own, usual = own_misses(np.where(modelled, hindsight.departures(series, len(past)), past))
    usual *= np.where(modelled, scaling.spread, 1)
    centre = np.where(modelled, scaling.centre, 0)
    rounding = 1e-12 * np.abs(np.where(modelled, centre, mean_of(past))) + 1e-100
    spread = np.maximum(usual, rounding)
    unit = Scaling(scaling.rooted & modelled, centre, spread, scaling.lowest, scaling.highest)

    values = unit.standardise(past[-count:]).clip(-1e100, 1e100)
    values[(np.cumsum(~np.isnan(past), 0)[-count:] <= LEAST_READINGS) & ~modelled] = np.nan
    forecast, width = values - own[-count:], np.ones(values.shape)
    columns, size = np.flatnonzero(modelled), max(1, _BLOCK_CELLS // count)
    for block in (columns[start : start + size] for start in range(0, len(columns), size)):
        knots = hindsight.forecasts(series[block]).knots[[Q01, MEDIAN, Q99]]
        low, median, high = unit.standardise(knots, block)
        reach = np.where(values[:, block] > median, high - median, median - low) / SCORES[Q99]
        forecast[:, block], width[:, block] = median, np.sqrt((1 - _CAUTION) * reach**2 + _CAUTION)

    traits = hindsight.model.traits
    graininess = _trait(traits.counted, hindsight, series) * _COUNTING_NOISE / spread
    width = np.maximum(width, graininess)
    floored = _trait(traits.floored, hindsight, series) & ~(past < 0).any(0)
    limits = np.stack([np.where(floored, 0, -np.inf), np.full(len(series), np.inf)])
    if (bounds := hindsight.history.bounds) is not None:
        stated = bounds[series % len(bounds)].T
        limits = np.where(np.isfinite(stated), stated, limits)
    return Readings(values, forecast, width, graininess, own, unit.standardise(limits), unit)


def _trait(by_variable: Bools, hindsight: Hindsight, series: Ints) -> Bools:
    """False for a variable that is newer than the model."""
    variable = positions(hindsight.history.variables, hindsight.model.variables)
    return np.append(by_variable, False)[variable[series % len(variable)]]
