"""Slice-wise regression and the paper's vector autoregression, as estimators."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError
from lagcast_core.regression.designs import (
    Design,
    as_design,
    as_floats,
    checked_targets,
    lagged,
    sum_of_squares,
)
from lagcast_core.regression.estimator import ProjectedGradientEstimator
from lagcast_core.regression.laplacian import Laplacian, output_metric
from lagcast_core.regression.problems import Slicewise
from lagcast_core.regression.slicewise import predict_slicewise, solve_slicewise


@dataclass(eq=False, kw_only=True)
class _SlicewiseEstimator(ProjectedGradientEstimator):
    mu: float = 0.0
    laplacian: Laplacian | None = None

    def _fit_design(self, design: Design, y: ArrayLike) -> Self:
        if self.mu and self.laplacian is None:
            raise InputError("mu weighs the graph penalty, so it needs a laplacian")
        targets = checked_targets(design, y)
        shape = (design.inputs, targets.shape[2], len(targets))
        if self.method != "preconditioned":
            sum_of_squares(design.values, "X")
            sum_of_squares(targets, "Y")
            metric = output_metric(self.mu, self.laplacian, shape[1])
            return self._fit_problem(Slicewise(design.dense(), targets, shape, metric))
        solution = solve_slicewise(
            design,
            np.moveaxis(targets, 0, 2),
            self.rank,
            ridge=self.ridge,
            mu=self.mu,
            laplacian=self.laplacian,
            start=self._start(shape),
            tolerance=self.tol,
            max_iterations=self.max_iter,
            sketch=self.sketch,
            sketch_size=self.sketch_size,
            seed=self.random_state,
        )
        return self._fitted(solution)


class SlicewiseRegressor(_SlicewiseEstimator):
    """y[:, :, m] = X[:, :, m] @ W[:, :, m], with W of shape inputs x outputs x slices.

    X is samples x inputs x slices, or samples x inputs if all slices share it. `mu` weighs
    trace(Yhat_m @ laplacian @ Yhat_m.T), for the Laplacian of a graph on the outputs.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._fit_design(as_design(X), y)
        self._output_shape = np.shape(y)[1:]
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return predict_slicewise(X, self.solution_.weights).reshape(-1, *self._output_shape)


@dataclass(eq=False, kw_only=True)
class VectorAutoregressor(_SlicewiseEstimator):
    """The paper's VAR on a window of steps x locations x variables (or steps x locations).

    W[k * locations + q, p, m] is the weight of location q, k + 1 steps back, in the forecast of
    variable m at location p. `mu` and `laplacian` are as in `SlicewiseRegressor`.
    """

    lags: int = 3

    def fit(self, window: ArrayLike, y: None = None) -> Self:
        return self._fit_design(*lagged(window, self.lags))

    def predict(self, window: ArrayLike) -> Floats:
        """Each step of `window[lags:]` from the steps before it."""
        predictions = predict_slicewise(lagged(window, self.lags)[0], self.solution_.weights)
        return predictions.reshape(-1, *np.shape(window)[1:])

    def forecast(self, window: ArrayLike, horizon: int) -> Floats:
        """The `horizon` steps after the window, each fed back as input to the next."""
        past = as_floats(window)[-self.lags :]
        if len(past) < self.lags or horizon < 1:
            raise InputError(f"a forecast needs {self.lags} steps and a horizon of at least 1")
        path = np.concatenate([past, np.zeros((horizon, *past.shape[1:]), past.dtype)])
        for step in range(horizon):
            path[self.lags + step] = self.predict(path[step : step + self.lags + 1])[0]
        return path[self.lags :]

    def score(self, window: ArrayLike, y: ArrayLike | None = None) -> float:
        """R^2 of the one-step predictions."""
        return super().score(window, as_floats(window)[self.lags :])
