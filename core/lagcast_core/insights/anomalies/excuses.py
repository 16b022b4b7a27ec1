"""Odd readings that are no incident: they were foreseen, or they happen about then most days."""

import math

import numpy as np

from lagcast_core.arrays import Bools
from lagcast_core.forecasting.moments import blocks
from lagcast_core.insights.anomalies.forecasts import Hindcasts
from lagcast_core.insights.anomalies.found import OddReadings

_CYCLES = 6  # of which half, and at least two, must show the same move
_LEEWAY = 1 / 24  # of a day or an hour, by which a job may start early or late
_EXPLAINED = 0.6  # the share of an error that excuses it
_BLOCK_CELLS = 1 << 20


def is_foreseen(forecasts: Hindcasts, odd: OddReadings) -> Bools:
    """Whether the inputs known ahead, or a holiday, explain most of each reading's error."""
    history = forecasts.history
    if not len(odd.row) or not (history.input_names or any(history.holidays)):
        return np.zeros(len(odd.row), bool)
    cells = odd.series, odd.origin, (odd.row - odd.origin)[None]
    value, informed = forecasts.values[odd.row, odd.series], forecasts.by_model(*cells)
    error = np.abs(value - forecasts.by_prior(*cells).median[0])
    left = np.abs(value - value.clip(informed.q10[0], informed.q90[0]))
    moved = np.abs(value - informed.median[0]) < 0.8 * error
    return np.asarray(moved & (left < (1 - _EXPLAINED) * error))


def is_routine(forecasts: Hindcasts, odd: OddReadings) -> Bools:
    """Whether the series mostly jumps between these two values at about this time.

    A nightly job that starts ten minutes late is odd twice: when it was due, and when it comes.
    """
    cycles, routine = forecasts.history.timeline.cycles(), np.zeros(len(odd.row), bool)
    day = cycles.get("day", 0)
    for cycle, leeway in (day / 24, _LEEWAY * day / 24), (day, _LEEWAY * day), (7 * day, day / 24):
        if leeway >= 0.5:
            reach = math.ceil(leeway)
            for block in blocks(len(routine), _BLOCK_CELLS // (_CYCLES * reach)):
                some = odd.take(np.arange(len(routine))[block])
                routine[block] |= _recurs(forecasts, some, round(cycle), reach)
    return routine


def _recurs(forecasts: Hindcasts, odd: OddReadings, cycle: int, reach: int) -> Bools:
    steps, value = forecasts.history.steps, forecasts.values[odd.row, odd.series]
    back = cycle * np.arange(1, _CYCLES + 1) + np.arange(-reach, reach + 1)[:, None]
    wanted = steps[odd.row] - back[..., None]  # around the time x cycles x readings
    rows = np.searchsorted(steps, wanted)
    then = np.where(steps[rows] == wanted, forecasts.values[rows, odd.series], np.nan)
    size = np.abs(value - odd.expected)
    slack = (1 - _EXPLAINED) / 2 * size
    low, high = np.fmin.reduce(then) - slack, np.fmax.reduce(then) + slack
    both = (low <= np.minimum(value, odd.expected)) & (np.maximum(value, odd.expected) <= high)
    jumped = np.fmax.reduce(np.abs(np.diff(then, axis=0))) >= _EXPLAINED / 2 * size
    return np.asarray((both & jumped).sum(0) >= np.maximum(2, (~np.isnan(low)).sum(0) / 2))
