"""The solver on large windows: against OLS + THOSVD, against bare products, and as they grow."""

from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import peak_megabytes, timed
from benchmarks.regression.baselines import least_squares, thosvd
from benchmarks.regression.data import (
    LAGS,
    read_window,
    simulated_field,
    standardised,
    validated_ridge,
)
from benchmarks.regression.race import RANK, default_solver
from lagcast_core.arrays import Floats
from lagcast_core.regression import (
    Tucker,
    VectorAutoregressor,
    lagged,
    predict_slicewise,
    solve_slicewise,
)


@threadpool_limits.wrap(1)
def large_window() -> list[dict[str, Any]]:
    window = simulated_field(5000, 2000, 5)
    ridge = validated_ridge(window, RANK)
    ours, _, best = default_solver(window, ridge, repeats=2)
    converged, model = timed(lambda: VectorAutoregressor(RANK, ridge=ridge).fit(window))
    peer, cut = timed(lambda: thosvd(least_squares(*lagged(window, LAGS), ridge), (5, RANK, RANK)))
    design, targets = lagged(window, LAGS)
    weights = Tucker(np.moveaxis(cut.core, 0, 2), [*cut.factors[1:], cut.factors[0]])
    errors = np.square(targets - predict_slicewise(design, weights)).sum(dtype=float)
    results = [
        ("default, to within 1%", ours, None),
        ("default, to convergence", converged, model.losses_[-1]),
        ("OLS + THOSVD", peer, errors + ridge * np.square(cut.core).sum()),
    ]
    return [
        {
            "solver": name,
            "seconds": seconds,
            "ratio": f"{seconds / ours:.1f}",
            "above the best loss": "< 1%" if loss is None else f"{loss / best - 1:.2%}",
        }
        for name, seconds, loss in results
    ]


def cores() -> list[dict[str, Any]]:
    fit = partial(VectorAutoregressor(RANK, ridge=15_000).fit, simulated_field(5000, 2000, 5))
    rows = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            rows.append({"cores": threads, "wall seconds": timed(fit, 2, perf_counter)[0]})
    return rows


@threadpool_limits.wrap(1)
def one_iteration(folder: Path) -> list[dict[str, Any]]:
    names = ("la_traffic", "us_weather", "pacific_sst")
    windows = {name: standardised(read_window(folder, name)) for name in names}
    windows["simulated"] = simulated_field(5000, 2000, 5)
    rows = []
    for name, window in windows.items():
        design, targets = lagged(window, LAGS)
        solve = partial(solve_slicewise, design, targets, RANK, ridge=len(window), tolerance=0)
        works = [partial(solve, max_iterations=n) for n in (1, 7)]
        works.append(partial(_two_passes, design.values))
        # Taking turns, the three meet the same load on the machine.
        rounds = [[timed(work) for work in works] for _ in range(2 if name == "simulated" else 25)]
        short, long, bare = np.min([[seconds for seconds, _ in runs] for runs in rounds], axis=0)
        (_, one), (_, more), _ = rounds[0]
        iteration = (long - short) / (more.iterations - one.iterations)
        rows.append(
            {
                "data": f"{name}, {' x '.join(map(str, window.shape))}",
                "iteration, ms": 1e3 * iteration,
                "bare products, ms": 1e3 * bare,
                "ratio": f"{iteration / bare:.1f}",
            }
        )
    return rows


def _two_passes(values: Floats) -> None:
    """X and Y times a factor, and a residual times X and Y; all lags of X in one product."""
    for width in (LAGS * RANK, RANK):
        (values @ np.ones((values.shape[2], width), values.dtype)).mT @ values


@threadpool_limits.wrap(1)
def scaling() -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for steps, locations in ((1000, 500), (1000, 5000), (10_000, 500)):
        model = VectorAutoregressor(RANK, ridge=3.0 * steps)
        fit = partial(model.fit, simulated_field(steps, locations, 5))
        seconds, memory = timed(fit, 3)[0], peak_megabytes(fit)
        first = rows[0] if rows else {"seconds": seconds, "peak MB": memory}
        rows.append(
            {
                "steps x locations x variables": f"{steps:,} x {locations:,} x 5",
                "iterations": model.n_iter_,
                "seconds": seconds,
                "time ratio": seconds / first["seconds"],
                "peak MB": memory,
                "memory ratio": memory / first["peak MB"],
            }
        )
    return rows
