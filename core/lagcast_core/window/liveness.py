"""Which of the window's series still report, and which have ended.

Time is counted in steps that hold data, so an outage of all series ends none of them.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.rolling import blocks_of

_MORE_THAN_LATE = 3  # silent steps
_ALIKE = 2.0  # the ratio of sizes within which a new series may be an old one's successor
_SIZE_STEPS = 4  # whose mean is a series' size
_MAX_COMPARED = 8  # successors


class Liveness(NamedTuple):
    live: Bools  # it counts in totals
    ended: Bools  # by a marker, by a new series that took its place, or with its only reading
    expected: Bools  # live, or new and ahead of the origin
    excused: Bools  # its silence is no fault, as it has ended or is between uploads


class _Spans(NamedTuple):
    variable: Ints
    began: Ints  # positions among the steps that hold data
    last: Ints
    silent: Ints


def find_liveness(
    buffer: Buffer,
    first: Ints,
    origin: int,
    max_silence: int,
    zero: Bools,
    marked: Bools,
    between_uploads: Bools,
) -> Liveness:
    """By column. `marked` series have an end marker, and `first` is each one's first step."""
    filled, columns = buffer.per_step.steps, buffer.columns
    now = int(np.searchsorted(filled, origin, "right")) - 1
    began, last = (np.searchsorted(filled, at) for at in (first, buffer.series.last[columns]))
    # A series whose clock has jumped ahead has missed as many steps as it has readings there.
    silent = now - last - buffer.steps_ahead()[columns]
    new = ~zero & (began <= now) & (first > first.min())
    one_off = new & (began == last) & (silent > 1)  # such as a job that reports once
    ended, stopped = marked | one_off, ~zero & ~one_off & ~between_uploads & (silent > 0)
    if (successors := new & ~one_off).any() and stopped.any():
        late = np.flatnonzero(stopped & ~marked & (silent <= max_silence))
        lately = filled[: now + 1][-2 * max_silence :]
        stopped[late] = silent[late] > _longest_gaps(buffer, late, lately)
        spans = _Spans(buffer.ids.variable, began, last, silent)
        ended |= _replaced(buffer, spans, stopped, successors, marked, max_silence)
    expected = (zero | between_uploads | (silent <= max_silence)) & ~ended
    return Liveness(expected & (zero | (began <= now)), ended, expected, ended | between_uploads)


def _replaced(
    buffer: Buffer,
    spans: _Spans,
    stopped: Bools,
    successors: Bools,
    marked: Bools,
    max_silence: int,
) -> Bools:
    """The stopped series that a new one of the same variable has taken over from, one for one.

    That one began as another stopped may be chance. So two of three further signs must hold: they
    are of about one size, several series changed over together, the old one is more than late.
    """
    (variable, began, last, silent), ended = spans, np.zeros(len(stopped), bool)
    # Each variable gets a stretch of its own on one line, so that one search serves them all.
    stretch = variable * 2 * (int(last.max()) + max_silence + 1)
    newcomers = np.flatnonzero(successors)
    newcomers = newcomers[np.argsort((stretch + began)[newcomers], kind="stable")]
    # The longer a series has been silent, the less exact the handover needs to be.
    due, tolerance = stretch + last + 1, np.minimum(silent, max_silence) // 2
    around = np.array([due - tolerance, due + tolerance + 1])
    low, high = np.searchsorted((stretch + began)[newcomers], around)
    predecessors = np.flatnonzero(stopped & (low < high))

    compared = (low[predecessors] + np.arange(_MAX_COMPARED)[:, None]).clip(
        max=high[predecessors] - 1
    )
    own, theirs = _sizes(buffer, predecessors), _sizes(buffer, newcomers)[compared]
    alike = np.zeros(len(stopped), bool)
    alike[predecessors] = ((own <= _ALIKE * theirs) & (theirs <= _ALIKE * own)).any(0)
    together = np.diff(np.searchsorted(np.sort(due[predecessors]), around), axis=0)[0]
    signs = np.sum([alike, np.minimum(together, high - low) > 1, silent >= _MORE_THAN_LATE], 0)
    predecessors = predecessors[(signs[predecessors] >= 2) | marked[predecessors]]

    replaced, recent = (
        _match(low[predecessors], high[predecessors]),
        silent[predecessors] <= max_silence,
    )
    ended[predecessors[replaced & ~recent]] = True
    # Where not all are replaced, the one that is merely late is likeliest the oldest.
    places = np.bincount(variable[predecessors[replaced & recent]], minlength=variable.max() + 1)
    candidates = predecessors[recent]
    keys = -silent, -began, ~alike, ~marked, variable
    candidates = candidates[np.lexsort([key[candidates] for key in keys])]
    rank = np.arange(len(candidates)) - np.searchsorted(variable[candidates], variable[candidates])
    ended[candidates[rank < places[variable[candidates]]]] = True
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
    for some in blocks_of(columns, len(rows)):
        seen = buffer.array.counts[np.ix_(rows, some)] > 0
        before = np.maximum.accumulate(np.where(seen, index, -1), axis=0)[:-1]
        longest.append((index[:-1] - before).max(0, where=seen[1:] & (before >= 0), initial=0))
    return np.concatenate(longest)


def _match(low: Ints, high: Ints) -> Bools:
    """Which predecessors get a successor of their own, out of their range `low` to `high`.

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
