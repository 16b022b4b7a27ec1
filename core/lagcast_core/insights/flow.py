"""The velocity at which a model carries patterns across the map.

A pattern that moves by v arrives from upstream: next(p) = now(p - v), which is about
now(p) - v . slope(p). So v is found by regressing the model's one-step forecasts on the slope of
the field that they were made from. Single weights would not do: those of locations that move alike
can be large and of either sign, and only their joint effect on real patterns means anything.
"""

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import PlacedModel
from lagcast_core.forecasting.moments import mean_of
from lagcast_core.forecasting.neighbours import directions

EARTH_RADIUS_KM = 6371.0
_PLANE, _POOLED = 17, 6  # locations, a location's own included, for a slope and for an arrow
_FORECASTS, _ROWS = 100_000, (24, 500)
_RIDGE = 1e-3


def find_flow(model: PlacedModel, series: Ints) -> tuple[Ints, Floats]:
    """The locations of those series that have coordinates, and their km a step east and north.

    Several variables share one velocity. It is zero where the model gives no direction.
    """
    history, ids = model.context.history, model.context.ids
    assert history.coordinates is not None
    series = series[np.isfinite(history.coordinates[ids.location[series]]).all(1)]
    locations = np.unique(ids.location[series])
    count = min(np.clip(_FORECASTS // max(len(series), 1), *_ROWS), len(history.steps) - 1)
    series = series[model.source[series] >= 0]
    rows = range(model.context.rows - 1 - int(count), model.context.rows - 1)
    departures, forecasts = model.fitted.method.steps(model.context, rows)
    products = np.zeros((len(history.locations), 5, 5))
    for variable in np.unique(ids.variable[series]):
        chosen = series[ids.variable[series] == variable]
        if len(chosen) > 1:
            coordinates = history.coordinates[ids.location[chosen]]
            products[ids.location[chosen]] += _products(
                departures[:, chosen], forecasts[:, chosen], coordinates
            )
    gram, cross = products[locations, :-1, :-1], products[locations, :-1, -1:]
    size = np.diagonal(gram, 0, 1, 2).copy()
    # The two slopes share a penalty, so that a line of stations gives no flow across it.
    size[:, :2] = size[:, :2].mean(1, keepdims=True)
    weights = np.linalg.solve(gram + (_RIDGE * size + 1e-12)[..., None] * np.eye(4), cross)
    return locations, -weights[:, :2, 0] + 0.0


def _products(departures: Floats, forecast: Floats, coordinates: Floats) -> Floats:
    """S x 5 x 5 sums of products of: the two slopes, the level around, the value, the forecast."""
    near, offsets = _surroundings(coordinates)
    seen = ~np.isnan(departures)
    field = np.nan_to_num(departures - mean_of(departures)).T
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
    from scipy.spatial import KDTree  # slow to import

    up, east, north = directions(coordinates)
    near = np.asarray(KDTree(up).query(up, min(_PLANE, len(up)))[1])
    axes = np.stack([east, north], 2)
    return near, EARTH_RADIUS_KM * (up[near] - up[:, None]) @ axes
