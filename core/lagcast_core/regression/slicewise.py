"""Slice-wise regression, Y[:, :, m] = X[:, :, m] @ W[:, :, m], with W of low Tucker rank.

Each iteration takes the exact gradient for the input factor and preconditions it: with X's leading
components if the ridge evens out the rest, or else with a sketch. That direction, the factor and
the previous factor span a small subspace. The step length, the momentum and the projection onto
the rank are then all found at once, by alternating least squares inside the subspace, without
touching the data. W is never formed.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError
from lagcast_core.regression.components import Components, principal_axes
from lagcast_core.regression.conjugate_gradients import Operator
from lagcast_core.regression.designs import Design, as_design, checked_targets, sum_of_squares
from lagcast_core.regression.laplacian import Laplacian, Metric, output_metric
from lagcast_core.regression.preconditioner import build_preconditioner
from lagcast_core.regression.reduced import Point, Reduced
from lagcast_core.regression.sketches import SketchKind, check_sketch
from lagcast_core.regression.solution import Solution, SolverName, check_non_negative, converge
from lagcast_core.regression.subspace import Data, Subspace
from lagcast_core.regression.tucker import Rank, Tucker, feasible_rank, orthonormal, unfold

# Up to here, reading the data once for all inputs costs less than a few iterations would.
_FEW_INPUTS, _FEW_INPUTS_PER_RANK = 128, 8
# With a larger condition number outside the components, a sketch saves more than it costs.
_EVEN_ENOUGH = 10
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
    energy = sum_of_squares(design.values, "X") * len(design.offsets)
    zero_loss = sum_of_squares(targets, "Y")
    metric = output_metric(mu, laplacian, shape[1])
    data = _with_precision(design, targets, float(ridge), metric, energy, zero_loss)

    few = max(_FEW_INPUTS, _FEW_INPUTS_PER_RANK * ranks[0])
    weights: Callable[[Point], Tucker]
    method: SolverName
    drawn = None
    if design.inputs <= few:
        points, method = _whole_iterates(data.whole(), ranks, start), "als"
        weights = partial(Point.weights, dtype=targets.dtype)
    else:
        # Components beat a sketch where one set of them serves several lags or slices. A ridge far
        # below an average input's square cannot even out what they leave.
        shared = len(design.values) * len(design.offsets) > 1
        large = ridge > 1e-3 * energy / len(design.values) / design.inputs
        components = (
            Components(data, ranks, few) if sketch_size is None and shared and large else None
        )
        if components and components.weakest <= _EVEN_ENOUGH * ridge:
            precondition: Operator = components.precondition
            method = "tpg_components"
        else:
            flops = 4 * ranks[0] * (design.values.size * len(design.offsets) + targets.size)
            components, rng = None, np.random.default_rng(seed)
            precondition, drawn = build_preconditioner(
                design, data.ridge, sketch, sketch_size, flops, rng
            )
            method = "tpg_sketched" if drawn else "tpg_gram"
        if components and start is None:
            space, point = components.start()
        else:
            space, point = _first_subspace(data, ranks, start, precondition)
        points, weights = _subspace_iterates(space, point, precondition), space.weights
    iterates = ((point, max(zero_loss - point.gain, 0.0)) for point in points)
    point, status, losses = converge(iterates, zero_loss, targets.dtype, tolerance, max_iterations)
    return Solution(weights(point), status, losses, method, drawn)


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
    return np.moveaxis(design.times(inputs.T).mT @ mixed @ outputs.T, 0, 2)


def _with_precision(
    design: Design, targets: Floats, ridge: float, metric: Metric, energy: float, zero_loss: float
) -> Data:
    # Directions that X resolves no better than its rounding must not be fitted.
    rounding = max(1e4 * float(np.finfo(targets.dtype).eps) ** 2, 1e-15)
    ridge = max(ridge, rounding * energy, 1e-100)
    # float32 will do where the ridge outweighs a Gram matrix's rounding, and no square overflows.
    least, *_, most = sorted([energy, zero_loss, ridge])
    in_range = least > 1e-10 and most < min(1e10 * least, 1e20)
    is_safe = ridge > 1e-5 * energy / len(design.values) and in_range and metric is None
    return Data(design, targets, ridge, metric, targets.dtype if is_safe else np.float64)


def _resumed(reduced: Reduced, factors: Sequence[Floats], ranks: tuple[int, ...]) -> Point | None:
    """The best weights on these factors; None if they do not fill the ranks."""
    if tuple(factor.shape[1] for factor in factors) != ranks:
        return None
    point = reduced.best_core(*(orthonormal(np.asarray(f, reduced.gram.dtype)) for f in factors))
    # A factor's column that carries no weight has no gradient, and would stay unused for ever.
    core = point.weights(np.float64).core
    spectra = (np.linalg.eigvalsh(rows @ rows.T) for rows in (unfold(core, n) for n in range(3)))
    return point if all(squares[0] > 1e-12 * squares[-1] for squares in spectra) else None


def _whole_iterates(
    whole: Reduced, ranks: tuple[int, ...], start: Tucker | None
) -> Iterator[Point]:
    resumed = None if start is None else _resumed(whole, start.factors, ranks)
    point = resumed or whole.first_point(ranks)
    while True:
        yield point
        point = whole.sweep(point)


def _first_subspace(
    data: Data, ranks: tuple[int, ...], start: Tucker | None, precondition: Operator
) -> tuple[Subspace, Point]:
    if start is None:
        space = Subspace(data, orthonormal(precondition(_first_gradient(data, ranks[0])).T).T)
    else:
        inputs, *others = start.factors
        space = Subspace(data, orthonormal(inputs[:, : ranks[0]].astype(data.targets.dtype)).T)
        if point := _resumed(space.reduced, [space.basis @ inputs, *others], ranks):
            return space, point
        space.widen(precondition(_first_gradient(data, ranks[0])))
    return space, space.reduced.first_point(ranks)


def _first_gradient(data: Data, count: int) -> Floats:
    """X^T times Y's leading components, which are usually the ones worth predicting."""
    slices, _, outputs = data.targets.shape
    axes = principal_axes(data.targets.swapaxes(0, 1)[None], count).reshape(count, slices, outputs)
    return data.design.transposed_times(axes.swapaxes(0, 1) @ data.targets.mT)


def _subspace_iterates(space: Subspace, point: Point, precondition: Operator) -> Iterator[Point]:
    yield point
    while True:
        space.widen(precondition(space.descent(point)))
        rank = point.inputs.shape[1]
        previous = np.concatenate([point.inputs, np.zeros((rank, rank), point.inputs.dtype)])
        point = point._replace(inputs=previous)
        for _ in range(_SWEEPS):
            point = space.reduced.sweep(point)
        yield point
        kept = np.linalg.qr(np.hstack([point.inputs, previous])).Q
        space.narrow(kept)
        point = point._replace(inputs=kept.T @ point.inputs)
