"""How forecast errors move together, across series and steps: a Gaussian copula from past errors.

Each series and step is a unit vector over N past origins, holding its errors there. The inner
product of two such vectors is their correlation, so no matrix over all pairs is ever formed.
"""

from functools import cache

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.moments import ratio, spaced

ORIGINS = 256
_MOST_ROWS = 2000
_MOST_AHEAD = 250
_RECENT = 6  # lags averaged for the second of the two regressors


def error_vectors(context: Context, horizon: int, series: Ints) -> Floats:
    """ORIGINS x H x S.

    The errors are those of a small regression on each series' own past: far cheaper than the full
    model, and with much the same part in common.
    """
    span = min(context.rows, _MOST_ROWS)
    reach = min(_MOST_AHEAD, span // 4)
    vectors = np.zeros((ORIGINS, horizon, len(series)), np.float32)
    if reach >= 3:
        past = np.nan_to_num(context.departures(slice(-span, None), series))
        past = ratio(past, np.abs(past).max(0)).astype(np.float32)
        origins = spaced(span - reach, ORIGINS)
        later = past[origins[:, None] + 1 + np.arange(horizon) % reach]
        later -= later.mean(0)
        latest = past[origins]
        recent = past[(origins[:, None] - np.arange(_RECENT)).clip(0)].mean(1)
        latest = _unit(latest - latest.mean(0))
        recent -= recent.mean(0) + latest * (latest * recent).sum(0)
        for regressor in (latest, _unit(recent)):
            later -= regressor[:, None] * np.einsum("ns,nhs->hs", regressor, later)
        limit = 3 / np.sqrt(len(origins))  # one shared spike is not a habit
        vectors[-len(origins) :] = _unit(_unit(later).clip(-limit, limit))
    # With nothing to go by, take a series to be a random walk of its own.
    for column in np.flatnonzero(~vectors.any(0).all(0)):
        steps = np.random.default_rng(int(series[column])).standard_normal((horizon, ORIGINS))
        vectors[:, :, column] = _unit(steps.cumsum(0).T)
    return vectors


def block_size(horizon: int) -> int:
    """How many series to hold vectors or paths for at a time."""
    return max(1, 6000 // horizon)


@cache
def mixing(draws: int) -> Floats:
    """Draws x ORIGINS standard normal numbers, with no chance correlation and in mirrored pairs."""
    half = np.linalg.qr(np.random.default_rng(0).standard_normal((draws // 2, ORIGINS)))[0]
    return np.vstack([half, -half], dtype=np.float32) * np.float32(np.sqrt(draws // 2))


def _unit(vectors: Floats) -> Floats:
    return ratio(vectors, np.sqrt(np.einsum("n...,n...->...", vectors, vectors)))
