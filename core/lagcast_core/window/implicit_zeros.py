"""Infers which variables leave out their zeros, as tables of sales do.

There are two signs. Counts of slow sellers have many gaps but no written zeros. And a shop has no
rows at the same hours of each day, or on the same days of each week.
"""

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.rolling import RollingArray, blocks_of

STEPS = 512  # the newest, which decide
SERIES = 256  # of each variable
_SCREENING_STEPS = 32  # steps, which rule out nearly all other data
# Shares of a variable's readings, which allow for half units and refunds among counts.
_MAX_FRACTIONS, _MAX_NEGATIVE = 0.25, 0.25
_MAX_ZEROS = 0.02  # for each gap: a sale and its refund on one day are written as zero
_SMALL = 12  # a series' mean, up to which a zero now and then is to be expected
_MANY_GAPS = 0.1  # of a series' steps
_RECURRING = 0.9  # the share of gaps that must have been gaps a cycle earlier too
_MIN_NOISE = 0.08  # of amounts that are not counts, against their size; gauges are smoother


def zero_variables(buffer: Buffer, steps: Ints, series: Ints) -> Bools:
    """By variable code: whether a step without a row is a zero, judged by some of these series."""
    index, width = buffer.series, len(buffer.series.variables.names)
    variable = index.variable[series]
    share = SERIES / np.bincount(variable)[variable]
    series = series[index.locations.hashes[index.location[series]] < share * 2**32]
    steps = steps[-STEPS:]
    cycles = [round(one) for one in buffer.grid.cycles().values() if 1.5 * one <= len(steps)]

    def by_variable(some: Ints, figures: list[Ints | Bools]) -> Floats:
        return np.array([np.bincount(index.variable[some], each, width) for each in figures])

    newest = buffer.block(steps[-max(_SCREENING_STEPS, *cycles[:2], 0) :], series)
    readings, fractions, _, _, gaps = by_variable(series, _tallies(newest))
    possible = (2 * fractions <= readings) | (gaps >= _MANY_GAPS * readings)
    sums = np.zeros((10, width))
    for some in blocks_of(series[possible[index.variable[series]]], len(steps)):
        block = buffer.block(steps, some)
        sums += by_variable(some, [*_tallies(block), *_evidence(block, cycles)])

    readings, fractions, negative, zeros, gaps, small, runs, small_gaps, slow, closed = sums
    amounts = (negative <= 1 + _MAX_NEGATIVE * readings) & (zeros <= _MAX_ZEROS * gaps)
    counts = fractions <= _MAX_FRACTIONS * readings
    # One long outage is no sign, so the gaps must come in several runs. Slow sellers settle it
    # also where most gaps are those of busy ones.
    sparse = (runs >= np.maximum(3, 1.5 * small)) & (2 * small_gaps >= gaps) | (slow > 0)
    closes = (closed > 0) & (counts | (2 * closed >= gaps) & (gaps >= _MANY_GAPS * readings))
    return np.asarray(amounts & (counts & sparse | closes))


def _gaps(block: RollingArray) -> Bools:
    """The empty cells between each series' first and last reading."""
    seen = block.counts > 0
    begun, goes_on = np.logical_or.accumulate(seen), np.logical_or.accumulate(seen[::-1])[::-1]
    return np.asarray(~seen & begun & goes_on)


def _tallies(block: RollingArray) -> list[Ints | Bools]:
    """By series: its readings; those that are fractions, negative and zero; and its gaps."""
    seen, values = block.counts > 0, block.values
    kinds = seen, seen & (values != np.floor(values)), seen & (values < 0), seen & (values == 0)
    return [cells.sum(0) for cells in (*kinds, _gaps(block))]


def _evidence(block: RollingArray, cycles: list[int]) -> list[Ints | Bools]:
    """Five figures for each series.

    Whether it is small and has many gaps; if so, its runs of gaps and their steps; whether it is a
    slow seller; and the steps of its gaps if it closes regularly.
    """
    seen, gap = block.counts > 0, _gaps(block)
    readings, gaps, runs = seen.sum(0), gap.sum(0), (gap[1:] & ~gap[:-1]).sum(0)
    total = np.where(seen, block.values.clip(0, 1e9), 0).sum(0)
    small = (total <= _SMALL * readings) & (gaps >= _MANY_GAPS * (readings + gaps)) & (runs > 0)
    slow = (total <= 2 * readings) & (gaps >= readings) & (runs >= 5)
    closing = np.zeros(len(runs), bool)
    so_far = seen.cumsum(0, np.int16)
    for cycle in cycles:
        # Deep in an outage, every gap was one a cycle earlier too.
        telling = gap[cycle:] & (so_far[cycle:] > so_far[:-cycle])
        closing |= (telling & gap[:-cycle]).sum(0) > _RECURRING * telling.sum(0)
    closing &= runs >= 3
    for column in np.flatnonzero(closing):
        closing[column] = _are_amounts(block.values[seen[:, column], column])
    return [small, runs * small, gaps * small, slow, gaps * closing]


def _are_amounts(readings: Floats) -> bool:
    """Whether they vary from one to the next as sales do, and not smoothly as a gauge does."""
    if np.mean(readings < 0) > _MANY_GAPS:
        return False
    readings = readings.clip(0, 1e100)
    variance = np.mean(np.diff(readings, 2) ** 2) / 6  # of the noise around a smooth curve
    if np.mean(readings % 1 > 0) <= _MAX_FRACTIONS and 3 * variance >= readings.mean():
        return True  # a Poisson count's variance is its mean
    return bool(variance > (_MIN_NOISE * readings.mean()) ** 2)
