"""The slice-wise problem with its input factor confined to a subspace: small enough to iterate on.

With an orthonormal basis Q, W_m = Q U C_m V^T and C_m = sum_k S[m, k] G_k, the data enter only
through (X_m Q)^T (X_m Q) and (X_m Q)^T Y_m. A sweep improves U, V, S and G in turn.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from lagcast_core.arrays import Floats
from lagcast_core.regression.conjugate_gradients import Operator, conjugate_gradients
from lagcast_core.regression.laplacian import Metric
from lagcast_core.regression.tucker import Tucker, hosvd, orthonormal


class Point(NamedTuple):
    """Orthonormal U, V and S, the matrices C_m, and how far the loss is below that of W = 0."""

    inputs: Floats
    outputs: Floats
    slices: Floats
    mixed: Floats
    gain: float

    def weights(self, dtype: DTypeLike) -> Tucker:
        core = _across(self.slices.T, self.mixed).transpose(1, 2, 0)
        core, *factors = (np.asarray(part, dtype, "C") for part in (core, *self[:3]))
        return Tucker(core, factors)


@dataclass(frozen=True)
class Reduced:
    gram: Floats  # slices (or 1) x basis x basis
    cross: Floats  # slices x basis x outputs
    ridge: float
    metric: Metric

    def first_point(self, ranks: tuple[int, ...]) -> Point:
        """Truncate the ridge solution, measuring each direction by its effect on predictions."""
        root = np.linalg.cholesky(self._mean_curvature)
        solution: Floats
        if len(self.gram) == 1:
            solution = self.mean_inverse @ self.cross
        else:
            solution = np.linalg.solve(add_to_diagonal(self.gram.copy(), self.ridge), self.cross)
        slices, inputs, outputs = hosvd(root.T @ solution, (ranks[2], *ranks[:2])).factors
        return self.best_core(orthonormal(self.mean_inverse @ (root @ inputs)), outputs, slices)

    def best_core(self, inputs: Floats, outputs: Floats, slices: Floats) -> Point:
        gram, cross = inputs.T @ self.gram @ inputs, (inputs.T @ self.cross) @ outputs
        return self._solve_core(inputs, outputs, slices, gram, cross)

    def sweep(self, point: Point) -> Point:
        """One round of alternating least squares. The gain never falls, not even by rounding."""
        inputs, mixed = self._improve_inputs(point)
        gram, cross = inputs.T @ self.gram @ inputs, inputs.T @ self.cross
        outputs, mixed = self._improve_outputs(point.outputs, mixed, gram, cross)
        cross = cross @ outputs
        slices = self._improve_slices(point.slices, outputs, mixed, gram, cross)
        swept = self._solve_core(inputs, outputs, slices, gram, cross)
        return swept if swept.gain >= point.gain else point

    def moments(self, point: Point) -> tuple[Floats, Floats]:
        """What U is multiplied by in the loss's quadratic terms: per design slice, and ridge."""
        mixed = point.mixed
        squares = mixed @ mixed.mT
        fitted = squares if self.metric is None else self._weighed(mixed, point.outputs) @ mixed.mT
        if len(self.gram) == 1:
            fitted = fitted.sum(axis=0, keepdims=True)
        return fitted, self.ridge * squares.sum(axis=0)

    @cached_property
    def _mean_curvature(self) -> Floats:
        return add_to_diagonal(self.gram.sum(axis=0) / len(self.gram), self.ridge)

    @cached_property
    def mean_inverse(self) -> Floats:
        return np.linalg.inv(self._mean_curvature)

    def _weighed(self, matrices: Floats, outputs: Floats) -> Floats:
        """Times the metric within the output factor."""
        return matrices if self.metric is None else matrices @ (outputs.T @ (self.metric @ outputs))

    def _improve_inputs(self, point: Point) -> tuple[Floats, Floats]:
        if point.inputs.shape[0] == point.inputs.shape[1]:
            return point.inputs, point.mixed
        fitted, shrunk = self.moments(point)
        right = _inverse(fitted.sum(axis=0))
        inputs, triangle = _improved(
            point.inputs,
            lambda u: (self.gram @ u @ fitted).sum(axis=0) + u @ shrunk,
            ((self.cross @ point.outputs) @ point.mixed.mT).sum(axis=0),
            lambda residual: self.mean_inverse @ residual @ right,
            steps=1 if len(self.gram) == 1 and self.metric is None else 4,
        )
        return inputs, triangle @ point.mixed

    def _improve_outputs(
        self, outputs: Floats, mixed: Floats, gram: Floats, cross: Floats
    ) -> tuple[Floats, Floats]:
        if outputs.shape[0] == outputs.shape[1]:
            return outputs, mixed
        fitted = (mixed.mT @ gram @ mixed).sum(axis=0)
        shrunk = self.ridge * (mixed.mT @ mixed).sum(axis=0)
        both, metric = fitted + shrunk, self.metric
        right = _inverse(both)
        outputs, triangle = _improved(
            outputs,
            lambda v: v @ both if metric is None else metric @ v @ fitted + v @ shrunk,
            cross.reshape(-1, len(outputs)).T @ mixed.reshape(-1, mixed.shape[2]),
            lambda residual: residual @ right,
            steps=1 if metric is None else 6,
        )
        return outputs, mixed @ triangle.T

    def _improve_slices(
        self, slices: Floats, outputs: Floats, mixed: Floats, gram: Floats, cross: Floats
    ) -> Floats:
        count, rank = slices.shape
        if count == rank:
            return slices
        core = _across(slices.T, mixed)
        flat = core.reshape(rank, -1)
        curved = gram[:, None] @ self._weighed(core, outputs) + self.ridge * core
        normal = curved.reshape(len(gram), rank, -1) @ flat.T
        residual = (cross.reshape(count, -1) @ flat.T)[..., None] - normal @ slices[..., None]
        return orthonormal(slices + (_inverse(normal) @ residual)[..., 0])

    def _solve_core(
        self, inputs: Floats, outputs: Floats, slices: Floats, gram: Floats, cross: Floats
    ) -> Point:
        count, rank = slices.shape
        target = cross if count == rank else _across(slices.T, cross)
        if rank < len(gram) and rank < count:
            # Slices with designs of their own couple the slices of the core.
            pairs = np.tensordot(slices[:, :, None] * slices[:, None], gram, (0, 0))
            gram = pairs.transpose(0, 2, 1, 3).reshape(rank * inputs.shape[1], -1)
            target = target.reshape(len(gram), -1)
        if self.metric is None:
            core = np.linalg.solve(add_to_diagonal(gram.copy(), self.ridge), target)
        else:
            scales, left = np.linalg.eigh(gram)
            weights, right = np.linalg.eigh(outputs.T @ (self.metric @ outputs))
            curvature = scales[..., None] * weights + self.ridge
            core = left @ ((left.mT @ target @ right) / curvature) @ right.T
        core = core.reshape(rank, *cross.shape[1:])
        mixed = core if count == rank else _across(slices, core)
        return Point(inputs, outputs, slices, mixed, float(np.vdot(mixed, cross)))


def add_to_diagonal(matrices: Floats, amount: float | Floats) -> Floats:
    """In place."""
    np.einsum("...ii->...i", matrices)[...] += amount
    return matrices


def _across(weights: Floats, matrices: Floats) -> Floats:
    """The combinations of `matrices` that the rows of `weights` give."""
    return (weights @ matrices.reshape(len(matrices), -1)).reshape(-1, *matrices.shape[1:])


def _inverse(matrices: Floats) -> Floats:
    """Invert positive semi-definite matrices, damped so that an unused rank does no harm."""
    limits = np.finfo(matrices.dtype)
    share = max(30 * float(limits.eps), 1e-13)
    damping = share * matrices.trace(axis1=-2, axis2=-1) + limits.tiny**0.5
    return np.linalg.inv(add_to_diagonal(matrices.copy(), damping[..., None]))


def _improved(
    start: Floats, apply: Operator, target: Floats, precondition: Operator, steps: int
) -> tuple[Floats, Floats]:
    """QR of a better solution to apply(x) = target. One step means an exact preconditioner."""
    residual = target - apply(start)
    if steps == 1:
        better = start + precondition(residual)
    else:
        better = start + conjugate_gradients(apply, residual, precondition, steps)
    factor = orthonormal(better)
    return factor, factor.T @ better
