"""The slice-wise problem with its input factor confined to a subspace: small enough to iterate on.

With an orthonormal basis Q, W_m = Q U C_m V^T and C_m = sum_k S[m, k] G_k, the data enter only
through (X_m Q)^T (X_m Q) and (X_m Q)^T Y_m. A sweep improves U, V, S and G in turn.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lagcast_core.arrays import Floats
from lagcast_core.regression.conjugate_gradients import Operator, conjugate_gradients
from lagcast_core.regression.tucker import leading_vectors, orthonormal, unfold


class Point(NamedTuple):
    """Orthonormal U, V and S, the matrices C_m, and how far the loss is below that of W = 0."""

    inputs: Floats
    outputs: Floats
    slices: Floats
    mixed: Floats
    gain: float


@dataclass(frozen=True)
class Reduced:
    gram: Floats  # slices (or 1) x basis x basis
    cross: Floats  # slices x basis x outputs
    ridge: float
    metric: sparse.csr_array | None  # I + mu L, the weight of the predictions' square

    def weigh(self, outputs: Floats) -> Floats:
        return outputs if self.metric is None else self.metric @ outputs

    def first_point(self, ranks: tuple[int, ...]) -> Point:
        """Truncate the ridge solution, measuring each direction by its effect on predictions."""
        damped = self.gram + self.ridge * np.eye(self.gram.shape[1])
        root = np.linalg.cholesky(damped.mean(axis=0)).T
        whitened = (root @ np.linalg.inv(damped)) @ self.cross
        inputs = leading_vectors(unfold(whitened, 1), ranks[0])
        whitened = inputs.T @ whitened
        outputs = leading_vectors(unfold(whitened, 2), ranks[1])
        slices = leading_vectors(unfold(whitened @ outputs, 0), ranks[2])
        return self.best_core(orthonormal(np.linalg.solve(root, inputs)), outputs, slices)

    def best_core(self, inputs: Floats, outputs: Floats, slices: Floats) -> Point:
        return self._solve_core(inputs, outputs, slices, (inputs.T @ self.cross) @ outputs)

    def sweep(self, point: Point) -> Point:
        """One round of alternating least squares. The gain never falls, not even by rounding."""
        inputs, mixed = self._improve_inputs(point)
        gram, cross = inputs.T @ self.gram @ inputs, inputs.T @ self.cross
        outputs, mixed = self._improve_outputs(point.outputs, mixed, gram, cross)
        cross = cross @ outputs
        slices = self._improve_slices(point.slices, outputs, mixed, gram, cross)
        swept = self._solve_core(inputs, outputs, slices, cross)
        return swept if swept.gain >= point.gain else point

    def moments(self, point: Point) -> tuple[Floats, Floats]:
        """What U is multiplied by in the loss's quadratic terms: per design slice, and ridge."""
        mixed = point.mixed
        fitted = mixed @ (point.outputs.T @ self.weigh(point.outputs)) @ mixed.mT
        if len(self.gram) == 1:
            fitted = fitted.sum(axis=0, keepdims=True)
        return fitted, self.ridge * (mixed @ mixed.mT).sum(axis=0)

    @cached_property
    def _mean_inverse(self) -> Floats:
        return np.linalg.inv(self.gram.mean(axis=0) + self.ridge * np.eye(self.gram.shape[1]))

    def _improve_inputs(self, point: Point) -> tuple[Floats, Floats]:
        if point.inputs.shape[0] == point.inputs.shape[1]:
            return point.inputs, point.mixed
        fitted, shrunk = self.moments(point)
        right = _inverse(fitted.sum(axis=0))
        inputs, triangle = _improved(
            point.inputs,
            lambda u: (self.gram @ u @ fitted).sum(axis=0) + u @ shrunk,
            ((self.cross @ point.outputs) @ point.mixed.mT).sum(axis=0),
            lambda residual: self._mean_inverse @ residual @ right,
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
        right = _inverse(fitted + shrunk)
        outputs, triangle = _improved(
            outputs,
            lambda v: self.weigh(v) @ fitted + v @ shrunk,
            unfold(cross, 2) @ mixed.reshape(-1, mixed.shape[2]),
            lambda residual: residual @ right,
            steps=1 if self.metric is None else 6,
        )
        return outputs, mixed @ triangle.T

    def _improve_slices(
        self, slices: Floats, outputs: Floats, mixed: Floats, gram: Floats, cross: Floats
    ) -> Floats:
        count, rank = slices.shape
        if count == rank:
            return slices
        core = np.tensordot(slices.T, mixed, 1)
        flat = core.reshape(rank, -1)
        curved = gram[:, None] @ (core @ (outputs.T @ self.weigh(outputs))) + self.ridge * core
        normal = curved.reshape(len(gram), rank, -1) @ flat.T
        residual = (cross.reshape(count, -1) @ flat.T)[..., None] - normal @ slices[..., None]
        return orthonormal(slices + (_inverse(normal) @ residual)[..., 0])

    def _solve_core(self, inputs: Floats, outputs: Floats, slices: Floats, cross: Floats) -> Point:
        gram = inputs.T @ self.gram @ inputs
        count, rank = slices.shape
        target = cross if count == rank else np.tensordot(slices.T, cross, 1)
        if rank < len(gram) and rank < count:
            # Slices with designs of their own couple the slices of the core.
            pairs = np.tensordot(slices[:, :, None] * slices[:, None], gram, (0, 0))
            gram = pairs.transpose(0, 2, 1, 3).reshape(rank * inputs.shape[1], -1)
            target = target.reshape(len(gram), -1)
        if self.metric is None:
            core = np.linalg.solve(gram + self.ridge * np.eye(gram.shape[-1]), target)
        else:
            scales, left = np.linalg.eigh(gram)
            weights, right = np.linalg.eigh(outputs.T @ self.weigh(outputs))
            curvature = scales[..., None] * weights + self.ridge
            core = left @ ((left.mT @ target @ right) / curvature) @ right.T
        core = core.reshape(rank, *cross.shape[1:])
        mixed = core if count == rank else np.tensordot(slices, core, 1)
        return Point(inputs, outputs, slices, mixed, float(np.vdot(mixed, cross)))


def _inverse(matrices: Floats) -> Floats:
    """Invert positive semi-definite matrices, damped so that an unused rank does no harm."""
    damping = 1e-13 * np.trace(matrices, axis1=-2, axis2=-1) + 1e-150
    return np.linalg.inv(matrices + np.multiply.outer(damping, np.eye(matrices.shape[-1])))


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
