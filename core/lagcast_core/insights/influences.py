"""The other series and lags that a series' forecast leans on."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import PlacedModel
from lagcast_core.forecasting.moments import mean_of, ratio

WEAKEST = 0.005
MOST_SOURCES = 500  # those with the largest weights are measured
_ROWS = 500


class Influences(NamedTuple):
    """Each is the mean of a source's lags `lag` to `last_lag`, where lag 1 is the origin."""

    series: Ints
    source: Ints
    lag: Ints
    last_lag: Ints
    weight: Floats  # the series' units for each unit of the source
    strength: Floats  # how far it usually moves the forecast, over how far the series moves


def find_influences(model: PlacedModel, series: Ints, ahead: int, limit: int) -> Influences:
    """The strongest on the forecasts that many steps ahead. The model must cover the series."""
    parts = [_on(model, int(target), ahead) for target in series]
    found = Influences._make(map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(-found.strength, kind="stable")[:limit]
    return Influences._make(column[order] for column in found)


def _on(model: PlacedModel, target: int, ahead: int) -> Influences:
    sizes, terms = model.context.profiles.unit, model.lag_weights(target, ahead)
    edges = terms[-1].edges
    weights = np.zeros((len(sizes), len(edges) - 1))
    for term in terms:
        if term.term != "own":
            weights[term.sources] += term.weights
    sources = np.flatnonzero((sizes > 0) & (np.arange(len(sizes)) != target))
    weights = weights[sources]
    largest = np.argsort(-np.abs(weights).sum(1), kind="stable")[:MOST_SOURCES]
    sources, weights = sources[largest], weights[largest]

    departures = model.context.departures(slice(-_ROWS, None), np.append(target, sources))
    totals = np.cumsum(np.nan_to_num(departures - mean_of(departures)), 0)
    lengths = np.diff(edges).clip(max=len(totals) // 2)
    movement = np.column_stack([((totals[n:] - totals[:-n]) / n).std(0) for n in lengths])
    strength = ratio(np.abs(weights) * movement[1:], movement[0, :1])
    row, span = np.nonzero(strength >= WEAKEST)
    return Influences(
        np.full(len(row), target),
        sources[row],
        edges[span] + 1,
        edges[span + 1],
        weights[row, span] * sizes[target] / sizes[sources[row]],
        strength[row, span],
    )
