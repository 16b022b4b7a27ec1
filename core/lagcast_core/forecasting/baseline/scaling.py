"""Puts every series on one scale, so that a single model serves them all."""

from dataclasses import dataclass, replace

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.moments import mean_of, ratio, spaced, usual_range

SKEWED = 1.0  # skewness past which a non-negative variable is modelled by its square root
WILD = 3.0  # a reading this many usual ranges outside the usual range is not learnt from
_SURVEY_CELLS = 1_000_000
_NEWEST = 100  # steps checked for fractions


@dataclass(frozen=True)
class Traits:
    """What kind of quantity each of M variables is."""

    floored: Bools  # cannot go below zero
    rooted: Bools  # modelled by its square root
    counted: Bools  # takes whole values only
    widest: Floats  # the usual range of its liveliest series, lent to series that seldom move


@dataclass(frozen=True)
class Scaling:
    """`standard = (root(value) - centre) / spread`, per series; root is a signed square root."""

    rooted: Bools
    centre: Floats
    spread: Floats
    lowest: Floats  # readings outside lowest..highest are wild
    highest: Floats

    def standardise(self, values: Floats, series: Ints | slice = slice(None)) -> Floats:
        """Series run along the last axis, here and in `restore`."""
        rooted = _root(values, self.rooted[series])
        return ratio(rooted - self.centre[series], self.spread[series])

    def restore(self, standard: Floats, series: Ints | slice = slice(None)) -> Floats:
        rooted = standard * self.spread[series] + self.centre[series]
        restored: Floats = np.where(self.rooted[series], rooted * np.abs(rooted), rooted)
        return restored

    @property
    def unit(self) -> Floats:
        """The user's units in one standard unit; near the mean, for a rooted series."""
        return self.spread * np.where(self.rooted, 2 * self.centre + self.spread, 1)

    def tame(self, values: Floats, series: Ints | slice = slice(None)) -> Floats:
        """The values with NaN for wild readings."""
        return np.where(
            (values < self.lowest[series]) | (values > self.highest[series]), np.nan, values
        )


def survey(values: Floats) -> Traits:
    """Judge each variable of a T x P x M array by a sample of its locations."""
    steps, locations, variables = values.shape
    sample = values[:, spaced(locations, max(8, _SURVEY_CELLS // (steps * variables)))]
    low, high = usual_range(sample)
    tamed = np.where((sample < low) | (sample > high), np.clip(sample, low, high), sample)
    deviation = tamed - mean_of(tamed)
    deviation = ratio(deviation, np.abs(np.nan_to_num(deviation)).max(0))
    square = deviation * deviation
    skew = ratio(mean_of(square * deviation), mean_of(square) ** 1.5)
    moving = high > low
    skewed = ratio((skew * moving).sum(0), moving.sum(0)) > SKEWED
    skewed |= (sample == 0).sum((0, 1)) > (sample > 0).sum((0, 1))
    positive = ~(np.fmin.reduce(values, 0) < 0).any(0)
    reaches_zero = (sample == 0).any((0, 1))
    floored = positive & (skewed | reaches_zero | ~_falling(tamed))
    whole = ~(np.abs(sample - np.round(sample)) > 0).any((0, 1))
    return Traits(
        floored, floored & skewed, whole & floored & (skewed | reaches_zero), (high - low).max(0)
    )


def revised(traits: Traits, values: Floats) -> Traits:
    """The traits, less any that these T x P x M readings contradict."""
    floored = traits.floored & ~(np.fmin.reduce(values, 0, initial=0) < 0).any(0)
    newest = values[-_NEWEST:]
    counted = traits.counted & floored & ~(np.abs(newest - newest.round()) > 0).any((0, 1))
    return replace(traits, floored=floored, counted=counted)


def learn_scaling(values: Floats, traits: Traits, variable: Ints) -> Scaling:
    """Scale the columns of a T x S array; `variable` says which variable each one is."""
    low, high = usual_range(values)
    width = high - low
    # A series that mostly rests at one value has no range of its own to judge a burst by.
    resting = (values == low).sum(0) > 0.5 * np.isfinite(values).sum(0)
    width = np.where(resting, np.maximum(width, traits.widest[variable]), width)
    width = np.maximum(width, np.where(traits.counted[variable], 3.0, 0.1 * np.abs(high) * resting))
    margin = np.where(width > 0, WILD * width, np.inf)
    lowest, highest = low - margin, high + margin
    rooted = traits.rooted[variable]
    tamed = _root(np.where((values < lowest) | (values > highest), np.nan, values), rooted)
    centre = mean_of(tamed)
    spread = np.sqrt(mean_of((tamed - centre) ** 2))
    spread = np.where(spread > 1e-14 * np.abs(centre), spread, 0.0)  # rounding is not movement
    # One sale in a year is not a hundred standard deviations.
    least = np.where(traits.counted[variable] & resting, 0.3, 0.0)
    return Scaling(rooted, centre, np.maximum(spread, least) * (spread > 0), lowest, highest)


def _root(values: Floats, rooted: Bools) -> Floats:
    if not rooted.any():
        return values
    return np.where(rooted, np.copysign(np.sqrt(np.abs(values)), values), values)


def _falling(values: Floats) -> Bools:
    """Whether a variable is at the lowest it has been, so that it may be about to cross zero."""
    tenths = np.stack([mean_of(part, empty=np.inf) for part in np.array_split(values, 10)])
    falling: Bools = (tenths[-1] < tenths[:-1].min(0)).mean(0) >= 0.5
    return falling
