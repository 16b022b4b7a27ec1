"""Forecast distributions, held as quantiles that are joined by lines on a normal scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting.moments import interpolation, joined


def normal_scores(levels: Floats) -> Floats:
    return np.array([*map(NormalDist().inv_cdf, levels.tolist())])


@cache
def even_scores(count: int) -> Floats:
    """Those of so many equally likely draws."""
    return normal_scores((np.arange(count) + 0.5) / count)


def _normal_chance(scores: Floats) -> Floats:
    from scipy.special import ndtr  # slow to import

    return np.asarray(ndtr(scores))


_MIXED_DRAWS = 12  # from each part of a mixture
_LOWER = np.array([0.001, 0.01, 0.04, 0.1, 0.2, 0.3, 0.4])
LEVELS: Floats = np.r_[_LOWER, 0.5, 1 - _LOWER[::-1]]
SCORES = normal_scores(LEVELS)  # the levels on a normal scale
Q01, Q10, MEDIAN, Q90, Q99 = np.searchsorted(LEVELS, [0.009, 0.09, 0.49, 0.89, 0.98]).tolist()
_FINE = np.linspace(-6, 6, 1201)
MEAN_WEIGHTS = np.exp(-(_FINE**2) / 2) @ interpolation(SCORES, _FINE)  # of the quantiles in a mean
MEAN_WEIGHTS /= MEAN_WEIGHTS.sum()


def deviation(knots: Floats) -> Floats:
    """The standard deviation of a normal distribution with the same 80% interval."""
    width: Floats = (knots[Q90] - knots[Q10]) / (SCORES[Q90] - SCORES[Q10])
    return width


def knots_of(samples: Floats) -> Floats:
    """The quantiles at LEVELS of draws x H x S samples. Quicker than `np.quantile`."""
    ordered = np.moveaxis(np.sort(np.ascontiguousarray(np.moveaxis(samples, 0, -1))), -1, 0)
    share, lower = np.modf(LEVELS * (len(samples) - 1))
    low, high = ordered[lower.astype(int)], ordered[lower.astype(int) + 1]
    knots: Floats = low + share[:, None, None] * (high - low)
    return knots


class Marginals(NamedTuple):
    """One distribution for each of H steps and S series, in the user's units and without limits."""

    mean: Floats  # H x S
    knots: Floats  # LEVELS x H x S
    terms: Mapping[str, Floats]  # named parts of the mean, which nearly add up to it


@dataclass(frozen=True)
class Distribution:
    """One for each of H steps and S series (or groups of them)."""

    mean: Floats  # H x S
    knots: Floats  # levels x H x S, rising; not yet held within the limits
    lowest: Floats  # S, or H x S
    highest: Floats  # likewise
    whole: Bools  # likewise: only whole values occur

    @classmethod
    def zeros(cls, rows: int, count: int) -> "Distribution":
        """Certain to be zero."""
        mean, lowest, highest = np.zeros((3, rows, count))
        return cls(
            mean, np.zeros((len(LEVELS), rows, count)), lowest, highest, np.ones(count, bool)
        )

    @classmethod
    def join(cls, parts: "Sequence[Distribution]") -> "Distribution":
        """The parts' series side by side."""
        if len(parts) == 1:
            return parts[0]
        return cls(*joined(vars(part).values() for part in parts))

    def __getitem__(self, series: slice | Ints) -> "Distribution":
        return Distribution(*(part[..., series] for part in vars(self).values()))

    def quantiles(self, levels: Sequence[float] | Floats) -> Floats:
        """H x S x Q. Each depends on its own level alone."""
        shares = np.asarray(levels, float)
        if not ((shares > 0) & (shares < 1)).all():
            raise InputError("a quantile must lie between 0 and 1", field="quantile")
        scores = normal_scores(shares)
        lower = np.searchsorted(SCORES, scores).clip(1, len(SCORES) - 1) - 1
        share = ((scores - SCORES[lower]) / np.diff(SCORES)[lower])[:, None, None]
        low, high = self.knots[lower], self.knots[lower + 1]
        values = low + share * (high - low)
        values = np.where(
            share <= 1, np.minimum(values, high), values
        )  # rounding must not cross them
        return np.moveaxis(self.limited(values), 0, -1)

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
        return self.limited(starts.take(cell) + slopes.take(cell) * scores)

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

    def score_above(self, threshold: Floats | float) -> Floats:
        """The score past which a value is strictly above the threshold: H x S."""
        edge = np.where(self.whole, np.floor(threshold) + 0.5, threshold)
        certain = [threshold < self.lowest, threshold >= self.highest]
        return np.select(certain, [-np.inf, np.inf], self.score(edge))

    def score_below(self, threshold: Floats | float) -> Floats:
        """The score short of which a value is strictly below the threshold: H x S."""
        edge = np.where(self.whole, np.ceil(threshold) - 0.5, np.nextafter(threshold, -np.inf))
        certain = [threshold <= self.lowest, threshold > self.highest]
        return np.select(certain, [-np.inf, np.inf], self.score(edge))

    def p_above(self, threshold: float) -> Floats:
        return _normal_chance(-self.score_above(threshold))

    def p_below(self, threshold: float) -> Floats:
        return _normal_chance(self.score_below(threshold))

    def scaled(self, offset: Floats | float, divisor: Floats | float) -> "Distribution":
        """Of (value + offset) / divisor."""
        mean, knots, lowest, highest = (
            (part + offset) / divisor for part in (self.mean, self.knots, self.lowest, self.highest)
        )
        whole = self.whole & (offset % 1 == 0) & (divisor == 1)
        return Distribution(mean, knots, lowest, highest, whole)

    def limited(self, values: Floats) -> Floats:
        if self.whole.any():
            values = np.where(self.whole, values.round(), values)
        limited: Floats = values.clip(self.lowest, self.highest) + 0.0  # no negative zero
        return limited


def mixture(parts: Sequence[Marginals]) -> Marginals:
    """Of equally likely distributions. Where they all agree, it is that distribution."""
    if len(parts) == 1:
        return parts[0]
    knots = np.array([part.knots for part in parts])
    # Each part is drawn at levels of its own, which together are evenly spaced.
    scores = even_scores(_MIXED_DRAWS * len(parts)).reshape(-1, len(parts)).T
    draws = np.einsum(
        "pdl,plkn->pdkn",
        interpolation(SCORES, scores[np.random.default_rng(0).permutation(len(parts))]),
        knots,
    )
    mixed = knots_of(draws.reshape(-1, *draws.shape[2:]))
    # The draws do not reach the far tails, which are at least as long as the parts' mean.
    usual = knots.mean(0)
    mixed[:Q10], mixed[Q90 + 1 :] = (
        np.minimum(mixed, usual)[:Q10],
        np.maximum(mixed, usual)[Q90 + 1 :],
    )
    agree = (knots == knots[0]).all((0, 1))
    terms = {name: np.mean([part.terms[name] for part in parts], 0) for name in parts[0].terms}
    mean = np.where(agree, parts[0].mean, np.mean([part.mean for part in parts], 0))
    return Marginals(mean, np.where(agree, knots[0], mixed), terms)
