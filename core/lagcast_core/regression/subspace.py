"""All that the data say about the whole input space, or about a few directions of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from lagcast_core.arrays import Floats
from lagcast_core.regression.designs import Design
from lagcast_core.regression.laplacian import Metric
from lagcast_core.regression.reduced import Point, Reduced
from lagcast_core.regression.tucker import Tucker, orthonormal


class Data(NamedTuple):
    """A slice-wise problem, and the precision in which its reduced forms are solved."""

    design: Design
    targets: Floats
    ridge: float
    metric: Metric
    precision: DTypeLike

    @property
    def is_autoregression(self) -> bool:
        """Whether Y is the very memory of the design's newest steps, as `lagged` makes it."""
        newest = self.design.values[:, -self.design.samples :]
        return newest.__array_interface__ == self.targets.__array_interface__

    def whole(self) -> Reduced:
        """In the whole input space, after which the data are not read again."""
        design = replace(self.design, values=self.design.values.astype(self.precision, copy=False))
        if self.is_autoregression:
            # As one more lag, Y shares most of its products with the others.
            offsets = (*design.offsets, design.values.shape[1] - design.samples)
            joint = replace(design, offsets=offsets).gram()[:, : design.inputs]
            gram, cross = joint[..., : design.inputs], joint[..., design.inputs :]
        else:
            gram = design.gram()
            cross = np.concatenate([x.mT @ self.targets for x in self.design.blocks()], axis=1)
        return Reduced(gram, cross.astype(self.precision, copy=False), self.ridge, self.metric)


class Subspace:
    """An orthonormal `basis` Q, its images X_m Q, and the problem `reduced` to it.

    Directions and images are rows, so that they are joined and shifted in contiguous runs.
    """

    def __init__(self, data: Data, basis: Floats, images: Floats | None = None) -> None:
        self._design, self._targets, self.basis = data.design, data.targets, basis
        images = data.design.times(basis) if images is None else images
        self._images = images.astype(data.precision, copy=False)
        cross = (images @ data.targets).astype(data.precision, copy=False)
        self.reduced = Reduced(self._images @ self._images.mT, cross, data.ridge, data.metric)

    def widen(self, directions: Floats) -> None:
        """Add as many rows, covering `directions`. Reads X and Y once."""
        new = orthonormal(directions.T, beside=self.basis.T).T
        images = self._design.times(new)
        self.basis = np.concatenate([self.basis, new])
        self._images = np.concatenate([self._images, images], axis=1)
        cross = np.concatenate([self.reduced.cross, images @ self._targets], axis=1)
        self.reduced = replace(self.reduced, gram=self._images @ self._images.mT, cross=cross)

    def narrow(self, kept: Floats) -> None:
        """Keep the orthonormal combinations of the basis that are the columns of `kept`."""
        self.basis, self._images = self._cast(kept.T) @ self.basis, kept.T @ self._images
        gram, cross = kept.T @ self.reduced.gram @ kept, kept.T @ self.reduced.cross
        self.reduced = replace(self.reduced, gram=gram, cross=cross)

    def descent(self, point: Point) -> Floats:
        """The input factor's gradient, negated, halved and transposed. Reads X and Y once."""
        fitted, shrunk = self.reduced.moments(point)
        wanted = point.mixed @ (self._targets @ self._cast(point.outputs)).mT
        if len(fitted) < len(wanted):
            wanted = wanted.sum(axis=0, keepdims=True)
        wanted -= (fitted @ point.inputs.T) @ self._images
        descent = self._design.transposed_times(wanted)
        descent -= self._cast(shrunk @ point.inputs.T) @ self.basis
        return descent

    def weights(self, point: Point) -> Tucker:
        inputs = self.basis.T @ self._cast(point.inputs)
        return point._replace(inputs=inputs).weights(inputs.dtype)

    def _cast(self, small: Floats) -> Floats:
        return small.astype(self.basis.dtype, copy=False)
