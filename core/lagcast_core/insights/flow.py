"""The velocity at which a model carries patterns across the map.

A pattern that moves by v arrives from upstream: next(p) = now(p - v), which is about
now(p) - v . slope(p). So v is found by regressing the model's one-step forecasts on the slope of
the field that they were made from. Single weights would not do: those of locations that move alike
can be large and of either sign, and only their joint effect on real patterns means anything.
"""

import numpy as np
from scipy.spatial import KDTree

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import Model
from lagcast_core.forecasting.coefficients import unit_sizes
from lagcast_core.forecasting.moments import mean_of, ratio
from lagcast_core.history import History
from lagcast_core.insights.hindsight import Hindsight

EARTH_RADIUS_KM = 6371.0
_PLANE, _POOLED = 17, 6  # locations, a location's own included, for a slope and for an arrow
_FORECASTS, _ROWS = 200_000, (24, 500)
_RIDGE = 1e-3


def find_flow(model: Model, history: History, series: Ints) -> tuple[Ints, Floats]:
    """The locations of those series that have coordinates, and their km a step east and north.

    Several variables share one velocity. It is zero where the model gives no direction.
    """
    assert history.coordinates is not None
    variables = len(history.variables)
    series = series[np.isfinite(history.coordinates[series // variables]).all(1)]
    locations = np.unique(series // variables)
    count = min(np.clip(_FORECASTS // max(len(series), 1), *_ROWS), len(history.steps) - 1)
    hindsight = Hindsight(model, history, int(count))
    series = series[hindsight.covers(series)]
    products = np.zeros((len(history.locations), 5, 5))
    for variable in np.unique(series % variables):
        chosen = series[series % variables == variable]
        if len(chosen) > 1:
            products[chosen // variables] += _products(hindsight, chosen, int(count))
    gram, cross = products[locations, :-1, :-1], products[locations, :-1, -1:]
    size = np.diagonal(gram, 0, 1, 2).copy()
    # The two slopes share a penalty, so that a line of stations gives no flow across it.
    size[:, :2] = size[:, :2].mean(1, keepdims=True)
    weights = np.linalg.solve(gram + (_RIDGE * size + 1e-12)[..., None] * np.eye(4), cross)
    return locations, -weights[:, :2, 0] + 0.0


def _products(hindsight: Hindsight, series: Ints, count: int) -> Floats:
    """S x 5 x 5 sums of products of: the two slopes, the level around, the value, the forecast."""
    history = hindsight.history
    assert history.coordinates is not None
    near, offsets = _surroundings(history.coordinates[series // len(history.variables)])
    departures = hindsight.departures(series, count + 1)[:-1]
    seen = ~np.isnan(departures)
    field = np.nan_to_num(departures - mean_of(departures)).T
    # The first term is the baseline, which does not travel.
    forecast = ratio(
        hindsight.forecasts(series).terms[1:].sum(0),
        unit_sizes(hindsight.parameters)[hindsight.column[series]],
    )
    centred = offsets - offsets.mean(1, keepdims=True)
    around = field[near]
    slopes = np.linalg.pinv(centred, 0.1) @ around
    level = around.mean(1) - (offsets.mean(1, keepdims=True) @ slopes)[:, 0]
    rest = np.stack([level, field, (forecast - forecast.mean(0)).T], 1)
    table = np.concatenate([slopes, rest], 1) * seen.T[:, None]
    products: Floats = (table @ table.transpose(0, 2, 1))[near[:, :_POOLED]].sum(1)
    return products


def _surroundings(coordinates: Floats) -> tuple[Ints, Floats]:
    """Each location's nearest (P x k), and how many km east and north of it they lie."""
    latitude, longitude = np.radians(coordinates).T
    east = np.column_stack([-np.sin(longitude), np.cos(longitude), np.zeros(len(longitude))])
    up = np.cos(latitude)[:, None] * np.cross(east, [0, 0, 1])
    up[:, 2] = np.sin(latitude)
    near = np.asarray(KDTree(up).query(up, min(_PLANE, len(up)))[1])
    axes = np.stack([east, np.cross(up, east)], 2)
    return near, EARTH_RADIUS_KM * (up[near] - up[:, None]) @ axes
