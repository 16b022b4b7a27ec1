"""Times that the model is not to learn from, such as a strike. To the model they are gaps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.history import History, Ids
from lagcast_core.observations import positions
from lagcast_core.window.grid import Grid
from lagcast_core.window.places import Exclusion, Places

_Condition = tuple[str, str]  # an attribute and its value


def excluded_series(exclusions: Sequence[Exclusion], places: Places, ids: Ids) -> list[Ints]:
    """For each exclusion, the numbers of the series that it applies to."""
    conditions = {condition for exclusion in exclusions for condition in exclusion.where}
    locations_with = _locations_with(conditions, places, ids)
    first_series = np.searchsorted(ids.location, np.arange(len(ids.locations) + 1))

    @cache  # many exclusions differ only in their times
    def series_of(where: tuple[_Condition, ...], variable: str | None) -> Ints:
        series = np.arange(len(ids.location))
        if where:
            first, *others = (locations_with[condition] for condition in where)
            locations = set(first).intersection(*others)
            ranges = (np.arange(first_series[at], first_series[at + 1]) for at in locations)
            series = np.concatenate([series[:0], *ranges])
        if variable is not None:
            series = series[ids.variable[series] == positions([variable], ids.variables)]
        return series

    return [series_of(exclusion.where, exclusion.variable) for exclusion in exclusions]


def _locations_with(
    conditions: set[_Condition], places: Places, ids: Ids
) -> dict[_Condition, list[int]]:
    """For each condition, the codes of the locations that meet it."""
    found: dict[_Condition, list[int]] = {condition: [] for condition in conditions}
    for attribute in {attribute for attribute, _ in conditions}:
        for location, value in enumerate(places.labels(attribute, ids.locations)):
            if (condition := (attribute, value or "")) in found:
                found[condition].append(location)
    return found


def with_exclusions(
    history: History, grid: Grid, exclusions: Sequence[Exclusion], series: Sequence[Ints]
) -> History:
    """The history with gaps at the excluded times. `series` holds those of each exclusion.

    A series that would have no reading left keeps them all.
    """
    if not exclusions:
        return history
    count, early = len(history.steps), history.early
    steps = history.steps_of(np.arange(count + (0 if early is None else len(early))))
    times = np.array([(exclusion.start, exclusion.stop) for exclusion in exclusions])
    # An exclusion that is shorter than a step takes the whole step that it lies in.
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
