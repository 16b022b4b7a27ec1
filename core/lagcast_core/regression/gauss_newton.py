"""Preconditioned projected gradient steps while they pay, then Riemannian Gauss-Newton.

A Gauss-Newton step is least squares in the tangent space, then the paper's projection.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.regression.conjugate_gradients import Operator, conjugate_gradients
from lagcast_core.regression.problems import Problem
from lagcast_core.regression.solution import Iterates
from lagcast_core.regression.tangent import Tangent
from lagcast_core.regression.tucker import Tucker, hosvd, multiply, project

_STEP_LENGTHS = 0.5 ** np.arange(12)
# So many gradient steps cost what one or two Gauss-Newton steps do. Each must gain this share.
_GRADIENT_STEPS, _WORTHWHILE = 10, 0.01


class _State(NamedTuple):
    point: Tucker
    predictions: Floats
    loss: float


def gauss_newton_iterates(
    problem: Problem, ranks: tuple[int, ...], ridge: float = 0.0, start: Tucker | None = None
) -> Iterates:
    """The loss never rises."""

    def visit(point: Tucker) -> _State:
        predictions = problem.forward(point.dense())
        penalty = ridge * float(np.square(point.core).sum())
        return _State(point, predictions, problem.loss(predictions) + penalty)

    precondition = _kronecker_inverse(problem, ridge)
    if start is None:
        start = _whitened_cut(
            precondition(problem.adjoint(problem.targets), 0.5), ranks, precondition
        )
    state, length = visit(start), 1.0
    yield state.point, state.loss
    for _ in range(_GRADIENT_STEPS):
        weights = state.point.dense()
        descent = problem.adjoint(problem.residuals(state.predictions)) - ridge * weights
        moved = precondition(weights, -0.5) + length * precondition(descent, 0.5)
        trial = visit(_whitened_cut(moved, ranks, precondition))
        if not trial.loss < (1 - _WORTHWHILE) * state.loss:
            state = min(state, trial, key=lambda visited: visited.loss)
            break
        # The length that would have been best for this step is the next one's (Barzilai-Borwein).
        slope = float(np.vdot(descent, trial.point.dense() - weights))
        curvature = trial.loss - state.loss + 2 * slope
        state, length = trial, length * slope / curvature if curvature > 0 else length
        yield state.point, state.loss
    while True:
        point = state.point
        weights, step = point.dense(), _newton_step(problem, state, ridge, precondition)
        for length in _STEP_LENGTHS.tolist():
            trial = visit(project(weights + length * step, point.factors))
            if trial.loss <= state.loss:
                state = trial
                break
        yield state.point, state.loss


def _whitened_cut(
    whitened: Floats, ranks: tuple[int, ...], precondition: Callable[..., Floats]
) -> Tucker:
    """Cutting the rank between two half-inverses ranks directions by their effect on the loss."""
    cut = hosvd(whitened, ranks)
    return project(precondition(cut.dense(), 0.5), cut.factors)


def _newton_step(problem: Problem, state: _State, ridge: float, precondition: Operator) -> Floats:
    tangent = Tangent(state.point)
    linear, core = problem.linearised(tangent), state.point.core.ravel()
    descent = linear.adjoint(problem.residuals(state.predictions))
    descent[: core.size] -= ridge * core
    change = conjugate_gradients(
        lambda x: linear.adjoint(problem.weigh(linear.forward(x))) + ridge * x,
        descent,
        lambda x: tangent.coordinates(precondition(tangent.tensor(x))[None])[0],
        steps=30,
        tolerance=0.1,
    )
    return tangent.tensor(change)


def _kronecker_inverse(problem: Problem, ridge: float) -> Callable[..., Floats]:
    """The inverse of the Kronecker product of the modes' moments, plus the ridge."""
    modes = [np.linalg.eigh(m) if m.ndim == 2 else (m, None) for m in problem.mode_moments()]
    curvature = reduce(np.multiply.outer, [np.maximum(values, 0) for values, _ in modes])
    curvature = (curvature + ridge + 1e-6 * (curvature.max() or 1)).astype(problem.inputs.dtype)
    back = [vectors for _, vectors in modes]
    forth = [None if vectors is None else vectors.T for vectors in back]
    return lambda tensor, power=1: multiply(multiply(tensor, forth) / curvature**power, back)
