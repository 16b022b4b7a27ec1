"""The other series and lags that a series' forecast leans on."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.coefficients import cross_weights, unit_sizes
from lagcast_core.forecasting.linear.lags import span_means
from lagcast_core.forecasting.moments import mean_of, ratio
from lagcast_core.insights.hindsight import Hindsight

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


def find_influences(hindsight: Hindsight, series: Ints, ahead: int, limit: int) -> Influences:
    """The strongest on the forecasts that many steps ahead. The model must cover the series."""
    parts = [_on(hindsight, int(target), ahead) for target in series]
    found = Influences._make(map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(-found.strength, kind="stable")[:limit]
    return Influences._make(column[order] for column in found)


def _on(hindsight: Hindsight, target: int, ahead: int) -> Influences:
    column, sizes = hindsight.column, unit_sizes(hindsight.parameters)
    sources = np.flatnonzero((column >= 0) & (sizes[column] > 0))
    sources = sources[sources != target]
    terms = cross_weights(hindsight.parameters, column[[target]], column[None, sources], ahead)
    # The terms may cut the lags into different spans, so add them up lag by lag.
    edges = np.unique(np.concatenate([term.edges for term in terms]))
    by_lag = np.zeros((len(sources), edges[-1]))
    for term in terms:
        by_lag[:, : term.edges[-1]] += term.weights[0] @ span_means(term.edges)[::-1].T
    weights = np.add.reduceat(by_lag, edges[:-1], 1)
    largest = np.argsort(-np.abs(weights).sum(1), kind="stable")[:MOST_SOURCES]
    sources, weights = sources[largest], weights[largest]

    departures = hindsight.departures(np.append(target, sources), _ROWS)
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
        weights[row, span] * sizes[column[target]] / sizes[column[sources[row]]],
        strength[row, span],
    )
