"""What the weights and the residual network are fitted by: the pinball loss of past forecasts."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.moments import ratio, root

_MOST_IMPORTANCE = 20  # times the median


class ReferenceFrame(NamedTuple):
    """How a reading is put on the scale of n forecasts, from their median and in their deviations.

    First the effects are taken out, as (reading - offset) / gain, and then perhaps the root taken.
    """

    offset: Floats
    gain: Floats
    rooted: Bools
    median: Floats
    deviation: Floats

    def standard(self, readings: Floats) -> Floats:
        adjusted = root(ratio(readings - self.offset, self.gain), self.rooted)
        return ratio(adjusted - self.median, self.deviation)

    def scorable(self, context: Context, readings: Floats, series: Ints) -> Bools:
        """Those whose reading has come, of a series that moves, and whose forecast had a width."""
        moves = context.profiles.change[series] > 0
        scorable: Bools = np.isfinite(readings) & moves & (self.deviation * self.gain > 0)
        return scorable


class Outcomes(NamedTuple):
    """Of n cells, in their frame."""

    value: Floats
    floor: Floats  # a quantile below this is cut off or rounded to zero, so lower is all the same
    importance: Floats  # makes an error count in the user's units, over the series' usual change

    @classmethod
    def of(
        cls, context: Context, readings: Floats, series: Ints, frame: ReferenceFrame
    ) -> "Outcomes":
        """`context` has the effects taken out."""
        profiles = context.profiles
        whole, signed = (np.bincount(series, x)[series] for x in (readings % 1, readings < 0))
        floor = np.where(signed > 0, -np.inf, frame.standard(0.5 * (whole == 0)))
        value = np.maximum(frame.standard(readings), floor)
        change = profiles.change[series]
        slope = ratio(
            np.abs(frame.median) + frame.deviation, np.abs(profiles.centre[series]) + change
        )
        importance = frame.gain * frame.deviation / change * np.where(frame.rooted, slope, 1)
        importance = importance.clip(max=_MOST_IMPORTANCE * np.median(importance))
        parts = value, floor, importance / importance.mean()
        return cls(*(part.clip(-1e6, 1e6).astype(np.float32) for part in parts))

    def gradient(self, quantiles: Floats, levels: Floats, emphasis: Floats) -> Floats:
        """Of the loss, by each of levels x n quantiles. The other arguments are columns."""
        gradient: Floats = (self.value < quantiles) - levels
        gradient *= emphasis
        gradient *= self.importance
        gradient *= quantiles > self.floor
        return gradient
