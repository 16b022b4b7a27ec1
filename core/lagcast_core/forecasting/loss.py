"""What the weights and the habits are fitted by: the pinball loss of past forecasts."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.moments import ratio, root


def scorable(
    context: Context, outcome: Floats, series: Ints, width: Floats, settled: Floats
) -> Bools:
    """Which cells count: the outcome is sane, the series moves, and the forecast has a width."""
    moves = context.profiles.change[series] > 0
    return context.sane(outcome, series) & moves & (width > 0) & (settled > 0)


class Outcomes(NamedTuple):
    """Of n cells, from a forecast's median and in its standard deviations."""

    value: Floats
    floor: Floats  # quantiles stop at zero, and those of counts are rounded: lower is all the same
    importance: Floats  # so that a miss counts in the user's units, against the usual change

    @classmethod
    def of(
        cls,
        context: Context,
        outcome: Floats,
        series: Ints,
        rooted: Bools,
        median: Floats,
        width: Floats,
    ) -> "Outcomes":
        whole = (np.bincount(series, outcome % 1) == 0)[series]
        floor = np.where(rooted & (outcome >= 0), whole * 0.5**0.5, -np.inf)
        value = (np.maximum(root(outcome, rooted), floor) - median) / width
        centre, change = np.abs(context.profiles.centre[series]), context.profiles.change[series]
        importance = width / change
        importance *= np.where(rooted, ratio(np.abs(median) + width, centre + change), 1)
        importance = importance.clip(max=20 * np.median(importance))
        parts = value, (floor - median) / width, importance / importance.mean()
        return cls(*(part.clip(-1e6, 1e6).astype(np.float32) for part in parts))

    def slopes(self, knots: Floats, levels: Floats, emphasis: Floats) -> Floats:
        """The loss's slope in each of levels x n quantiles. The other arguments are columns."""
        slope: Floats = (self.value < knots) - levels
        slope *= emphasis
        slope *= self.importance
        slope *= knots > self.floor
        return slope
