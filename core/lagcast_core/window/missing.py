"""Codes such as -999, which stand in a column of readings for a reading that is missing.

Being repeated and far from the rest is not enough: so is the 0 of a closed shop. A code also
looks like one.
"""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.observations import Observations
from lagcast_core.window.rules import Aggregate, Rules
from lagcast_core.window.sheet import Sheet
from lagcast_core.window.tensor import Tensor

_NINES = [
    float(f"{'9' * whole}.{'9' * decimals}") for whole in range(1, 10) for decimals in range(5)
]
_SURE = [
    *(-nines for nines in _NINES if nines >= 99),
    *(nines for nines in _NINES if nines >= 999),
    *(-999.25, -32767, -32768, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1),
    *(sign * huge for sign in (1, -1) for huge in (1e20, 1e30, 9.96921e36)),
]
# These are also the ordinary values of something that has only a few.
_POSSIBLE = [-9, -9.9, -9.99, 99.99, -127, -888, -7777, -8888, -1000, *range(-900, 0, 100)]
FEW_VALUES = 5
_NEWEST_STEPS = 32


def _bits(values: Floats | list[float]) -> Ints:
    """In single precision, as many files hold them."""
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32).view(np.uint32)


_SURE_BITS, _CODE_BITS = _bits(_SURE), _bits([*_SURE, *_POSSIBLE])
_MAY_BEGIN_A_CODE = np.isin(np.arange(1 << 16), _CODE_BITS >> 16)


def _look_like_codes(values: Floats) -> Bools:
    bits = _bits(values)
    found: Bools = _MAY_BEGIN_A_CODE[bits >> 16]
    found[found] = np.isin(bits[found], _CODE_BITS)
    return found


class Readings(NamedTuple):
    """Single readings, by their cell in a tensor."""

    row: Ints
    column: Ints
    value: Floats

    def take(self, keep: Bools) -> "Readings":
        return Readings(self.row[keep], self.column[keep], self.value[keep])


class Suspects:
    """The rows that look like codes, among those that a sheet has taken in."""

    def __init__(self) -> None:
        self._rows = Observations.empty()

    def see(self, rows: Observations) -> Observations:
        """Take note of ordered readings, which replace any seen before, and pass them on."""
        held, alike = self._rows, _look_like_codes(rows.value)
        met = np.searchsorted(rows.time, held.time) < np.searchsorted(rows.time, held.time, "right")
        if met.any() or alike.any():
            rivals = rows.take(alike | np.isin(rows.time, held.time[met]))
            newest = Observations.concat([held.take(met), rivals]).ordered()
            kept = held.take(~met), newest.take(_look_like_codes(newest.value))
            self._rows = Observations.concat(kept)
        return rows

    def forget(self, before: int) -> None:
        self._rows = self._rows.take(self._rows.time >= before)

    def codes(self, sheet: Sheet, rules: Rules) -> Readings:
        """Those in the sheet's tensor that are repeated and far outside their series' values."""
        steps = sheet.grid.index(self._rows.time)
        self._rows, steps = self._rows.take(steps >= sheet.since), steps[steps >= sheet.since]
        rows, tensor = self._rows, sheet.tensor
        every = Readings(tensor.rows_of(steps), sheet.columns_of(rows), rows.value)
        every = every.take((every.row >= 0) & (every.column >= 0))
        found = every
        if (bounds := rules.bounds_of(sheet.ids.variables)) is not None:
            low, high = bounds[sheet.ids.variable[found.column]].T
            inside = (low <= found.value) & (found.value <= high)
            found = found.take(~(inside & np.isfinite(np.where(found.value < 0, low, high))))
        # The newest steps clear nearly all suspects, at little cost.
        for first in max(len(tensor.steps) - _NEWEST_STEPS, 0), 0:
            if not len(found.row):
                return found
            columns, position = np.unique(found.column, return_inverse=True)
            others = tensor.copy(tensor.steps[first:], columns, len(tensor.steps) - first)
            own = every.take(np.isin(every.column, columns) & (every.row >= first))
            own = Readings(own.row - first, np.searchsorted(columns, own.column), own.value)
            _take_out(others, own, rules.combine)
            values = others.values / (np.maximum(others.counts, 1) if rules.combine == "sum" else 1)
            low, high = np.fmin.reduce(values)[position], np.fmax.reduce(values)[position]
            distance = np.maximum(low - found.value, found.value - high)
            near = (distance <= high - low) & ~((found.value < 0) & (low >= 0))
            found, position = found.take(~near), position[~near]
        kinds = (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0) + 1
        sure = np.isin(_bits(found.value), _SURE_BITS) & ~np.isnan(low[~near])
        found = found.take(sure | (kinds[position] >= FEW_VALUES))
        _, code, counts = np.unique(found.value, return_inverse=True, return_counts=True)
        return found.take(counts[code] > 1)


def without(tensor: Tensor, codes: Readings, aggregate: Aggregate) -> Tensor:
    """The tensor as if these readings had not been sent."""
    if len(codes.row):
        tensor = tensor.copy(tensor.steps, np.arange(tensor.values.shape[1]), len(tensor.steps))
        _take_out(tensor, codes, aggregate)
    return tensor


def _take_out(tensor: Tensor, readings: Readings, aggregate: Aggregate) -> None:
    width = tensor.values.shape[1]
    order = np.argsort(readings.value)  # so that sums round alike
    cells, cell = np.unique((readings.row * width + readings.column)[order], return_inverse=True)
    row, column = np.divmod(cells, width)
    values, counts = tensor.values[row, column], tensor.counts[row, column].astype(np.int64)
    left, total = counts - np.bincount(cell), np.bincount(cell, readings.value[order])
    if aggregate in ("mean", "sum"):
        lost = np.abs(total) > 1e12  # the other readings were rounded away
        with np.errstate(all="ignore"):
            values = values - total if aggregate == "sum" else (values * counts - total) / left
    else:
        lost = np.bincount(cell, values[cell] == readings.value[order]) > 0
    gaps = lost | (left <= 0)
    tensor.write(row, column, np.where(gaps, np.nan, values), np.where(gaps, 0, left))
