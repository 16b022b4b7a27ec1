"""Turn rows into cells: one value for each step and series that has readings."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.observations import Observations, rising_order
from lagcast_core.window.rolling import Counts
from lagcast_core.window.rules import Aggregate, Rules

_MAX_COUNT = np.iinfo(np.uint16).max
_MAX_FLOAT = np.finfo(np.float64).max


def split_inputs(rows: Observations, rules: Rules) -> tuple[Observations, Observations]:
    """The rows to forecast and the rows known ahead, each ordered."""
    return ordered_readings(rows, rules), ordered_inputs(rows, rules)


def readings_of(rows: Observations, rules: Rules) -> Observations:
    """The rows to forecast: all but those of the variables known ahead."""
    if set(rows.variables).isdisjoint(rules.known_ahead):
        return rows
    return rows.take(~rows.matches(variables=rules.known_ahead))


def ordered_readings(rows: Observations, rules: Rules) -> Observations:
    """The rows to forecast, in one order however they arrived, so that their sums round alike."""
    return readings_of(rows, rules).ordered(keep_repeats=rules.events, by_value=True)


def ordered_inputs(rows: Observations, rules: Rules) -> Observations:
    """The rows known ahead. They are never events, so the last one sent wins."""
    if set(rows.variables).isdisjoint(rules.known_ahead):
        return Observations.empty(rows.clock)
    return rows.take(rows.matches(variables=rules.known_ahead)).ordered()


def run_starts(values: Ints) -> Ints:
    """The index at which each run of equal values begins."""
    return np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])


@dataclass(frozen=True)
class SparseCells:
    """Cells in order of step: `steps[i]` has the next `sizes[i]` entries of the other arrays."""

    steps: Ints
    sizes: Ints
    series: Ints
    values: Floats
    counts: Counts  # of readings

    def __len__(self) -> int:
        return len(self.series)

    @classmethod
    def of(cls, step: Ints, series: Ints, values: Floats, counts: Counts) -> "SparseCells":
        """Build them from the step of each cell. The steps must rise."""
        starts = run_starts(step)
        sizes = np.diff(starts, append=len(step))
        return cls(step[starts], sizes, series.astype(np.int32, copy=False), values, counts)

    @classmethod
    def join(cls, parts: list["SparseCells"]) -> "SparseCells":
        columns = zip(*((c.step, c.series, c.values, c.counts) for c in parts), strict=True)
        step, series, values, counts = map(np.concatenate, columns)
        order = np.argsort(step, kind="stable")
        return cls.of(step[order], series[order], values[order], counts[order])

    @property
    def step(self) -> Ints:
        """The step of each cell."""
        return self.steps.repeat(self.sizes)

    @property
    def readings(self) -> Ints:
        """The number of readings in each of `steps`."""
        return np.add.reduceat(self.counts, self.sizes.cumsum() - self.sizes, dtype=np.int64)

    def within(self, chosen: Bools) -> "SparseCells":
        """The cells of the chosen `steps`."""
        if chosen.all():
            return self
        keep = chosen.repeat(self.sizes)
        cells = self.series[keep], self.values[keep], self.counts[keep]
        return SparseCells(self.steps[chosen], self.sizes[chosen], *cells)


class BinnedRows(NamedTuple):
    """Entries in time order. Each is one row, or the aggregate of a series' rows in a step."""

    step: Ints
    series: Ints
    total: Floats  # the value, or the aggregate of the values
    readings: Ints  # how many the entry stands for

    @classmethod
    def empty(cls) -> "BinnedRows":
        no_ints = np.zeros(0, np.int64)
        return cls(no_ints, no_ints, np.zeros(0), no_ints)

    @classmethod
    def join(cls, parts: list["BinnedRows"]) -> "BinnedRows":
        return cls._make(map(np.concatenate, zip(*parts or [cls.empty()], strict=True)))

    def take(self, keep: Bools) -> "BinnedRows":
        return BinnedRows(self.step[keep], self.series[keep], self.total[keep], self.readings[keep])


def aggregate_by_step(
    chunks: Iterable[BinnedRows],
    aggregate: Aggregate,
    overlap: int,
    only_last: Callable[[Ints], Bools] | None = None,
) -> Iterator[BinnedRows]:
    """Reduce chunks in time order to one entry for each step and series.

    A chunk may reach back `overlap` steps into the one before. For a mean an entry holds the sum.
    One that spans chunks is added up row by row, so its digits do not depend on the cuts.
    `only_last` masks the series whose last row alone counts.
    """
    held: BinnedRows | None = None
    for chunk in chunks:
        if held is not None:
            done = held.step < chunk.step.min() - overlap
            if done.all():
                yield held
            else:
                yield held.take(done)
                chunk = BinnedRows.join([held.take(~done), chunk])
        held = _aggregated(chunk, aggregate, only_last)
    if held is not None:
        yield held


def _aggregated(
    rows: BinnedRows, aggregate: Aggregate, only_last: Callable[[Ints], Bools] | None
) -> BinnedRows:
    step, series = rows.step, rows.series
    if ((step[1:] > step[:-1]) | ((step[1:] == step[:-1]) & (series[1:] > series[:-1]))).all():
        return rows  # they are in order, and each cell has one
    order = rising_order(step, series)
    if only_last:
        followed = np.append((np.diff(step[order]) == 0) & (np.diff(series[order]) == 0), False)
        order = order[~(followed & only_last(series[order]))]
    step, series, values = step[order], series[order], rows.total[order]
    new = np.append(True, (step[1:] != step[:-1]) | (series[1:] != series[:-1]))
    starts = np.flatnonzero(new)
    if aggregate == "last":
        totals = values[np.append(starts[1:], len(values)) - 1]
    elif aggregate in ("min", "max"):
        totals = (np.minimum if aggregate == "min" else np.maximum).reduceat(values, starts)
    else:  # `reduceat` would add in pairs, so the digits would depend on the cuts
        totals = np.bincount(new.cumsum() - 1, values)
    return BinnedRows(step[new], series[new], totals, np.add.reduceat(rows.readings[order], starts))


def to_cells(entries: BinnedRows, aggregate: Aggregate) -> SparseCells:
    """Finish aggregated entries: for a mean, the sum is divided here."""
    # All cells of a new window are held at once, so counts of 1 are a view that takes no memory.
    values, counts = entries.total, np.broadcast_to(np.uint16(1), len(entries.step))
    if (entries.readings > 1).any():
        values = values / entries.readings if aggregate == "mean" else values
        counts = np.minimum(entries.readings, _MAX_COUNT).astype(np.uint16)
    values = values.clip(-_MAX_FLOAT, _MAX_FLOAT)  # a sum may have overflowed
    return SparseCells.of(entries.step, entries.series, values, counts)
