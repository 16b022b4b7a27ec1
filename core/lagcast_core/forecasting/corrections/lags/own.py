"""Each series' autoregression on its own lags, drawn towards that of its whole variable."""

from itertools import pairwise

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.corrections.lags.past import relagged, unlagged
from lagcast_core.forecasting.moments import blocks, ratio, spaced, sums_by
from lagcast_core.parallel import for_each, in_parallel

_BLOCK_CELLS = 1 << 16
_SURVEYED_SERIES = 128  # that tell how far a variable's series differ
_DEGREES_OF_FREEDOM = 3  # the prior is Student's t, so a series that is clearly different is let go


def own_lags(rows: int, season: int) -> Floats:
    """Features x lags: means over spans of lags, and the two lags of one season before."""
    spans = [span for span in pairwise(hp.OWN_LAG_EDGES) if span[1] <= max(rows // 4, 2)]
    if 2 <= season <= min(rows // 6, hp.LONGEST_LAG):
        spans = sorted({*spans, (season - 1, season), (season, season + 1)})
    means = np.zeros((len(spans), max(stop for _, stop in spans)), np.float32)
    for row, (start, stop) in zip(means, spans, strict=True):
        row[start:stop] = 1 / (stop - start)
    return means


def own_features(means: Floats, past: Floats, series: Ints | slice) -> Floats:
    """Series x features x n, from lags x n x S departures."""
    used = np.flatnonzero(means.any(0))
    by_series = np.ascontiguousarray(unlagged(past[: len(means.T)], series).T)
    features: Floats = means[:, used] @ relagged(by_series, past.shape[1])[:, used]
    return features


class OwnLags:
    """Weights on the features, spelled out for each lag that they read."""

    def __init__(self, means: Floats, weights: Floats) -> None:
        self.by_lag = means.T @ weights  # lags x S
        runs = np.diff(means.any(0), prepend=False, append=False)
        self._runs = [slice(*ends) for ends in np.flatnonzero(runs).reshape(-1, 2)]

    def predict(self, past: Floats) -> Floats:
        """n x S, from lags x n x S departures."""
        first, *others = (np.einsum("kns,ks->ns", past[k], self.by_lag[k]) for k in self._runs)
        predicted: Floats = sum(others, first)
        return predicted

    def roll(self, past: Floats, steps: int) -> Floats:
        """Steps x n x S forecasts."""
        depth, limit = len(self.by_lag), hp.LARGEST_DEPARTURE
        path = np.empty((steps + depth, *past.shape[1:]), np.float32)  # time runs backwards
        path[steps:] = past[:depth]
        for row in reversed(range(steps)):
            self.predict(path[row + 1 :]).clip(-limit, limit, out=path[row])
        return path[:steps][::-1]


def fit_own(
    means: Floats, past: Floats, targets: Floats, observed: Bools, variable: Ints
) -> Floats:
    """Features x S weights by which each series' past predicts its n x S targets."""
    rows = slice(-hp.OWN_ROWS, None)
    past, targets, observed = past[:, rows], targets[rows], observed[rows]
    moments = np.empty((len(variable), len(means) + 1, len(means) + 1), np.float32)

    def measure(block: slice) -> None:
        table = np.hstack([own_features(means, past, block), targets[:, block].T[:, None]])
        table *= observed[:, block].T[:, None]
        moments[block] = table @ table.mT

    for_each(measure, blocks(len(variable), _BLOCK_CELLS // len(targets)))
    pooled = sums_by(variable, moments).astype(float)
    ridge = (1e-5 * pooled[:, :1, :1] + 1) * np.eye(len(means))
    pooled = np.linalg.solve(pooled[:, :-1, :-1] + ridge, pooled[:, :-1, -1:])
    readings = observed.sum(0)

    def deviations(series: Ints | slice, spread: Floats) -> tuple[Floats, Floats]:
        return _deviations(moments[series], readings[series], pooled[variable[series]], spread)

    spread = np.full(len(means), hp.OWN_WEIGHT_SPREAD)
    for _ in range(2):  # MacKay's update, made to go down faster: it would only creep towards zero
        found, determined = deviations(spaced(len(variable), _SURVEYED_SERIES), spread)
        spread = np.sqrt(ratio((found**2).sum(0), determined.sum(0))).clip(0.01, 0.5)
        spread *= np.sqrt(spread / hp.OWN_WEIGHT_SPREAD).clip(max=1)
    parts = in_parallel(lambda block: deviations(block, spread)[0], blocks(len(variable), 4096))
    found = np.vstack([*parts])
    weights: Floats = (pooled[variable, :, 0] + found).T.astype(np.float32, "C")
    return weights


def _deviations(
    moments: Floats, readings: Ints, usual: Floats, spread: Floats
) -> tuple[Floats, Floats]:
    """Each series' weights less the `usual` ones, and the share of each that its data decide."""
    gram, cross = moments[:, :-1, :-1].astype(float), moments[:, :-1, -1:].astype(float)
    deviation, leeway = np.zeros(usual.shape), np.ones((len(gram), 1, 1))
    for _ in range(2):  # the second time with a better idea of the noise
        weights = usual + deviation
        squares = moments[:, -1:, -1:] - weights.mT @ (2 * cross - gram @ weights)
        noise = squares.clip(0) / (readings[:, None, None] + 1)
        penalty = noise / (leeway * spread[:, None] ** 2) + 1e-6 * gram[:, :1, :1] + 1e-6
        inverse = np.linalg.inv(gram + penalty * np.eye(len(spread)))
        deviation = inverse @ (cross - gram @ usual)
        determined = (1 - penalty[..., 0] * np.einsum("sii->si", inverse)).clip(0)
        distance = ((deviation[..., 0] / spread) ** 2).sum(1)
        leeway[:, 0, 0] = (_DEGREES_OF_FREEDOM + distance) / (
            _DEGREES_OF_FREEDOM + determined.sum(1)
        )
    return deviation[..., 0], determined
