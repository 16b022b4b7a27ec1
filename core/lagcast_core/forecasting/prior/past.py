"""Each series' past as seen from an origin: standardised, and without outliers.

Standard values are in units of the series' mean step, measured from its present level, so nothing
after this depends on the user's units. Arrays have the N origins on their last axis.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.moments import latest_rows
from lagcast_core.forecasting.outliers import RECENT_STEPS, Fences, find_fences, older_extremes
from lagcast_core.forecasting.prior.statistics import quantiles
from lagcast_core.forecasting.prior.table import ValueTable

FEW_READINGS = 12  # fewer equal readings do not prove a constant
LARGEST = 1e5  # a standard value further away is out of sight
SAMPLED_STEPS = 4096  # how far back the sample of the longer past reaches
# Multiples of the golden ratio fall evenly on the phases of any season.
_SAMPLE = np.sort(np.arange(1, 65) * 0.6180339887 % 1)[:, None]
_SHORTEST_WINDOW = 24
_LEVEL_STEPS = 5  # the present level is the median of these
_TRIMMED = 0.02  # the share of steps on each side that the scale does not take in full
_UNPROVEN = 0.1  # the scale of a few equal readings, as a share of their value
_FARTHEST_ZERO = 1e3

# Given some of the N origins, says which of them saw other series jump at the same step.
JumpIsShared = Callable[[Ints], Bools]


class Reader(NamedTuple):
    """Reads standard values. Each array has one entry an origin, or one for all."""

    origin: Ints  # the row
    region: Ints
    cell: Ints  # the origin's index in the table's cells
    centre: Floats
    gain: Floats
    low: Floats  # the outlier fences, as standard values
    high: Floats

    def read(self, table: ValueTable, lags: Ints) -> tuple[Floats, Floats]:
        """The values so many steps before the origin, with 0 for gaps, and 1 for each reading."""
        raw = table.cells.take(self.cell - lags * table.values.shape[1], mode="clip")
        raw -= self.centre
        raw *= self.gain
        values = raw.astype(np.float32)
        held = np.fmax(values, self.low)
        np.fmin(held, self.high, out=held)
        seen = (held == values).astype(np.float32)
        held *= seen
        return held, seen

    def day_off(self, table: ValueTable, lags: Ints) -> Bools:
        days_off = table.clock.day_off
        cell: Ints = (self.origin - lags) * days_off.shape[1] + self.region
        return days_off.take(cell, mode="clip")


class Past:
    """An origin without a usable reading moves back by `skipped` steps, to one that has."""

    def __init__(
        self, table: ValueTable, series: Ints, origins: Ints, jump_is_shared: JumpIsShared
    ) -> None:
        self.table, self._series = table, series
        self._origins, first = _reading_rows(table.values, series, origins)
        steps = np.clip((self._origins - first).max() + 1, _SHORTEST_WINDOW, RECENT_STEPS)
        self.lags = np.arange(steps)[:, None]
        older = older_extremes(table.values, series, self._origins)
        recent, fences = self._without_outliers(older, jump_is_shared)
        self.skipped = shared_if_equal(origins - self._origins)
        self.age = (self._origins - first + 1).clip(1)

        missing = np.isnan(recent)
        self.readings = len(recent) - _count(missing)
        self.was_read = (~missing).astype(np.float32)
        _fill_gaps(recent, missing)
        # Now only steps before the first reading are missing.
        self.length = (len(recent) - _count(np.isnan(recent))).clip(1)
        self.seen = (self.lags < self.length).astype(np.float32)
        self.sample_lags = (_SAMPLE * shared_if_equal(self.age.clip(max=SAMPLED_STEPS))).astype(int)
        sample = self._raw(self.sample_lags)
        sample[fences.exclude(sample)] = np.nan

        self.whole = ~(recent[:_SHORTEST_WINDOW] > np.floor(recent[:_SHORTEST_WINDOW])).any(0)
        lowest = np.fmin(np.fmin.reduce(recent), np.fmin.reduce(sample))
        self.non_negative, self.stops_at_zero = lowest >= 0, lowest == 0
        self.is_zero = (recent == 0).astype(np.float32)
        newest = np.nan_to_num(recent[:_LEVEL_STEPS])
        self.centre = quantiles(newest, self.seen[:_LEVEL_STEPS], [0.5])[0]
        recent -= self.centre
        older[fences.exclude(older)] = np.nan
        self._standardise(recent, sample - self.centre, older - self.centre)

        low, high = (self._standard(bound).clip(-LARGEST, LARGEST) for bound in fences)
        self.zero = self._standard(np.zeros(1)).clip(-LARGEST, LARGEST)
        # What growth is a multiple of. Far from it, or with no such floor, growth is linear.
        self.floor = np.where(self.non_negative, self.zero.clip(-_FARTHEST_ZERO), -_FARTHEST_ZERO)
        self.reader = Reader(
            shared_if_equal(self._origins),
            shared_if_equal(table.region[series]),
            self._cells(),
            self.centre,
            self._gain,
            low,
            high,
        )

    def _without_outliers(
        self, older: Floats, jump_is_shared: JumpIsShared
    ) -> tuple[Floats, Fences]:
        """One far reading at the origin is skipped, unless other series jumped too."""
        recent = self._raw(self.lags)
        fences = find_fences(recent, older)
        self.shared_jump = np.zeros(len(self._series), bool)
        if len(jumped := np.flatnonzero(fences.exclude(recent[0]))):
            self.shared_jump[jumped] = trusted = jump_is_shared(jumped)
            again = find_fences(recent[:, jumped], older[..., jumped], trusted)
            fences.low[jumped], fences.high[jumped] = again
            usable = ~(again.exclude(recent[:, jumped]) | np.isnan(recent[:, jumped]))
            self._origins[jumped] -= usable.argmax(0)
            recent = self._raw(self.lags)
        recent[fences.exclude(recent)] = np.nan
        return recent, fences

    def _standardise(self, recent: Floats, sample: Floats, older: Floats) -> None:
        """From centred values. Sets the scale, and the recent values and steps in units of it."""
        size = np.nan_to_num(np.fmax(np.fmax.reduce(recent), -np.fmin.reduce(recent)))
        values = (recent * _inverse(size)).astype(np.float32)  # within 1, so it cannot overflow
        np.fmax(values, -1, out=values)
        values *= self.seen
        steps, stepped = values[:-1] - values[1:], self.seen[1:]
        steps *= stepped
        levels = [_TRIMMED, 0.1, 0.25, 0.5, 0.75, 0.9, 1 - _TRIMMED]
        step_quantiles = quantiles(steps, stepped, levels)
        limit = np.maximum(-step_quantiles[0], step_quantiles[-1])
        sizes = np.minimum(np.abs(steps), np.where(limit > 0, limit, 1))
        scale = size * sizes.sum(0) / (self.length - 1).clip(1)
        if not (scale > 0).all():  # at rest of late, so how it moved before will have to do
            before = np.abs(np.vstack([sample, *older]))
            scale = np.where(scale > 0, scale, np.nan_to_num(np.fmax.reduce(before)) / 100)
        self.constant = ~(scale > 0)
        unproven = _UNPROVEN * np.abs(self.centre) * (self.readings < FEW_READINGS)
        self.scale = np.where(self.constant, unproven, scale)
        self._gain = _inverse(self.scale)

        factor = (size * self._gain).clip(max=1e30).astype(np.float32)
        self.values, self.steps, self.step_quantiles = (
            (part * factor).clip(-LARGEST, LARGEST) for part in (values, steps, step_quantiles)
        )

    def _standard(self, values: Floats) -> Floats:
        standard: Floats = (values - self.centre) * self._gain
        return standard.astype(np.float32)

    def _cells(self) -> Ints:
        cells: Ints = 1 + self._origins * self.table.values.shape[1] + self._series
        return cells

    def _raw(self, lags: Ints) -> Floats:
        cells: Ints = self._cells() - lags * self.table.values.shape[1]
        return self.table.cells.take(cells, mode="clip")


def _reading_rows(values: Floats, series: Ints, origins: Ints) -> tuple[Ints, Ints]:
    """For each origin, its series' newest row with a reading, and its first."""
    newest, first = origins.copy(), np.zeros(values.shape[1], np.int64)
    late = np.flatnonzero(np.isnan(values[0]))
    first[late] = np.isnan(values[:, late]).argmin(0)
    if len(silent := np.flatnonzero(np.isnan(values[origins, series]))):
        distinct, column = np.unique(series[silent], return_inverse=True)
        newest[silent] = latest_rows(np.isnan(values[:, distinct]))[origins[silent], column]
    return newest, first[series]


def _fill_gaps(recent: Floats, missing: Bools) -> None:
    """Each gap takes the reading before it, in place."""
    if len(holed := np.flatnonzero((missing[:-1] > missing[1:]).any(0))):
        source = len(recent) - 1 - latest_rows(missing[::-1, holed])[::-1]
        recent[:, holed] = recent[source, holed]


def _inverse(values: Floats) -> Floats:
    return 1 / np.where(values > np.finfo(np.float64).tiny, values, 1)


def shared_if_equal(values: Any) -> Any:
    """One column for all if they are equal, so that what is computed from it is computed once."""
    return values[..., :1] if (values == values[..., :1]).all() else values


def _count(flags: Bools) -> Ints:
    counts: Ints = np.add.reduce(flags.view(np.uint8), 0, np.int16)
    return counts
