"""Codes such as -999, which stand in a column of readings for a reading that is missing.

A code looks like one, is repeated, and lies far outside its series' other values. Most look-alikes
can also be real, as 999 sales or a timeout of 9999 ms are. Those count as codes only in a series
that has shown them, and come back, several times. The stored rows are never changed.
"""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.history import Ids
from lagcast_core.observations import Observations
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.rolling import RollingArray
from lagcast_core.window.rules import Aggregate, Rules

_NINES = [
    float(f"{'9' * whole}.{'9' * decimals}") for whole in range(1, 10) for decimals in range(5)
]
_UNMISTAKABLE = [
    *(-nines for nines in _NINES if nines >= 99),
    *(-999.25, -32767, -32768, -(2**31)),
    *(sign * huge for sign in (1, -1) for huge in (1e20, 1e30, 9.96921e36)),
]
_AMBIGUOUS = [
    *(nines for nines in _NINES if nines >= 999),
    *(32767, 65535, 2**31 - 1, 2**32 - 1),
    *(-9, -9.9, -9.99, -127, -888, -7777, -8888, -1000, *range(-900, 0, 100)),
]
_MIN_RUNS = 3  # how often a series must have come back from an ambiguous code
_MIN_VALUES = 5  # distinct other ones; a series with fewer may be a switch between a few states
_FAR_ABOVE = 5  # times the series' largest reading
_SCREENING_STEPS = 32  # a first look at so few clears nearly all candidates


def _bits(values: Floats | list[float]) -> Ints:
    """The values' bits in single precision, which is how many files hold them."""
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32).view(np.uint32)


_UNMISTAKABLE_BITS, _CODE_BITS = _bits(_UNMISTAKABLE), _bits([*_UNMISTAKABLE, *_AMBIGUOUS])
# A table by the upper 16 bits, which rules out nearly every value without a search.
_MAY_BEGIN_A_CODE = np.isin(np.arange(1 << 16), _CODE_BITS >> 16)


def _look_like_codes(values: Floats) -> Bools:
    bits = _bits(values)
    found: Bools = _MAY_BEGIN_A_CODE[bits >> 16]
    found[found] = np.isin(bits[found], _CODE_BITS)
    return found


class MissingCodes(NamedTuple):
    """Single readings that are or may be codes, each with its cell in an array."""

    row: Ints
    column: Ints
    value: Floats

    def take(self, keep: Bools) -> "MissingCodes":
        return MissingCodes(self.row[keep], self.column[keep], self.value[keep])


class CodeCandidates:
    """The rows that look like codes, among those that a buffer has taken in."""

    def __init__(self) -> None:
        self._rows = Observations.empty()

    def note(self, rows: Observations) -> None:
        """Take note of ordered readings, which replace any that were noted before."""
        held, alike = self._rows, _look_like_codes(rows.value)
        # Mask of the held rows that share a time with a new one, and so may be replaced.
        same_time = rows.time.searchsorted(held.time) < rows.time.searchsorted(held.time, "right")
        if same_time.any() or alike.any():
            newer = rows.take(alike | np.isin(rows.time, held.time[same_time]))
            newest = Observations.concat([held.take(same_time), newer]).ordered()
            kept = held.take(~same_time), newest.take(_look_like_codes(newest.value))
            self._rows = Observations.concat(kept)

    def expire(self, before: int) -> None:
        self._rows = self._rows.take(self._rows.time >= before)

    def confirmed(self, buffer: Buffer, rules: Rules) -> MissingCodes:
        """Those of the candidates in the buffer's array that are codes."""
        array, candidates = buffer.array, self._in_array(buffer)
        found = _outside_bounds(candidates, buffer.ids, rules)
        # First against the newest steps alone, and then against all.
        for first in max(len(array.steps) - _SCREENING_STEPS, 0), 0:
            if not len(found.row):
                return found
            columns, position = np.unique(found.column, return_inverse=True)
            others = _other_readings(array, candidates, first, columns, rules.combine)
            far = ~_is_near(found.value, others, position)
            found, position = found.take(far), position[far]
        found = found.take(_is_convincing(found, position, others))
        _, which, repeats = np.unique(found.value, return_inverse=True, return_counts=True)
        return found.take(repeats[which] > 1)

    def _in_array(self, buffer: Buffer) -> MissingCodes:
        """The candidates that are in the array. Those that the buffer has let go are dropped."""
        steps = buffer.grid.index(self._rows.time)
        followed = steps >= buffer.since
        self._rows = rows = self._rows.take(followed)
        row, column = buffer.array.rows_of(steps[followed]), buffer.columns_of(rows)
        return MissingCodes(row, column, rows.value).take((row >= 0) & (column >= 0))


def _outside_bounds(found: MissingCodes, ids: Ids, rules: Rules) -> MissingCodes:
    """Without the values that a stated bound on their own side of zero takes in."""
    if (bounds := rules.bounds_of(ids.variables)) is None:
        return found
    low, high = bounds[ids.variable[found.column]].T
    inside = (low <= found.value) & (found.value <= high)
    return found.take(~(inside & np.isfinite(np.where(found.value < 0, low, high))))


def _is_convincing(found: MissingCodes, column: Ints, others: Floats) -> Bools:
    """Whether each one is unmistakable, or its series has come back from it often enough."""
    has_others = np.isfinite(np.fmax.reduce(others))[column]
    unmistakable = np.isin(_bits(found.value), _UNMISTAKABLE_BITS) & has_others
    distinct = (np.diff(np.sort(others, axis=0), axis=0) > 0).sum(axis=0) + 1
    habitual = (distinct >= _MIN_VALUES)[column] & (_runs(found, column, others) >= _MIN_RUNS)
    return np.asarray(unmistakable | habitual)


def _other_readings(
    array: RollingArray, candidates: MissingCodes, first: int, columns: Ints, aggregate: Aggregate
) -> Floats:
    """These columns from row `first` on, without the candidates, at the size of single readings."""
    others = array.copy(array.steps[first:], columns, len(array.steps) - first)
    own = candidates.take(np.isin(candidates.column, columns) & (candidates.row >= first))
    own = MissingCodes(own.row - first, np.searchsorted(columns, own.column), own.value)
    _take_out(others, own, aggregate)
    return others.values / (np.maximum(others.counts, 1) if aggregate == "sum" else 1)


def _is_near(values: Floats, others: Floats, column: Ints) -> Bools:
    """Whether each value could be one more of the other readings in its column."""
    low, high = np.fmin.reduce(others)[column], np.fmax.reduce(others)[column]
    near = np.maximum(low - values, values - high) <= high - low
    return np.asarray(np.where(values < 0, near & (low < 0), near | (values < _FAR_ABOVE * high)))


def _runs(found: MissingCodes, column: Ints, others: Floats) -> Ints:
    """For each one: how often its series has gone from that value back to other readings."""
    so_far = np.cumsum(~np.isnan(others), 0, np.int32)
    readings_before = so_far[found.row, column]
    kind = np.unique([column, found.value], axis=1, return_inverse=True)[1].ravel()
    ended = readings_before < so_far[-1, column]
    runs = np.unique([kind[ended], readings_before[ended]], axis=1)[0]
    counts: Ints = np.bincount(runs, minlength=len(kind))[kind]
    return counts


def without_codes(array: RollingArray, codes: MissingCodes, aggregate: Aggregate) -> RollingArray:
    """The array as if these readings had not been sent."""
    if len(codes.row):
        array = array.copy(array.steps, np.arange(array.values.shape[1]), len(array.steps))
        _take_out(array, codes, aggregate)
    return array


def _take_out(array: RollingArray, codes: MissingCodes, aggregate: Aggregate) -> None:
    """Undo these readings' part in their cells. A cell where that cannot be done becomes a gap."""
    width = array.values.shape[1]
    order = np.argsort(codes.value)  # so that sums round alike
    cells, cell = np.unique((codes.row * width + codes.column)[order], return_inverse=True)
    row, column = np.divmod(cells, width)
    values, counts = array.values[row, column], array.counts[row, column].astype(np.int64)
    left, total = counts - np.bincount(cell), np.bincount(cell, codes.value[order])
    if aggregate in ("mean", "sum"):
        lost = np.abs(total) > 1e12  # the other readings were rounded away
        with np.errstate(all="ignore"):
            values = values - total if aggregate == "sum" else (values * counts - total) / left
    else:  # the cell holds one of its readings, which may be the code
        lost = np.bincount(cell, values[cell] == codes.value[order]) > 0
    gaps = lost | (left <= 0)
    array.write(row, column, np.where(gaps, np.nan, values), np.where(gaps, 0, left))
