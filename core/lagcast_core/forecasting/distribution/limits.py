"""What values a series can take at all: from stated bounds, and from what it has always done."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import LEAST_READINGS, Context
from lagcast_core.forecasting.distribution.conditioning import Known
from lagcast_core.forecasting.distribution.quantiles import MEAN_WEIGHTS, Distribution, Marginals
from lagcast_core.forecasting.moments import blocks, carried_forward, mean_of, spaced

_ROWS = 2000
_RUNNING_TOTAL = 100  # readings without a fall
_STUCK = 24  # equal readings


class Limits(NamedTuple):
    """For S series."""

    lowest: Floats
    highest: Floats
    natural: Floats  # the floor that the mean already allows for
    negligible: Floats  # a quantile between zero and this is zero, as a dry day's rain is
    whole: Bools
    rising: Bools
    angle: Bools

    def allowing(self, series: Ints, known: Known) -> "Limits":
        """What is known or assumed of these series is possible."""
        distinct, column = np.unique(series, return_inverse=True)
        owner = np.searchsorted(distinct, known.series)
        least, most = np.full(len(distinct), np.inf), np.full(len(distinct), -np.inf)
        np.minimum.at(least, owner, known.value)
        np.maximum.at(most, owner, known.value)
        broken = np.bincount(owner, known.value % 1, len(distinct)) > 0
        return self._replace(
            lowest=np.minimum(self.lowest, least[column]),
            highest=np.maximum(self.highest, most[column]),
            whole=self.whole & ~broken[column],
            rising=self.rising & np.isinf(least[column]),
        )

    def lasting(self, series: Ints) -> "Limits":
        """Of some of the series, without what holds only from the newest origin."""
        some = Limits._make(each[series] for each in self)
        passing, never = some.rising | (some.lowest == some.highest), np.zeros(len(series), bool)
        return some._replace(
            lowest=np.where(passing, some.natural, some.lowest),
            highest=np.where(passing, np.inf, some.highest),
            rising=never,
            angle=never,
        )

    def apply(self, marginals: Marginals) -> Distribution:
        mean, knots, _ = marginals
        cut = knots.clip(self.lowest, self.highest) - knots.clip(
            np.minimum(self.natural, self.lowest)
        )
        mean = (mean + np.tensordot(MEAN_WEIGHTS, cut, 1)).clip(self.lowest, self.highest) + 0.0
        if self.negligible.any():
            knots = np.where((knots > 0) & (knots < self.negligible), 0, knots)
        if self.rising.any():
            mean, knots = (
                np.where(self.rising, np.maximum.accumulate(x, -2), x) for x in (mean, knots)
            )
        turn = 360 * (self.angle & (mean < 0))
        return Distribution(mean + turn, knots + turn, self.lowest, self.highest, self.whole)


def find_limits(context: Context, series: Ints, rows: int | None = None) -> Limits:
    """As the first so many rows show them, or all."""
    recent = context.values[:rows][-_ROWS:]
    parts = [
        _habits(recent.take(series[block], 1))
        for block in blocks(len(series) or 1, 1 + 2**20 // len(recent))
    ]
    lowest, highest, natural, *habits = map(np.concatenate, zip(*parts, strict=True))
    angle = context.angles[series]
    if (bounds := context.history.bounds) is not None:
        low, high = np.where(angle, [[-np.inf], [np.inf]], bounds[context.ids.variable[series]].T)
        lowest = np.where(np.isfinite(low) & (lowest == natural), low, lowest).clip(low, high)
        highest = highest.clip(low, high)
    return Limits._make([lowest, highest, natural, *habits, angle])


def _habits(values: Floats) -> tuple[Floats, Floats, Floats, Floats, Bools, Bools]:
    count, least = (~np.isnan(values)).sum(0), np.fmin.reduce(values)
    held = carried_forward(values)
    last, change = held[-1], np.diff(held, axis=0)
    whole = ~(values > np.floor(values)).any(0) & (count >= LEAST_READINGS)

    # What falls in a straight line to a new low, as a temperature may, need not stop at zero.
    mean, newest = mean_of(values), mean_of(held[-1 - len(held) // 10 :])
    falling = (
        (least > 0)
        & (newest - least < 0.2 * (mean - least))
        & (np.fmax.reduce(values) - mean < 1.5 * (mean - least))
    )
    natural = np.where((least >= 0) & ~(falling & (count >= LEAST_READINGS)), 0, -np.inf)
    rising = (
        (count >= _RUNNING_TOTAL) & ~(change < 0).any(0) & ((change > 0).sum(0) >= LEAST_READINGS)
    )

    # A sensor that repeats a value is stuck, unless it has rested before.
    repeats = values[1:] == values[:-1]
    stuck = (repeats[-_STUCK:].sum(0) == _STUCK) & (last != 0) & ~rising
    stuck &= (repeats & (values[1:] != last)).sum(0) <= 0.2 * (np.abs(change) > 0).sum(0)
    stuck &= ((change != 0) & (held[1:] == last)).sum(0) <= 1
    # Output that has always run into the same ceiling, as a turbine's does, stays under it.
    most = np.fmax.reduce(values)
    middle = np.sort(held[spaced(len(held), 33)], 0)[min(len(held), 33) // 2]
    full = values >= most - 0.015 * np.fmin(most - least, 4 * (most - middle))
    capped = (
        (full.sum(0) >= np.maximum(0.02 * count, 3))
        & full[: len(full) // 2].any(0)
        & ~(whole & (most - least < 20))
    )
    ceiling = np.where(capped & (count >= _RUNNING_TOTAL) & (most > least), most, np.inf)
    smallest = np.min(values, 0, initial=np.inf, where=values > 0)
    return (
        np.where(rising | stuck, last, natural),
        np.where(stuck, last, ceiling),
        natural,
        np.where((least == 0) & (most > 0), smallest / 10, 0),
        whole,
        rising,
    )
