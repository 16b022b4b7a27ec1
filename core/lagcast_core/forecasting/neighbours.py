"""Each series' neighbours, of several kinds: alike, nearby, linked, of one group or one location.

Each kind is a sparse S x S matrix of weights, as in spatial autoregression.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.departures import departures_since
from lagcast_core.forecasting.moments import largest, ratio, renumbering, spaced
from lagcast_core.history import History
from lagcast_core.parallel import for_each

_COMPARED = 2500  # series that are compared with each other at a time, so that cost stays linear
_COMPARISONS, _FEWEST_COMPARED = 25_000_000, 400  # a large stream has smaller batches
_COMPARED_ROWS, _MOST_CELLS = 1000, 16_000_000


class NeighbourSet(NamedTuple):
    others: Ints  # S x k other series, or -1
    weights: Floats

    def matrix(self) -> csr_array:
        rows, columns = np.nonzero((self.others >= 0) & (self.weights != 0))
        entries = self.weights[rows, columns].astype(np.float32), (rows, self.others[rows, columns])
        return csr_array(entries, (len(self.others),) * 2)


@dataclass(frozen=True)
class Neighbours:
    """Row `kind * S + series` of a CSR matrix holds that series' weights on all S."""

    kinds: tuple[str, ...]
    data: Floats
    indices: Ints
    indptr: Ints

    @classmethod
    def none(cls) -> "Neighbours":
        return cls((), np.zeros(0, np.float32), np.zeros(0, np.int32), np.zeros(1, np.int32))

    def matrix(self, source: Ints) -> csr_array:
        """For the series whose numbers were `source`. A new one has and is no neighbour."""
        count = (len(self.indptr) - 1) // len(self.kinds) if self.kinds else len(source)
        whole = csr_array((self.data, self.indices, self.indptr), (len(self.kinds) * count, count))
        if np.array_equal(source, np.arange(count)):
            return whole
        rows = (np.arange(len(self.kinds))[:, None] * count + source.clip(0)).ravel()
        entries = whole[rows].tocoo()
        column = renumbering(source, count)[entries.col]
        kept = (column >= 0) & (source[entries.row % len(source)] >= 0)
        return csr_array(
            (entries.data[kept], (entries.row[kept], column[kept])), (len(rows), len(source))
        )


def find_neighbours(context: Context) -> Neighbours:
    history, ids, count = context.history, context.ids, len(context.source)
    first = max(0, context.rows - max(200, _MOST_CELLS // count))
    departures = departures_since(context, first).since(first)[0]
    # The rows that the local terms are judged on must have no say in who the neighbours are.
    departures = departures[: -int(hp.LATER_SHARE * min(len(departures), _COMPARED_ROWS)) or None]
    kinds = dict(_alike(departures, ids.variable)) if count > len(ids.variables) else {}
    for name, (location, weights) in _among_locations(history):
        kinds[name] = NeighbourSet(
            ids.find(location[ids.location], ids.variable[:, None]), weights[ids.location]
        )
    if count > len(ids.locations):
        kinds |= _siblings(history, departures)
    if not kinds:
        return Neighbours.none()
    matrix = vstack([kind.matrix() for kind in kinds.values()], format="csr")
    return Neighbours(tuple(kinds), matrix.data, matrix.indices, matrix.indptr)


def _among_locations(history: History) -> Iterator[tuple[str, NeighbourSet]]:
    if history.coordinates is not None:
        yield from nearby(history.coordinates).items()
    if history.edges is not None:
        yield "edges out", _linked(history.edges)
        yield "edges in", _linked(history.edges.T.tocsr())
    for attribute in list(history.groups)[: hp.MOST_ATTRIBUTES]:
        yield f"same {attribute}", _of_one_group(history.groups[attribute])


def _alike(departures: Floats, variable: Ints) -> Iterator[tuple[str, NeighbourSet]]:
    """The series of the same variable whose changes go most with one's own."""
    index = np.full((len(variable), hp.ALIKE), -1)
    likeness = np.zeros(index.shape, np.float32)
    rows = 1 + spaced(len(departures) - 1, _COMPARED_ROWS)
    size = min(max(_COMPARISONS // len(variable), _FEWEST_COMPARED), _COMPARED)

    def compare(batch: Ints) -> None:
        changes = (departures[np.ix_(rows, batch)] - departures[np.ix_(rows - 1, batch)] / 2).T
        changes -= changes.mean(1, keepdims=True)
        limit = 3 * changes.std(1, keepdims=True)  # so that no one spike counts for much
        changes = changes.clip(-limit, limit)
        changes = ratio(changes, np.linalg.norm(changes, axis=1, keepdims=True))
        correlations = changes @ changes.T
        np.fill_diagonal(correlations, -1)
        within = largest(correlations, min(hp.ALIKE, len(batch) - 1))
        index[batch, : within.shape[1]] = batch[within]
        likeness[batch, : within.shape[1]] = np.take_along_axis(correlations, within, 1).clip(0)

    groups = np.split(np.argsort(variable, kind="stable"), np.bincount(variable).cumsum()[:-1])
    batches = (np.array_split(some, 1 + len(some) // size) for some in groups if len(some) > 1)
    for_each(compare, chain(*batches))
    likeness = ratio(likeness, likeness.max(1, keepdims=True))
    for name, weights in (("most alike", likeness**12), ("alike", likeness)):
        yield name, NeighbourSet(index, ratio(weights, weights.sum(1, keepdims=True)))


def _siblings(history: History, departures: Floats) -> dict[str, NeighbourSet]:
    """The location's other variables, in the order of how closely they go with the series' own."""
    ids, count = history.ids, len(history.variables)
    if count > _COMPARED:
        return {}
    sample = departures[spaced(len(departures), 200)]
    cells = (ids.location + len(ids.locations) * np.arange(len(sample))[:, None]).ravel()
    table = csr_array((sample.ravel(), (cells, np.tile(ids.variable, len(sample)))))
    products = (table.T @ table).toarray()
    likeness = ratio(products, np.sqrt(np.outer(*[products.diagonal()] * 2)))
    np.fill_diagonal(likeness, 0)
    order = np.argsort(np.eye(count) - np.abs(likeness), 1)[:, : min(hp.SIBLINGS, count - 1)]
    signs = np.where(np.take_along_axis(likeness, order, 1) < 0, -1.0, 1.0)[ids.variable]
    index = ids.find(ids.location[:, None], order[ids.variable])
    return {
        f"variable {k + 1}": NeighbourSet(index[:, [k]], signs[:, [k]])
        for k in range(order.shape[1])
    }


def nearby(coordinates: Floats) -> dict[str, NeighbourSet]:
    """Among locations: the field's mean, slope and curvature, very near and a little farther."""
    from scipy.spatial import KDTree  # slow to import

    placed = np.flatnonzero(np.isfinite(coordinates).all(1))
    size = min(hp.NEARBY, len(placed) - 1)
    if size < 1:
        return {}
    up, east, north = directions(coordinates[placed])
    distance, near = (np.asarray(found)[:, 1:] for found in KDTree(up).query(up, size + 1))
    near = near.astype(np.int64)
    index = np.full((len(coordinates), size), -1)
    index[placed] = placed[near]
    offset = np.einsum("pkd,pd->pk", up[near], east + 1j * north)
    bearing = np.exp(1j * np.angle(offset))
    distance = ratio(distance.astype(float), distance[:, :4].mean(1, keepdims=True))
    rings = {"nearest": np.exp(-2 * distance**2), "nearby": np.exp(-4 * (distance - 1.5) ** 2)}
    shapes = {" east": bearing.real, " north": bearing.imag}
    shapes |= {" east-west": (bearing**2).real, " diagonal": (bearing**2).imag}
    kinds = {}
    for ring, closeness in rings.items():
        closeness = ratio(closeness, closeness.sum(1, keepdims=True))
        closeness *= closeness > 0.03
        # A direction's weights add up to nothing, so that they read a difference.
        directed = {
            name: closeness * (shape - (closeness * shape).sum(1, keepdims=True))
            for name, shape in shapes.items()
        }
        for name, values in {"": closeness, **directed}.items():
            weights = np.zeros(index.shape)
            weights[placed] = values
            kinds[ring + name] = NeighbourSet(index, weights)
    return kinds


def directions(coordinates: Floats) -> tuple[Floats, Floats, Floats]:
    """Unit vectors that point up, east and north at each place."""
    latitude, longitude = np.radians(coordinates).T
    east = np.column_stack([-np.sin(longitude), np.cos(longitude), np.zeros(len(longitude))])
    up = np.cos(latitude)[:, None] * np.cross(east, [0, 0, 1])
    up[:, 2] = np.sin(latitude)
    return up, east, np.cross(up, east)


def _linked(edges: csr_array) -> NeighbourSet:
    """Among locations: the mean over the heaviest edges."""
    links = edges.tocoo()
    order = np.lexsort((-np.abs(links.data), links.row))
    source, target, weight = links.row[order], links.col[order], links.data[order]
    rank = np.arange(len(source)) - np.searchsorted(source, source)
    kept = rank < hp.LINKED
    index, weights = np.full((edges.shape[0], hp.LINKED), -1), np.zeros((edges.shape[0], hp.LINKED))
    index[source[kept], rank[kept]], weights[source[kept], rank[kept]] = target[kept], weight[kept]
    return NeighbourSet(index, ratio(weights, np.abs(weights).sum(1, keepdims=True)))


def _of_one_group(group: Ints) -> NeighbourSet:
    """Among locations: the mean over some of the others of its group."""
    order = np.argsort(group, kind="stable")
    start, stop = (
        np.searchsorted(group[order], group, side)[:, None] for side in ("left", "right")
    )
    later = np.arange(1, hp.ALIKE + 1)
    others = order[start + (np.argsort(order)[:, None] - start + later) % (stop - start)]
    counted = (later < stop - start) & (group >= 0)[:, None]
    return NeighbourSet(others, ratio(counted * 1.0, counted.sum(1, keepdims=True)))
