"""Tensor projected gradient as the paper states it: W <- P_R(W - step * gradient)."""

import numpy as np

from lagcast_core.errors import InputError
from lagcast_core.regression.problems import Problem
from lagcast_core.regression.solution import Iterates
from lagcast_core.regression.tucker import Tucker, orthonormal, project


def literal_iterates(
    problem: Problem,
    ranks: tuple[int, ...],
    ridge: float = 0.0,
    start: Tucker | None = None,
    step: float | None = None,
) -> Iterates:
    """From W = 0 or `start`. Sketch `problem` first for the paper's subsampled form.

    The paper's step is 1 / (1 + isometry constant); by default, 1 / the largest curvature.
    """
    step = step or 1 / largest_curvature(problem, ridge)
    rng, dtype = np.random.default_rng(0), problem.inputs.dtype
    sizes = zip(problem.shape, ranks, strict=True)
    point = start or Tucker(
        np.zeros(ranks, dtype), [orthonormal(rng.standard_normal(size, dtype)) for size in sizes]
    )
    first_loss = None
    while True:
        weights = point.dense()
        predictions = problem.forward(weights)
        loss = problem.loss(predictions) + ridge * float(np.square(point.core).sum())
        first_loss = first_loss or max(loss, problem.zero_loss)
        if not loss <= 100 * first_loss:
            raise InputError(f"the iteration diverges: step={step:.3g} is too long for this X")
        yield point, loss
        gradient = ridge * weights - problem.adjoint(problem.residuals(predictions))
        point = project(weights - step * gradient, point.factors)


def largest_curvature(problem: Problem, ridge: float) -> float:
    """The top eigenvalue of X^T X + ridge I, by power iteration."""
    direction = np.random.default_rng(0).standard_normal(problem.shape).astype(problem.inputs.dtype)
    size = 0.0
    for _ in range(30):
        direction /= np.linalg.norm(direction) or 1.0
        direction = problem.adjoint(problem.weigh(problem.forward(direction)))
        before, size = size, float(np.linalg.norm(direction))
        if size <= 1.01 * before:
            break
    return size + ridge or 1.0
