"""Gradients, and what the paper proves about its iteration."""

from itertools import islice

import numpy as np
import pytest

from lagcast_core.regression import SlicewiseRegressor
from lagcast_core.regression.laplacian import output_metric
from lagcast_core.regression.literal import literal_iterates
from lagcast_core.regression.problems import MultiTask, ScalarResponse, SliceSum, Slicewise
from lagcast_core.regression.tangent import Tangent
from tests.support.planted import chain_laplacian, random_tucker, relative_error, slicewise

SHAPE = (6, 5, 4)


def problems():
    rng = np.random.default_rng(0)
    normal, metric = rng.standard_normal, output_metric(0.5, chain_laplacian(5), 5)
    return {
        "slice-wise": Slicewise(normal((4, 30, 6)), normal((4, 30, 5)), SHAPE, metric),
        "shared": Slicewise(normal((1, 30, 6)), normal((4, 30, 5)), SHAPE),
        "slice sum": SliceSum(normal((30, 6, 4)), normal((30, 5)), SHAPE),
        "scalar": ScalarResponse(normal((30, *SHAPE)), normal(30), SHAPE),
        "multi-task": MultiTask(normal((30, 6)), normal(30), SHAPE, rng.integers(20, size=30)),
    }


@pytest.mark.parametrize("name", problems())
def test_gradients_match_finite_differences(name):
    problem, rng = problems()[name], np.random.default_rng(1)
    tangent = Tangent(random_tucker(SHAPE, (3, 2, 2), rng))
    weights, linear = tangent.point.dense(), problem.linearised(tangent)

    def slope(direction):
        up, down = (problem.loss(problem.forward(weights + s * direction)) for s in (1e-4, -1e-4))
        return pytest.approx((up - down) / 2e-4)

    residuals = problem.weigh(problem.forward(weights)) - problem.targets
    direction = rng.standard_normal(SHAPE)
    assert 2 * np.vdot(problem.adjoint(residuals), direction) == slope(direction)
    coordinates = tangent.coordinates(direction[None])[0]
    assert 2 * linear.adjoint(residuals) @ coordinates == slope(tangent.tensor(coordinates))
    assert 2 * np.vdot(residuals, linear.forward(coordinates)) == slope(tangent.tensor(coordinates))


def near_isometry(seed, noise):
    """X, Y, W, the noise, and a bound on X's isometry constant at every rank."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((1500, 12, 4)) / 1500**0.5
    delta = max(np.abs(np.linalg.eigvalsh(x.T @ x) - 1).max() for x in np.moveaxis(X, 2, 0))
    W = random_tucker((12, 10, 4), (2, 2, 2), rng).dense()
    E = noise * rng.standard_normal((1500, 10, 4))
    assert delta < 1 / 3
    return X, slicewise(X, W) + E, W, E, delta


@pytest.mark.parametrize("seed", range(3))
def test_literal_iteration_converges_linearly_at_the_theorems_rate(seed):
    X, Y, W, _, delta = near_isometry(seed, noise=0)
    problem = Slicewise(np.moveaxis(X, 2, 0), np.moveaxis(Y, 2, 0), W.shape)
    points, losses = zip(
        *islice(literal_iterates(problem, (2, 2, 2), step=1 / (1 + delta)), 14), strict=True
    )
    assert np.divide(losses[1:], losses[:-1]).max() < 2 * delta / (1 - delta)
    assert relative_error(points[-1].dense(), W) < 1e-7


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("noise", [1e-3, 1e-5])
def test_error_falls_below_the_theorems_bound_in_its_number_of_iterations(seed, noise):
    X, Y, W, E, delta = near_isometry(seed, noise)
    noise_energy, rate = np.square(E).sum(), 2 * delta / (1 - delta)
    iterations = int(np.ceil(np.log(np.square(Y).sum() / noise_energy) / np.log(1 / rate)))
    model = SlicewiseRegressor(
        2, method="literal", step=1 / (1 + delta), tol=0, max_iter=iterations
    )
    assert np.square(model.fit(X, Y).coef_ - W).sum() < noise_energy / (1 - delta)
    assert model.losses_[-1] < noise_energy / (1 - delta)


@pytest.mark.parametrize("sketch", ["count", "sparse", "gaussian"])
def test_a_larger_sketch_gives_a_smaller_error(sketch):
    X, Y, W, _, _ = near_isometry(0, noise=0.003)
    errors = [
        relative_error(
            SlicewiseRegressor(2, method="literal", sketch=sketch, sketch_size=size)
            .fit(X, Y)
            .coef_,
            W,
        )
        for size in (30, 300, None)
    ]
    assert errors[0] > 1.5 * errors[1] > 2.25 * errors[2]
