"""A stream's insights and its model, with the user's ids and times."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.answers import queries
from lagcast.answers.basis import basis_column
from lagcast.answers.reach import Reach
from lagcast.answers.view import View
from lagcast.limits import MAX_INFLUENCED
from lagcast.tables import id_columns, number_column, spell_time, step_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import Conflict, InputError
from lagcast_core.insights import coefficients as describing
from lagcast_core.insights.anomalies import KINDS, ONGOING, Anomalies, find_anomalies, recent_rows
from lagcast_core.insights.flow import find_flow
from lagcast_core.insights.influences import find_influences


def anomalies(view: View, query: queries.AnomaliesQuery) -> pa.Table:
    """The incidents that touch the times asked for; by default, the recent steps."""
    series, (start, stop) = view.select(query), query.times(view.grid.clock, view.grid.timezone)
    model, history = view.fitted_model, view.history
    times = view.grid.times(history.steps)
    end = len(times) if stop is None else int(np.searchsorted(times, stop))
    first = max(0, end - recent_rows(history)) if start is None else np.searchsorted(times, start)
    found = Anomalies.none()
    if first < end:
        found = find_anomalies(model, history, series, int(first), end - 1, query.threshold)
    found = found.take(slice(query.limit))
    steps, over = history.steps[found.row], found.last != ONGOING
    return pa.table(
        {
            "time": step_column(view.grid, steps),
            "until": pc.if_else(
                over, step_column(view.grid, history.steps[found.last * over]), None
            ),
            **id_columns(history.ids, found.series),
            "value": number_column(history.at(steps, found.series)),
            "expected": number_column(found.expected),
            "score": found.score,
            "kind": pa.array(KINDS).take(found.kind),
        }
    )


def influences(view: View, query: queries.InfluencesQuery) -> pa.Table:
    series, ahead, ids = view.select(query), view.horizon(query.horizon), view.ids
    if len(series) > MAX_INFLUENCED:
        raise InputError(
            f"that is {len(series):,} series, and the limit is {MAX_INFLUENCED}: give a "
            "location, or a location and a variable",
            field="location",
        )
    found = find_influences(view.placed_model, _covered(view, series), ahead, query.limit)
    sources = {f"source_{name}": names for name, names in id_columns(ids, found.source).items()}
    numbers = {
        "lag": found.lag,
        "last_lag": found.lag,
        "weight": found.weight,
        "strength": found.strength,
    }
    return pa.table(id_columns(ids, found.series) | sources | numbers)


def explain(view: View, query: queries.HorizonQuery) -> pa.Table:
    series, horizon, outlook = view.select(query), view.horizon(query.horizon), view.outlook
    view.expect_table(len(series) * horizon, 10, view.ids.locations, view.ids.variables)
    mean = outlook.distribution(horizon, series).mean
    terms = {"mean": mean} | adding_up_to(mean, outlook.terms(horizon, series))
    terms |= {f"effect_{name}": part for name, part in outlook.effects(horizon, series).items()}
    return pa.table(
        {
            **Reach.of(view, queries.AheadQuery(horizon=str(horizon))).time_columns(len(series)),
            **id_columns(view.ids, series, horizon),
            **{name: term.ravel("F").astype(float) for name, term in terms.items()},
            **_references(view, series, horizon),
            "simple": outlook.simple[series].repeat(horizon),
            "basis": basis_column(view.basis(horizon, series).ravel("F")),
        }
    )


def adding_up_to(mean: Floats, terms: dict[str, Floats]) -> dict[str, Floats]:
    return terms | {"correction": mean - sum(terms.values())}


def _references(view: View, series: Ints, horizon: int) -> dict[str, pa.Array]:
    """For each input, the value that its effect is measured from: a label, if the input is text."""
    columns, labels = {}, view.history.input_labels
    for name, values in view.outlook.references(series).items():
        each = values.repeat(horizon)
        column = pa.array(labels[name]).take(each.astype(int)) if name in labels else pa.array(each)
        columns[f"reference_{name}"] = column
    return columns


def flow(view: View, query: queries.FlowQuery) -> dict[str, Any]:
    series = view.select(queries.SeriesQuery(variable=query.variable))
    model, history = view.placed_model, view.history
    if history.coordinates is None:
        raise Conflict("a flow needs coordinates: a locations table with latitude and longitude")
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


def coefficients(view: View, query: queries.SeriesQuery) -> pa.Table:
    if len(series := view.select(query)) > 1:
        field = "variable" if len(query.location) == 1 else "location"
        raise InputError(f"weights belong to one series: give one {field}", field=field)
    return pa.table(describing.coefficients(view.placed_model, int(_covered(view, series)[0])))


def model_summary(view: View) -> dict[str, Any]:
    grid = view.grid
    origin = spell_time(grid.time_of(view.fitted_model.origin_step), grid.clock, grid.timezone)
    return describing.summary(view.placed_model) | {"origin": origin}


def _covered(view: View, series: Ints) -> Ints:
    """Those that the last fit had."""
    series = series[view.placed_model.source[series] >= 0]
    if not len(series):
        raise Conflict("this series is not in the model yet, so its forecast is simple")
    return series
