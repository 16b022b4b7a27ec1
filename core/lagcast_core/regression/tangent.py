"""The directions in which a tensor can move without changing its Tucker rank."""

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.regression.tucker import Tucker, multiply, orthonormal, unfold


class Tangent:
    """Flat coordinates of the tangent space at `point`: a change of core, then of each factor.

    `coordinates` is the adjoint of `tensor`, and `tensor(coordinates(z))` projects z orthogonally.
    """

    def __init__(self, point: Tucker) -> None:
        self.point = point
        self._row_spaces = [orthonormal(unfold(point.core, n).T) for n in range(point.core.ndim)]

    def tensor(self, coordinates: Floats) -> Floats:
        core, factors = self.point
        ends = np.cumsum([core.size, *(factor.size for factor in factors)])
        core_change, *changes = np.split(coordinates, ends[:-1])
        total = multiply(core_change.reshape(core.shape), factors)
        for mode, (factor, change) in enumerate(zip(factors, changes, strict=True)):
            change = change.reshape(factor.shape)
            moved = [*factors[:mode], change - factor @ (factor.T @ change), *factors[mode + 1 :]]
            rows = self._row_spaces[mode].T.reshape(np.moveaxis(core, mode, 0).shape)
            total += multiply(np.moveaxis(rows, 0, mode), moved)
        return total

    def coordinates(self, tensors: Floats) -> Floats:
        """One row for each tensor of a stack, whose first axis counts them."""
        factors = self.point.factors
        partials = _all_but_one(tensors, factors)
        parts = [factors[0].T @ partials[0]]
        for factor, partial, rows in zip(factors, partials, self._row_spaces, strict=True):
            change = (partial.reshape(-1, len(rows)) @ rows).reshape(len(tensors), *factor.shape)
            parts.append(change - factor @ (factor.T @ change))
        return np.hstack([part.reshape(len(tensors), -1) for part in parts])


def _all_but_one(tensors: Floats, factors: list[Floats]) -> list[Floats]:
    """For each mode, the stack reduced along every other mode: count x size x product of ranks."""
    partials, before = [], 1
    for mode, factor in enumerate(factors):
        if mode:
            # The earlier modes stay reduced, so only two products read the whole stack.
            tensors = multiply(tensors, [None] * mode + [factors[mode - 1].T])
            before *= factors[mode - 1].shape[1]
        partial, after = tensors, 1
        for later in reversed(factors[mode + 1 :]):
            # One tall product with a few zeros in it beats a tiny product for each row.
            spread = np.kron(later, np.eye(after, dtype=later.dtype))
            partial, after = partial.reshape(-1, len(spread)) @ spread, spread.shape[1]
        partial = partial.reshape(len(tensors), before, len(factor), after).swapaxes(1, 2)
        partials.append(partial.reshape(len(tensors), len(factor), -1))
    return partials
