"""A model described: a summary for people, one series' weights, and the factors for programs."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagcast_core.arrays import Ints
from lagcast_core.forecasting import PlacedModel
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
    rooted = np.unique(model.ids.variable[model.profiles.rooted])
    return (
        size
        | model.linear.summary()
        | {
            "terms": {name: {"weight": weight} for name, weight in model.weights.usual.items()},
            "seasons": [period for period in model.periods if period],
            "inputs": list(model.inputs),
            "square_root": [model.ids.variables[variable] for variable in rooted],
            "validation": validation,
            "solver": {"warm": model.warm} | asdict(model.solver),
        }
    )


def factors(placed: PlacedModel) -> Columns:
    model = placed.fitted
    ids, profiles = model.ids, model.profiles
    return model.linear.factors() | {
        "locations": np.array(ids.locations),
        "variables": np.array(ids.variables),
        "series_location": ids.location,
        "series_variable": ids.variable,
        "centre": profiles.centre,
        "spread": profiles.spread,
        "square_root": profiles.rooted,
    }


def coefficients(placed: PlacedModel, series: int) -> Columns:
    """`term, source_location, source_variable, lag, last_lag, horizon, weight`, in users' units."""
    ids, unit, parts = placed.context.ids, placed.context.profiles.unit, []
    locations, variables = np.array(ids.locations, object), np.array(ids.variables, object)

    def add(*columns: Any) -> None:
        parts.append([column.ravel() for column in np.broadcast_arrays(*columns)])

    horizons: Ints = placed.fitted.linear.horizons
    for ahead in horizons.tolist():
        for term, sources, edges, weights in placed.lag_weights(series, ahead):
            strength = np.abs(weights).sum(1)
            kept = np.sort(
                np.argsort(-strength, kind="stable")[: None if term == "var" else MOST_SOURCES]
            )
            kept = kept[(strength[kept] > 0) | (sources[kept] == series)]
            source = sources[kept, None]
            names = locations[ids.location[source]], variables[ids.variable[source]]
            add(
                term,
                *names,
                edges[:-1] + 1,
                edges[1:],
                ahead,
                ratio(weights[kept] * unit[series], unit[source]),
            )
    for name, slopes in placed.input_slopes(series, horizons).items():
        add(
            "input",
            locations[ids.location[[series]]],
            np.array(name, object),
            0,
            0,
            horizons,
            slopes,
        )
    headers = "term", "source_location", "source_variable", "lag", "last_lag", "horizon", "weight"
    return dict(zip(headers, map(np.concatenate, zip(*parts, strict=True)), strict=True))
