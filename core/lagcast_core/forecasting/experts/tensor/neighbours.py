"""Which series each one listens to: those that move alike or lead, lie nearby, or share an edge.

Each kind is a sparse S x S matrix of weights, as in spatial autoregression.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, vstack

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.moments import blocks, ratio, spaced
from lagcast_core.history import History

ALIKE, LEADING, NEARBY, LINKED, SIBLINGS = 8, 3, 12, 4, 8
_SURE = 4.5  # standard errors that a lead must clear
_COMPARED = 2500  # series compared with each other at a time, so that cost stays linear
_COMPARISONS, _FEWEST_COMPARED = 25_000_000, 400  # a large stream has smaller groups
_SIGNATURE = 1000  # rows that they are compared by

Kind = tuple[Ints, Floats]  # S x k other series, or -1, and their weights


@dataclass(frozen=True)
class Neighbours:
    """Row `kind * S + series` of a CSR matrix holds that series' weights on all S."""

    data: Floats
    indices: Ints
    indptr: Ints
    kinds: int

    def rows(self, series: Ints) -> csr_array:
        """Kinds x those series, by S."""
        count = (len(self.indptr) - 1) // max(self.kinds, 1)
        whole = csr_array((self.data, self.indices, self.indptr), (self.kinds * count, count))
        return whole[(np.arange(self.kinds)[:, None] * count + series).ravel()]


def find_neighbours(history: History, departures: Floats) -> Neighbours:
    ids, count = history.ids, departures.shape[1]
    kinds = _learnt(departures, ids.variable) if count > len(ids.variables) else []
    places = [] if history.coordinates is None else nearby(history.coordinates)
    if history.edges is not None:
        places += [_linked(history.edges), _linked(history.edges.T.tocsr())]
    for location, weights in places:
        kinds.append(
            (ids.find(location[ids.location], ids.variable[:, None]), weights[ids.location])
        )
    if count > len(ids.locations):
        kinds += _siblings(history, departures)
    matrix = vstack([csr_array((0, count), dtype=np.float32), *map(as_matrix, kinds)], format="csr")
    return Neighbours(matrix.data, matrix.indices, matrix.indptr, len(kinds))


def as_matrix(kind: Kind) -> csr_array:
    index, weights = kind
    rows, columns = np.nonzero((index >= 0) & (weights != 0))
    entries = weights[rows, columns].astype(np.float32), (rows, index[rows, columns])
    return csr_array(entries, (len(index),) * 2)


def _learnt(departures: Floats, variable: Ints) -> list[Kind]:
    """Within a variable: two means of those that move alike, and those that lead by 1 and by 2."""
    sizes = (ALIKE, ALIKE, LEADING, LEADING)
    kinds = [
        (np.full((len(variable), k), -1), np.zeros((len(variable), k), np.float32)) for k in sizes
    ]
    rows = 3 + spaced(len(departures) - 3, _SIGNATURE)
    size = min(max(_COMPARISONS // len(variable), _FEWEST_COMPARED), _COMPARED)
    for members in np.split(
        np.argsort(variable, kind="stable"), np.bincount(variable).cumsum()[:-1]
    ):
        for group in np.array_split(members, 1 + len(members) // size) if len(members) > 1 else ():
            lags = [departures[np.ix_(rows - lag, group)].T for lag in range(4)]
            lags = [lag - lag.mean(1, keepdims=True) for lag in lags]
            change = _signature(lags[0] - 0.5 * lags[1])
            memory = ratio((lags[0] * lags[1]).sum(1), (lags[1] ** 2).sum(1))[:, None]
            news = [_signature(now - memory * before) for now, before in pairwise(lags)]
            found = [*_alike(change @ change.T), *(_leading(news[0], old) for old in news[1:])]
            for (index, weights), (within, strength) in zip(kinds, found, strict=True):
                index[group, : within.shape[1]] = group[within]
                weights[group, : within.shape[1]] = strength
    return kinds


def _signature(series: Floats) -> Floats:
    """Each as a unit vector, in which no one spike counts for much."""
    limit = 3 * np.sqrt((series**2).mean(1, keepdims=True))
    values = series.clip(-limit, limit)
    return ratio(values, np.linalg.norm(values, axis=1, keepdims=True))


def _strongest(scores: Floats, count: int) -> Ints:
    np.fill_diagonal(scores, -1)
    count = min(count, len(scores) - 1)
    index = np.empty((len(scores), count), np.int64)
    for block in blocks(len(scores), 64):  # a few passes in the cache beat a partition
        rest = scores[block].copy()
        for rank in range(count):
            index[block, rank] = best = rest.argmax(1)
            rest[np.arange(len(rest)), best] = -np.inf
    return index


def _alike(likeness: Floats) -> list[Kind]:
    index = _strongest(likeness, ALIKE)
    strength = np.take_along_axis(likeness, index, 1).clip(0)
    strength = ratio(strength, strength.max(1, keepdims=True))
    return [(index, ratio(w, w.sum(1, keepdims=True))) for w in (strength**12, strength)]


def _leading(now: Floats, earlier: Floats) -> Kind:
    """Weighted by the correlation itself, so a series that nothing leads gets no input."""
    correlation = now @ earlier.T
    np.fill_diagonal(correlation, 0)
    correlation -= correlation.mean(1, keepdims=True)  # what all share is their mean's to tell
    index = _strongest(np.abs(correlation), LEADING)
    strength = np.take_along_axis(correlation, index, 1)
    # Series that are lively at the same times correlate more by chance, which this allows for.
    error = np.sqrt(np.einsum("pn,pkn->pk", now**2, earlier[index] ** 2))
    return index, 2 * strength * (np.abs(strength) > _SURE * error)


def _siblings(history: History, departures: Floats) -> list[Kind]:
    """The location's other variables, in the order of how closely they go with the series' own."""
    ids, count = history.ids, len(history.variables)
    if count > _COMPARED:
        return []
    sample = departures[spaced(len(departures), 200)]
    cells = (ids.location + len(ids.locations) * np.arange(len(sample))[:, None]).ravel()
    table = csr_array((sample.ravel(), (cells, np.tile(ids.variable, len(sample)))))
    products = (table.T @ table).toarray()
    likeness = ratio(products, np.sqrt(np.outer(*[products.diagonal()] * 2)))
    np.fill_diagonal(likeness, 0)
    order = np.argsort(np.eye(count) - np.abs(likeness), 1)[:, : min(SIBLINGS, count - 1)]
    signs = np.where(np.take_along_axis(likeness, order, 1) < 0, -1.0, 1.0)[ids.variable]
    index = ids.find(ids.location[:, None], order[ids.variable])
    return [(index[:, [k]], signs[:, [k]]) for k in range(order.shape[1])]


def nearby(coordinates: Floats) -> list[Kind]:
    """Among locations: the mean nearby, and how values rise towards the east and the north."""
    from scipy.spatial import KDTree  # slow to import

    placed = np.flatnonzero(np.isfinite(coordinates).all(1))
    size = max(1, min(NEARBY, len(placed) - 1))
    index, weights = np.full((len(coordinates), size), -1), np.zeros((3, len(coordinates), size))
    if len(placed) > 1:
        up, east, north = directions(coordinates[placed])
        distance, near = (np.asarray(found)[:, 1:] for found in KDTree(up).query(up, size + 1))
        near = near.astype(np.int64)
        closeness = np.exp(-2 * ratio(distance.astype(float), distance.mean(1, keepdims=True)))
        weights[0, placed] = closeness / closeness.sum(1, keepdims=True)
        for kind, direction in ((1, east), (2, north)):
            along = np.einsum("pkd,pd->pk", up[near], direction)
            along -= along.mean(1, keepdims=True)
            weights[kind, placed] = ratio(along, np.abs(along).sum(1, keepdims=True))
        index[placed] = placed[near]
    return [(index, each) for each in weights]


def directions(coordinates: Floats) -> tuple[Floats, Floats, Floats]:
    """Unit vectors that point up, east and north at each place."""
    latitude, longitude = np.radians(coordinates).T
    east = np.column_stack([-np.sin(longitude), np.cos(longitude), np.zeros(len(longitude))])
    up = np.cos(latitude)[:, None] * np.cross(east, [0, 0, 1])
    up[:, 2] = np.sin(latitude)
    return up, east, np.cross(up, east)


def _linked(edges: csr_array) -> Kind:
    """Among locations: the mean over the heaviest links."""
    links = edges.tocoo()
    order = np.lexsort((-np.abs(links.data), links.row))
    source, target, weight = links.row[order], links.col[order], links.data[order]
    rank = np.arange(len(source)) - np.searchsorted(source, source)
    kept = rank < LINKED
    index, weights = np.full((edges.shape[0], LINKED), -1), np.zeros((edges.shape[0], LINKED))
    index[source[kept], rank[kept]], weights[source[kept], rank[kept]] = target[kept], weight[kept]
    return index, ratio(weights, np.abs(weights).sum(1, keepdims=True))
