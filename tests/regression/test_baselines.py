"""A comparison means nothing unless the peers solve their problems."""

from itertools import islice

import numpy as np
import pytest

from benchmarks.regression import baselines
from benchmarks.regression.baselines import Moments
from lagcast_core.regression import solve_slicewise
from lagcast_core.regression.designs import as_design
from tests.support.planted import objective, planted_slicewise, relative_error


def nth(iterates, n):
    return next(islice(iterates, n - 1, None))


@pytest.mark.parametrize("samples", [5, 80])
@pytest.mark.parametrize("ridge", [0, 2])
def test_least_squares_solves_the_normal_equations(samples, ridge):
    X, Y, _ = planted_slicewise(samples, (20, 6, 3), (2, 2, 2), noise=1)
    weights = baselines.least_squares(as_design(X), Y, ridge)
    for x, y, w in zip(np.moveaxis(X, 2, 0), np.moveaxis(Y, 2, 0), weights, strict=True):
        assert np.allclose(x.T @ (y - x @ w), ridge * w)
    moments = Moments.of(as_design(X), Y, 2)
    best = np.moveaxis(baselines.least_squares(as_design(X), Y, 2), 0, 2)
    found = moments.loss(np.linalg.solve(moments.gram, moments.cross))
    assert found == pytest.approx(objective(X, Y, best, ridge=2), rel=1e-4)


def test_every_low_rank_baseline_recovers_planted_weights():
    X, Y, W = planted_slicewise(200, (12, 10, 4), (2, 2, 2))
    design, ranks = as_design(X), (2, 2, 2)
    moments = Moments.of(design, Y, 0)
    for weights in (
        baselines.thosvd(baselines.least_squares(design, Y), ranks).dense(),
        nth(baselines.greedy(moments), 8).dense(),
        nth(baselines.als(moments, ranks), 30).dense(),
        nth(baselines.admm(moments, 1e-3, 1), 200),
    ):
        assert relative_error(np.moveaxis(weights, 0, 2), W) < 0.01


def test_als_and_greedy_reach_the_default_solvers_loss_on_one_slice():
    X, Y, _ = planted_slicewise(200, (12, 10, 1), (5, 5, 1), noise=0.5)
    moments, best = Moments.of(as_design(X), Y, 1), solve_slicewise(X, Y, 3, ridge=1).losses[-1]
    assert moments.loss(nth(baselines.als(moments, (1, 3, 3)), 50).dense()) == pytest.approx(best)
    assert moments.loss(nth(baselines.greedy(moments), 3).dense()) == pytest.approx(best, rel=0.01)


def test_admm_minimises_its_convex_objective():
    X, Y, _ = planted_slicewise(60, (8, 6, 3), (2, 2, 2), noise=0.5)
    moments, rng = Moments.of(as_design(X), Y, 0), np.random.default_rng(0)
    found, other = (nth(baselines.admm(moments, 3, rho), 600) for rho in (3, 20))
    assert relative_error(found, other) < 1e-3

    def cost(weights):
        return moments.loss(weights) + 3 * baselines.nuclear_norms(weights)

    nearby = [0.99 * found, 1.01 * found, *(found + 1e-3 * rng.standard_normal((20, 3, 8, 6)))]
    assert cost(found) < min(map(cost, nearby))
