"""Readings that are far from a forecast made many steps earlier, though no single step was odd.

A reading is put to the prior only if it lies well outside the values that its series had at the
same time of earlier days (or weeks, or years).
"""

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.moments import ratio
from lagcast_core.history import History
from lagcast_core.insights.anomalies.forecasts import Hindcasts
from lagcast_core.insights.anomalies.found import EVENT, SENSOR, OddReadings
from lagcast_core.insights.anomalies.peers import Peers

_CYCLES, _LEAST_CYCLES = 7, 3  # that a reading is compared with
_OUTSIDE = 2.0  # times the range of those
_LOOKS = 48  # readings of a series that are looked at in the time that an incident may last
_LEADS = (1 / 8, 1 / 3, 1)  # of the forecasts, as shares of that time


def find_drifts(
    forecasts: Hindcasts, series: Ints, peers: Peers, first: int, longest: int, least: float
) -> OddReadings:
    """Those from row `first` on that score at least `least`, over up to `longest` steps."""
    history = forecasts.history
    # Chosen by their steps, so that an incident begins at the same one whatever the range asked.
    rows = first + np.flatnonzero(history.steps[first:] % max(longest // _LOOKS, 1) == 0)
    values = forecasts.values[np.ix_(rows, series)]
    outside = _outside_earlier_cycles(forecasts, rows, series, longest)
    shared = peers.moved_too(outside, ~np.isnan(values))
    at, column = np.nonzero(np.abs(outside) > _OUTSIDE)

    row, value = rows[at], values[at, column]
    leads = np.ceil(np.outer(_LEADS, np.minimum(longest, row // 2))).astype(np.int64)
    expected = forecasts.by_prior(
        np.tile(series[column], len(leads)), (row - leads).ravel(), leads.reshape(1, -1)
    )
    deviation = expected.tail_deviation(np.tile(value, len(leads))).reshape(leads.shape)
    median = expected.median.reshape(leads.shape)
    scores = np.nan_to_num(ratio((value - median) * np.sign(outside[at, column]), deviation))
    best = scores.argmax(0), np.arange(len(row))
    kind = np.where(shared[at, column], EVENT, SENSOR)
    found = OddReadings(row, series[column], row - leads[best], median[best], scores[best], kind)
    return found.take(found.score >= least)


def _outside_earlier_cycles(forecasts: Hindcasts, rows: Ints, series: Ints, longest: int) -> Floats:
    """Rows x series: how far above (or below) those readings each lies, in times their range."""
    steps, spacing = forecasts.history.steps, _spacing(forecasts.history, longest)
    wanted = steps[rows] - spacing * np.arange(1, _CYCLES + 1)[:, None]
    earlier_rows = np.searchsorted(steps, wanted)
    low, high = np.full((2, len(rows), len(series)), np.nan)
    count = np.zeros(low.shape, np.int8)
    for earlier, found in zip(earlier_rows, steps[earlier_rows] == wanted, strict=True):
        then = np.where(found[:, None], forecasts.values[np.ix_(earlier, series)], np.nan)
        low, high, count = np.fmin(low, then), np.fmax(high, then), count + ~np.isnan(then)
    values = forecasts.values[np.ix_(rows, series)]
    # Where they are all equal, any other value is a jump.
    outside = ratio(values - values.clip(low, high), high - low)
    return np.nan_to_num(outside * (count >= _LEAST_CYCLES))


def _spacing(history: History, longest: int) -> int:
    """The shortest calendar cycle, or with too few of those a share of the history."""
    rows = len(history.steps)
    cycle = round(min(history.timeline.cycles().values(), default=0))
    return cycle if 0 < (_LEAST_CYCLES + 1) * cycle <= rows else max(min(longest, rows // 8), 1)
