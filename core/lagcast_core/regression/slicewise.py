"""Slice-wise regression, Y[:, :, m] = X[:, :, m] @ W[:, :, m], with W of low Tucker rank.

Each iteration takes the exact gradient for the input factor and preconditions it with a sketch.
That direction, the factor and the previous factor span a small subspace. The step length, the
momentum and the projection onto the rank are then all found at once, by alternating least squares
inside the subspace, without touching the data. W is never formed.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError
from lagcast_core.regression.conjugate_gradients import Operator
from lagcast_core.regression.designs import Design, as_design, checked_targets, sum_of_squares
from lagcast_core.regression.laplacian import Laplacian, output_metric
from lagcast_core.regression.preconditioner import build_preconditioner
from lagcast_core.regression.reduced import Point
from lagcast_core.regression.sketches import SketchKind, check_sketch
from lagcast_core.regression.solution import Iterates, Solution, check_non_negative, converge
from lagcast_core.regression.subspace import Subspace
from lagcast_core.regression.tucker import Rank, Tucker, feasible_rank, orthonormal, unfold

# Up to here, reading the data once for all inputs costs less than a few iterations would.
_FEW_INPUTS = 128
_POWER_STEPS = 4
_SWEEPS = 2


def solve_slicewise(
    X: ArrayLike | Design,
    Y: ArrayLike,
    rank: Rank,
    *,
    ridge: float = 0.0,
    mu: float = 0.0,
    laplacian: Laplacian | None = None,
    start: Tucker | None = None,
    tolerance: float = 1e-4,
    max_iterations: int = 100,
    sketch: SketchKind = "count",
    sketch_size: int | None = None,
    seed: int | None = 0,
) -> Solution:
    """Minimise sum_m |Y_m - X_m W_m|^2 + ridge |W|^2 + mu sum_m trace(X_m W_m L W_m^T X_m^T).

    X is samples x inputs x slices, samples x inputs (shared by all slices), or from `lagged`.
    Y is samples x outputs x slices and W is inputs x outputs x slices. The passes over the data
    run in X's precision. `start` may have other ranks, and factors that are not orthonormal.
    """
    check_non_negative(ridge=ridge)
    check_sketch(sketch, sketch_size)
    design = as_design(X)
    targets = checked_targets(design, Y)
    shape = (design.inputs, targets.shape[2], len(targets))
    ranks = feasible_rank(rank, shape)
    if start is not None and start.shape != shape:
        raise InputError(f"the warm start has shape {start.shape}, but W has shape {shape}")
    # Directions that X resolves no better than its rounding must not be fitted.
    rounding = max(1e4 * float(np.finfo(targets.dtype).eps) ** 2, 1e-15)
    ridge = max(ridge, rounding * sum_of_squares(design.values, "X") * len(design.offsets), 1e-100)
    zero_loss = sum_of_squares(targets, "Y")

    rng = np.random.default_rng(seed)
    flops = 4 * ranks[0] * (design.values.size * len(design.offsets) + targets.size)
    preconditioner = cache(
        lambda: build_preconditioner(design, ridge, sketch, sketch_size, flops, rng)
    )
    space = Subspace(design, targets, ridge, output_metric(mu, laplacian, shape[1]))
    if design.inputs <= max(3 * ranks[0], _FEW_INPUTS if len(design.offsets) == 1 else 0):
        space.fill()
    point = _resumed(space, start, ranks) if start is not None else None
    if point is None:
        if not space.is_full:
            space.widen(preconditioner()(_first_directions(design, targets, ranks[0], rng)))
        point = space.reduced.first_point(ranks)
    iterates = _iterates(space, point, preconditioner, zero_loss)
    return converge(iterates, zero_loss, tolerance, max_iterations)


def predict_slicewise(X: ArrayLike | Design, weights: Tucker) -> Floats:
    """samples x outputs x slices, without forming W."""
    design = as_design(X)
    inputs, outputs, slices = weights.factors
    if design.inputs != len(inputs) or len(design.values) not in (1, len(slices)):
        raise InputError(
            f"X has {design.inputs} inputs and {len(design.values)} slices,"
            f" but W has {len(inputs)} and {len(slices)}"
        )
    mixed = np.tensordot(slices, weights.core, (1, 2))
    return np.moveaxis(design.times(inputs) @ mixed @ outputs.T, 0, 2)


def _resumed(space: Subspace, start: Tucker, ranks: tuple[int, ...]) -> Point | None:
    """The best weights on the factors of `start`; None if they can only seed the subspace."""
    inputs, outputs, slices = (np.asarray(factor, np.float64) for factor in start.factors)
    if not space.is_full:
        space.widen(inputs[:, : ranks[0]])
    if start.core.shape != ranks:
        return None
    point = space.reduced.best_core(*map(orthonormal, (space.basis.T @ inputs, outputs, slices)))
    # A factor's column that carries no weight has no gradient, and would stay unused for ever.
    core = np.tensordot(point.mixed, point.slices, (0, 0))
    used = tuple(np.linalg.matrix_rank(unfold(core, mode), rtol=1e-7) for mode in range(3))
    return point if used == ranks else None


def _first_directions(
    design: Design, targets: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """X^T times Y's leading components, which are usually the ones worth predicting."""
    slices, samples, outputs = targets.shape
    sample = targets[:, :: max(1, samples // (16 * count))]
    probe: Floats = rng.standard_normal((slices * outputs, count), targets.dtype)
    for _ in range(_POWER_STEPS if count < min(sample.shape[1], len(probe)) else 0):
        scores = (sample @ probe.reshape(slices, outputs, count)).sum(axis=0)
        probe = (sample.mT @ orthonormal(scores)).reshape(-1, count)
        probe /= np.abs(probe).max() or 1
    return design.transposed_times(targets @ probe.reshape(slices, outputs, count))


def _iterates(
    space: Subspace, point: Point, preconditioner: Callable[[], Operator], zero_loss: float
) -> Iterates:
    while True:
        yield space.weights(point), max(zero_loss - point.gain, 0.0)
        if space.is_full:
            point = space.reduced.sweep(point)
            continue
        space.widen(preconditioner()(space.descent(point)))
        previous = np.vstack([point.inputs, np.zeros((point.inputs.shape[1],) * 2)])
        point = point._replace(inputs=previous)
        for _ in range(_SWEEPS):
            point = space.reduced.sweep(point)
        kept = np.linalg.qr(np.hstack([point.inputs, previous])).Q
        space.narrow(kept)
        point = point._replace(inputs=kept.T @ point.inputs)
