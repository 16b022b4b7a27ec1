"""A model described for people, and its factors for programs."""

from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from lagcast_core.forecasting.archive import Arrays
from lagcast_core.forecasting.linear.patterns import EDGES
from lagcast_core.forecasting.plain_var import PlainVar
from lagcast_core.forecasting.three_terms.parameters import ThreeTerms
from lagcast_core.forecasting.three_terms.validation import STAGES
from lagcast_core.forecasting.uncertainty.spread import NETWORK_SHARE


def summary(
    model: ThreeTerms | PlainVar, variables: tuple[str, ...], horizon: int
) -> dict[str, Any]:
    if isinstance(model, PlainVar):
        return {
            "kind": "var",
            **asdict(model.options),
            "ranks": list(model.weights.core.shape),
            "solver": asdict(model.run),
        }
    scores, traits = model.validation, model.baseline.traits
    near = model.local.weights[-1][:, model.local.anchors <= horizon]
    gains = [1 - after / before if before else None for before, after in pairwise(scores.rmse)]

    def named(chosen: Any) -> list[str]:
        return [variables[index] for index in np.flatnonzero(chosen)]

    return {
        "kind": "three_terms",
        "ranks": list(model.tensor.weights[-1].core.shape),
        "terms": {
            "baseline": {
                "weight": 1.0,
                "seasons": [
                    {"name": s.cycle.name, "period": s.cycle.period, "explained": s.gain}
                    for s in model.baseline.seasons
                ],
                "trending_series": int(np.count_nonzero(model.baseline.trend.slope)),
                "known_ahead": list(model.baseline.drivers.names),
            },
            "local": {"weight": 1.0, "gain": gains[0], "inputs": near.shape[2] - 1},
            "tensor": {
                "weight": float(near[..., -1].mean()),
                "gain": gains[1],
                "patterns": model.tensor.patterns.shape[1],
                "ridge": model.tensor.choice.ridge,
                "mu": model.tensor.choice.mu,
            },
            "correction": {"weight": NETWORK_SHARE, "gain": gains[2]},
        },
        "validation": asdict(scores) | {"rmse": dict(zip(STAGES, scores.rmse, strict=True))},
        "non_negative": named(traits.floored),
        "square_root": named(traits.rooted),
        "counts": named(traits.counted),
        "solver": asdict(model.tensor.run),
    }


def factors(model: ThreeTerms | PlainVar) -> Arrays:
    if isinstance(model, PlainVar):
        weights, scaling, more = model.weights, model.scaling, {}
    else:
        weights, scaling = model.tensor.weights[-1], model.baseline.scaling
        more = {
            "patterns": model.tensor.patterns,
            "gains": model.tensor.gains,
            "horizons": model.tensor.horizons,
            "lag_edges": np.array(EDGES),
        }
    named = dict(
        zip(("input_factor", "output_factor", "slice_factor"), weights.factors, strict=True)
    )
    return {
        "core": weights.core,
        **named,
        "centre": scaling.centre,
        "spread": scaling.spread,
        "square_root": scaling.rooted,
        **more,
    }
