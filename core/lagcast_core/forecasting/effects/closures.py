"""Conditions under which a series has always been zero, as a shop's sales are when it is closed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.effects.signals import Condition, Extent, Occasions


class Closure(NamedTuple):
    signal: Condition
    value: float
    closes: Bools  # for each series of the fit, and then for any other


def closed(closures: Sequence[Closure], extent: Extent) -> Bools:
    """Rows x series"""
    found = np.zeros((len(extent.rows), len(extent.series)), bool)
    for signal, value, closes in closures:
        found |= (signal.raw(extent) == value) & closes[extent.source[extent.series]]
    return found


def find_closures(signals: Sequence[Condition], extent: Extent) -> tuple[Closure, ...]:
    """For the extent's series. Zeros that one condition explains are no evidence for the next."""
    values = extent.values
    zero, unexplained = values == 0, np.isfinite(values)
    if not zero.any():
        return ()
    conditions = [
        (signal, value, holds)
        for signal in signals
        for value in ((0.0, 1.0) if signal.is_flag else (0.0,))
        if (holds := signal.raw(extent) == value).any()
    ]
    closures = []
    for signal, value, holds in sorted(conditions, key=lambda one: -(one[2] & zero).sum()):
        times, zeros = ((cells & holds & unexplained).sum(0) for cells in (True, zero))
        others = (unexplained & ~holds).sum(0)
        sales = (unexplained & ~holds & ~zero).sum(0)
        # A series that is mostly zero anyway must be so far more often than that.
        spare = (1 - hp.CLOSED_SHARE) * times * sales / others.clip(1) - (times - zeros)
        always, surprise = spare >= 0, _surprise(zeros, others, sales)
        # Where it closes nearly all series, one that has seldom met it is taken to be like them.
        # An occasion was picked from thousands, so many series' coincidences add up to more.
        bar = hp.CLOSED_SURPRISE * (3 if isinstance(signal, Occasions) else 1)
        pooled = spare.sum() >= 0 and surprise.sum() > bar
        closes = always & (pooled | (surprise > hp.CLOSED_SURPRISE))
        if closes.any():
            unexplained &= ~(holds & closes)
            for_all = np.zeros(len(extent.source) + 1, bool)
            for_all[extent.series], for_all[-1] = closes, pooled
            closures.append(Closure(signal, value, for_all))
    return tuple(closures)


def _surprise(zeros: Ints, others: Ints, sales: Ints) -> Floats:
    """Minus the log of the chance that so many sales, shuffled, all fall on the other steps."""
    steps = zeros + others
    log_factorial = np.log(np.arange(steps.max() + 1).clip(1)).cumsum()
    surprise: Floats = log_factorial[steps] - log_factorial[steps - sales]
    surprise -= log_factorial[others] - log_factorial[others - sales]
    return surprise
