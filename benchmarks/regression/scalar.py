"""Scalar response: time to the same test error as tensorly's regressors."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import timed
from benchmarks.regression.data import planted, rms
from lagcast_core.arrays import Floats
from lagcast_core.regression import ScalarRegressor

RANK = 3
CAP_SECONDS = 2.5
# tensorly's class, its module, and what that calls once an iteration to form the weights.
PEERS = {
    "TuckerRegressor": ("tucker_regression", "tucker_to_tensor"),
    "CPRegressor": ("cp_regression", "cp_to_tensor"),
}


@threadpool_limits.wrap(1)
def scalar_response() -> list[dict[str, Any]]:
    problems = [((64, 64), 3000), ((20, 20, 20), 3000), ((10, 10, 10, 10), 3000)]
    return [row for shape, samples in problems for row in _race(shape, samples)]


def _race(shape: tuple[int, ...], samples: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((samples + 1000, *shape), np.float32)
    signal = np.tensordot(inputs, np.float32(planted(shape, RANK, rng)), len(shape))
    targets = signal / rms(signal) + 0.1 * rng.standard_normal(len(signal), np.float32)
    train = inputs[:samples], targets[:samples]

    def error(weights: Floats) -> float:
        return rms(np.tensordot(inputs[samples:], weights, len(shape)) - targets[samples:])

    model = ScalarRegressor(RANK).fit(*train)
    wanted = 1.01 * error(model.coef_)
    for iterations in range(model.n_iter_ + 1):
        if error(model.set_params(max_iter=iterations).fit(*train).coef_) <= wanted:
            break
    ours = timed(partial(model.fit, *train), 3)[0]
    results = {"ScalarRegressor": (ours, model.n_iter_, error(model.coef_))}
    # A CP model needs more terms to hold the same tensor.
    for name, rank in (("TuckerRegressor", [RANK] * len(shape)), ("CPRegressor", 2 * len(shape))):
        runs = [_peer(name, rank, penalty, train, error, wanted) for penalty in (1e-3, 1.0, 30.0)]
        results[name] = min(runs, key=lambda run: (max(run[2], wanted), run[0]))
    return [
        {
            "W": " x ".join(map(str, shape)),
            "solver": name,
            "ms": f"{'> ' if reached > wanted else ''}{1e3 * seconds:,.0f}",
            "ratio": f"{'> ' if reached > wanted else ''}{seconds / ours:.1f}",
            "iterations": iterations,
            "test RMSE": reached,
        }
        for name, (seconds, iterations, reached) in results.items()
    ]


def _peer(
    name: str,
    rank: int | list[int],
    penalty: float,
    train: tuple[Floats, Floats],
    error: Callable[[Floats], float],
    wanted: float,
) -> tuple[float, int, float]:
    """Seconds, iterations and test error when the peer reaches `wanted` or the cap.

    It has no callback, so each iteration is seen where it forms its weights.
    """
    module = import_module(f"tensorly.regression.{PEERS[name][0]}")
    form, trace = getattr(module, PEERS[name][1]), []

    def watch(factors: Any) -> Floats:
        nonlocal began
        weights = form(factors)
        seconds = process_time() - began
        trace.append((seconds, len(trace) + 1, error(weights)))
        if trace[-1][2] <= wanted or seconds > CAP_SECONDS:
            raise StopIteration
        began = process_time() - seconds
        return weights

    model = getattr(module, name)(rank, 0, penalty, n_iter_max=1000, random_state=0, verbose=0)
    with patch.object(module, PEERS[name][1], watch), suppress(StopIteration):
        began = process_time()
        model.fit(*train)
    return trace[-1]
