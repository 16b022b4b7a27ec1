"""Which of the window's series still report, and which have ended.

Time is counted in steps that hold data, so an outage of all series ends none of them.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.rolling import batches

_MORE_THAN_LATE = 3  # silent steps
_ALIKE = 2.0  # the ratio of sizes within which a new series may be an old one's successor
_SIZE_STEPS = 4  # whose mean is a series' size
_MOST_COMPARED = 8  # successors


class Lives(NamedTuple):
    live: Bools  # it counts in totals
    ended: Bools  # by a marker, by a new series that took its place, or with its only reading
    awaited: Bools  # live, or new and ahead of the origin
    excused: Bools  # its silence is no fault, as it has ended or is between uploads


class _Spans(NamedTuple):
    variable: Ints
    born: Ints  # positions among the steps that hold data
    last: Ints
    silent: Ints


def find_lives(
    buffer: Buffer,
    first: Ints,
    origin: int,
    patience: int,
    zero: Bools,
    marked: Bools,
    between_uploads: Bools,
) -> Lives:
    """By column. A series may be silent for `patience` steps; `marked` ones have an end marker."""
    filled, columns = buffer.per_step.steps, buffer.columns
    now = int(np.searchsorted(filled, origin, "right")) - 1
    born, last = (np.searchsorted(filled, at) for at in (first, buffer.series.last[columns]))
    # A series whose clock has jumped ahead has missed as many steps as it has readings there.
    silent = now - last - buffer.steps_ahead()[columns]
    new = ~zero & (born <= now) & (first > first.min())
    one_off = new & (born == last) & (silent > 1)  # such as a job that reports once
    ended, stopped = marked | one_off, ~zero & ~one_off & ~between_uploads & (silent > 0)
    if (successors := new & ~one_off).any() and stopped.any():
        late = np.flatnonzero(stopped & ~marked & (silent <= patience))
        lately = filled[: now + 1][-2 * patience :]
        stopped[late] = silent[late] > _longest_gaps(buffer, late, lately)
        spans = _Spans(buffer.ids.variable, born, last, silent)
        ended |= _replaced(buffer, spans, stopped, successors, marked, patience)
    awaited = (zero | between_uploads | (silent <= patience)) & ~ended
    return Lives(awaited & (zero | (born <= now)), ended, awaited, ended | between_uploads)


def _replaced(
    buffer: Buffer, spans: _Spans, stopped: Bools, successors: Bools, marked: Bools, patience: int
) -> Bools:
    """The stopped series that a new one of the same variable has taken over from, one for one.

    That one began as another stopped may be chance. So two of three further signs must hold: they
    are of about one size, several series changed over together, the old one is more than late.
    """
    (variable, born, last, silent), ended = spans, np.zeros(len(stopped), bool)
    # Each variable gets a stretch of its own on one line, so that one search serves them all.
    stretch = variable * 2 * (int(last.max()) + patience + 1)
    newcomers = np.flatnonzero(successors)
    newcomers = newcomers[np.argsort((stretch + born)[newcomers], kind="stable")]
    # The longer a series has been silent, the less exact the handover needs to be.
    due, leeway = stretch + last + 1, np.minimum(silent, patience) // 2
    around = np.array([due - leeway, due + leeway + 1])
    low, high = np.searchsorted((stretch + born)[newcomers], around)
    leavers = np.flatnonzero(stopped & (low < high))

    compared = (low[leavers] + np.arange(_MOST_COMPARED)[:, None]).clip(max=high[leavers] - 1)
    own, theirs = _sizes(buffer, leavers), _sizes(buffer, newcomers)[compared]
    alike = np.zeros(len(stopped), bool)
    alike[leavers] = ((own <= _ALIKE * theirs) & (theirs <= _ALIKE * own)).any(0)
    together = np.diff(np.searchsorted(np.sort(due[leavers]), around), axis=0)[0]
    signs = np.sum([alike, np.minimum(together, high - low) > 1, silent >= _MORE_THAN_LATE], 0)
    leavers = leavers[(signs[leavers] >= 2) | marked[leavers]]

    replaced, recent = _match(low[leavers], high[leavers]), silent[leavers] <= patience
    ended[leavers[replaced & ~recent]] = True
    # Where not all are replaced, the one that is merely late is likeliest the longest-lived.
    places = np.bincount(variable[leavers[replaced & recent]], minlength=variable.max() + 1)
    rivals = leavers[recent]
    keys = -silent, -born, ~alike, ~marked, variable
    rivals = rivals[np.lexsort([key[rivals] for key in keys])]
    rank = np.arange(len(rivals)) - np.searchsorted(variable[rivals], variable[rivals])
    ended[rivals[rank < places[variable[rivals]]]] = True
    return ended


def _sizes(buffer: Buffer, columns: Ints) -> Floats:
    """The mean magnitude of each one's last readings."""
    last = buffer.array.rows_of(buffer.series.last[buffer.columns[columns]])
    rows = (last - np.arange(_SIZE_STEPS)[:, None]).clip(0)
    sizes: Floats = np.nanmean(np.abs(buffer.array.values[rows, columns]), 0)
    return sizes


def _longest_gaps(buffer: Buffer, columns: Ints, steps: Ints) -> Ints:
    """The most of these steps in a row that each series has missed and come back from."""
    rows = buffer.array.rows_of(steps)
    rows = rows[rows >= 0]
    index, longest = np.arange(len(rows), dtype=np.int8)[:, None], [columns[:0]]
    for some in batches(columns, len(rows)):
        seen = buffer.array.counts[np.ix_(rows, some)] > 0
        before = np.maximum.accumulate(np.where(seen, index, -1), axis=0)[:-1]
        longest.append((index[:-1] - before).max(0, where=seen[1:] & (before >= 0), initial=0))
    return np.concatenate(longest)


def _match(low: Ints, high: Ints) -> Bools:
    """Which leavers get a successor of their own, given the range of those that each could have.

    Ranges move on with time, so taking them in order matches as many as can be.
    """
    order = np.lexsort((low, high))
    low, high, matched = low[order], high[order], np.zeros(len(order), bool)
    groups = np.flatnonzero(np.diff(low, prepend=-1) | np.diff(high, prepend=-1)).tolist()
    taken = 0
    for start, stop in pairwise([*groups, len(order)]):
        taken = max(taken, low[start])
        count = min(stop - start, high[start] - taken)
        matched[order[start : start + count]] = True
        taken += count
    return matched
