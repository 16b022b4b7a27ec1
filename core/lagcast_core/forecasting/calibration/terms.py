"""What is combined into a forecast: the base, and the terms that the corrections propose."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Q10, Q90, deviation
from lagcast_core.forecasting.moments import root
from lagcast_core.forecasting.prior import BaseForecast

BASELINE = "baseline"  # the column of `/explain` that has the base and the effects
_NEGLIGIBLE = 0.1  # of a series' usual departure


class Base(NamedTuple):
    """Of K x N cells. All but `forecast` are of the square root, for a skewed series."""

    forecast: BaseForecast
    quantiles: Floats  # LEVELS x K x N
    deviation: Floats  # the unit of the terms and of the errors; 0 where the base is certain
    at_zero: Bools  # where its whole 80% interval is all but zero, and under its mean

    @classmethod
    def of(cls, context: Context, series: Ints, forecast: BaseForecast) -> "Base":
        quantiles = root(forecast.quantiles, context.profiles.rooted[series])
        spread = deviation(quantiles) + 0.05 * context.profiles.change[series]
        low, high = forecast.quantiles[[Q10, Q90]]
        negligible = np.minimum(forecast.mean, _NEGLIGIBLE * context.profiles.unit_of(series))
        at_zero = (low >= 0) & (high <= negligible)
        return cls(forecast, quantiles, spread * (quantiles[-1] > quantiles[0]), at_zero)

    @property
    def median(self) -> Floats:
        median: Floats = self.quantiles[MEDIAN]
        return median


class Term(NamedTuple):
    shift: Floats  # K x N, on the scale of the base's quantiles
    # The log of a factor for the interval's width: K x N, or 2 x K x N for below and above.
    stretch: Floats = np.zeros(1)


class TermKind(NamedTuple):
    column: str  # of `/explain`
    untested: float  # its weight while the record says nothing of it


Terms = Mapping[str, Term]
