"""A model described: a summary for people, one series' weights, and the factors for programs."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagcast_core.forecasting import Cells, PlacedModel
from lagcast_core.forecasting.moments import ratio
from lagcast_core.insights.accuracy import accuracy, scored_by_source

MOST_SOURCES = 200  # the strongest are listed; the factors hold the rest

Columns = dict[str, NDArray[Any]]


def summary(placed: PlacedModel) -> dict[str, Any]:
    model, ids = placed.fitted, placed.context.ids
    size = {
        "steps": model.rows,
        "locations": len(model.ids.locations),
        "variables": len(model.ids.variables),
        "horizon": model.horizon,
    }
    parts = scored_by_source(placed).values()
    scored = type(next(iter(parts)))._make(map(np.concatenate, zip(*parts, strict=True)))
    scores = accuracy(
        scored._replace(ahead=0 * scored.ahead), np.arange(len(ids.location)), ids, ["horizon"]
    )
    validation = {
        name: next((x for x in getattr(scores, name).tolist() if np.isfinite(x)), None)
        for name in ("count", "coverage", "skill")
    }
    about = model.method.summary(placed.context)
    return (
        size
        | about
        | {
            "seasons": [period for period in model.periods if period],
            "inputs": list(model.inputs),
            "validation": validation,
            "solver": {"warm": model.warm} | asdict(about["solver"]),
        }
    )


def factors(placed: PlacedModel) -> Columns:
    model = placed.fitted
    ids = model.ids
    return {
        "locations": np.array(ids.locations),
        "variables": np.array(ids.variables),
        "series_location": ids.location,
        "series_variable": ids.variable,
    } | model.method.factors(model.profiles)


def coefficients(placed: PlacedModel, series: int) -> Columns:
    """`term, source_location, source_variable, lag, last_lag, horizon, weight`, in users' units."""
    context, method = placed.context, placed.fitted.method
    ids, units, parts = context.ids, method.units(context), []
    locations, variables = np.array(ids.locations, object), np.array(ids.variables, object)

    def add(*columns: Any) -> None:
        parts.append([column.ravel() for column in np.broadcast_arrays(*columns)])

    for term, weights in method.lag_weights(context, series, 1):
        strength = np.abs(weights).sum(0)
        sources = np.argsort(-strength, kind="stable")[: None if term == "var" else MOST_SOURCES]
        sources = np.sort(sources)
        column, lag = np.nonzero(weights[:, sources].T)
        source = sources[column]
        names = locations[ids.location[source]], variables[ids.variable[source]]
        add(
            term,
            *names,
            lag + 1,
            lag + 1,
            1,
            ratio(weights[lag, source] * units[series], units[source]),
        )
    horizons = np.unique(np.geomspace(1, placed.fitted.horizon, 7).round().astype(np.int64))
    cells = Cells(np.array([series]), np.array([context.rows - 1]), horizons[:, None])
    for name, slopes in method.input_slopes(context, cells).items():
        add(
            "input",
            locations[ids.location[[series]]],
            np.array(name, object),
            0,
            0,
            horizons,
            slopes[:, 0],
        )
    headers = "term", "source_location", "source_variable", "lag", "last_lag", "horizon", "weight"
    columns = dict(zip(headers, map(np.concatenate, zip(*parts, strict=True)), strict=True))
    return columns | {"weight": columns["weight"].astype(float)}
