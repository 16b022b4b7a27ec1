"""Each group of series as one series: the sum's quantiles, and how its errors go from step to step.

Errors add up as vectors, so a sum's variance takes one pass over its series and no sampling. A
series' quantiles are a straight line in the normal score, plus a bend: its skew and its tails. A
sum keeps the bends as far as its series move together, or one of them outweighs the rest.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.distribution.dependence import Errors, Shares, draw_scores, length
from lagcast_core.forecasting.distribution.quantiles import (
    MEAN_WEIGHTS,
    MEDIAN,
    SCORES,
    Distribution,
    deviation,
    knots_of,
)
from lagcast_core.forecasting.moments import ratio

_BIAS = 0.005  # the share of variance that all series have in common, if only as the model errs
_WEIGHTS = MEAN_WEIGHTS / (MEAN_WEIGHTS @ SCORES**2)  # by which a standard normal's variance is 1
_TAIL_REACH = 4  # standard deviations
_SCORES = SCORES[:, None, None]
# The power of the group's unit that each sum is counted in. The others are in the user's units.
_POWERS = dict.fromkeys(("centre", "slope", "sized_slope", "bend", "vectors"), 1)
_POWERS |= {"slope_squared": 2, "bend_variance": 2, "weighted_bend": 3}


class Sums(NamedTuple):
    """Over the series of each of G groups, which are the last axis.

    What is squared or cubed is counted in the group's own `unit`, so that it cannot overflow.
    """

    series: Floats
    lowest: Floats
    highest: Floats
    broken: Floats  # how many take values that are not whole
    spike: Floats
    mean: Floats  # H x G, as are the next six
    centre: Floats  # the mean of the quantiles
    slope: Floats
    slope_squared: Floats
    bend_variance: Floats
    size: Floats  # of past errors, where that is known
    sized_slope: Floats  # of the same series
    knots: Floats  # LEVELS x H x G, as are the next two
    bend: Floats
    weighted_bend: Floats  # by variance
    cycles: Floats  # cycles x H x G
    vectors: Floats  # ORIGINS x H x G, each times its slope
    unit: Floats  # G: a power of two, by which dividing loses no digit

    @classmethod
    def of(cls, each: Distribution, errors: Errors, starts: Ints) -> "Sums":
        """The groups begin at those `starts` among the series."""
        count = len(each.whole)
        group = np.searchsorted(starts, np.arange(count), "right") - 1
        extreme = np.maximum.reduceat(np.abs(each.knots[[0, -1]]).max((0, 1)), starts)
        unit = np.ldexp(0.5, np.frexp(extreme)[1])
        bend = _with_seen_tails(each.limited(each.knots) / unit[group], errors.size / unit[group])
        centre = np.tensordot(MEAN_WEIGHTS, bend, 1)
        bend -= centre
        slope = np.tensordot(_WEIGHTS * SCORES, bend, 1)
        bend -= slope * _SCORES
        bend_variance = _variance(bend)
        parts = (
            *(np.ones(count), each.lowest, each.highest, ~each.whole, errors.spike),
            *(each.mean, centre, slope, slope**2, bend_variance),
            *(errors.size, slope * (errors.size > 0)),
            *(each.knots, bend, bend * (slope**2 + bend_variance), errors.cycles),
        )
        largest = np.maximum.reduceat(slope, starts, -1)  # a unit in which single precision will do
        weights = np.zeros((*slope.shape, len(starts)), np.float32)
        weights[:, np.arange(count), group] = ratio(slope, largest[:, group])
        vectors = (errors.vectors.swapaxes(0, 1) @ weights).swapaxes(0, 1) * largest
        sums = (np.add.reduceat(part, starts, -1, float) for part in parts)
        return cls._make([*sums, vectors, unit])

    def add_to_first(self, earlier: "Sums") -> None:
        """Add, in place, the earlier series of the first group."""
        unit = np.maximum(self.unit[:1], earlier.unit)
        for name, part, other in zip(self._fields[:-1], self, earlier, strict=False):
            power = _POWERS.get(name, 0)
            part[..., :1] *= (self.unit[:1] / unit) ** power
            part[..., :1] += other * (earlier.unit / unit) ** power
        self.unit[:1] = unit

    def take(self, groups: slice) -> "Sums":
        return Sums._make(part[..., groups] for part in self)

    def pooled(self, apart: float) -> tuple[Distribution, Errors]:
        along, alone = length(self.vectors), self.series == 1
        own, pairs = self.slope_squared, self.slope**2 - self.slope_squared
        shared = (1 - _BIAS) * (1 - apart) * (along**2 - own) + _BIAS * pairs
        together = ratio(shared, pairs).clip(0, 1)  # the mean correlation of two series
        bent = together**2 * _variance(self.bend) + (1 - together**2) * self.bend_variance
        variance = (own + shared).clip(0) + bent
        own_bend = ratio(self.weighted_bend, np.maximum(variance, own + self.bend_variance))
        bend = together * self.bend + (1 - together) * own_bend
        slope = np.sqrt((variance - _variance(bend)).clip(0))
        knots = np.maximum.accumulate(self.centre + slope * _SCORES + bend) * self.unit
        size = np.where(self.sized_slope > 0, self.size * ratio(slope, self.sized_slope), self.size)
        bias = ratio(_BIAS * pairs, own + shared).clip(0, 1)
        vectors = ratio(self.vectors, along).astype(np.float32)
        return (
            Distribution(
                self.mean,
                np.where(alone, self.knots, knots),
                self.lowest,
                self.highest,
                self.broken == 0,
            ),
            Errors(vectors, size, bias, self.spike, self.cycles),
        )


def whole_groups(parts: Iterable[tuple[slice, Sums]], owner: Ints) -> Iterator[Sums]:
    """`parts` are of the series in order, and `owner` their groups, which may span several."""
    begun: Sums | None = None
    for these, sums in parts:
        stop = these.stop
        if begun:
            sums.add_to_first(begun)
        begun = None
        if stop < len(owner) and owner[stop] == owner[stop - 1]:
            begun, sums = sums.take(slice(-1, None)), sums.take(slice(-1))
        if len(sums.series):
            yield sums


def add_steps(sums: Sums, shares: Shares, adding: Floats, draws: int) -> Distribution:
    """`adding` is rows x H weights. A row of several steps takes sample paths."""
    each, errors = sums.pooled(shares.apart)
    steps = adding.sum(1, keepdims=True)
    if ((adding > 0).sum(1) <= 1).all() and np.isin(steps, (0, 1)).all():
        knots = each.knots[:, adding.argmax(1)] * steps
    else:
        paths = draw_scores(each.knots, errors, shares.lasting, draws)
        knots = np.concatenate(
            [knots_of(adding @ each[block].draw(scores)) for block, scores in paths], -1
        )
    lowest, highest = (np.where(steps > 0, end, 0) * steps for end in (each.lowest, each.highest))
    return Distribution(
        (adding @ each.mean).clip(lowest, highest), knots, lowest, highest, each.whole
    )


def _with_seen_tails(knots: Floats, size: Floats) -> Floats:
    """In place. A series' outermost quantiles allow for accidents that it has never had.

    Counted as variance, those would widen the middle of a sum, in which they are as rare. They
    count as far as past errors, of this `size`, outweigh the 80% interval, as a rare sale's do.
    """
    middle = deviation(knots)
    reach = _TAIL_REACH * np.maximum(middle, ratio(size**2, middle))
    reach = np.where((middle > 0) & (size > 0), reach, np.inf)
    knots[0] = knots[0].clip(knots[MEDIAN] - reach).clip(max=knots[1])
    knots[-1] = knots[-1].clip(max=knots[MEDIAN] + reach).clip(knots[-2])
    return knots


def _variance(values: Floats) -> Floats:
    """Of quantiles whose mean is zero."""
    return np.tensordot(_WEIGHTS, values**2, 1)
