"""Which series can vouch for a reading: those whose surprises usually come with its own."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.moments import mean_of, ratio
from lagcast_core.history import History
from lagcast_core.insights.anomalies.districts import NEAREST

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PEERS, _WITNESSES = 10, 10
_RIDGE = 0.03
_CHANCE = 3.0  # standard errors within which a correlation may be luck


@dataclass(frozen=True)
class Peers:
    """For S series. A miss is counted in units of its series' `usual` one."""

    index: Ints  # S x k
    weights: "csr_array"  # S x S: forecasts a series' miss from its peers' at the same step
    attention: "csr_array"  # S x S: a mean over the peers, by their likeness
    left: Floats  # S: the share of a miss' variance that the peers leave unexplained
    witnesses: Ints  # S x w: the same variable at other locations, or -1


def learn_peers(history: History, district: Ints, misses: Floats) -> Peers:
    """From T x S past misses of the district's series, row by row, in units of the usual one."""
    from scipy.sparse import csr_array  # slow to import

    clipped = misses.clip(-3, 3)
    standard = np.nan_to_num(clipped - mean_of(clipped))
    standard = ratio(standard, np.linalg.norm(standard, axis=0)).astype(np.float32)
    likeness = standard.T @ standard
    np.fill_diagonal(likeness, 1)

    every = np.arange(district.size)[:, None]
    location, variable = history.ids.location[district, None], history.ids.variable[district, None]
    related = (location == location.T) != (variable == variable.T)
    strength = np.abs(likeness) * related
    index = np.argsort(-strength, 1)[:, :_PEERS]
    real = strength[every, index] > _CHANCE / np.sqrt(len(misses))
    gram = likeness[index[:, :, None], index[:, None]] * (real[:, :, None] & real[:, None])
    cross = likeness[every, index] * real
    weights = np.linalg.solve(gram + _RIDGE * np.eye(index.shape[1]), cross[..., None])[..., 0]

    def sparse(entries: Floats) -> csr_array:
        cells = every.repeat(index.shape[1]), index.ravel()
        return csr_array((entries.ravel(), cells), likeness.shape)

    return Peers(
        np.where(real, index, every),
        sparse(weights),
        sparse(ratio(cross**2, (cross**2).sum(1, keepdims=True))),
        1 - (weights * cross).sum(1),
        _witnesses(history, district, likeness),
    )


def _witnesses(history: History, district: Ints, likeness: Floats) -> Ints:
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
    appeal = np.where(
        variable[:, None] == variable, likeness + close[np.ix_(location, location)], -np.inf
    )
    np.fill_diagonal(appeal, -np.inf)
    best = np.argsort(-appeal, 1)[:, :_WITNESSES]
    return np.where(np.isfinite(np.take_along_axis(appeal, best, 1)), best, -1)
