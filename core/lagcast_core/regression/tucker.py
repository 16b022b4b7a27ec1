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
    others = [n for n in range(tensor.ndim) if n != mode]
    size = prod(tensor.shape[n] for n in others)
    return tensor.transpose(mode, *others).reshape(tensor.shape[mode], size)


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
    # Cholesky QR is many times quicker than Householder's on tall matrices. It magnifies rounding
    # where columns nearly cancel, which another round repairs; dependent ones need the slow way.
    if columns.size > 1000:
        rows, harmless = columns.T, 30 if columns.dtype == np.float32 else 1e4
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            for _ in range(3):
                squares = np.vecdot(rows, rows)
                if beside is not None:
                    rows = rows - (rows @ beside) @ beside.T
                mixing = np.linalg.inv(np.linalg.cholesky(rows @ rows.T))
                rows = mixing @ rows
                if (np.square(mixing) @ squares).max() < harmless:
                    return rows.T
    if beside is None:
        return np.linalg.qr(columns).Q
    return np.linalg.qr(np.hstack([beside, columns])).Q[:, beside.shape[1] :]


def leading_vectors(matrix: Floats, count: int) -> Floats:
    """The `count` leading left singular vectors, from the smaller of the two Gram matrices."""
    if count == len(matrix):
        return np.eye(count, dtype=matrix.dtype)
    if len(matrix) <= matrix.shape[1]:
        return np.linalg.eigh(matrix @ matrix.T).eigenvectors[:, : -count - 1 : -1].copy()
    return orthonormal(matrix @ leading_vectors(matrix.T, count))


def hosvd(tensor: Floats, ranks: Sequence[int]) -> Tucker:
    """The truncated higher-order SVD. Cutting the short modes first leaves the long ones cheap."""
    factors = {}
    for mode in sorted(range(tensor.ndim), key=tensor.shape.__getitem__):
        factors[mode] = leading_vectors(unfold(tensor, mode), ranks[mode])
        tensor = multiply(tensor, [None] * mode + [factors[mode].T])
    return Tucker(tensor, [factors[mode] for mode in range(tensor.ndim)])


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
