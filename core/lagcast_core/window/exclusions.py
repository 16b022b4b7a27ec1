"""Times that the model is not to learn from, such as a strike. To the model they are gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.history import History, Ids
from lagcast_core.observations import positions
from lagcast_core.window.grid import Grid
from lagcast_core.window.places import Exclusion, Places


def excluded_series(exclusions: Sequence[Exclusion], places: Places, ids: Ids) -> list[Ints]:
    """For each exclusion, those of the series that it is for."""
    named = {(name, value) for exclusion in exclusions for name, value in exclusion.where}
    members: dict[tuple[str, str], list[int]] = {condition: [] for condition in named}
    for attribute in {name for name, _ in named}:
        for location, value in enumerate(places.labels(attribute, ids.locations)):
            members.get((attribute, value or ""), []).append(location)
    first_series = np.searchsorted(ids.location, np.arange(len(ids.locations) + 1))
    found: dict[object, Ints] = {}
    for exclusion in exclusions:
        if (key := (exclusion.where, exclusion.variable)) not in found:
            series = np.arange(len(ids.location))
            if exclusion.where:
                first, *others = (members[condition] for condition in exclusion.where)
                own = (
                    np.arange(*first_series[at : at + 2]) for at in set(first).intersection(*others)
                )
                series = np.concatenate([series[:0], *own])
            if exclusion.variable is not None:
                variable = positions([exclusion.variable], ids.variables)
                series = series[ids.variable[series] == variable]
            found[key] = series
    return [found[exclusion.where, exclusion.variable] for exclusion in exclusions]


def with_exclusions(
    history: History, grid: Grid, exclusions: Sequence[Exclusion], series: Sequence[Ints]
) -> History:
    """`series` are those of each exclusion. One that would have no reading left keeps them all."""
    if not exclusions:
        return history
    count, early = len(history.steps), history.early
    steps = history.steps_of(np.arange(count + (0 if early is None else len(early))))
    times = np.array([(exclusion.start, exclusion.stop) for exclusion in exclusions])
    # In longer steps than it was given in, an exclusion takes the one that it lies in.
    first = grid.index(times[:, 0])
    bounds = steps.searchsorted([first, np.maximum(grid.first_from(times[:, 1]), first + 1)])
    if not (bounds[0] < bounds[1]).any():
        return history
    excluded: Bools = np.zeros((len(steps), history.values.shape[1]), bool)
    for (start, stop), own in zip(bounds.T.tolist(), series, strict=True):
        excluded[start:stop, own] = True
    excluded[:, (excluded[:count] | np.isnan(history.values)).all(0)] = False
    ended = excluded[count - 1] if history.ended is None else excluded[count - 1] | history.ended
    return replace(
        history,
        values=np.where(excluded[:count], np.nan, history.values),
        early=None if early is None else np.where(excluded[count:], np.nan, early),
        ended=ended,
        unexcluded=history.values,
    )
