"""Splits a large stream into districts that are judged one by one, so that cost stays linear."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.history import History

NEAREST = 5  # locations that every location has in its district
_MOST_SERIES, _MOST_VARIABLES = 1000, 30


class District(NamedTuple):
    series: Ints  # with neighbours from over the border
    own: Ints  # those that it reports on


def districts(history: History) -> list[District]:
    """Locations that lie near each other stay together; without coordinates, similar ids do."""
    ids, count = history.ids, len(history.locations)
    rank, near = np.arange(count), np.arange(count)[:, None]
    if history.coordinates is not None:
        from scipy.spatial import KDTree  # slow to import

        tree = KDTree(np.nan_to_num(history.coordinates))
        # A tree of fewer than NEAREST pads its answer with its own size.
        rank, near = (
            np.argsort(tree.indices),
            np.asarray(tree.query(tree.data, 1 + NEAREST)[1]).clip(max=count - 1),
        )
    order = np.lexsort((rank[ids.location], ids.variable // _MOST_VARIABLES))
    found = []
    for own in np.array_split(order, -(-len(order) // _MOST_SERIES)):
        around = ids.find(near[ids.location[own]], ids.variable[own, None])
        found.append(District(np.union1d(own, around[around >= 0]), own))
    return found
