"""Which of the window's series still report, and which have ended.

Time is counted in positions among the filled steps, so an outage of all series ends none of them.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.rolling import blocks_of

_MORE_THAN_LATE = 3  # silent steps
_ALIKE = 2.0  # the ratio of sizes within which a new series may be an old one's successor
_SIZE_STEPS = 4  # a series' size is the mean of its last so many steps
_MAX_COMPARED = 8  # successors whose size is compared with a stopped series'


class Liveness(NamedTuple):
    """Masks by column."""

    live: Bools  # it counts in totals
    ended: Bools  # by a marker, by a new series that took its place, or with its only reading
    expected: Bools  # live, or new and ahead of the origin
    excused: Bools  # its silence is no fault, as it has ended or is between uploads


class _Lifetimes(NamedTuple):
    """By column: the positions of a series' first and last step, and the steps missed since."""

    first: Ints
    last: Ints
    silent: Ints


def find_liveness(
    buffer: Buffer,
    first_steps: Ints,
    origin: int,
    max_silence: int,
    *,
    zero: Bools,
    marked: Bools,
    between_uploads: Bools,
) -> Liveness:
    """All arrays are by column. `marked` series have an end marker."""
    filled, columns = buffer.per_step.steps, buffer.columns
    now = int(np.searchsorted(filled, origin, "right")) - 1
    first = np.searchsorted(filled, first_steps)
    last = np.searchsorted(filled, buffer.series.last[columns])
    # A series whose clock has jumped ahead has missed as many steps as it has readings there.
    silent = now - last - buffer.steps_ahead()[columns]
    new = ~zero & (first <= now) & (first_steps > first_steps.min())
    one_off = new & (first == last) & (silent > 1)  # such as a job that reports once
    ended, stopped = marked | one_off, ~zero & ~one_off & ~between_uploads & (silent > 0)
    if (successors := new & ~one_off).any() and stopped.any():
        # A series has not stopped if it has lately come back from as long a gap.
        late = np.flatnonzero(stopped & ~marked & (silent <= max_silence))
        lately = filled[: now + 1][-2 * max_silence :]
        stopped[late] = silent[late] > _longest_gaps(buffer, late, lately)
        lifetimes = _Lifetimes(first, last, silent)
        ended |= _replaced(buffer, lifetimes, stopped, successors, marked, max_silence)
    expected = (zero | between_uploads | (silent <= max_silence)) & ~ended
    return Liveness(
        live=expected & (zero | (first <= now)),
        ended=ended,
        expected=expected,
        excused=ended | between_uploads,
    )


class _Handovers(NamedTuple):
    """For each column, the new series of its variable that began about when it stopped."""

    successors: Ints  # columns, sorted by variable and first step
    low: Ints  # a column's candidates are `successors[low:high]`
    high: Ints
    predecessors: Ints  # the stopped columns that have any candidates
    together: Ints  # by column: how many predecessors stopped about when it did


def _replaced(
    buffer: Buffer,
    lifetimes: _Lifetimes,
    stopped: Bools,
    successors: Bools,
    marked: Bools,
    max_silence: int,
) -> Bools:
    """Mask of the stopped series that a new one of the same variable has replaced, one for one.

    That one began as another stopped may be chance. So two of three further signs must hold: they
    are of about one size, several series changed over together, the old one is more than late.
    """
    variable, (first, _, silent) = buffer.ids.variable, lifetimes
    handovers = _find_handovers(variable, lifetimes, stopped, successors, max_silence)
    _, low, high, predecessors, together = handovers
    alike = _has_alike_successor(buffer, handovers)
    signs = np.sum([alike, np.minimum(together, high - low) > 1, silent >= _MORE_THAN_LATE], 0)
    predecessors = predecessors[(signs[predecessors] >= 2) | marked[predecessors]]

    matched = _match(low[predecessors], high[predecessors])
    recent = silent[predecessors] <= max_silence
    replaced = np.zeros(len(stopped), bool)
    replaced[predecessors[matched & ~recent]] = True
    # Of those that stopped lately, the matching says only how many of each variable were replaced.
    # The likeliest are the marked ones, then those with a successor alike, then the youngest: if
    # one is merely late, it is probably the oldest.
    count = np.bincount(variable[predecessors[matched & recent]], minlength=variable.max() + 1)
    candidates = predecessors[recent]
    keys = -silent, -first, ~alike, ~marked, variable  # the last key sorts first
    candidates = candidates[np.lexsort([key[candidates] for key in keys])]
    rank = np.arange(len(candidates)) - np.searchsorted(variable[candidates], variable[candidates])
    replaced[candidates[rank < count[variable[candidates]]]] = True
    return replaced


def _find_handovers(
    variable: Ints, lifetimes: _Lifetimes, stopped: Bools, new: Bools, max_silence: int
) -> _Handovers:
    first, last, silent = lifetimes
    # Each variable's positions get an offset of their own, so that one search serves them all.
    offset = variable * 2 * (int(last.max()) + max_silence + 1)
    began, due = offset + first, offset + last + 1
    successors = np.flatnonzero(new)
    successors = successors[np.argsort(began[successors], kind="stable")]
    # The longer a series has been silent, the less exact the handover needs to be.
    tolerance = np.minimum(silent, max_silence) // 2
    around = np.array([due - tolerance, due + tolerance + 1])
    low, high = np.searchsorted(began[successors], around)
    predecessors = np.flatnonzero(stopped & (low < high))
    together = np.diff(np.searchsorted(np.sort(due[predecessors]), around), axis=0)[0]
    return _Handovers(successors, low, high, predecessors, together)


def _has_alike_successor(buffer: Buffer, handovers: _Handovers) -> Bools:
    """Mask of the predecessors that are about the size of one of their first few candidates."""
    successors, low, high, predecessors, _ = handovers
    compared = low[predecessors] + np.arange(_MAX_COMPARED)[:, None]
    compared = compared.clip(max=high[predecessors] - 1)
    own, theirs = _sizes(buffer, predecessors), _sizes(buffer, successors)[compared]
    alike = np.zeros(len(low), bool)
    alike[predecessors] = ((own <= _ALIKE * theirs) & (theirs <= _ALIKE * own)).any(0)
    return alike


def _sizes(buffer: Buffer, columns: Ints) -> Floats:
    """The mean magnitude of each column's last readings."""
    last = buffer.array.rows_of(buffer.series.last[buffer.columns[columns]])
    rows = (last - np.arange(_SIZE_STEPS)[:, None]).clip(0)
    sizes: Floats = np.nanmean(np.abs(buffer.array.values[rows, columns]), 0)
    return sizes


def _longest_gaps(buffer: Buffer, columns: Ints, steps: Ints) -> Ints:
    """The most of these steps in a row that each column has missed and come back from."""
    rows = buffer.array.rows_of(steps)
    rows = rows[rows >= 0]
    index = np.arange(len(rows), dtype=np.int8)[:, None]  # twice the silence limit at most
    longest = [columns[:0]]
    for some in blocks_of(columns, len(rows)):
        seen = buffer.array.counts[np.ix_(rows, some)] > 0
        last_seen = np.maximum.accumulate(np.where(seen, index, -1), axis=0)[:-1]
        comes_back = seen[1:] & (last_seen >= 0)
        longest.append((index[:-1] - last_seen).max(0, where=comes_back, initial=0))
    return np.concatenate(longest)


def _match(low: Ints, high: Ints) -> Bools:
    """Which predecessors get a successor of their own, out of their range `low` to `high`.

    Ranges move on with time, so taking them in order matches as many as can be.
    """
    order = np.lexsort((low, high))
    low, high, matched = low[order], high[order], np.zeros(len(order), bool)
    new_range = np.flatnonzero(np.diff(low, prepend=-1) | np.diff(high, prepend=-1)).tolist()
    next_free = 0
    for start, stop in pairwise([*new_range, len(order)]):
        next_free = max(next_free, low[start])
        count = min(stop - start, high[start] - next_free)
        matched[order[start : start + count]] = True
        next_free += count
    return matched
