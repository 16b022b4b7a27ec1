"""All that anomaly detection asks of the forecaster."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import Cells, Model, PlacedModel, prior
from lagcast_core.forecasting.distribution.limits import find_limits
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Q01, Q10, Q90, Q99, SCORES
from lagcast_core.forecasting.moments import root
from lagcast_core.history import History

_SMOOTH_BEND = 1.0  # deviations, in the second difference; a line between samples errs by less


class Expected(NamedTuple):
    """Quantiles of K x N forecasts."""

    q01: Floats
    q10: Floats
    median: Floats
    q90: Floats
    q99: Floats

    def tail_deviation(self, values: Floats) -> Floats:
        """The standard deviation of a normal with the same 1% tail on each value's side."""
        reach = np.where(values > self.median, self.q99 - self.median, self.median - self.q01)
        deviation: Floats = reach / SCORES[Q99]
        return deviation

    @property
    def deviation(self) -> Floats:
        """The standard deviation of a normal with the same 80% interval."""
        deviation: Floats = (self.q90 - self.q10) / (SCORES[Q90] - SCORES[Q10])
        return deviation


class Hindcasts:
    """Forecasts from any row of a history. `ahead` is K x N steps, for N series and origins."""

    def __init__(self, model: Model, history: History) -> None:
        self._model = PlacedModel(model, history)
        self._context = self._model.context
        self.history, self.values = history, self._context.values

    def by_prior(self, series: Ints, origins: Ints, ahead: Ints) -> Expected:
        """The prior never learns from the stream, so a refit makes no fault look normal."""
        return _expected(prior.forecast(self._context, Cells(series, origins, ahead)).quantiles)

    def ahead_by_prior(self, series: Ints, origins: Ints, steps: int, spacing: int) -> Expected:
        """Steps x N. Where a forecast is smooth, its far steps are interpolated between a few."""

        def at(ahead: Ints, chosen: Ints | slice) -> Expected:
            asked = np.broadcast_to(ahead[:, None], (len(ahead), len(series[chosen])))
            return self.by_prior(series[chosen], origins[chosen], asked)

        every, near = np.arange(1, steps + 1), 2 * spacing
        if spacing == 1 or steps <= 2 * near:
            return at(every, slice(None))
        sampled = np.r_[1:near, near : steps + spacing : spacing]
        coarse = at(sampled, slice(None))
        below = np.searchsorted(sampled, every, "right").clip(max=len(sampled) - 1) - 1
        share = ((every - sampled[below]) / np.diff(sampled)[below])[:, None]
        found = Expected(*(q[below] * (1 - share) + q[below + 1] * share for q in coarse))
        bend = np.abs(np.diff(coarse.median[near - 1 :], 2, axis=0))
        if len(rough := np.flatnonzero((bend > _SMOOTH_BEND * coarse.deviation[near:-1]).any(0))):
            for quantile, exact in zip(found, at(every, rough), strict=True):
                quantile[:, rough] = exact
        return found

    def by_model(self, series: Ints, origins: Ints, ahead: Ints) -> Expected:
        """With the effects of inputs and holidays."""
        return _expected(self._model.forecast(Cells(series, origins, ahead)).knots)

    def skewed(self, series: Ints) -> Bools:
        """Which series are modelled by their square root."""
        return self._context.profiles.rooted[series]

    def deseasonalised(self, rows: slice, series: Ints) -> Floats:
        """Rows x series, on that scale."""
        spread = self._context.profiles.spread[series]
        plain = root(self.values[rows].take(series, 1), self.skewed(series))
        return np.where(spread > 0, spread * self._context.departures(rows, series), plain)

    def limits(self, series: Ints) -> tuple[Floats, Bools]:
        """2 x S lowest and highest possible values, and which series are counts."""
        limits = find_limits(self._context, series).lasting(np.arange(len(series)))
        return np.stack([limits.lowest, limits.highest]), limits.whole & (limits.lowest == 0)


def _expected(quantiles: Floats) -> Expected:
    return Expected(*quantiles[[Q01, Q10, MEDIAN, Q90, Q99]])
