"""Steady growth of a series, and of its seasonal swing along with it."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.moments import mean_of, ratio


@dataclass(frozen=True)
class Trend:
    """Per series and step. Both are zero at the origin of the fit."""

    slope: Floats
    swell: Floats  # of the seasonal swing, as a share of its mean size

    def added(
        self, seasonal: Floats, ahead: Floats, span: int, series: Ints | slice = slice(None)
    ) -> Floats:
        """What it adds to steps x series seasonal values. It fades over another `span` steps."""
        ahead = np.where(ahead > 0, span * np.tanh(ahead / span), ahead)[:, None]
        growth = np.maximum(self.swell[series] * (ahead + span / 2), -1)
        added: Floats = ahead * self.slope[series] + seasonal * growth
        return added


def with_trend(steps: Ints, values: Floats, seasonal: Floats) -> tuple[Trend, Floats]:
    """The trend of T x S values, and their seasonal part with that trend added."""
    ahead = (steps - steps[-1]).astype(np.float32)
    trend = _fit(values - seasonal, seasonal, ahead)
    if not trend.slope.any():
        return trend, seasonal
    return trend, seasonal + trend.added(seasonal, ahead, len(ahead))


def _fit(remainder: Floats, seasonal: Floats, ahead: Floats) -> Trend:
    slope = _steady_slope(remainder, ahead)
    swell, trending = np.zeros_like(slope), np.flatnonzero(slope)
    # In differences, so that the wandering of the level does not pass for a change of swing.
    x = np.diff(seasonal[:, trending] * (ahead + len(ahead) / 2)[:, None], axis=0)
    y = np.diff(remainder[:, trending], axis=0)
    y -= mean_of(y)
    size = mean_of(x * x + 0 * y)
    estimate = ratio(mean_of(x * y), size)
    doubt = ratio(mean_of((y - estimate * x) ** 2), size * np.isfinite(y).sum(0))
    swell[trending] = _if_sure(estimate, doubt)
    return Trend(slope, swell)


def _if_sure(estimate: Floats, variance: Floats) -> Floats:
    """Zero within three standard errors, and nearly the estimate well beyond."""
    kept: Floats = estimate * np.clip(1 - ratio(9 * variance, estimate**2) ** 2, 0, 1)
    return kept


def _steady_slope(values: Floats, ago: Floats, parts: int = 10) -> Floats:
    """The slope of series that rise or fall alike in every part of the history; else zero."""
    levels = np.stack([mean_of(part, empty=np.nan) for part in np.array_split(values, parts)])
    times = np.array([part.mean() for part in np.array_split(ago, parts)])
    slopes = np.diff(levels, axis=0) / np.diff(times)[:, None]
    slope, count = mean_of(slopes), np.isfinite(slopes).sum(0)
    doubt = ratio(mean_of((slopes - slope) ** 2), np.maximum(count - 1, 0))
    return np.where(count >= 4, _if_sure(slope, doubt), 0).astype(np.float32)
