"""Infer which variables leave out their zeros, as tables of sales do.

There are two signs. Counts of slow sellers have many gaps but no written zeros. And a shop has no
rows at the same hours of each day, or on the same days of each week.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.rolling import RollingArray, blocks_of
from lagcast_core.window.series import SeriesIndex

_JUDGED_STEPS = 512  # the newest
_JUDGED_SERIES = 256  # of each variable, about
_SCREENING_STEPS = 32  # a first look at so few rules out nearly all other data
# Shares of a variable's readings, which allow for half units and refunds among counts.
_MAX_FRACTIONS, _MAX_NEGATIVE = 0.25, 0.25
_MAX_ZEROS = 0.02  # written zeros for each gap: a sale and its refund on one day make one
_SMALL = 12  # a series' mean, up to which a zero now and then is to be expected
_MANY_GAPS = 0.1  # of a series' steps
_RECURRING = 0.9  # the share of gaps that must have been gaps a cycle earlier too
_MIN_NOISE = 0.08  # of amounts that are not counts, against their size; gauges are smoother

_Figure = Ints | Floats | Bools  # one for each series, or its sum for each variable


class _Tallies(NamedTuple):
    """Counts of cells. A gap is an empty cell between a series' first and last reading."""

    readings: _Figure
    fractions: _Figure
    negative: _Figure
    zeros: _Figure
    gaps: _Figure


class _Evidence(NamedTuple):
    small: _Figure  # the series has a small mean and many gaps
    small_runs: _Figure  # the runs of gaps in such a series
    small_gaps: _Figure  # the gaps in such a series
    slow: _Figure  # the series is a slow seller: mostly gaps, with ones and twos between
    closing_gaps: _Figure  # the gaps in a series that closes regularly


def zero_variables(buffer: Buffer, steps: Ints, series: Ints) -> Bools:
    """By variable code: whether a step without a row is a zero, judged by some of these series."""
    index = buffer.series
    series, steps = _sampled(index, series), steps[-_JUDGED_STEPS:]
    cycles = [round(one) for one in buffer.grid.cycles().values() if 1.5 * one <= len(steps)]

    newest = buffer.block(steps[-max([_SCREENING_STEPS, *cycles[:2]]) :], series)
    first = _Tallies(*_by_variable(index, series, _tallies(newest)))
    possible = (2 * first.fractions <= first.readings) | (first.gaps >= _MANY_GAPS * first.readings)

    tallies = np.zeros((len(_Tallies._fields), len(possible)))
    evidence = np.zeros((len(_Evidence._fields), len(possible)))
    for some in blocks_of(series[possible[index.variable[series]]], len(steps)):
        block = buffer.block(steps, some)
        tallies += _by_variable(index, some, _tallies(block))
        evidence += _by_variable(index, some, _evidence(block, cycles))
    return _leave_out_zeros(_Tallies(*tallies), _Evidence(*evidence))


def _sampled(index: SeriesIndex, series: Ints) -> Ints:
    """Some of each variable's series, chosen by their hash so that every process takes the same."""
    variable = index.variable[series]
    share = _JUDGED_SERIES / np.bincount(variable)[variable]
    return series[index.locations.hashes[index.location[series]] < share * 2**32]


def _by_variable(index: SeriesIndex, series: Ints, figures: Sequence[_Figure]) -> Floats:
    """Figures x variables: each figure summed over a variable's series."""
    variable, count = index.variable[series], len(index.variables.names)
    return np.array([np.bincount(variable, figure, count) for figure in figures])


def _leave_out_zeros(tallies: _Tallies, evidence: _Evidence) -> Bools:
    """The verdict for each variable, from the sums over its series."""
    readings, fractions, negative, zeros, gaps = tallies
    small, small_runs, small_gaps, slow, closing_gaps = evidence
    are_amounts = (negative <= 1 + _MAX_NEGATIVE * readings) & (zeros <= _MAX_ZEROS * gaps)
    are_counts = fractions <= _MAX_FRACTIONS * readings
    # One long outage is no sign, so the gaps must come in several runs. Slow sellers settle it
    # also where most gaps are those of busy ones.
    gaps_in_small = (small_runs >= np.maximum(3, 1.5 * small)) & (2 * small_gaps >= gaps)
    sparse = are_counts & (gaps_in_small | (slow > 0))
    gaps_are_closings = (2 * closing_gaps >= gaps) & (gaps >= _MANY_GAPS * readings)
    closes = (closing_gaps > 0) & (are_counts | gaps_are_closings)
    return np.asarray(are_amounts & (sparse | closes))


def _gaps(block: RollingArray) -> Bools:
    """Mask of the empty cells between each series' first and last reading."""
    seen = block.counts > 0
    begun, goes_on = np.logical_or.accumulate(seen), np.logical_or.accumulate(seen[::-1])[::-1]
    return np.asarray(~seen & begun & goes_on)


def _tallies(block: RollingArray) -> _Tallies:
    seen, values = block.counts > 0, block.values
    return _Tallies(
        readings=seen.sum(0),
        fractions=(seen & (values != np.floor(values))).sum(0),
        negative=(seen & (values < 0)).sum(0),
        zeros=(seen & (values == 0)).sum(0),
        gaps=_gaps(block).sum(0),
    )


def _evidence(block: RollingArray, cycles: list[int]) -> _Evidence:
    seen, gap = block.counts > 0, _gaps(block)
    readings, gaps, runs = seen.sum(0), gap.sum(0), (gap[1:] & ~gap[:-1]).sum(0)
    total = np.where(seen, block.values.clip(0, 1e9), 0).sum(0)
    small = (total <= _SMALL * readings) & (gaps >= _MANY_GAPS * (readings + gaps)) & (runs > 0)
    slow = (total <= 2 * readings) & (gaps >= readings) & (runs >= 5)
    closes = _gaps_recur(seen, gap, cycles) & (runs >= 3)
    for column in np.flatnonzero(closes):
        closes[column] = _vary_like_sales(block.values[seen[:, column], column])
    return _Evidence(small, runs * small, gaps * small, slow, gaps * closes)


def _gaps_recur(seen: Bools, gap: Bools, cycles: list[int]) -> Bools:
    """By series: whether, for one of the cycles, nearly every gap was a gap a cycle earlier too."""
    recur, readings_so_far = np.zeros(seen.shape[1], bool), seen.cumsum(0, np.int16)
    for cycle in cycles:
        # That is trivially so deep in an outage. A gap counts only within a cycle of a reading.
        counted = gap[cycle:] & (readings_so_far[cycle:] > readings_so_far[:-cycle])
        recur |= (counted & gap[:-cycle]).sum(0) > _RECURRING * counted.sum(0)
    return recur


def _vary_like_sales(readings: Floats) -> bool:
    """Whether they jump from one to the next, and do not move smoothly as a gauge does."""
    if np.mean(readings < 0) > _MANY_GAPS:
        return False
    readings = readings.clip(0, 1e100)
    variance = np.mean(np.diff(readings, 2) ** 2) / 6  # of the noise around a smooth curve
    if np.mean(readings % 1 > 0) <= _MAX_FRACTIONS and 3 * variance >= readings.mean():
        return True  # a Poisson count's variance is its mean
    return bool(variance > (_MIN_NOISE * readings.mean()) ** 2)
