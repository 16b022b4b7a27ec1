"""Which series can vouch for a reading: those whose errors usually come with its own."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.moments import mean_of, ratio
from lagcast_core.history import History
from lagcast_core.insights.anomalies.districts import NEAREST

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SUSPECT = 4.0  # the score from which a reading may be a fault
_PEERS, _WITNESSES = 10, 10
_RIDGE = 0.03
_CHANCE = 3.0  # standard errors within which a correlation may be luck
_WITNESS_SCORE, _WITNESS_SHARE = 2.0, 0.4  # that a witness must reach: outright, and of the score


@dataclass(frozen=True)
class Peers:
    """For S series. An error is counted in units of its series' usual one."""

    index: Ints  # S x k
    weights: "csr_array"  # S x S: predicts a series' error from its peers' at the same step
    shares: "csr_array"  # S x S: a mean over the peers, weighted by squared correlation
    unexplained: Floats  # S: the share of an error's variance that the peers leave
    witnesses: Ints  # S x w: the same variable at other locations, or -1

    def moved_too(self, score: Floats, seen: Bools) -> Bools:
        """For T x S signed scores: where two witnesses moved likewise, then or a row before.

        One will do if it is the only one that reported.
        """
        row, series = np.nonzero(np.abs(score) >= _WITNESS_SCORE)
        own, others = score[row, series, None], self.witnesses[series]
        shared = np.zeros(score.shape, bool)
        score, seen = np.pad(score, ((0, 0), (0, 1))), np.pad(seen, ((0, 0), (0, 1)))  # for -1
        now, before = (score[at[:, None], others] * np.sign(own) for at in (row, (row - 1).clip(0)))
        needed = np.maximum(_WITNESS_SCORE, _WITNESS_SHARE * np.abs(own))
        agree = np.maximum(now, before * (before > SUSPECT)) >= needed
        shared[row, series] = agree.sum(1) >= seen[row[:, None], others].sum(1).clip(1, 2)
        return shared


def learn_peers(history: History, district: Ints, errors: Floats) -> Peers:
    """From T x S past errors of the district's series."""
    from scipy.sparse import csr_array  # slow to import

    clipped = errors.clip(-3, 3)
    standard = np.nan_to_num(clipped - mean_of(clipped))
    standard = ratio(standard, np.linalg.norm(standard, axis=0)).astype(np.float32)
    correlation = standard.T @ standard
    np.fill_diagonal(correlation, 1)

    every = np.arange(district.size)[:, None]
    location, variable = history.ids.location[district, None], history.ids.variable[district, None]
    related = (location == location.T) != (variable == variable.T)
    strength = np.abs(correlation) * related
    index = np.argsort(-strength, 1)[:, :_PEERS]
    real = strength[every, index] > _CHANCE / np.sqrt(len(errors))
    gram = correlation[index[:, :, None], index[:, None]] * (real[:, :, None] & real[:, None])
    cross = correlation[every, index] * real
    weights = np.linalg.solve(gram + _RIDGE * np.eye(index.shape[1]), cross[..., None])[..., 0]

    def sparse(entries: Floats) -> csr_array:
        cells = every.repeat(index.shape[1]), index.ravel()
        return csr_array((entries.ravel(), cells), correlation.shape)

    return Peers(
        np.where(real, index, every),
        sparse(weights),
        sparse(ratio(cross**2, (cross**2).sum(1, keepdims=True))),
        1 - (weights * cross).sum(1),
        _witnesses(history, district, correlation),
    )


def _witnesses(history: History, district: Ints, correlation: Floats) -> Ints:
    """The nearest and the linked locations first, then those most alike."""
    locations, location = np.unique(history.ids.location[district], return_inverse=True)
    count, variable = len(locations), history.ids.variable[district]
    close = np.zeros((count, count), bool)
    if history.coordinates is not None:
        latitude, longitude = np.radians(history.coordinates[locations]).T[:, :, None]
        apart = np.hypot(latitude - latitude.T, np.cos(latitude) * (longitude - longitude.T))
        np.put_along_axis(close, np.argsort(apart, 1)[:, : 1 + NEAREST], True, 1)
        close &= ~np.isnan(apart)
    if history.edges is not None:
        linked = history.edges[locations][:, locations].toarray() != 0
        close |= linked | linked.T
    closeness = np.where(
        variable[:, None] == variable, correlation + close[np.ix_(location, location)], -np.inf
    )
    np.fill_diagonal(closeness, -np.inf)
    best = np.argsort(-closeness, 1)[:, :_WITNESSES]
    return np.where(np.isfinite(np.take_along_axis(closeness, best, 1)), best, -1)
