"""The paper's synthetic experiments: error and time by sketch, and memory by problem size."""

from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np

from benchmarks.measure import peak_megabytes, timed
from benchmarks.regression.baselines import Moments, greedy, least_squares
from benchmarks.regression.data import LAGS, planted, rms, simulated_field
from lagcast_core.arrays import Floats
from lagcast_core.regression import Design, SlicewiseRegressor, VectorAutoregressor, lagged
from lagcast_core.regression.problems import Slicewise


def error_by_sketch() -> list[dict[str, Any]]:
    """A planted 30 x 30 x 20 tensor of rank 2 and 30,000 samples; medians over three sketches."""
    rng = np.random.default_rng(0)
    truth = np.float32(planted((30, 30, 20), 2, rng))
    inputs = rng.standard_normal((20, 30_000, 30), np.float32)
    targets = Slicewise(inputs, inputs, truth.shape).forward(truth)
    targets += rms(targets) * rng.standard_normal(targets.shape, np.float32)
    problem = Slicewise(inputs, targets, truth.shape)

    def tpg(seed: int, **options: Any) -> Floats:
        model = SlicewiseRegressor(2, random_state=seed, **options)
        return model.fit(np.moveaxis(inputs, 0, 2), np.moveaxis(targets, 0, 2)).coef_

    def ols(seed: int, size: int | None) -> Floats:
        used = problem.sketched("count", size, np.random.default_rng(seed)) if size else problem
        design = Design(used.inputs, used.inputs.shape[1])
        return np.moveaxis(least_squares(design, np.moveaxis(used.targets, 0, 2), 1e-6), 0, 2)

    sizes = (50, 100, 200, 500, 1000)
    runs = {
        (f"literal TPG, {kind}", size): partial(
            tpg, method="literal", sketch=kind, sketch_size=size
        )
        for kind, size in product(("count", "sparse", "gaussian"), sizes)
    }
    runs |= {("OLS, count", size): partial(ols, size=size) for size in sizes}
    runs["literal TPG, no sketch", 30_000] = partial(tpg, method="literal")
    runs["OLS, no sketch", 30_000] = partial(ols, size=None)
    runs["default, no sketch", 30_000] = tpg
    rows = []
    for (solver, size), run in runs.items():
        seconds, fits = zip(*(timed(partial(run, seed)) for seed in range(3)), strict=True)
        error = float(np.median([rms(fit - truth) for fit in fits]))
        rows.append({"solver": solver, "rows": size, "error": error, "seconds": min(seconds)})
    return rows


def memory_by_size() -> list[dict[str, Any]]:
    """A rank-4 VAR on 1,000 steps of 5 variables."""

    def run_greedy(window: Floats) -> object:
        return list(islice(greedy(Moments.of(*lagged(window, LAGS), 1e3)), 4))

    solvers = {
        "default": VectorAutoregressor(4, ridge=1e3).fit,
        "literal TPG": VectorAutoregressor(4, method="literal", sketch_size=200, max_iter=3).fit,
        "Greedy": run_greedy,
    }
    rows = []
    for locations in (50, 100, 200, 400, 800):
        window = simulated_field(1000, locations, 5)
        for solver, fit in solvers.items():
            megabytes = peak_megabytes(partial(fit, window))
            rows.append({"solver": solver, "locations": locations, "peak MB": megabytes})
    return rows
