"""The other series and lags that a series' forecast leans on."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import PlacedModel
from lagcast_core.forecasting.moments import ratio

WEAKEST = 0.005


class Influences(NamedTuple):
    """Each is one source at one lag, where lag 1 is the origin."""

    series: Ints
    source: Ints
    lag: Ints
    weight: Floats  # the series' units for each unit of the source
    strength: Floats  # how far it usually moves the forecast, over how far the series moves


def find_influences(model: PlacedModel, series: Ints, ahead: int, limit: int) -> Influences:
    """The strongest on the forecasts that many steps ahead. The model must cover the series."""
    parts = [_on(model, int(target), ahead, limit) for target in series]
    found = Influences._make(map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(-found.strength, kind="stable")[:limit]
    return Influences._make(column[order] for column in found)


def _on(model: PlacedModel, target: int, ahead: int, limit: int) -> Influences:
    method = model.fitted.method
    units, terms = method.units(model.context), method.lag_weights(model.context, target, ahead)
    weights = sum((term.weights for term in terms), np.zeros((1, len(units))))
    # Departures have a spread of 1, so a weight on one is already a share of the series' movement.
    strength = np.abs(weights) * (units > 0) * (np.arange(len(units)) != target)
    lag, source = np.nonzero(strength >= WEAKEST)
    kept = np.argsort(-strength[lag, source], kind="stable")[:limit]
    lag, source = lag[kept], source[kept]
    in_units = ratio(weights[lag, source] * units[target], units[source])
    return Influences(np.full(len(lag), target), source, lag + 1, in_units, strength[lag, source])
