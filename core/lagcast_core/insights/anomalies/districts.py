"""Parts a large stream into districts that are judged each by itself, so that cost stays linear."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from lagcast_core.arrays import Ints
from lagcast_core.history import History

NEAREST = 5  # locations that every location has in its district
_MOST_SERIES, _MOST_VARIABLES = 1000, 30


class District(NamedTuple):
    table: Ints  # series, as locations x variables; with neighbours from over the border
    own: Ints  # the series that it answers for


def districts(history: History) -> list[District]:
    """Locations that lie near each other stay together; without coordinates, similar ids do."""
    _, locations, variables = history.values.shape
    order, near = np.arange(locations), np.arange(locations)[:, None]
    if history.coordinates is not None:
        tree = KDTree(np.nan_to_num(history.coordinates))
        order, near = tree.indices, np.asarray(tree.query(tree.data, 1 + NEAREST)[1])
    found = []
    for variable in np.array_split(np.arange(variables), -(-variables // _MOST_VARIABLES)):
        for own in np.array_split(order, -(-locations * len(variable) // _MOST_SERIES)):
            # A tree of fewer than NEAREST pads its answer with its own size.
            around = np.union1d(own, near[own].clip(max=locations - 1))
            table, series = (chosen[:, None] * variables + variable for chosen in (around, own))
            found.append(District(table, series.ravel()))
    return found
