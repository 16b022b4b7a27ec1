import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy.signal import lfilter

from lagcast_core.errors import InputError
from lagcast_core.regression import lagged, predict_slicewise, solve_slicewise
from lagcast_core.regression.designs import as_design, checked_targets
from lagcast_core.regression.laplacian import output_metric
from lagcast_core.regression.preconditioner import build_preconditioner
from lagcast_core.regression.subspace import Data, Subspace
from lagcast_core.regression.tucker import orthonormal
from tests.support.planted import (
    chain_laplacian,
    objective,
    planted_slicewise,
    relative_error,
    slicewise,
)

RANKS = (4, 3, 2)


@pytest.mark.parametrize("inputs", [12, 150])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("dtype", "bound"), [(np.float64, 1e-5), (np.float32, 1e-2)])
def test_recovers_planted_weights(inputs, shared, dtype, bound):
    X, Y, W = planted_slicewise(400, (inputs, 10, 4), RANKS, shared=shared)
    solution = solve_slicewise(X.astype(dtype), Y, RANKS)
    assert solution.status == "converged"
    assert solution.weights.core.dtype == dtype
    assert relative_error(solution.weights.dense(), W) < bound


@pytest.mark.parametrize("sketch", ["count", "sparse", "gaussian"])
@pytest.mark.parametrize("size", [40, 600])
def test_the_sketch_changes_the_path_but_not_the_answer(sketch, size):
    X, Y, _ = planted_slicewise(500, (150, 10, 4), RANKS, noise=0.5)
    exact = solve_slicewise(X, Y, RANKS, ridge=1, tolerance=1e-8)
    found = solve_slicewise(X, Y, RANKS, ridge=1, tolerance=1e-8, sketch=sketch, sketch_size=size)
    assert found.losses[0] != exact.losses[0]
    assert found.losses[-1] == pytest.approx(exact.losses[-1], rel=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["own", "lagged", "lagged, other targets", "many lags"])
def test_a_large_ridge_needs_no_sketch_for_the_same_answer(kind, dtype):
    X, Y, _ = planted_slicewise(500, (150, 10, 4), RANKS, noise=0.5)
    X = X.astype(dtype)
    if "lag" in kind:
        window = lfilter([1], [1, -0.8], Y.repeat(5, axis=1), axis=0)
        window += window.std() * np.random.default_rng(0).standard_normal(window.shape)
        X, Y = lagged(window / window.std(), 24 if kind == "many lags" else 3, dtype)
        Y = Y[:, ::-1] if "other" in kind else Y
    solve = partial(solve_slicewise, X, Y, RANKS, ridge=100, tolerance=1e-7)
    found, sketched = solve(), solve(sketch_size=10_000)
    assert (found.method, sketched.method) == ("tpg_components", "tpg_gram")
    assert found.losses[-1] == pytest.approx(sketched.losses[-1], rel=1e-4)
    errors = np.square(Y - predict_slicewise(X, found.weights)).sum()
    penalty = 100 * np.square(found.weights.dense()).sum()
    assert found.losses[-1] == pytest.approx(errors + penalty, rel=1e-5)


@pytest.mark.parametrize("inputs", [12, 150])
@pytest.mark.parametrize("x_unit", [1e-9, 1e-4, 1e4, 1e9])
@pytest.mark.parametrize("y_unit", [1e-9, 1e-4, 1e4, 1e9])
def test_units_do_not_change_a_float32_fit(inputs, x_unit, y_unit):
    X, Y, _ = planted_slicewise(200, (inputs, 10, 4), RANKS, noise=0.5)
    expected = solve_slicewise(X, Y, RANKS, ridge=20).losses[-1]
    found = solve_slicewise(np.float32(x_unit * X), y_unit * Y, RANKS, ridge=20 * x_unit**2)
    assert found.losses[-1] / y_unit**2 == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("inputs", [12, 150])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("slice_rank", [2, 4])
def test_ends_at_a_stationary_point_of_the_stated_objective(inputs, shared, slice_rank):
    X, Y, _ = planted_slicewise(200, (inputs, 10, 4), (4, 3, slice_rank), 0.5, shared)
    penalties = {"ridge": 3.0, "mu": 0.7}
    solution = solve_slicewise(
        X, Y, (4, 3, slice_rank), laplacian=chain_laplacian(10), tolerance=1e-13, **penalties
    )
    core, factors = weights = solution.weights
    assert solution.losses[-1] == pytest.approx(objective(X, Y, weights.dense(), **penalties))
    assert np.diff(solution.losses).max() < 1e-9
    assert all(np.allclose(f.T @ f, np.eye(f.shape[1])) for f in factors)

    def moved(step):
        rng = np.random.default_rng(0)
        new_core, *new = (a + step * rng.standard_normal(a.shape) for a in (core, *factors))
        return objective(X, Y, weights._replace(core=new_core, factors=new).dense(), **penalties)

    assert abs(moved(1e-5) - moved(-1e-5)) / 2e-5 < 1e-3 * solution.losses[-1]


def test_input_gradient_matches_finite_differences():
    X, Y, _ = planted_slicewise(60, (20, 10, 4), RANKS, noise=1)
    design, rng = as_design(X), np.random.default_rng(0)
    metric = output_metric(0.7, chain_laplacian(10), 10)
    data = Data(design, checked_targets(design, Y), 3.0, metric, float)
    space = Subspace(data, orthonormal(rng.standard_normal((20, 8))).T)
    point = space.reduced.first_point(RANKS)
    weights, direction = space.weights(point), rng.standard_normal((20, 4))

    def moved(step):
        factors = [weights.factors[0] + step * direction, *weights.factors[1:]]
        return objective(X, Y, weights._replace(factors=factors).dense(), 3.0, 0.7)

    slope = (moved(1e-4) - moved(-1e-4)) / 2e-4
    assert -2 * np.vdot(space.descent(point).T, direction) == pytest.approx(slope)


@pytest.mark.parametrize("lags", [3, [1, 2, 7], [0, 25]])
@pytest.mark.parametrize("locations", [4, 60])
def test_lagged_views_act_as_the_lag_matrix(lags, locations):
    rng = np.random.default_rng(0)
    window = rng.standard_normal((40, locations, 2))
    back = range(1, 4) if lags == 3 else lags
    X = np.stack([np.vstack([window[t - lag] for lag in back]) for t in range(max(back), 40)])
    design, Y = lagged(window, lags)
    assert np.array_equal(Y, window[max(back) :])
    by_views, by_matrix = (solve_slicewise(x, Y, 2, ridge=9, tolerance=1e-12) for x in (design, X))
    fitted = predict_slicewise(design, by_views.weights)
    assert np.allclose(fitted, slicewise(X, by_views.weights.dense()))
    assert by_views.losses[-1] == pytest.approx(by_matrix.losses[-1], rel=0.02)

    vector = rng.standard_normal((design.inputs, 1))
    gradient = np.einsum("tdm,tem->de", X, X) @ vector / 2 + 9 * vector
    precondition, *_ = build_preconditioner(design, 9, "count", 1000, 0, rng)
    back_again = precondition(gradient.T).T
    assert np.allclose(back_again / back_again[0], vector / vector[0])


def test_memory_stays_near_the_size_of_the_window():
    window = np.random.default_rng(0).standard_normal((600, 3000, 2), np.float32)
    tracemalloc.start()
    solve_slicewise(*lagged(window, 3), 4, ridge=600, max_iterations=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The lag matrix alone would take 3 windows, and W 15.
    assert peak < 2.5 * window.nbytes


@pytest.mark.parametrize("shared", [False, True])
def test_warm_start_after_new_rows_takes_fewer_iterations(shared):
    X, Y, _ = planted_slicewise(1000, (150, 40, 4), (16, 16, 4), noise=2, shared=shared)
    earlier = solve_slicewise(X[:990], Y[:990], RANKS, ridge=10)
    cold = solve_slicewise(X, Y, RANKS, ridge=10)
    warm = solve_slicewise(X, Y, RANKS, ridge=10, start=earlier.weights)
    assert warm.iterations <= cold.iterations / 2
    assert warm.losses[-1] < 1.0001 * cold.losses[-1]


@pytest.mark.parametrize("earlier_rank", [1, RANKS, 8])
def test_warm_start_may_have_other_ranks_and_new_rows_of_zeros(earlier_rank):
    X, Y, W = planted_slicewise(400, (150, 10, 4), RANKS)
    earlier = solve_slicewise(X[:, :140], Y[:, :8], earlier_rank).weights
    padded = [
        np.pad(f, ((0, n - len(f)), (0, 0))) for f, n in zip(earlier.factors, W.shape, strict=True)
    ]
    solution = solve_slicewise(X, Y, RANKS, start=earlier._replace(factors=padded))
    assert relative_error(solution.weights.dense(), W) < 1e-5


@pytest.mark.parametrize("inputs", [12, 150])
@pytest.mark.parametrize("earlier_outputs", [0, 1])
def test_warm_start_wakes_outputs_that_were_all_zero(inputs, earlier_outputs):
    X, Y, _ = planted_slicewise(400, (inputs, 10, 4), RANKS, noise=0.1)
    Y[:, 1:5] = 0
    earlier = solve_slicewise(X, Y * (np.arange(10) < earlier_outputs)[:, None], RANKS, ridge=1)
    warm = solve_slicewise(X, Y, RANKS, ridge=1, start=earlier.weights)
    assert warm.losses[-1] < 1.01 * solve_slicewise(X, Y, RANKS, ridge=1).losses[-1]


def test_reports_the_iteration_cap():
    X, Y, _ = planted_slicewise(200, (150, 10, 4), RANKS)
    solution = solve_slicewise(X, Y, RANKS, max_iterations=2)
    assert (solution.status, solution.iterations, len(solution.losses)) == ("max_iterations", 2, 3)


DEGENERATE = {
    "zero": lambda a: 0 * a,
    "constant": lambda a: 0 * a + 3,
    "repeated columns": lambda a: a[:, np.arange(a.shape[1]) % 2],
    "far from zero": lambda a: a.cumsum(axis=0) + 100,
    "one value": lambda a: a * (a == a.max()),
    "huge": lambda a: 1e9 * a,
    "tiny": lambda a: 1e-9 * a,
}


@pytest.mark.parametrize("kind", DEGENERATE)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("steps", "sketch_size"), [(4, None), (200, None), (200, 30)])
@pytest.mark.parametrize("shrinkage", [0, 0.01])
def test_degenerate_windows_fit_no_worse_than_zero(kind, dtype, steps, sketch_size, shrinkage):
    window = DEGENERATE[kind](np.random.default_rng(0).standard_normal((steps, 50, 3)))
    X, Y = lagged(window, 3, dtype)
    ridge = shrinkage * steps * np.square(window).mean()
    solution = solve_slicewise(X, Y, RANKS, ridge=ridge, sketch_size=sketch_size, max_iterations=8)
    loss = np.square(Y - predict_slicewise(X, solution.weights), dtype=float).sum()
    loss += ridge * np.square(solution.weights.core, dtype=float).sum()
    zero_loss = np.square(Y, dtype=float).sum()
    assert loss <= zero_loss * (1 + 1e-6)
    assert solution.losses[-1] == pytest.approx(loss, abs=1e-3 * zero_loss)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"X": np.full((9, 5), np.nan)}, "X holds NaN"),
        ({"Y": np.full((9, 4, 2), np.inf)}, "Y holds NaN"),
        ({"X": np.ones((8, 5))}, "8 samples"),
        ({"X": np.ones((9, 5, 3))}, "3 slices"),
        ({"X": np.ones((0, 5))}, "X must be"),
        ({"ridge": -1}, "ridge"),
        ({"sketch": "fourier"}, "sketch"),
        ({"sketch_size": 0}, "sketch_size"),
        ({"mu": 1, "laplacian": np.eye(3)}, "4 x 4"),
        ({"mu": 1, "laplacian": 1 - np.eye(4)}, "adjacency"),
    ],
)
def test_bad_input_names_the_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        solve_slicewise(**{"X": np.ones((9, 5)), "Y": np.ones((9, 4, 2)), "rank": 2} | change)
