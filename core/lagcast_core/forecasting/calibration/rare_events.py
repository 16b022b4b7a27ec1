"""The mean of a series that is mostly zero, such as a spare part's sales.

Its middle quantiles are zero whatever its rate, so the pinball loss cannot tell that rate.
One series has too few events to tell either, but a stream of them has enough.
"""

import numpy as np

from lagcast_core.arrays import Bools, Floats
from lagcast_core.forecasting.calibration.record import Record
from lagcast_core.forecasting.calibration.weights import Weights
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Q10
from lagcast_core.forecasting.moments import ratio
from lagcast_core.forecasting.prior import BaseForecast

_NEGLIGIBLE = 0.1  # of the mean
_DOUBT = 25  # events, as if foreseen exactly: the factor is usually within a fifth of 1
_LARGEST_FACTOR = 2


def mostly_zero(forecast: BaseForecast) -> Bools:
    mostly: Bools = np.abs(forecast.quantiles[[Q10, MEDIAN]]).max(0) < _NEGLIGIBLE * forecast.mean
    return mostly


def rate_factor(record: Record, readings: Floats, context: Context, weights: Weights) -> float:
    """What has come in such cells of the record, over what these weights would have expected.

    The weights have taken away some of the base's bias, and that must not be done twice.
    """
    frame, base = record.frame, record.base()
    outcomes = ratio(readings - frame.offset, frame.gain)
    counted = mostly_zero(base.forecast) & (outcomes >= 0) & (frame.gain > 0)
    unit = context.profiles.unit_of(record.series[counted])
    if not (events := ratio(outcomes[counted], unit)).any():
        return 1.0
    rare = record.take(counted)
    means = weights.combine(rare.base(), rare.proposals, rare.frame.rooted).mean
    doubt = _DOUBT * (events @ events) / events.sum()
    factor = (events.sum() + doubt) / (ratio(means, unit).clip(0).sum() + doubt)
    return float(np.clip(factor, 1 / _LARGEST_FACTOR, _LARGEST_FACTOR))
