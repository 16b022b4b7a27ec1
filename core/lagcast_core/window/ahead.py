"""Line up what is known past the origin with a history: inputs, and readings that came early."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.observations import positions
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.origin import SILENCE
from lagcast_core.window.rolling import RollingArray
from lagcast_core.window.rules import EVERY
from lagcast_core.window.source import newest_first

MAX_AHEAD = 1250  # steps; a forecast at the stream's own step reaches no further


class NewcomerInputs(NamedTuple):
    """The inputs of locations that have no readings yet, for the steps after the origin."""

    locations: tuple[str, ...]
    posted: Floats  # steps x locations x inputs; NaN where a location has none of its own
    values: Floats  # the same, with what a scenario assumes


def arrange_inputs(inputs: Buffer, readings: Buffer, first: int, origin: int, horizon: int) -> None:
    """Fill the array of inputs, from the step `first` to well after the newest readings.

    It has the inputs of the locations with readings, and those of newcomers: locations whose
    inputs in the window began lately and reach past the origin.
    """
    last = readings.last_admitted + MAX_AHEAD
    if last < inputs.last_admitted:
        inputs.clear()
    inputs.read_back(until=lambda _: inputs.since <= first)
    inputs.admit(last)
    series, filled = inputs.series, inputs.per_step.steps
    wanted = np.isin(series.location, series.locations.find((*readings.ids.locations, EVERY)))
    planned = _at_locations_of(inputs, series.last > origin) & ~wanted
    wanted |= _without_inputs(inputs, planned, first, max(origin - horizon, first + 1))
    steps = np.union1d(first, filled[(filled >= first) & (filled <= last)])
    inputs.arrange(steps, wanted & (series.last >= first), len(steps))
    inputs.release(first)


def _without_inputs(inputs: Buffer, among: Bools, start: int, stop: int) -> Bools:
    """Mask of those series whose location has no input from the step `start` up to `stop`."""
    began = inputs.series.first
    without = among & ~_at_locations_of(inputs, (began >= start) & (began < stop))
    # Processes remember earlier rows to different depths, so those may only prompt a look.
    unsure = _at_locations_of(inputs, began < start)
    spans = newest_first(lambda a, b: inputs.read(max(a, start), b), (start, stop - 1), stop)
    while (without & unsure).any() and (span := next(spans, None)):
        for cells in span[1]:
            without &= ~_at_locations_of(inputs, cells.series)
    return without


def _at_locations_of(inputs: Buffer, some: Bools | Ints) -> Bools:
    return np.isin(inputs.series.location, inputs.series.location[some])


def gather_inputs(
    inputs: Buffer, steps: Ints, locations: tuple[str, ...], horizon: int
) -> Floats | None:
    """The inputs in these steps and at least `horizon` more, as steps x locations x inputs.

    A location's own value overrides that of `*`. If none has its own, that axis has length 1.
    """
    ids, array = inputs.ids, inputs.array
    if not ids.variables:
        return None
    newest = int(inputs.series.last[inputs.columns].max())
    ahead = max(horizon, min(newest - int(steps[-1]), MAX_AHEAD))
    rows = array.rows_of(np.append(steps, steps[-1] + 1 + np.arange(ahead)))
    values = array.values[rows]
    values[rows < 0] = np.nan
    own = positions(ids.locations, locations)[ids.location]
    for_all = positions(ids.locations, (EVERY,))[ids.location] == 0
    shared = np.full((len(rows), 1, len(ids.variables)), np.nan)
    shared[:, 0, ids.variable[for_all]] = values[:, for_all]
    if (own < 0).all():
        return shared
    gathered = np.full((len(rows), len(locations), len(ids.variables)), np.nan)
    gathered[:, own[own >= 0], ids.variable[own >= 0]] = values[:, own >= 0]
    np.copyto(gathered, shared, where=np.isnan(gathered))
    return gathered


def gather_newcomer_inputs(
    inputs: Buffer, origin: int, locations: tuple[str, ...]
) -> NewcomerInputs | None:
    """The inputs of the locations other than these, or None if there are none."""
    ids, array = inputs.ids, inputs.array
    own = set(ids.locations) - {EVERY}
    new = tuple(sorted(own.difference(locations))) if own else ()
    if not new:
        return None
    location = positions(ids.locations, new)[ids.location]
    columns = np.flatnonzero(location >= 0)
    ahead = min(int(inputs.series.last[inputs.columns[columns]].max()) - origin, MAX_AHEAD)
    rows = array.rows_of(origin + 1 + np.arange(max(ahead, 1)))
    values = np.full((len(rows), len(new), len(ids.variables)), np.nan)
    values[:, location[columns], ids.variable[columns]] = array.values[np.ix_(rows, columns)]
    values[rows < 0] = np.nan
    return NewcomerInputs(new, values, values)


def early_values(array: RollingArray, row: int, zero: Bools) -> Floats | None:
    """Steps x series: the complete cells in the steps right after `row`; None if there are none."""
    steps = array.steps[row + 1 : row + 1 + SILENCE]
    ahead = np.count_nonzero(steps - array.steps[row] == np.arange(1, len(steps) + 1))
    if not ahead:
        return None
    rows = slice(row + 1, row + 1 + ahead)
    complete = (array.counts[rows] >= np.maximum(_usual_readings(array, row + 1), 1)) & ~zero
    return np.where(complete, array.values[rows], np.nan) if complete.any() else None


def _usual_readings(array: RollingArray, row: int) -> Ints:
    """Each series' usual number of readings in the steps before `row` in which it had any."""
    counts = array.counts[max(0, row - 9) : row]
    if counts.max(initial=0) <= 1:
        return np.ones(counts.shape[1], np.int64)
    ranked, silent = np.sort(counts, axis=0), (counts == 0).sum(axis=0)
    # The lower median of the counts that are not zero. The zeros sort first.
    middle_row = np.minimum((len(counts) + silent - 1) // 2, len(counts) - 1)
    return np.asarray(ranked[middle_row, np.arange(counts.shape[1])], np.int64)
