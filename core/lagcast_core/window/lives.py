"""Which of the window's series still report, and which have ended."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.window.sheet import Sheet
from lagcast_core.window.tensor import blocks


class Lives(NamedTuple):
    live: Bools  # it counts in totals
    ended: Bools  # by a marker, by a new series that took its place, or with its only reading
    awaited: Bools  # live, or new and ahead of the origin


class _Spans(NamedTuple):
    variable: Ints
    born: Ints  # positions among the steps that hold data
    last: Ints
    silent: Ints


def find_lives(
    sheet: Sheet, first: Ints, origin: int, patience: int, zero: Bools, marked: Bools
) -> Lives:
    """By column. Time counts in steps that hold data, so an outage of all series ends none."""
    filled, columns = sheet.census.steps, sheet.columns
    now = int(np.searchsorted(filled, origin, "right")) - 1
    born, last = np.searchsorted(filled, first), np.searchsorted(filled, sheet.series.last[columns])
    # A series whose clock has jumped ahead has missed as many steps as it has readings there.
    silent = now - last - sheet.steps_ahead()[columns]
    new = ~zero & (born <= now) & (first > first.min())
    one_off = new & (born == last) & (silent > 1)  # such as a job that reports once
    ended, stopped = marked | one_off, ~zero & ~one_off & (silent > 0)
    if (successors := new & ~one_off).any() and stopped.any():
        late = np.flatnonzero(stopped & ~marked & (silent <= patience))
        lately = filled[: now + 1][-2 * patience :]
        stopped[late] = silent[late] > _longest_gaps(sheet, late, lately)
        spans = _Spans(sheet.ids.variable, born, last, silent)
        ended |= _replaced(spans, stopped, successors, marked, patience)
    awaited = (zero | (silent <= patience)) & ~ended
    return Lives(awaited & (zero | (born <= now)), ended, awaited)


def _replaced(
    spans: _Spans, stopped: Bools, successors: Bools, marked: Bools, patience: int
) -> Bools:
    """The stopped series that a new one of the same variable has taken over from, one for one."""
    (variable, born, last, silent), ended = spans, np.zeros(len(stopped), bool)
    # Each variable has a stretch of its own on one line of positions.
    stretch = variable * 2 * (int(last.max()) + patience + 1)
    starts = np.sort((stretch + born)[successors])
    # The longer a series has been silent, the less exact the handover needs to be.
    due, reach = stretch + last + 1, np.minimum(silent, patience) // 2
    low, high = np.searchsorted(starts, [due - reach, due + reach + 1])
    leavers = np.flatnonzero(stopped & (low < high))
    replaced = _match(low[leavers], high[leavers])
    # Where not all are replaced, the one that is merely late is likeliest the longest-lived.
    recent = silent[leavers] <= patience
    ended[leavers[replaced & ~recent]] = True
    places = np.bincount(variable[leavers[replaced & recent]], minlength=variable.max() + 1)
    rivals = leavers[recent]
    rivals = rivals[np.lexsort([key[rivals] for key in (-silent, -born, ~marked, variable)])]
    rank = np.arange(len(rivals)) - np.searchsorted(variable[rivals], variable[rivals])
    ended[rivals[rank < places[variable[rivals]]]] = True
    return ended


def _longest_gaps(sheet: Sheet, columns: Ints, steps: Ints) -> Ints:
    """The most of these steps in a row that each series has missed and come back from."""
    rows = sheet.tensor.rows_of(steps)
    rows = rows[rows >= 0]
    index, longest = np.arange(len(rows), dtype=np.int8)[:, None], [columns[:0]]
    for some in blocks(columns, len(rows)):
        seen = sheet.tensor.counts[np.ix_(rows, some)] > 0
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
