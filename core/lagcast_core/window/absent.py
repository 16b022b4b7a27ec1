"""Infer which variables leave out their zeros, as tables of sales do."""

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.window.sheet import Sheet
from lagcast_core.window.tensor import Tensor, blocks

STEPS = 512
SERIES = 256  # of each variable
SMALL = 12  # a series' mean, up to which a zero now and then is to be expected
MANY_GAPS = 0.1


def zero_variables(sheet: Sheet, steps: Ints, series: Ints) -> Bools:
    """By variable code: whole counts, never zero, whose gaps lie mostly in series of small ones."""
    table, width = sheet.series, len(sheet.series.variables.names)
    variable = table.variable[series]
    share = SERIES / np.bincount(variable)[variable]
    series = series[table.locations.hashes[table.location[series]] < share * 2**32]
    variable = table.variable[series]
    # A look at the last rows settles nearly all other data.
    zero = np.bincount(variable, ~_are_counts(sheet.block(steps[-4:], series)), width) == 0
    steps, sums = steps[-STEPS:], np.zeros((6, width))
    turn = round(min(sheet.grid.cycles().values(), default=0))
    for some in blocks(series[zero[variable]], len(steps)):
        sums += [
            np.bincount(table.variable[some], each, width)
            for each in _signs(sheet.block(steps, some), turn)
        ]
    other, runs, broken, telling_gaps, gaps, slow = sums
    enough = (runs >= np.maximum(3, 1.5 * broken)) & (2 * telling_gaps >= gaps)
    return np.asarray((other == 0) & (enough | (slow > 0)))


def _signs(block: Tensor, turn: int) -> tuple[Bools | Ints, ...]:
    seen = block.counts > 0
    readings = seen.sum(axis=0)
    span = len(seen) - seen[::-1].argmax(axis=0) - seen.argmax(axis=0)
    gaps = np.where(readings > 0, span - readings, 0)
    # One long outage is no sign of left-out zeros, so count the runs too.
    runs = np.maximum((seen[:-1] & ~seen[1:]).sum(axis=0) - ~seen[-1], 0)
    total = np.where(seen, block.values.clip(0, 1e9), 0).sum(axis=0)
    telling = (total <= SMALL * readings) & (gaps >= MANY_GAPS * span)
    # Slow sellers settle it, also where most gaps are the closing days of busy ones.
    slow = (total <= 2 * readings) & (gaps >= readings) & (runs >= 5)
    slow |= (runs >= 3) & _closes_regularly(block, turn)
    return ~_are_counts(block), runs * telling, telling & (runs > 0), gaps * telling, gaps, slow


def _closes_regularly(block: Tensor, turn: int) -> Bools:
    """As noisy as counts are, and without rows at the same hours of each day, or weekdays."""
    gap = block.counts == 0
    gap &= np.logical_or.accumulate(~gap) & np.logical_or.accumulate(~gap[::-1])[::-1]
    recurs = (
        (gap[turn:] & gap[: len(gap) - turn]).sum(0) > 0.9 * gap[turn:].sum(0)
        if 0 < turn < len(gap)
        else False
    )
    values = np.where(block.counts > 0, block.values.clip(0, 1e9), np.nan)
    return np.asarray(
        recurs & (np.nansum(np.diff(values, 2, 0) ** 2, 0) >= 2 * np.nansum(values, 0))
    )


def _are_counts(block: Tensor) -> Bools:
    """Whole and never zero; negative only now and then, as returns are."""
    values, seen = block.values, block.counts > 0
    whole = (~seen | (values != 0) & (values == np.floor(values))).all(0)
    return np.asarray(whole & ((seen & (values < 0)).sum(0) <= 1 + 0.1 * seen.sum(0)))
