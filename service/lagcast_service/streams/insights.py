"""A stream's insights, with the user's ids and times."""

import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from lagcast.tables import forecast_table, id_columns, step_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.insights.accuracy import Key, accuracy, sums_by_source
from lagcast_core.insights.anomalies import KINDS, Anomalies, find_anomalies, recent_rows
from lagcast_core.insights.flow import find_flow
from lagcast_core.insights.hindsight import Hindsight
from lagcast_core.insights.influences import find_influences
from lagcast_core.insights.records import Sums, readings
from lagcast_service.streams.errors import Conflict
from lagcast_service.streams.view import View

# Every breakdown of one version is made from the same sums.
_sums: WeakKeyDictionary[View, dict[str, Sums]] = WeakKeyDictionary()


def accuracy_table(view: View, series: Ints, by: Sequence[Key]) -> pa.Table:
    model, history = view.fitted_model, view.history
    if view not in _sums:
        _sums[view] = sums_by_source(model, view.ledger, history)
    ids = {"location": history.locations, "variable": history.variables}
    tables = []
    for source, sums in _sums[view].items():
        scores = accuracy(sums, series, len(history.variables), by)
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
            "value": _numbers(readings(history, steps, found.series)),
            "expected": _numbers(found.expected),
            "score": found.score,
            "kind": pa.array(KINDS).take(found.kind),
        }
    )


def influences_table(view: View, series: Ints, ahead: int, limit: int) -> pa.Table:
    history = view.history
    hindsight = Hindsight(view.fitted_model, history, 0)
    if not hindsight.covers(series).any():
        raise Conflict("the model does not cover this series yet, so its forecast is simple")
    found = find_influences(hindsight, series[hindsight.covers(series)], ahead, limit)
    sources = {f"source_{name}": ids for name, ids in id_columns(history, found.source).items()}
    numbers = {name: getattr(found, name) for name in ("lag", "last_lag", "weight", "strength")}
    return pa.table(id_columns(history, found.series) | sources | numbers)


def explain_table(view: View, series: Ints, horizon: int) -> pa.Table:
    table = forecast_table(view.grid, view.history, view.outlook, horizon, series, quantiles=())
    for name, term in view.outlook.terms(horizon, series).items():
        table = table.add_column(table.num_columns - 1, name, pa.array(term.ravel("F")))
    return table


def flow_collection(view: View, series: Ints) -> dict[str, Any]:
    model, history = view.fitted_model, view.history
    if history.coordinates is None:
        raise Conflict("a flow needs coordinates: PUT /locations with latitude and longitude")
    locations, velocity = find_flow(model, history, series)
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
