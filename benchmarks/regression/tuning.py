"""Choose each method's settings on held-out data, then time and score it once."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise, product
from typing import Any

import numpy as np

from benchmarks.measure import timed
from lagcast_core.arrays import Floats


def grid(**choices: Iterable[Any]) -> list[dict[str, Any]]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def tuned(
    fit: Callable[..., Any],
    settings: list[dict[str, Any]],
    error: Callable[[Any, Any], float],
    parts: tuple[Any, Any, Any, Any],
) -> dict[str, Any]:
    """`parts` are the data to tune on, to validate on, to train on and to test on."""
    inner, validation, train, test = parts
    chosen = min(settings, key=lambda setting: error(fit(inner, **setting), validation))
    seconds, weights = timed(lambda: fit(train, **chosen))
    described = ", ".join(f"{name} {value}" for name, value in chosen.items())
    return {"RMSE": error(weights, test), "seconds": seconds, "chosen": described}


def settled(iterates: Iterator[Floats], most: int = 100) -> Floats:
    """The first iterate within 1% of the one before."""
    for before, weights in islice(pairwise(iterates), most):
        if np.linalg.norm(weights - before) <= 0.01 * np.linalg.norm(weights):
            break
    return weights
