"""The paper's other models, as estimators."""

from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.regression.designs import as_floats, sum_of_squares
from lagcast_core.regression.estimator import Estimator, ProjectedGradientEstimator
from lagcast_core.regression.problems import MultiTask, ScalarResponse, SliceSum
from lagcast_core.regression.solution import Iterates, Solution, check_non_negative, converge
from lagcast_core.regression.tucker import Tucker, feasible_rank, hosvd, multiply, project, unfold

_NO_TARGETS = np.empty(0)


class SliceSumRegressor(ProjectedGradientEstimator):
    """y = sum over m of X[:, :, m] @ W[:, :, m], with W of shape inputs x outputs x slices."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, targets = _samples(X, y)
        if inputs.ndim != 3 or targets.ndim != 2:
            raise InputError("X must be samples x inputs x slices, and y samples x outputs")
        shape = (inputs.shape[1], targets.shape[1], inputs.shape[2])
        return self._fit_problem(SliceSum(inputs, targets, shape))

    def predict(self, X: ArrayLike) -> Floats:
        weights = self.coef_
        inputs = _shaped(X, weights.shape[::2])
        return SliceSum(inputs, _NO_TARGETS, weights.shape).forward(weights)


class ScalarRegressor(ProjectedGradientEstimator):
    """y[n] = <X[n], W>, for samples X[n] with two or more modes."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, targets = _samples(X, y)
        if inputs.ndim < 3 or targets.ndim != 1:
            raise InputError("X must be samples x two or more modes, and y one value a sample")
        return self._fit_problem(ScalarResponse(inputs, targets, inputs.shape[1:]))

    def predict(self, X: ArrayLike) -> Floats:
        weights = self.coef_
        inputs = _shaped(X, weights.shape)
        return ScalarResponse(inputs, _NO_TARGETS, weights.shape).forward(weights)


@dataclass(eq=False, kw_only=True)
class MultiTaskRegressor(ProjectedGradientEstimator):
    """Multilinear multi-task learning: task (i, j, ...) has the weights W[:, i, j, ...].

    `tasks` is the size of each task mode. A row of X is the sample's task indices, counted from 0,
    then its features. Tasks may have any number of samples; one with none gets its weights from
    the tasks that share an index with it.
    """

    tasks: tuple[int, ...]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, targets = _samples(X, y)
        if rows.ndim != 2 or targets.ndim != 1 or not 0 < len(self.tasks) < rows.shape[1]:
            raise InputError("X must be samples x (task indices + features), y one value a sample")
        tasks, features = self._split(rows)
        shape = (features.shape[1], *self.tasks)
        return self._fit_problem(MultiTask(features, targets, shape, tasks))

    def predict(self, X: ArrayLike) -> Floats:
        weights = self.coef_
        tasks, features = self._split(_shaped(X, (len(self.tasks) + len(weights),)))
        return MultiTask(features, _NO_TARGETS, weights.shape, tasks).forward(weights)

    def _split(self, rows: Floats) -> tuple[Ints, Floats]:
        indices, features = np.split(rows, [len(self.tasks)], axis=1)
        if not ((indices % 1 == 0) & (indices >= 0) & (indices < self.tasks)).all():
            raise InputError(f"X must begin with whole task indices, from 0 to below {self.tasks}")
        return np.ravel_multi_index(tuple(indices.T.astype(int)), self.tasks), features


class CovarianceRegressor(Estimator):
    """Higher-order partial least squares: y[n] = X[n] contracted with W's leading modes.

    W has the modes of a sample of X, then those of y. Its factors are those of the best low-rank
    approximation of the covariance of X and y, whose squared errors are `losses_`. Its core is
    the ridge regression of y's scores on X's.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_non_negative(ridge=self.ridge)
        inputs, targets = _samples(X, y)
        covariance = np.tensordot(inputs, targets, (0, 0)) / len(inputs)
        if inputs.ndim < 2 or covariance.ndim < 2:
            raise InputError("X must have a mode besides its samples, and X and y two together")
        ranks = feasible_rank(self.rank, covariance.shape)
        start = self._start(covariance.shape)
        if start is None or start.core.shape != ranks:
            start = hosvd(covariance, ranks)
        total = float(np.square(covariance).sum())
        sweeps = _power_sweeps(covariance, start)
        (_, factors), status, losses = converge(
            sweeps, total, inputs.dtype, self.tol, self.max_iter
        )

        self._input_modes = modes = inputs.ndim - 1
        scores, wanted = _scores(inputs, factors[:modes]), _scores(targets, factors[modes:])
        normal = scores.T @ scores + self.ridge * np.eye(prod(ranks[:modes]), dtype=scores.dtype)
        core = np.linalg.lstsq(normal, scores.T @ wanted)[0].reshape(ranks)
        return self._fitted(Solution(Tucker(core, factors), status, losses))

    def predict(self, X: ArrayLike) -> Floats:
        weights, modes = self.solution_.weights, self._input_modes
        scores = _scores(_shaped(X, weights.shape[:modes]), weights.factors[:modes])
        core = weights.core.reshape(-1, *weights.core.shape[modes:])
        return multiply(core, [scores, *weights.factors[modes:]])


def _power_sweeps(tensor: Floats, point: Tucker) -> Iterates:
    while True:
        yield point, float(np.square(tensor - point.dense()).sum())
        point = project(tensor, point.factors, max_sweeps=1)


def _scores(samples: Floats, factors: list[Floats]) -> Floats:
    return unfold(multiply(samples, [None, *(factor.T for factor in factors)]), 0)


def _samples(X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
    inputs = np.ascontiguousarray(as_floats(X))
    targets = np.ascontiguousarray(as_floats(y), inputs.dtype)
    if len(inputs) != len(targets) or not inputs.size or not targets.size:
        raise InputError(f"X {inputs.shape} and y {targets.shape} must hold the same samples")
    sum_of_squares(unfold(inputs, 0), "X")
    sum_of_squares(unfold(targets, 0), "y")
    return inputs, targets


def _shaped(X: ArrayLike, shape: tuple[int, ...]) -> Floats:
    inputs = as_floats(X)
    if inputs.shape[1:] != shape:
        raise InputError(f"a sample of X has shape {inputs.shape[1:]}, but was {shape} in the fit")
    return inputs
