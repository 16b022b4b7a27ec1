"""An autoregression on each origin's recent steps, as one of the simple forecasts.

A network of this size cannot do least squares in its head, and nothing else is as good where a
series really is an AR process. The form is Dickey and Fuller's, which suits random walks too:

    step[t + 1] = pull * (value[t] - mean) + sum over j < 3 of momentum[j] * step[t - j]
"""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.prior.past import Past
from lagcast_core.forecasting.prior.statistics import log_size

_MOMENTA = 3
_RIDGE = 2.0  # in readings
_LARGEST_STEP = 8.0  # in mean steps, so that one jump does not decide the fit
_RECURSION = 12  # steps; from there the path closes in on the mean at a steady rate
_LARGEST_PATH = 1e3  # from the mean, should the fit be explosive


class Path(NamedTuple):
    """For each origin, on the last axis."""

    column: Ints
    mean: Floats
    decay: Floats  # the logarithm of what is left of a departure after one more step


class ShortAutoregression:
    def __init__(self, past: Past, mean: Floats) -> None:
        departure = (past.values - mean) * past.seen
        steps = past.steps.clip(-_LARGEST_STEP, _LARGEST_STEP)
        rows = len(steps) - _MOMENTA
        # The next step, then the regressors. Rows that reach before the first reading are zeros.
        columns = [steps[:rows], departure[1 : rows + 1]]
        columns += [steps[lag : lag + rows] for lag in range(1, _MOMENTA + 1)]
        columns = [column * past.seen[1 + _MOMENTA :] for column in columns]
        gram = np.empty((len(mean), len(columns), len(columns)))
        for first, column in enumerate(columns):
            for second in range(first + 1):
                product = np.einsum("tn,tn->n", column, columns[second])
                gram[:, first, second] = gram[:, second, first] = product
        samples = (past.length - 1 - _MOMENTA).clip(1)
        inputs, cross = gram[:, 1:, 1:], gram[:, 1:, :1]
        ridge = (inputs * _RIDGE / samples[:, None, None] + 1e-3) * np.eye(1 + _MOMENTA)
        solved = np.linalg.solve(inputs + ridge, cross)
        noise = np.sqrt((gram[:, 0, 0] - (solved * cross).sum((1, 2))).clip(0) / samples)
        weights = solved[..., 0].T.astype(np.float32)
        pull, momenta = weights[0].clip(-2, 0), weights[1:]

        # The forecast, and beside it the response to one shock, which gives the error.
        state = np.zeros((2, _RECURSION + 1 + _MOMENTA, len(mean)), np.float32)
        state[0, : 1 + _MOMENTA], state[1, _MOMENTA] = departure[_MOMENTA::-1], 1
        lags = np.zeros_like(weights)  # the same model, in terms of the last values
        lags[0] = 1 + pull
        lags[:-1] += momenta
        lags[1:] -= momenta
        for step in range(_RECURSION):
            state[:, step + 1 + _MOMENTA] = (state[:, step : step + 1 + _MOMENTA] * lags[::-1]).sum(
                1
            )
        self._departures = state[0, 1 + _MOMENTA :].clip(-_LARGEST_PATH, _LARGEST_PATH)
        self._errors = log_size(noise * np.sqrt(np.cumsum(state[1, _MOMENTA:-1] ** 2, 0)))
        decay = np.log1p((pull / (1 - momenta.sum(0)).clip(0.05)).clip(-0.9))
        self.path = Path(np.arange(len(mean)), mean, decay)
        self.features = {
            "autoregression": 2 * weights,
            "pull": log_size(-pull),
            "noise": log_size(noise),
        }

    def at(self, path: Path, ahead: Ints) -> tuple[Floats, Floats]:
        """The forecast and the log size of its error. The path must broadcast against `ahead`."""
        cell = (np.minimum(ahead, _RECURSION) - 1) * self._errors.shape[1] + path.column
        further = (ahead - _RECURSION).clip(0).astype(np.float32)
        return path.mean + self._departures.take(cell) * np.exp(
            path.decay * further
        ), self._errors.take(cell)
