"""Fields that follow a known linear law, and how much of what can be gained a forecast gains."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lagcast_core.forecasting import Cells, PlacedModel, fit
from lagcast_core.history import History


class Law(NamedTuple):
    """x[t] = sum over k of weights[k] @ x[t - k] + noise"""

    weights: dict  # lag -> S x S
    noise: object = 1.0
    later: dict | None = None  # the weights from half-way on

    def simulate(self, steps, seed):
        """The values, and the true law's forecast of each from the step before."""
        shocks = np.random.default_rng(seed).standard_normal((steps, len(self.weights[1])))
        values, expected = np.zeros((2, *shocks.shape))
        for t in range(steps):
            weights = self.later if self.later and t >= steps // 2 else self.weights
            expected[t] = sum(w @ values[t - lag] for lag, w in weights.items() if lag <= t)
            values[t] = expected[t] + self.noise * shocks[t]
        return 50 + values, 50 + expected


def low_rank(random, size, rank, lag=1):
    """Each series follows a few mixtures of all the others, which are not its main patterns."""
    basis = np.linalg.qr(random.standard_normal((size, 2 * rank))).Q
    weights = (
        {1: 0.3 * np.eye(size), lag: np.zeros((size, size))} if lag > 1 else {1: 0.3 * np.eye(size)}
    )
    weights[lag] += (size / rank) ** 0.5 * basis[:, :rank] @ basis[:, rank:].T
    return weights


def links(size, *planted, memory=0.3):
    """From (target, source, lag, weight). A series that is no target remembers its last step."""
    weights = {1: memory * np.diag(~np.isin(np.arange(size), [link[0] for link in planted]))}
    for target, source, lag, weight in planted:
        weights.setdefault(lag, np.zeros((size, size)))[target, source] = weight
    return weights


class Tried(NamedTuple):
    placed: PlacedModel
    share: float  # of the squared error that the true law takes from a constant-plus-last-step fit
    coverage: float  # of the 80% interval


def tried(law, steps, seed, scored=slice(None), variables=1, horizon=1, **more):
    """Fitted on four fifths of the steps, and scored one step ahead on the rest."""
    values, expected = law.simulate(steps, seed)
    history = replace(History.from_array(values.reshape(steps, -1, variables)), **more)
    split = 4 * steps // 5
    placed = PlacedModel(fit(history.until(split - 1), horizon), history)
    series, origins = np.arange(values.shape[1])[scored], np.arange(split - 1, steps - 1)[:100]
    cells = Cells(
        np.tile(series, len(origins)),
        origins.repeat(len(series)),
        np.ones((1, origins.size * series.size), int),
    )
    found, actual = placed.forecast(cells), values[cells.target, cells.series]
    last, centred = values[cells.origin, cells.series] - 50, values[:split, series] - 50
    own = 50 + last * (centred[1:] * centred[:-1]).sum() / (centred**2).sum()
    ours, best, alone = (
        np.mean((x - actual) ** 2) for x in (found.mean, expected[cells.target, cells.series], own)
    )
    held = (found.knots[3] <= actual) & (actual <= found.knots[-4])
    return Tried(placed, (alone - ours) / (alone - best), held.mean())
