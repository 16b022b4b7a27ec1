"""The paper's models as linear maps from a dense W to predictions, for solvers that serve all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple, Self

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.regression.laplacian import Metric
from lagcast_core.regression.sketches import SketchKind, draw_sketch
from lagcast_core.regression.tangent import Tangent
from lagcast_core.regression.tucker import unfold

_BLOCK_VALUES = 1 << 20


class Linearised(NamedTuple):
    """The map from tangent coordinates to the change in predictions, and its adjoint."""

    forward: Callable[[Floats], Floats]
    adjoint: Callable[[Floats], Floats]


@dataclass(frozen=True)
class Problem(ABC):
    """Minimise |targets - forward(W)|^2, and any penalty on predictions that `weigh` adds."""

    inputs: Floats
    targets: Floats
    shape: tuple[int, ...]

    @abstractmethod
    def forward(self, weights: Floats) -> Floats: ...

    @abstractmethod
    def adjoint(self, residuals: Floats) -> Floats: ...

    @abstractmethod
    def mode_moments(self) -> list[Floats]:
        """Per mode a matrix, or its diagonal, whose Kronecker product is near X^T X."""

    def weigh(self, predictions: Floats) -> Floats:
        return predictions

    def loss(self, predictions: Floats) -> float:
        penalty = predictions * (self.weigh(predictions) - predictions)
        return float((np.square(self.targets - predictions) + penalty).sum(dtype=np.float64))

    @property
    def zero_loss(self) -> float:
        return self.loss(np.zeros_like(self.targets))

    def residuals(self, predictions: Floats) -> Floats:
        """The loss's gradient by the predictions, negated and halved."""
        return self.targets - self.weigh(predictions)

    def linearised(self, tangent: Tangent) -> Linearised:
        return Linearised(
            lambda coordinates: self.forward(tangent.tensor(coordinates)),
            lambda residuals: tangent.coordinates(self.adjoint(residuals)[None])[0],
        )

    def sketched(self, kind: SketchKind, size: int, rng: "np.random.Generator") -> Self:
        sketch = draw_sketch(kind, size, len(self.inputs), rng, self.inputs.dtype)
        inputs, targets = (
            (sketch @ unfold(array, 0)).reshape(size, *array.shape[1:])
            for array in (self.inputs, self.targets)
        )
        return replace(self, inputs=inputs, targets=targets)


@dataclass(frozen=True)
class Slicewise(Problem):
    """inputs: slices (or 1) x samples x inputs. targets: slices x samples x outputs."""

    metric: Metric = None

    def forward(self, weights: Floats) -> Floats:
        return self.inputs @ np.ascontiguousarray(np.moveaxis(weights, 2, 0))

    def adjoint(self, residuals: Floats) -> Floats:
        return np.moveaxis(self.inputs.mT @ residuals, 0, 2)

    def mode_moments(self) -> list[Floats]:
        rows = self.inputs.reshape(-1, self.shape[0])
        return [rows.T @ rows / len(self.inputs), *map(np.ones, self.shape[1:])]

    def weigh(self, predictions: Floats) -> Floats:
        if self.metric is None:
            return predictions
        return np.stack([rows @ self.metric for rows in predictions], dtype=predictions.dtype)

    def sketched(self, kind: SketchKind, size: int, rng: "np.random.Generator") -> Self:
        sketch = draw_sketch(kind, size, self.inputs.shape[1], rng, self.inputs.dtype)
        inputs, targets = ([sketch @ rows for rows in a] for a in (self.inputs, self.targets))
        return replace(self, inputs=np.stack(inputs), targets=np.stack(targets))


class SliceSum(Problem):
    """inputs: samples x inputs x slices. targets: samples x outputs."""

    def forward(self, weights: Floats) -> Floats:
        return unfold(self.inputs, 0) @ unfold(weights, 1).T

    def adjoint(self, residuals: Floats) -> Floats:
        return np.tensordot(self.inputs, residuals, (0, 0)).transpose(0, 2, 1)

    def mode_moments(self) -> list[Floats]:
        inputs, slices = _mode_moments(self.inputs)
        return [inputs, np.ones(self.shape[1]), slices]


class ScalarResponse(Problem):
    """inputs: samples x W's shape. targets: samples."""

    def forward(self, weights: Floats) -> Floats:
        return unfold(self.inputs, 0) @ weights.ravel()

    def adjoint(self, residuals: Floats) -> Floats:
        return (residuals @ unfold(self.inputs, 0)).reshape(self.shape)

    def mode_moments(self) -> list[Floats]:
        return _mode_moments(self.inputs)

    def linearised(self, tangent: Tangent) -> Linearised:
        # The Jacobian is far smaller than X, and one read of X in cached blocks builds it.
        step = max(1, _BLOCK_VALUES // prod(self.shape))
        blocks = (self.inputs[row : row + step] for row in range(0, len(self.inputs), step))
        jacobian = np.vstack([tangent.coordinates(block) for block in blocks])
        return Linearised(jacobian.dot, jacobian.T.dot)


@dataclass(frozen=True)
class MultiTask(Problem):
    """inputs: samples x features. `tasks` holds each sample's flat index into `shape[1:]`."""

    tasks: Ints

    def forward(self, weights: Floats) -> Floats:
        predictions: Floats = np.vecdot(self.inputs, unfold(weights, 0).T[self.tasks])
        return predictions

    def adjoint(self, residuals: Floats) -> Floats:
        from scipy.sparse import csc_array  # slow to import

        by_task = csc_array(
            (residuals, self.tasks, np.arange(len(residuals) + 1)),
            shape=(prod(self.shape[1:]), len(residuals)),
        )
        return (by_task @ self.inputs).T.reshape(self.shape)

    def mode_moments(self) -> list[Floats]:
        indices = np.unravel_index(self.tasks, self.shape[1:])
        # A task without samples borrows its weights through the factors, so it counts as one.
        counts = [np.bincount(i, minlength=self.shape[n]) + 1.0 for n, i in enumerate(indices, 1)]
        return [self.inputs.T @ self.inputs, *(count / count.sum() for count in counts)]

    def sketched(self, kind: SketchKind, size: int, rng: "np.random.Generator") -> Self:
        """Samples of different tasks cannot be mixed: each task keeps at most `size` rows."""
        rows = np.column_stack([self.inputs, self.targets])[np.argsort(self.tasks)]
        tasks, counts = np.unique(self.tasks, return_counts=True)
        parts = [
            draw_sketch(kind, size, len(part), rng, rows.dtype) @ part if len(part) > size else part
            for part in np.split(rows, np.cumsum(counts)[:-1])
        ]
        rows, tasks = np.vstack(parts), np.repeat(tasks, np.minimum(counts, size))
        return replace(self, inputs=rows[:, :-1], targets=rows[:, -1], tasks=tasks)


def _mode_moments(inputs: Floats) -> list[Floats]:
    """Each mode's second moments, from just enough samples, scaled to multiply to X^T X."""
    shape = inputs.shape[1:]
    wanted = max(64, 100 * max(shape) ** 2 // prod(shape))
    sample = inputs[:: max(1, len(inputs) // wanted)]
    grams = [rows @ rows.T for rows in (unfold(sample, n + 1) for n in range(len(shape)))]
    total = float(np.trace(grams[0])) or 1.0
    return [grams[0] * (len(inputs) / len(sample)), *(gram / total for gram in grams[1:])]
