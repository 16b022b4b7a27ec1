"""Finds the group that a location with a plan of inputs, but no readings, is forecast from."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from lagcast.answers.places import labels
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import Outlook
from lagcast_core.forecasting.distribution.newcomers import Newcomer, WithNewcomers
from lagcast_core.forecasting.moments import mean_of, spaced
from lagcast_core.history import Ids
from lagcast_core.observations import positions
from lagcast_core.window.ahead import NewcomerInputs
from lagcast_core.window.places import Places

_LEAST_PEERS, _MOST_PEERS = 2, 12
_RECENT_STEPS = 100


def add_newcomers(
    outlook: Outlook, live: Bools, places: Places, planned: NewcomerInputs, launches: Ints
) -> tuple[Ids, WithNewcomers]:
    """The series of both kinds, and their outlook. `launches` are in steps ahead."""
    old = outlook.model.context.ids
    found = list(_newcomers(outlook, live, places, planned, launches))
    locations = tuple(sorted({*old.locations, *(name for name, _, _ in found)}))
    location = np.append(
        positions(old.locations, locations)[old.location],
        positions([name for name, _, _ in found], locations),
    )
    variable = np.append(old.variable, np.array([kind for _, kind, _ in found], np.int64))
    order, count = np.lexsort((variable, location)), len(old.location)
    newcomers = {at: found[order[at] - count][2] for at in np.flatnonzero(order >= count).tolist()}
    source = np.where(order < count, order, -1)
    extended = WithNewcomers(outlook, source, newcomers)
    return Ids(locations, old.variables, location[order], variable[order]), extended


def _newcomers(
    outlook: Outlook, live: Bools, places: Places, planned: NewcomerInputs, launches: Ints
) -> Iterator[tuple[str, int, Newcomer]]:
    """Peers share the most attributes. Of many, those whose inputs are most alike are taken."""
    history = outlook.model.context.history
    ids, rows, level = history.ids, len(history.steps), mean_of(history.values[-_RECENT_STEPS:])
    recent = np.full((1, 1, planned.values.shape[2]), np.nan)
    recent = recent if history.inputs is None else history.inputs[:rows][-_RECENT_STEPS:]
    usual = np.broadcast_to(_usual(recent), (len(ids.locations), recent.shape[2]))

    @cache
    def values_of(attribute: str) -> Floats:
        return np.array(labels(places, attribute, ids.locations, "where"), object)

    for at, name in enumerate(planned.locations if live.any() else ()):
        shared = np.zeros(len(ids.locations), np.int64)
        for attribute, value in places.locations.get(name, {}).items():
            shared += values_of(attribute) == str(value)
        shared, plan = np.where(live, shared[ids.location], -1), planned.values[:, at]
        # A price counts against the usual one: a dear product is not a cheap one after a rise.
        scale = np.nan_to_num(usual / _usual(planned.posted[:, at]), nan=1.0)
        distance = np.abs(np.log(scale)).sum(1)[ids.location]
        for variable in np.unique(ids.variable[shared == shared.max()]).tolist():
            peers = np.flatnonzero(live & (ids.variable == variable))
            peers = _best(_best(peers, -shared, _LEAST_PEERS), distance, _MOST_PEERS)
            peers = np.sort(peers[np.argsort(level[peers])[spaced(len(peers), _MOST_PEERS)]])
            given = plan[:, None] * scale[ids.location[peers]]
            newcomer = Newcomer(peers, int(launches[at]), given, np.isfinite(plan).sum(0) > 0)
            yield name, variable, newcomer


def _best(series: Ints, rank: Ints | Floats, count: int) -> Ints:
    """Those of the lowest ranks, and any that tie with them."""
    return np.compress(rank[series] <= np.sort(rank[series])[:count][-1], series)


def _usual(values: Floats) -> Floats:
    """The median over steps of an input that is always positive, as a price is; otherwise NaN."""
    ordered, count = np.sort(values, 0), np.isfinite(values).sum(0)
    return np.where(ordered[0] > 0, np.take_along_axis(ordered, count[None] // 2, 0)[0], np.nan)
