"""Which locations to listen to: those that move alike, those nearby, and those linked by edges."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.moments import ratio, spaced
from lagcast_core.forecasting.panel import PAD, Panel
from lagcast_core.forecasting.tune import K
from lagcast_core.history import History

ALIKE, NEARBY, LINKED = 8, 12, 4
_COMPARED = 2500  # locations compared with each other at a time, so that cost stays linear
_SIGNATURE = 2000  # values per location that they are compared by


@dataclass(frozen=True)
class Neighbours:
    """G weighted sums over each location's k neighbours."""

    index: Ints  # P x k
    weights: Floats  # P x G x k


def find_neighbours(history: History, panel: Panel) -> Neighbours:
    groups = [_alike(panel)]
    if history.coordinates is not None:
        groups.append(_nearby(history.coordinates))
    if history.edges is not None:
        groups += [_linked(history.edges), _linked(history.edges.T.tocsr())]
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


def _alike(panel: Panel) -> Neighbours:
    locations = len(panel.departure) // panel.variables
    rows = PAD + 1 + spaced(panel.rows - 1, max(200, K.get("sig", _SIGNATURE) // panel.variables))
    size = min(ALIKE, locations)
    index = np.zeros((locations, size), np.int64)
    weights = np.zeros((locations, 2, size), np.float32)
    groups = -(-locations // _COMPARED)
    for group in np.array_split(np.arange(locations), groups):
        part = panel.departure[group[0] * panel.variables : (group[-1] + 1) * panel.variables]
        change = (part[:, rows] - K.get("alike", 0.5) * part[:, rows - 1]).reshape(len(group), -1)
        change = ratio(change, np.linalg.norm(change, axis=1, keepdims=True))
        likeness = change @ change.T
        np.fill_diagonal(likeness, -1)
        best = np.argpartition(-likeness, size - 1, axis=1)[:, :size]
        strength = np.take_along_axis(likeness, best, 1).clip(0)
        strength = ratio(strength, strength.max(1, keepdims=True))
        index[group] = group[best]
        for kernel, sharpness in enumerate((12, 1)):
            weights[group, kernel] = ratio(
                strength**sharpness, (strength**sharpness).sum(1, keepdims=True)
            )
    return Neighbours(index, weights)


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
    distance, near = (found[:, 1:] for found in KDTree(up).query(up, size + 1))
    closeness = np.exp(-2 * ratio(distance, distance.mean(1, keepdims=True)))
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
