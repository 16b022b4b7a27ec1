"""A stream's insights, with the user's ids and times."""

import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from lagcast.tables import forecast_table, id_columns, step_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.insights.accuracy import Key, Scored, accuracy, scored_by_source
from lagcast_core.insights.anomalies import KINDS, Anomalies, find_anomalies, recent_rows
from lagcast_core.insights.flow import find_flow
from lagcast_core.insights.influences import find_influences
from lagcast_service.streams.errors import Conflict
from lagcast_service.streams.view import View

# Every breakdown of one version is made from the same scores.
_scored: WeakKeyDictionary[View, dict[str, Scored]] = WeakKeyDictionary()


def accuracy_table(view: View, series: Ints, by: Sequence[Key]) -> pa.Table:
    model, history = view.placed_model, view.history
    if view not in _scored:
        _scored[view] = scored_by_source(model)
    ids = {"location": history.locations, "variable": history.variables}
    tables = []
    for source, scored in _scored[view].items():
        scores = accuracy(scored, series, history.ids, by)
        columns: dict[str, Any] = {
            key: pa.array(ids[key], pa.string()).take(codes) if key in ids else codes
            for key, codes in scores.keys.items()
        }
        columns |= {"source": pa.repeat(source, len(scores.count)), "count": scores.count}
        for name in ("mae", "rmse", "coverage", "skill"):
            columns[name] = _numbers(getattr(scores, name))
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def anomalies_table(
    view: View, series: Ints, start: int | None, stop: int | None, threshold: float, limit: int
) -> pa.Table:
    """Of the steps whose time is in `start <= time < stop`; by default the recent ones."""
    model, history = view.fitted_model, view.history
    times = view.grid.times(history.steps)
    end = len(times) if stop is None else int(np.searchsorted(times, stop))
    first = max(0, end - recent_rows(history)) if start is None else np.searchsorted(times, start)
    found = Anomalies.none()
    if first < end:
        found = find_anomalies(model, history, series, int(first), end - 1, threshold)
    found = found.take(slice(limit))
    steps = history.steps[found.row]
    return pa.table(
        {
            "time": step_column(view.grid, steps),
            **id_columns(history, found.series),
            "value": _numbers(history.at(steps, found.series)),
            "expected": _numbers(found.expected),
            "score": found.score,
            "kind": pa.array(KINDS).take(found.kind),
        }
    )


def influences_table(view: View, series: Ints, ahead: int, limit: int) -> pa.Table:
    history = view.history
    found = find_influences(view.placed_model, covered(view, series), ahead, limit)
    sources = {f"source_{name}": ids for name, ids in id_columns(history, found.source).items()}
    numbers = {name: getattr(found, name) for name in ("lag", "last_lag", "weight", "strength")}
    return pa.table(id_columns(history, found.series) | sources | numbers)


def covered(view: View, series: Ints) -> Ints:
    """Those that the last fit had."""
    series = series[view.placed_model.source[series] >= 0]
    if not len(series):
        raise Conflict("this series is not in the model yet, so its forecast is simple")
    return series


def explain_table(view: View, series: Ints, horizon: int) -> pa.Table:
    table = forecast_table(view.grid, view.history, view.outlook, horizon, series, quantiles=())
    effects = {
        f"effect_{name}": part for name, part in view.outlook.effects(horizon, series).items()
    }
    for name, term in (view.outlook.terms(horizon, series) | effects).items():
        table = table.add_column(table.num_columns - 1, name, pa.array(term.ravel("F")))
    return table


def flow_collection(view: View, series: Ints) -> dict[str, Any]:
    model, history = view.placed_model, view.history
    if history.coordinates is None:
        raise Conflict("a flow needs coordinates: PUT /locations with latitude and longitude")
    locations, velocity = find_flow(model, series)
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": history.coordinates[at, ::-1].tolist()},
            "properties": {
                "location": history.locations[at],
                "east": east,
                "north": north,
                "bearing": math.degrees(math.atan2(east, north)) % 360 if east or north else None,
                "strength": math.hypot(east, north),
            },
        }
        for at, (east, north) in zip(locations, velocity.tolist(), strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def _numbers(values: Floats) -> pa.Array:
    return pa.array(values, pa.float64(), mask=~np.isfinite(values))
