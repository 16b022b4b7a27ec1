"""A blocked Cholesky factorisation on numpy's matrix products.

numpy's own works in float64 and has no triangular solve. scipy's runs on a second BLAS, whose
threads fight numpy's for the cores and made whole fits three times slower.
"""

import numpy as np

from lagcast_core.arrays import Floats

_BLOCK = 48


class Cholesky:
    """Of gram + damping I, damped enough to outweigh rounding. Overwrites `gram`."""

    def __init__(self, gram: Floats, damping: float) -> None:
        precision = np.finfo(gram.dtype)
        raised = gram.diagonal() * (1 + 8 * precision.eps * len(gram)) + damping + precision.tiny
        np.fill_diagonal(gram, raised)
        self._lower, self._blocks = gram, []
        for start in range(0, len(gram), _BLOCK):
            stop = start + _BLOCK
            panel = gram[start:, start:stop] - gram[start:, :start] @ gram[start:stop, :start].T
            inverse = np.linalg.inv(np.linalg.cholesky(panel[:_BLOCK].astype(np.float64)))
            gram[start:, start:stop] = panel @ inverse.T
            self._blocks.append((start, stop, inverse.astype(gram.dtype)))

    @property
    def pivots(self) -> Floats:
        return np.square(self._lower.diagonal())

    def solve(self, rows: Floats) -> Floats:
        """Each row times the inverse."""
        lower, x = self._lower, rows.T.copy()
        for start, stop, inverse in self._blocks:
            x[start:stop] = inverse @ (x[start:stop] - lower[start:stop, :start] @ x[:start])
        for start, stop, inverse in reversed(self._blocks):
            x[start:stop] = inverse.T @ (x[start:stop] - lower[stop:, start:stop].T @ x[stop:])
        return x.T
