"""The one definition of an outlier: a reading far outside what its series reaches repeatedly.

The past is cut into stretches, short ones near the origin and longer ones before. The usual range
runs from the third lowest of their minima to the third highest of their maxima, so it includes
whatever has happened three times (a nightly job, a yearly peak) and leaves out a fault or two.
An outlier lies many times that range outside it. The margin is wide because a reading that is
merely unusual, such as a holiday's or a storm's, is information.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.moments import blocks

RECENT_STEPS = 256  # cut at `_EDGES`; each older stretch is this long too
_EDGES = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 160, 192, 224, RECENT_STEPS)
_MARGIN = 8  # in usual ranges
# With this many stretches (9 and 17 steps) one, and then two, can be left out of the usual range.
_STRETCHES_TO_DROP = (7, 9)
_LEAST_WHOLE_RANGE = 2  # counts that were mostly 0 or 1 may well be 10
# A reading this many times the size of the quietest stretch is an overflow or a code for
# "missing", however often it comes.
_ABSURD = 1e18
_BLOCK_CELLS = 1 << 20


class Fences(NamedTuple):
    """For each of N series, the bounds outside which a reading is an outlier."""

    low: Floats
    high: Floats

    def exclude(self, values: Floats) -> Bools:
        """The outliers among values whose last axis is the N series. A gap is none."""
        return (values < self.low) | (values > self.high)


def fences_of(values: Floats) -> Fences:
    """Of a T x S array, as judged from its last row.

    Two or more far readings at the end lie inside, since they may be a new level.
    """
    low, high = np.full((2, values.shape[1]), [[-np.inf], [np.inf]])
    for block in blocks(values.shape[1] if len(values) else 0, _BLOCK_CELLS // (len(values) or 1)):
        some = values[:, block]
        series = np.arange(some.shape[1])
        older = older_extremes(some, series, np.full(len(series), len(some) - 1))
        low[block], high[block] = find_fences(some[::-1][:RECENT_STEPS], older)
    return Fences(low, high)


def find_outliers(values: Floats) -> Bools:
    """The mask of a T x S array's outliers."""
    return fences_of(values).exclude(values)


def without_outliers(values: Floats) -> Floats:
    """The T x S array with NaN for its outliers. It is copied only if it has any."""
    found = find_outliers(values)
    return np.where(found, np.nan, values) if found.any() else values


def older_extremes(values: Floats, series: Ints, origins: Ints) -> Floats:
    """The minima and maxima (2 x stretches x N) before each origin's recent steps, or NaN."""
    ended = (origins + 1) // RECENT_STEPS - 1
    count = int(ended.max(initial=0))
    stretches = values[: count * RECENT_STEPS].reshape(count, RECENT_STEPS, values.shape[1])
    extremes = np.stack([np.fmin.reduce(stretches, 1), np.fmax.reduce(stretches, 1)])
    return np.where(np.arange(count)[:, None] < ended, extremes[..., series], np.nan)


@np.errstate(over="ignore")  # an infinite fence is no fence
def find_fences(recent: Floats, older: Floats, trust_newest: Bools | bool = False) -> Fences:
    """From up to `RECENT_STEPS` x N values, the newest first, and their `older_extremes`.

    With `trust_newest`, one far reading at the end already counts as a new level.
    """
    stretches = [recent[start:stop] for start, stop in pairwise(_EDGES) if start < len(recent)]
    minima = np.vstack([*map(np.fmin.reduce, stretches), older[0]])
    maxima = np.vstack([*map(np.fmax.reduce, stretches), older[1]])
    dropped = np.searchsorted(_STRETCHES_TO_DROP, (maxima == maxima).sum(0), "right")
    each = np.arange(len(dropped))
    low, high = np.sort(minima.T)[each, dropped], -np.sort(-maxima.T)[each, dropped]

    # A level that the newest reading shares with one of the two before it is in the range.
    newest, before = recent[0], np.where(trust_newest, recent[0], recent[1:3])
    low = np.fmin(low, np.maximum(newest, np.fmin.reduce(before, initial=np.nan)))
    high = np.fmax(high, np.minimum(newest, np.fmax.reduce(before, initial=np.nan)))

    whole = ~(maxima > np.floor(maxima)).any(0)
    width = np.where(high > low, np.maximum(high - low, _LEAST_WHOLE_RANGE * whole), np.inf)
    quietest = np.fmin.reduce(np.maximum(np.abs(minima), np.abs(maxima)))
    absurd = _ABSURD * np.fmax(quietest, 1)
    return Fences(np.fmax(low - _MARGIN * width, -absurd), np.fmin(high + _MARGIN * width, absurd))
