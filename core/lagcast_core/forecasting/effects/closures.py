"""Conditions under which a series has always been zero, as a shop's sales are when it is closed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.effects.signals import Condition, Extent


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
        otherwise = ((zero & unexplained).sum(0) - zeros + 1) / (unexplained.sum(0) - times + 2)
        always, surprise = zeros >= hp.CLOSED_SHARE * times, zeros * -np.log(otherwise)
        # Where it closes nearly all series, one that has seldom met it is taken to be like them.
        pooled = (
            zeros.sum() >= hp.CLOSED_SHARE * times.sum() and surprise.sum() > hp.CLOSED_SURPRISE
        )
        closes = always & (pooled | (surprise > hp.CLOSED_SURPRISE))
        if closes.any():
            unexplained &= ~(holds & closes)
            for_all = np.zeros(len(extent.source) + 1, bool)
            for_all[extent.series], for_all[-1] = closes, pooled
            closures.append(Closure(signal, value, for_all))
    return tuple(closures)
