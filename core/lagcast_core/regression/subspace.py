"""A few directions of the input space, and all that the data say about them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from lagcast_core.arrays import Floats
from lagcast_core.regression.designs import Design
from lagcast_core.regression.reduced import Point, Reduced
from lagcast_core.regression.tucker import Tucker, orthonormal


class Subspace:
    """An orthonormal `basis` Q, the products X_m Q, and the problem `reduced` to it."""

    def __init__(
        self, design: Design, targets: Floats, ridge: float, metric: sparse.csr_array | None
    ) -> None:
        self._design, self._targets = design, targets
        self.basis: Floats = np.empty((design.inputs, 0), targets.dtype)
        self._images: Floats = np.empty((len(design.values), design.samples, 0))
        cross = np.empty((len(targets), 0, targets.shape[2]))
        self.reduced = Reduced(np.empty((len(design.values), 0, 0)), cross, ridge, metric)

    @property
    def is_full(self) -> bool:
        return len(self.basis.T) == len(self.basis)

    def fill(self) -> None:
        """Take in the whole input space, after which the data are not read again."""
        self._append(np.eye(self._design.inputs, dtype=self.basis.dtype), self._design.dense())

    def widen(self, directions: Floats) -> None:
        """Add as many columns, covering `directions`. Reads X and Y once."""
        new = orthonormal(directions.astype(self.basis.dtype), beside=self.basis)
        self._append(new, self._design.times(new))

    def narrow(self, kept: Floats) -> None:
        """Keep the orthonormal combinations `kept` of the basis."""
        self.basis, self._images = self._combine(kept), self._images @ kept
        gram, cross = kept.T @ self.reduced.gram @ kept, kept.T @ self.reduced.cross
        self.reduced = replace(self.reduced, gram=gram, cross=cross)

    def descent(self, point: Point) -> Floats:
        """The input factor's gradient, negated and halved. Reads X and Y once."""
        dtype = self._targets.dtype
        fitted, shrunk = self.reduced.moments(point)
        wanted = (self._targets @ point.outputs.astype(dtype)) @ point.mixed.mT
        if len(fitted) == 1:
            wanted = wanted.sum(axis=0, keepdims=True)
        wanted -= self._images @ (point.inputs @ fitted)
        return self._design.transposed_times(wanted) - self._combine(point.inputs @ shrunk)

    def weights(self, point: Point) -> Tucker:
        dtype = self._targets.dtype
        core = np.tensordot(point.mixed, point.slices, (0, 0))
        factors = [self._combine(point.inputs), point.outputs, point.slices]
        return Tucker(core.astype(dtype), [factor.astype(dtype) for factor in factors])

    def _combine(self, coefficients: Floats) -> Floats:
        return self.basis @ coefficients.astype(self.basis.dtype)

    def _append(self, new: Floats, images: Floats) -> None:
        self.basis = np.hstack([self.basis, new])
        self._images = np.concatenate([self._images, images], axis=2)
        cross = np.concatenate([self.reduced.cross, images.mT @ self._targets], axis=1)
        self.reduced = replace(self.reduced, gram=self._images.mT @ self._images, cross=cross)
