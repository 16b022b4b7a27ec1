"""Forecast distributions, held as quantiles that are joined by lines on a normal scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from lagcast_core.arrays import Bools, Floats
from lagcast_core.errors import InputError
from lagcast_core.forecasting.uncertainty.marginals import SCORES


@dataclass(frozen=True)
class Distribution:
    """One for each of H steps and S series (or groups of them)."""

    mean: Floats  # H x S
    knots: Floats  # levels x H x S, rising; not yet held within the limits
    lowest: Floats  # S
    highest: Floats  # S
    whole: Bools  # S: only whole values occur

    def quantiles(self, levels: Sequence[float] | Floats) -> Floats:
        """H x S x Q. Each depends on its own level alone."""
        shares = np.asarray(levels, float)
        if not ((shares > 0) & (shares < 1)).all():
            raise InputError("a quantile must lie between 0 and 1", field="quantile")
        scores = ndtri(shares)
        lower = np.searchsorted(SCORES, scores).clip(1, len(SCORES) - 1) - 1
        share = ((scores - SCORES[lower]) / np.diff(SCORES)[lower])[:, None, None]
        low, high = self.knots[lower], self.knots[lower + 1]
        values = low + share * (high - low)
        values = np.where(
            share <= 1, np.minimum(values, high), values
        )  # rounding must not cross them
        return np.moveaxis(self._limited(values), 0, -1)

    def draw(self, scores: Floats) -> Floats:
        """The values at standard normal scores, which are draws x H x S."""
        lower = np.zeros(scores.shape, np.uint8)
        for score in SCORES[1:-1]:
            lower += scores > np.float32(score)
        slopes = np.diff(self.knots, axis=0) / np.diff(SCORES)[:, None, None]
        starts = self.knots[:-1] - slopes * SCORES[:-1, None, None]
        cell = lower.astype(np.intp) * self.mean.size + np.arange(self.mean.size).reshape(
            self.mean.shape
        )
        return self._limited(starts.take(cell) + slopes.take(cell) * scores)

    def score(self, values: Floats | float) -> Floats:
        """The standard normal score at which each distribution reaches the value: H x S."""
        upper = (self.knots <= values).sum(0).clip(1, len(SCORES) - 1)[None]
        low, high = (np.take_along_axis(self.knots, side, 0)[0] for side in (upper - 1, upper))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            share = np.where(
                high > low, (values - low) / (high - low), np.where(values >= low, np.inf, -np.inf)
            )
        scores: Floats = SCORES[upper[0] - 1] + share * np.diff(SCORES)[upper[0] - 1]
        return scores

    def p_above(self, threshold: float) -> Floats:
        """The chance of a value strictly above the threshold: H x S."""
        chance = ndtr(-self.score(np.where(self.whole, np.floor(threshold) + 0.5, threshold)))
        return np.select([threshold < self.lowest, threshold >= self.highest], [1.0, 0.0], chance)

    def _limited(self, values: Floats) -> Floats:
        if self.whole.any():
            values = np.where(self.whole, values.round(), values)
        limited: Floats = values.clip(self.lowest, self.highest) + 0.0  # no negative zero
        return limited
