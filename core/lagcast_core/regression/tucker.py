"""Tensors in Tucker form, and the projection onto a Tucker rank."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError

Rank = int | Sequence[int]


class Tucker(NamedTuple):
    """`core` multiplied along mode n by `factors[n]`, whose columns are orthonormal."""

    core: Floats
    factors: list[Floats]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(factor) for factor in self.factors)

    def dense(self) -> Floats:
        return multiply(self.core, self.factors)


def feasible_rank(rank: Rank, shape: Sequence[int]) -> tuple[int, ...]:
    """A rank per mode, lowered to the mode's size and to the product of the other ranks."""
    asked = np.asarray(rank)
    if asked.dtype.kind not in "iu" or asked.shape not in ((), (len(shape),)) or asked.min() < 1:
        raise InputError(f"rank must be one positive integer or {len(shape)} of them, not {rank}")
    ranks = np.minimum(asked, shape).tolist()
    return tuple(min(own, prod(ranks) // own) for own in ranks)


def unfold(tensor: Floats, mode: int) -> Floats:
    return np.moveaxis(tensor, mode, 0).reshape(tensor.shape[mode], -1)


def multiply(tensor: Floats, matrices: Sequence[Floats | None]) -> Floats:
    """Multiply mode n by `matrices[n]` (new size x old size), unless that is None."""
    for mode, matrix in enumerate(matrices):
        if matrix is not None:
            before, after = tensor.shape[:mode], tensor.shape[mode + 1 :]
            if after:
                tensor = matrix @ tensor.reshape(prod(before), -1, prod(after))
            else:
                tensor = tensor.reshape(prod(before), -1) @ matrix.T
            tensor = tensor.reshape(*before, len(matrix), *after)
    return tensor


def orthonormal(columns: Floats, beside: Floats | None = None) -> Floats:
    """As many orthonormal columns, spanning `columns` together with the orthonormal `beside`."""
    beside = columns[:, :0] if beside is None else beside
    # Cholesky QR is many times quicker than Householder's on tall matrices. Each round repairs
    # the rounding of the one before; only dependent columns need the slow way.
    if columns.size > 1000:
        result = columns
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            for _ in range(3):
                if beside.size:
                    result = result - beside @ (beside.T @ result)
                gram = result.T @ result
                result = result @ np.linalg.inv(np.linalg.cholesky(gram)).T
                if np.abs(gram - np.eye(len(gram))).sum(axis=0).max() < 0.5:
                    return result
    return np.linalg.qr(np.hstack([beside, columns])).Q[:, beside.shape[1] :]


def leading_vectors(matrix: Floats, count: int) -> Floats:
    """The `count` leading left singular vectors, from the smaller of the two Gram matrices."""
    if len(matrix) <= matrix.shape[1]:
        return np.linalg.eigh(matrix @ matrix.T).eigenvectors[:, : -count - 1 : -1].copy()
    return orthonormal(matrix @ leading_vectors(matrix.T, count))


def hosvd(tensor: Floats, ranks: Sequence[int]) -> Tucker:
    """The truncated higher-order SVD."""
    factors = [leading_vectors(unfold(tensor, mode), rank) for mode, rank in enumerate(ranks)]
    return Tucker(multiply(tensor, [factor.T for factor in factors]), factors)


def project(
    tensor: Floats, start: Sequence[Floats], *, tolerance: float = 1e-4, max_sweeps: int = 10
) -> Tucker:
    """The paper's P_R: power iteration from the factors `start`, stopped once it gains little."""
    factors, kept = list(start), 0.0
    for _ in range(max_sweeps):
        for mode in range(tensor.ndim):
            others = [None if n == mode else factor.T for n, factor in enumerate(factors)]
            partial = unfold(multiply(tensor, others), mode)
            factors[mode] = orthonormal(partial @ (partial.T @ factors[mode]))
        before, kept = kept, float(np.square(factors[-1].T @ partial).sum())
        if kept - before <= tolerance * kept:
            break
    return Tucker(multiply(tensor, [factor.T for factor in factors]), factors)
