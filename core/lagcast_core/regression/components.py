"""The problem on X's leading components: a start and a preconditioner for a few passes' cost."""

from dataclasses import replace
from math import prod

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.regression.reduced import Point
from lagcast_core.regression.subspace import Data, Subspace
from lagcast_core.regression.tucker import orthonormal


class Components:
    """About `size` inputs: the same principal axes of X's columns at every lag."""

    def __init__(self, data: Data, ranks: tuple[int, ...], size: int) -> None:
        design, outputs = data.design, 2 * ranks[1]
        self._data, self._ranks = data, ranks
        self._axes = principal_axes(design.values, max(1, size // len(design.offsets)))
        self._scores = replace(design, values=design.values @ self._axes.T)
        if data.is_autoregression and len(self._axes) >= outputs:
            self._output_axes, targets = self._axes, self._scores.values[:, -design.samples :]
        else:
            self._output_axes = principal_axes(data.targets, outputs)
            targets = data.targets @ self._output_axes.T
        self._reduced = data._replace(design=self._scores, targets=targets, metric=None).whole()
        # About the most that any direction left out adds to the slices' mean Gram matrix.
        self.weakest = float(np.einsum("mii->i", self._reduced.gram).min()) / len(design.values)

    def start(self) -> tuple[Subspace, Point]:
        """The solution on the components, with all of Y's outputs let in again."""
        point = self._reduced.first_point(self._ranks)
        if len(point.slices) > 1:  # with one slice, the first point is the best
            point = self._reduced.sweep(point)
        directions = point.inputs.T.astype(self._axes.dtype)
        space = Subspace(self._data, self._lifted(directions), self._scores.times(directions))
        inputs = np.eye(len(directions), dtype=point.inputs.dtype)
        outputs = orthonormal(self._output_axes.T @ point.outputs)
        return space, space.reduced.sweep(space.reduced.best_core(inputs, outputs, point.slices))

    def precondition(self, gradient: Floats) -> Floats:
        """Invert X^T X + ridge I, up to scale, as if all other directions were like the weakest."""
        scores = (gradient.reshape(-1, self._axes.shape[1]) @ self._axes.T).reshape(
            len(gradient), -1
        )
        change = (self._data.ridge + self.weakest) * (scores @ self._reduced.mean_inverse) - scores
        return gradient + self._lifted(change.astype(gradient.dtype, copy=False))

    def _lifted(self, directions: Floats) -> Floats:
        return (directions.reshape(-1, len(self._axes)) @ self._axes).reshape(len(directions), -1)


def principal_axes(slices: Floats, count: int) -> Floats:
    """Orthonormal rows near the leading ones of slices x samples x any modes, taken as columns.

    They come from one power step on evenly spaced samples.
    """
    samples, columns = prod(slices.shape[:2]), prod(slices.shape[2:])
    if count >= columns:
        return np.eye(columns, dtype=slices.dtype)
    wanted = min(max(samples // 4, 4 * count), 16 * count)
    sample = slices[:, :: max(1, samples // wanted)].reshape(-1, columns)
    axes = sample[np.arange(count) * len(sample) // count]
    if count < len(sample):
        axes = orthonormal(sample @ axes.T).T @ sample
    return orthonormal(axes.T).T
