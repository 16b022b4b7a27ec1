"""Slice-wise regression, Y[:, :, m] = X[:, :, m] @ W[:, :, m], with W of low Tucker rank.

Each iteration takes the exact gradient for the input factor and preconditions it with a sketch.
That direction, the factor and the previous factor span a small subspace. The step length, the
momentum and the projection onto the rank are then all found at once, by alternating least squares
inside the subspace, without touching the data. W is never formed.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError
from lagcast_core.regression.designs import Design, as_design, slices_first, sum_of_squares
from lagcast_core.regression.preconditioner import sketched_inverse
from lagcast_core.regression.reduced import Point, Reduced
from lagcast_core.regression.sketches import SketchKind
from lagcast_core.regression.solution import Solution, Status, has_converged
from lagcast_core.regression.tucker import Rank, Tucker, feasible_rank, orthonormal

_SWEEPS = 2
_FEW_INPUTS = 128


def solve_slicewise(
    X: ArrayLike | Design,
    Y: ArrayLike,
    rank: Rank,
    *,
    ridge: float = 0.0,
    mu: float = 0.0,
    laplacian: Floats | sparse.sparray | None = None,
    start: Tucker | None = None,
    tolerance: float = 1e-4,
    max_iterations: int = 100,
    sketch: SketchKind = "count",
    sketch_size: int | None = None,
    seed: int = 0,
) -> Solution:
    """Minimise sum_m |Y_m - X_m W_m|^2 + ridge |W|^2 + mu sum_m trace(X_m W_m L W_m^T X_m^T).

    X is samples x inputs x slices, samples x inputs (shared by all slices), or from `lagged`.
    Y is samples x outputs x slices and W is inputs x outputs x slices. The passes over the data
    run in X's precision. `start` may have other ranks, and factors that are not orthonormal.
    """
    design = as_design(X)
    targets = slices_first(Y, "Y", design.values.dtype)
    shape = (design.inputs, targets.shape[2], len(targets))
    ranks = feasible_rank(rank, shape)
    if start is not None and start.shape != shape:
        raise InputError(f"the warm start has shape {start.shape}, but W has shape {shape}")
    rng = np.random.default_rng(seed)
    zero_loss = sum_of_squares(targets, "Y")
    # Directions that X resolves no better than its rounding must not be fitted.
    rounding = max(1e4 * float(np.finfo(targets.dtype).eps) ** 2, 1e-15)
    ridge = max(ridge, rounding * sum_of_squares(design.values, "X") * len(design.offsets), 1e-100)
    metric = None
    if mu and laplacian is not None:
        metric = sparse.csr_array(sparse.eye_array(shape[1]) + mu * sparse.csr_array(laplacian))

    space = _Subspace.empty(design, targets, ridge, metric)
    complete = design.inputs <= max(3 * ranks[0], _FEW_INPUTS if len(design.offsets) == 1 else 0)
    warm = start is not None and start.core.shape == ranks
    if complete:
        space = space.extended(np.eye(design.inputs), design.dense())
    else:
        precondition = sketched_inverse(design, ridge, sketch, sketch_size, rng)
        if start is not None:
            space = space.widened(start.factors[0])
        if not warm:
            probe = rng.standard_normal((shape[2], shape[1], ranks[0])).astype(targets.dtype)
            space = space.widened(precondition(design.transposed_times(targets @ probe)))
    if start is not None and warm:
        inputs, outputs, slices = (np.asarray(factor, float) for factor in start.factors)
        point = space.reduced.best_core(
            *map(orthonormal, (space.basis.T @ inputs, outputs, slices))
        )
    else:
        point = space.reduced.first_point(ranks)

    losses = [zero_loss - point.gain]
    status: Status = "max_iterations"
    for _ in range(max_iterations):
        if not complete:
            space = space.widened(precondition(space.descent(point)))
            added = space.basis.shape[1] - len(point.inputs)
            point = replace(point, inputs=np.pad(point.inputs, ((0, added), (0, 0))))
        previous = point
        for _ in range(1 if complete else _SWEEPS):
            point = space.reduced.sweep(point)
        if not complete:
            kept = orthonormal(np.hstack([point.inputs, previous.inputs]))
            space, point = space.narrowed(kept), replace(point, inputs=kept.T @ point.inputs)
        losses.append(max(zero_loss - point.gain, 0.0))
        if has_converged(losses, zero_loss, tolerance):
            status = "converged"
            break
    core = np.tensordot(point.mixed, point.slices, (0, 0))
    factors = [space.basis @ point.inputs, point.outputs, point.slices]
    weights = Tucker(core.astype(targets.dtype), [f.astype(targets.dtype) for f in factors])
    return Solution(weights, status, losses)


def predict_slicewise(X: ArrayLike | Design, weights: Tucker) -> Floats:
    """samples x outputs x slices, without forming W."""
    inputs, outputs, slices = weights.factors
    mixed = np.tensordot(slices, weights.core, (1, 2))
    return np.moveaxis(as_design(X).times(inputs) @ mixed @ outputs.T, 0, 2)


@dataclass(frozen=True)
class _Subspace:
    design: Design
    targets: Floats
    basis: Floats
    images: Floats
    reduced: Reduced

    @classmethod
    def empty(
        cls, design: Design, targets: Floats, ridge: float, metric: sparse.csr_array | None
    ) -> "_Subspace":
        own = len(design.values)
        reduced = Reduced(
            np.empty((own, 0, 0)), np.empty((len(targets), 0, targets.shape[2])), ridge, metric
        )
        basis, images = np.empty((design.inputs, 0)), np.empty((own, design.samples, 0))
        return cls(design, targets, basis, images, reduced)

    def widened(self, directions: Floats) -> "_Subspace":
        new = orthonormal(np.hstack([self.basis, directions]))[:, self.basis.shape[1] :]
        return self.extended(new, self.design.times(new))

    def extended(self, new: Floats, new_images: Floats) -> "_Subspace":
        images = np.concatenate([self.images, new_images], axis=2)
        cross = np.concatenate([self.reduced.cross, new_images.mT @ self.targets], axis=1)
        reduced = replace(self.reduced, gram=images.mT @ images, cross=cross)
        return replace(self, basis=np.hstack([self.basis, new]), images=images, reduced=reduced)

    def narrowed(self, kept: Floats) -> "_Subspace":
        gram, cross = kept.T @ self.reduced.gram @ kept, kept.T @ self.reduced.cross
        reduced = replace(self.reduced, gram=gram, cross=cross)
        return replace(self, basis=self.basis @ kept, images=self.images @ kept, reduced=reduced)

    def descent(self, point: Point) -> Floats:
        dtype = self.targets.dtype
        fitted, shrunk = self.reduced.moments(point)
        wanted = (self.targets @ point.outputs.astype(dtype)) @ point.mixed.mT
        if len(fitted) == 1:
            wanted = wanted.sum(axis=0, keepdims=True)
        residuals = wanted - self.images @ (point.inputs @ fitted)
        descent = self.design.transposed_times(residuals) - self.basis @ (point.inputs @ shrunk)
        return descent.astype(dtype)
