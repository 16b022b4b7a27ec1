"""Time to within 1% of the best loss on real windows: the default solver against its peers."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import clocked, timed
from benchmarks.regression.baselines import Moments, admm, als, greedy, nuclear_norms, thosvd
from benchmarks.regression.data import LAGS, read_window, standardised, validated_ridge
from lagcast_core.arrays import Floats
from lagcast_core.regression import VectorAutoregressor, lagged
from lagcast_core.regression.gauss_newton import gauss_newton_iterates
from lagcast_core.regression.literal import largest_curvature, literal_iterates
from lagcast_core.regression.problems import Slicewise
from lagcast_core.regression.reduced import Reduced

RANK = 16
# A peer is stopped once it has taken this many times as long as the default solver.
CAP = 110


def default_solver(window: Floats, ridge: float, repeats: int) -> tuple[float, int, float]:
    """Seconds and iterations of a whole `fit` that ends within 1% of the best loss; that loss."""
    model = VectorAutoregressor(RANK, lags=LAGS, ridge=ridge, tol=1e-6, max_iter=40)
    losses = np.array(model.fit(window).losses_)
    model.set_params(max_iter=int(np.argmax(losses <= 1.01 * losses[-1])))
    return timed(lambda: model.fit(window), repeats)[0], model.n_iter_, float(losses[-1])


@threadpool_limits.wrap(1)
def real_windows(folder: Path) -> list[dict[str, Any]]:
    rows = []
    for name in ("la_traffic", "us_weather", "pacific_sst"):
        window = standardised(read_window(folder, name))
        ridge = validated_ridge(window, RANK)
        ours, iterations, best = default_solver(window, ridge, repeats=7)
        results = {"default": (ours, iterations, 0.0), **_peers(window, ridge, best, CAP * ours)}
        for solver, (seconds, iterations, excess) in results.items():
            bound = "> " if excess > 0.01 else ""
            rows.append(
                {
                    "data": name,
                    "solver": solver,
                    "ms": f"{bound}{1e3 * seconds:,.0f}",
                    "ratio": f"{bound}{seconds / ours:.1f}",
                    "iterations": iterations,
                    "above the best when stopped": f"{excess:.1%}" if bound else "",
                }
            )
    return rows


def _finish(
    begin: Callable[[], Iterator[Any]], loss: Callable[[Any], float], best: float, cap: float
) -> tuple[float, int, float]:
    """Seconds, iterations and excess loss, at 1% or at the cap. A quick run is the best of five."""
    runs = []
    while len(runs) < 5 and sum(run[0] for run in runs) < 1:
        for iterations, (seconds, iterate) in enumerate(clocked(begin, cap), 1):
            run = (seconds, iterations, loss(iterate) / best - 1)
            if run[2] <= 0.01:
                break
        runs.append(run)
    return min(runs)


def _peers(
    window: Floats, ridge: float, best: float, cap: float
) -> dict[str, tuple[float, int, float]]:
    design, targets = lagged(window, LAGS)
    measure = partial(Moments.of, design, targets, ridge)
    moments = measure()
    shape = (design.inputs, *targets.shape[1:])
    ranks = (RANK, RANK, shape[2])
    slices_first = (shape[2], RANK, RANK)

    def problem() -> Slicewise:
        return Slicewise(design.dense(), np.moveaxis(targets, 2, 0), shape)

    # Nearly the longest stable step, found off the clock.
    step = 1.9 / largest_curvature(problem(), ridge)
    finish = partial(_finish, best=best, cap=cap)
    results = {
        "literal TPG": finish(
            lambda: literal_iterates(problem(), ranks, ridge, step=step), _second
        ),
        "Greedy": finish(lambda: greedy(measure()), lambda w: moments.loss(w.dense())),
        "ALS": finish(lambda: als(measure(), slices_first), lambda w: moments.loss(w.dense())),
    }
    # Where W is much larger than the data, one Gauss-Newton step alone outlasts the cap.
    if design.inputs < design.samples:
        newton = finish(lambda: gauss_newton_iterates(problem(), ranks, ridge), _second)
        results["Gauss-Newton"] = newton
    return results | _admm(measure, slices_first, best, cap)


def _admm(
    measure: Callable[[], Moments], ranks: tuple[int, ...], best: float, cap: float
) -> dict[str, tuple[float, int, float]]:
    """ADMM solves another problem, so it is timed on ours and on its own. Tuned off the clock."""
    moments = measure()
    exact = Reduced(moments.gram.astype(float), moments.cross.astype(float), 0.0, None)
    scale = float(np.einsum("mii->mi", moments.gram).mean())

    def cut_loss(weights: Floats) -> float:
        slices, inputs, outputs = thosvd(weights, ranks).factors
        return moments.total - exact.best_core(inputs, outputs, slices).gain

    def after(iterations: int, weight: float, rho: float) -> Floats:
        return next(islice(admm(moments, weight, rho), iterations, None))

    weight = min(scale * np.float32([0.1, 0.3, 1, 3]), key=lambda w: cut_loss(after(12, w, scale)))

    def objective(weights: Floats) -> float:
        return moments.loss(weights) + float(weight) * nuclear_norms(weights)

    rho = min(scale * np.float32([0.3, 1, 3, 10]), key=lambda r: objective(after(5, weight, r)))

    def begin() -> Iterator[Floats]:
        return admm(measure(), weight, rho)

    own_best = objective(after(40, weight, rho))
    return {
        "ADMM, cut to the rank": _finish(begin, cut_loss, best, cap),
        "ADMM, on its own objective": _finish(begin, objective, own_best, cap),
    }


def _second(iterate: tuple[object, float]) -> float:
    return iterate[1]
