"""The paper's baselines for slice-wise regression, with the ridge that TPG gets.

Weights are slices x inputs x outputs. The iterative ones yield every iterate. They share the
tuning that matters most: the data are read once, into Gram matrices that are factorised once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from sklearn.utils.extmath import randomized_svd

from lagcast_core.arrays import Floats
from lagcast_core.regression import Design
from lagcast_core.regression.reduced import Reduced, add_to_diagonal
from lagcast_core.regression.tucker import Tucker, multiply, orthonormal, unfold


@dataclass(frozen=True)
class Moments:
    """X_m^T X_m + ridge I, X_m^T Y_m and |Y|^2: in a basis of X's rows, if those are fewer."""

    gram: Floats
    cross: Floats
    total: float

    @classmethod
    def of(cls, design: Design, targets: Floats, ridge: float) -> "Moments":
        inputs, targets = design.dense(), np.moveaxis(targets, 2, 0)
        rows = inputs.reshape(-1, design.inputs)
        if len(rows) < design.inputs:
            root = cholesky(add_to_diagonal(rows @ rows.T, 1e-5 * ridge), lower=True)
            inputs = root.reshape(len(inputs), design.samples, -1)
        total = float(np.square(targets).sum(dtype=float))
        return cls(add_to_diagonal(inputs.mT @ inputs, ridge), inputs.mT @ targets, total)

    def loss(self, weights: Floats) -> float:
        return self.total + float(
            (weights * (self.gram @ weights - 2 * self.cross)).sum(dtype=float)
        )


def least_squares(design: Design, targets: Floats, ridge: float = 0.0) -> Floats:
    """OLS (of least norm, if X is wide) or ridge regression, a slice at a time."""
    weights = np.empty((targets.shape[2], design.inputs, targets.shape[1]), targets.dtype)
    for index, wanted in enumerate(np.moveaxis(targets, 2, 0)):
        x = np.hstack([block[index] for block in design.blocks()])
        if not ridge:
            weights[index] = np.linalg.lstsq(x, wanted, rcond=1e-6)[0]
        elif len(x) < design.inputs:
            weights[index] = x.T @ _solve_positive(add_to_diagonal(x @ x.T, ridge), wanted)
        else:
            weights[index] = _solve_positive(add_to_diagonal(x.T @ x, ridge), x.T @ wanted)
    return weights


def thosvd(weights: Floats, ranks: tuple[int, ...]) -> Tucker:
    """Cut a least-squares solution to `ranks`, by a randomised SVD of each mode in turn."""
    core, factors = weights, {}
    for mode in (2, 1, 0):
        factors[mode] = randomized_svd(unfold(core, mode).T, ranks[mode], random_state=0)[2].T
        core = multiply(core, [None] * mode + [factors[mode].T])
    return Tucker(core, [factors[mode] for mode in range(3)])


def greedy(moments: Moments) -> Iterator[Tucker]:
    """Orthogonal matching pursuit: add the best rank-one tensor, then refit in the span so far.

    As in Yu et al. (2014), "best" is by the fall in loss, not by the size of the gradient.
    """
    gram, cross = moments.gram, moments.cross
    root = cholesky(gram.mean(axis=0), lower=True, check_finite=False)

    def whiten(slices: Floats) -> Floats:
        return np.stack([solve_triangular(root, s, lower=True, check_finite=False) for s in slices])

    residual = whitened = whiten(cross)
    factors = [np.empty((size, 0), cross.dtype) for size in cross.shape]
    curved = whitened_curved = np.empty((*cross.shape[:2], 0), cross.dtype)
    rng = np.random.default_rng(0)
    for rank in count(1):
        atom = _best_rank_one(residual, rng)
        atom[1] = solve_triangular(root, atom[1], lower=True, trans="T", check_finite=False)
        factors = [
            np.hstack([f, orthonormal(new[:, None], beside=f)]) if rank <= len(f) else f
            for f, new in zip(factors, atom, strict=True)
        ]
        slices, inputs, outputs = factors
        added = gram @ inputs[:, curved.shape[2] :]
        curved = np.concatenate([curved, added], axis=2)
        whitened_curved = np.concatenate([whitened_curved, whiten(added)], axis=2)
        small = Reduced(inputs.T @ curved, inputs.T @ cross, 0.0, None)
        mixed = small.best_core(np.eye(inputs.shape[1]), outputs, slices).mixed.astype(cross.dtype)
        yield Tucker(np.tensordot(slices.T, mixed, 1), factors)
        residual = whitened - whitened_curved @ mixed @ outputs.T


def als(moments: Moments, ranks: tuple[int, ...]) -> Iterator[Tucker]:
    """Alternating least squares on the factors and the core, from a random start."""
    problem = Reduced(moments.gram.astype(float), moments.cross.astype(float), 0.0, None)
    rng = np.random.default_rng(0)
    sizes = zip(moments.cross.shape, ranks, strict=True)
    slices, inputs, outputs = (orthonormal(rng.standard_normal(size)) for size in sizes)
    point = problem.best_core(inputs, outputs, slices)
    while True:
        point = problem.sweep(point)
        core = np.tensordot(point.slices.T, point.mixed, 1)
        yield Tucker(core, [point.slices, point.inputs, point.outputs])


def admm(
    moments: Moments, weight: float, rho: float, shape: tuple[int, ...] | None = None
) -> Iterator[Floats]:
    """Minimise the loss + `weight` * the sum of the unfoldings' nuclear norms.

    `shape` is that of the tensor to unfold, where the slices stand for several modes.
    """
    shape = shape or moments.cross.shape
    modes = _distinct_modes(shape)
    inverse = np.linalg.inv(add_to_diagonal(moments.gram.copy(), len(modes) * rho))
    copies = np.zeros((len(modes), *shape), moments.cross.dtype)
    duals = np.zeros_like(copies)
    while True:
        pull = rho * (copies - duals).sum(axis=0).reshape(moments.cross.shape)
        weights = inverse @ (moments.cross + pull)
        yield weights
        # Over-relaxation by 1.7 saves about a third of the iterations.
        relaxed = 1.7 * weights.reshape(shape) - 0.7 * copies + duals
        for index, mode in enumerate(modes):
            copies[index] = _shrink(relaxed[index], mode, weight / (2 * rho))
        duals = relaxed - copies


def nuclear_norms(tensor: Floats) -> float:
    unfoldings = (unfold(tensor, mode) for mode in _distinct_modes(tensor.shape))
    return float(sum(np.linalg.norm(matrix, "nuc") for matrix in unfoldings))


def _distinct_modes(shape: tuple[int, ...]) -> list[int]:
    modes = [mode for mode, size in enumerate(shape) if size > 1]
    return modes if len(modes) > 2 else [min(modes, key=shape.__getitem__)]


def _shrink(tensor: Floats, mode: int, amount: float) -> Floats:
    """Soft-threshold an unfolding's singular values, by its Gram matrix: quicker than an SVD."""
    matrix = unfold(tensor, mode)
    squares, vectors = np.linalg.eigh(matrix @ matrix.T)
    kept = squares > amount**2
    vectors = vectors[:, kept]
    shrunk = (vectors * (1 - amount / np.sqrt(squares[kept]))) @ (vectors.T @ matrix)
    return np.moveaxis(shrunk.reshape(np.moveaxis(tensor, mode, 0).shape), 0, mode)


def _best_rank_one(tensor: Floats, rng: np.random.Generator) -> list[Floats]:
    """Power iteration, until a round adds under 1%."""
    slices = np.ones(len(tensor), tensor.dtype)
    outputs, size = rng.standard_normal(tensor.shape[2], tensor.dtype), 0.0
    while True:
        inputs = slices @ (tensor @ outputs)
        partial = inputs / np.linalg.norm(inputs) @ tensor
        outputs = slices @ partial
        outputs /= np.linalg.norm(outputs)
        slices = partial @ outputs
        before, size = size, float(np.linalg.norm(slices))
        if not size > 1.01 * before:
            return [slices, inputs, outputs]


def _solve_positive(matrix: Floats, columns: Floats) -> Floats:
    return cho_solve(cho_factor(matrix.T, overwrite_a=True), columns, check_finite=False)
