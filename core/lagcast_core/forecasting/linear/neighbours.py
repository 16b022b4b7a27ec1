"""Which locations to listen to: those that move alike or lead, lie nearby, or share an edge."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.linear.panel import PAD, Panel
from lagcast_core.forecasting.moments import ratio, spaced
from lagcast_core.history import History

ALIKE, LEADING, NEARBY, LINKED = 8, 3, 12, 4
_SURE = 4.5  # standard errors that a lead must clear
_COMPARED = 2500  # locations compared with each other at a time, so that cost stays linear
_SIGNATURE = 2000  # values per location that they are compared by


@dataclass(frozen=True)
class Neighbours:
    """G weighted sums over each location's k neighbours."""

    index: Ints  # P x k
    weights: Floats  # P x G x k


def find_neighbours(history: History, panel: Panel) -> Neighbours:
    groups = [_learnt(panel)]
    if history.coordinates is not None:
        groups.append(_nearby(history.coordinates))
    if history.edges is not None:
        groups += [_linked(history.edges), _linked(history.edges.T.tocsr())]
    return _together(groups)


def _together(groups: list[Neighbours]) -> Neighbours:
    index = np.hstack([group.index for group in groups])
    weights = np.zeros(
        (len(index), sum(group.weights.shape[1] for group in groups), index.shape[1]), np.float32
    )
    row = column = 0
    for group in groups:
        _, sums, size = group.weights.shape
        weights[:, row : row + sums, column : column + size] = group.weights
        row, column = row + sums, column + size
    return Neighbours(index, weights)


def laplacian(history: History) -> csr_array | None:
    """Of the edges if there are any, else of the nearest locations; its mean degree is one."""
    if history.edges is not None:
        links = abs(history.edges)
    elif history.coordinates is not None:
        near = _nearby(history.coordinates)
        rows = np.repeat(np.arange(len(near.index)), near.index.shape[1])
        links = csr_array(
            (near.weights[:, 0].ravel(), (rows, near.index.ravel())), shape=(len(near.index),) * 2
        )
    else:
        return None
    links = links + links.T
    degree = links.sum(1)
    if not degree.any():
        return None
    every = np.arange(len(degree))
    return csr_array((csr_array((degree, (every, every))) - links) / degree.mean())


def _learnt(panel: Panel) -> Neighbours:
    """Two means of the locations that move alike, then those that lead by one step and by two."""
    locations = len(panel.departure) // panel.variables
    rows = PAD + 3 + spaced(panel.rows - 3, max(200, _SIGNATURE // panel.variables))
    parts = []
    for group in np.array_split(np.arange(locations), -(-locations // _COMPARED)):
        series = panel.departure[group[0] * panel.variables : (group[-1] + 1) * panel.variables]
        lags = [series[:, rows - lag] for lag in range(4)]
        lags = [lag - lag.mean(1, keepdims=True) for lag in lags]
        change = _signature(lags[0] - 0.5 * lags[1], len(group))
        memory = ratio((lags[0] * lags[1]).sum(1), (lags[1] ** 2).sum(1))[:, None]
        news = [_signature(now - memory * before, len(group)) for now, before in pairwise(lags)]

        found = _together(
            [
                _alike(change @ change.T),
                *(_leading(news[0], earlier) for earlier in news[1:]),
            ]
        )
        parts.append(Neighbours(group[found.index], found.weights))
    return Neighbours(np.vstack([p.index for p in parts]), np.vstack([p.weights for p in parts]))


def _signature(series: Floats, locations: int) -> Floats:
    """Each location's values as a unit vector, in which no one spike counts for much."""
    limit = 3 * np.sqrt((series**2).mean(1, keepdims=True))
    values = series.clip(-limit, limit).reshape(locations, -1)
    return ratio(values, np.linalg.norm(values, axis=1, keepdims=True))


def _strongest(scores: Floats, count: int) -> Ints:
    np.fill_diagonal(scores, -1)
    count = min(count, len(scores))
    return np.argpartition(-scores, count - 1, axis=1)[:, :count]


def _alike(likeness: Floats) -> Neighbours:
    index = _strongest(likeness, ALIKE)
    strength = np.take_along_axis(likeness, index, 1).clip(0)
    strength = ratio(strength, strength.max(1, keepdims=True))
    weights = np.stack([strength**12, strength], 1)
    return Neighbours(index, ratio(weights, weights.sum(2, keepdims=True)))


def _leading(now: Floats, earlier: Floats) -> Neighbours:
    """Weighted by the correlation itself, so a location that nothing leads gets no input."""
    correlation = now @ earlier.T
    np.fill_diagonal(correlation, 0)
    correlation -= correlation.mean(1, keepdims=True)  # what all share is the common mean's to tell
    index = _strongest(np.abs(correlation), LEADING)
    strength = np.take_along_axis(correlation, index, 1)
    # Series that are lively at the same times correlate more by chance, which this allows for.
    error = np.sqrt(np.einsum("pn,pkn->pk", now**2, earlier[index] ** 2))
    sure = (np.abs(strength) > _SURE * error) & (index != np.arange(len(index))[:, None])
    return Neighbours(index, (2 * strength * sure)[:, None])


def _nearby(coordinates: Floats) -> Neighbours:
    """The mean nearby, and how values rise towards the east and the north."""
    placed = np.flatnonzero(np.isfinite(coordinates).all(1))
    size = max(1, min(NEARBY, len(placed) - 1))
    index = np.zeros((len(coordinates), size), np.int64)
    weights = np.zeros((len(coordinates), 3, size), np.float32)
    if len(placed) < 2:
        return Neighbours(index, weights)
    latitude, longitude = np.radians(coordinates[placed]).T
    up = np.stack(
        [
            np.cos(latitude) * np.cos(longitude),
            np.cos(latitude) * np.sin(longitude),
            np.sin(latitude),
        ],
        1,
    )
    east = np.stack([-np.sin(longitude), np.cos(longitude), np.zeros(len(placed))], 1)
    distance, near = (np.asarray(found)[:, 1:] for found in KDTree(up).query(up, size + 1))
    near = near.astype(np.int64)
    closeness = np.exp(-2 * ratio(distance.astype(float), distance.mean(1, keepdims=True)))
    weights[placed, 0] = closeness / closeness.sum(1, keepdims=True)
    for kernel, direction in ((1, east), (2, np.cross(up, east))):
        along = np.einsum("pkd,pd->pk", up[near], direction)
        along -= along.mean(1, keepdims=True)
        weights[placed, kernel] = ratio(along, np.abs(along).sum(1, keepdims=True))
    index[placed] = placed[near]
    return Neighbours(index, weights)


def _linked(edges: csr_array) -> Neighbours:
    """The mean over each location's heaviest links."""
    links = edges.tocoo()
    order = np.lexsort((-np.abs(links.data), links.row))
    source, target, weight = links.row[order], links.col[order], links.data[order]
    rank = np.arange(len(source)) - np.searchsorted(source, source)
    kept = rank < LINKED
    index = np.zeros((edges.shape[0], LINKED), np.int64)
    weights = np.zeros(index.shape, np.float32)
    index[source[kept], rank[kept]], weights[source[kept], rank[kept]] = target[kept], weight[kept]
    return Neighbours(index, ratio(weights, np.abs(weights).sum(1, keepdims=True))[:, None])
