"""The mean of a series that is mostly zero, such as a spare part's sales.

Its middle quantiles are zero whatever its rate, so the pinball loss cannot tell that rate.
One series has too few events to tell either, but a stream of them has enough.
"""

import numpy as np

from lagcast_core.arrays import Bools, Floats
from lagcast_core.forecasting.corrections.correction import Training
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Q10
from lagcast_core.forecasting.moments import ratio
from lagcast_core.forecasting.prior import BaseForecast

_NEGLIGIBLE = 0.1  # of the mean
_DOUBT = 25  # events, as if foreseen exactly: the factor is usually within a fifth of 1
_LARGEST_FACTOR = 2


def mostly_zero(forecast: BaseForecast) -> Bools:
    mostly: Bools = np.abs(forecast.quantiles[[Q10, MEDIAN]]).max(0) < _NEGLIGIBLE * forecast.mean
    return mostly


def rate_factor(training: Training) -> float:
    """What has come in such cells, over what the base expected of them."""
    came: list[Floats] = [np.zeros(0)]
    expected: list[Floats] = [np.zeros(0)]
    for cells, base, frame, *_ in training.examples():
        outcomes = ratio(training.outcomes(cells) - frame.offset, frame.gain)
        counted = mostly_zero(base.forecast) & (outcomes >= 0) & (frame.gain > 0)
        counted &= cells.origin >= training.field.context.rows // 3  # young series err otherwise
        unit = training.field.context.profiles.unit_of(cells.series)
        came.append(ratio(outcomes, unit)[counted])
        expected.append(ratio(base.forecast.mean, unit)[counted])
    events = np.concatenate(came)
    if not events.any():
        return 1.0
    doubt = _DOUBT * (events @ events) / events.sum()
    factor = (events.sum() + doubt) / (np.concatenate(expected).clip(0).sum() + doubt)
    return float(np.clip(factor, 1 / _LARGEST_FACTOR, _LARGEST_FACTOR))
