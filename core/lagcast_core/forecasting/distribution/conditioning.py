"""Forecasts given some future values, by Gaussian conditioning on the errors' correlations."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.distribution.dependence import ORIGINS, Errors, block_size, length
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Marginals, deviation
from lagcast_core.forecasting.moments import blocks, ratio, spaced

_MOST_INFORMANTS = 64  # known cells that other series are conditioned on
_MOST_CANDIDATES = 1024  # reported cells that those are chosen from
_WILD_SURPRISE = 30.0  # standard deviations past which a reported value is ignored
_SURE = 3.2  # standard errors that a correlation must clear
_STEPS = 1 << 20  # more than any horizon

Joint = Callable[[int, Ints], tuple[Marginals, Errors]]


class Known(NamedTuple):
    """Future values taken as given: each cell once, by series and then by step."""

    ahead: Ints  # from 1
    series: Ints
    value: Floats
    assumed: Bools  # or else reported

    @classmethod
    def none(cls) -> "Known":
        whole = np.zeros(0, np.int64)
        return cls(whole, whole, np.zeros(0), np.zeros(0, bool))

    def take(self, cells: Ints | Bools) -> "Known":
        return Known._make(column[cells] for column in self)

    def of(self, series: Ints) -> "Known":
        starts, stops = (
            np.searchsorted(self.series, np.unique(series), side) for side in ("left", "right")
        )
        counts = stops - starts
        return self.take((stops - counts.cumsum()).repeat(counts) + np.arange(counts.sum()))

    def overridden_by(self, newer: "Known") -> "Known":
        """Both sets, in any order, with the last value given for any cell."""
        both = Known._make(np.append(*columns)[::-1] for columns in zip(self, newer, strict=True))
        return both.take(np.unique(both.series * _STEPS + both.ahead, return_index=True)[1])


class Evidence(NamedTuple):
    known: Known
    surprise: Floats  # each value's distance from its forecast, in standard deviations
    vectors: Floats  # cells x origins

    def take(self, cells: Ints | Bools) -> "Evidence":
        return Evidence(self.known.take(cells), self.surprise[cells], self.vectors[cells])


def weigh(joint: Joint, known: Known) -> Evidence:
    """Set known values against the forecasts and error vectors that `joint` gives."""
    surprise = np.zeros(len(known.value))
    vectors = np.zeros((len(known.value), ORIGINS), np.float32)
    series, column = np.unique(known.series, return_inverse=True)
    horizon = int(known.ahead.max(initial=1))
    for block in blocks(len(series), block_size(horizon)):
        cells = slice(*np.searchsorted(column, [block.start, block.stop]))
        step, place = known.ahead[cells] - 1, column[cells] - block.start
        marginals, errors = joint(horizon, series[block])
        knots = marginals.knots[:, step, place]
        surprise[cells] = ratio(known.value[cells] - knots[MEDIAN], deviation(knots))
        vectors[cells] = errors.vectors[:, step, place].T
    return Evidence(known, surprise, vectors).take(
        known.assumed | (np.abs(surprise) < _WILD_SURPRISE)
    )


def informants(joint: Joint, known: Known) -> Evidence:
    """The most surprising values. Of many reported ones, only a sample is looked at."""
    candidates = known.assumed.copy()
    candidates[spaced(len(candidates), _MOST_CANDIDATES)] = True
    evidence = weigh(joint, known.take(candidates))
    return evidence.take(np.argsort(-np.abs(evidence.surprise), kind="stable")[:_MOST_INFORMANTS])


class Update(NamedTuple):
    """What evidence does to H x S forecasts."""

    shift: Floats  # in standard deviations
    narrowing: Floats
    fixed: Floats  # the known values, and NaN elsewhere
    errors: Errors  # what is left of them

    def apply(self, marginals: Marginals) -> Marginals:
        median, free = marginals.knots[MEDIAN], np.isnan(self.fixed)
        centre = median + self.shift * deviation(marginals.knots)
        mean, knots = (
            np.where(free, centre + (part - median) * self.narrowing, self.fixed)
            for part in (marginals.mean, marginals.knots)
        )
        return Marginals(mean, knots, marginals.terms)


def condition(errors: Errors, series: Ints, own: Evidence, others: Evidence) -> Update:
    """A series with known values of its `own` follows the nearest one; the rest, the `others`."""
    vectors, theirs = errors.vectors.T, others.vectors  # the first is S x H x origins
    flat, shape = vectors.reshape(-1, ORIGINS), vectors.shape[:2]
    chance = _SURE / np.sqrt(max(1, int(theirs.any(0).sum())))
    among = theirs @ theirs.T + 0.01 * len(theirs) ** 0.5 * np.eye(len(theirs))
    weights = _beyond_chance(flat @ theirs.T, chance) @ np.linalg.inv(among).astype(np.float32)
    shift, fixed = (weights @ others.surprise).reshape(shape), np.full(shape, np.nan)
    left = (flat - np.dot(weights, theirs)).reshape(vectors.shape)

    known, steps = own.known, np.arange(1, shape[1] + 1)
    if (told := np.isin(series, known.series)).any():
        keys, wanted = known.series * _STEPS + known.ahead, series[told, None] * _STEPS + steps
        nearest = np.searchsorted((keys[:-1] + keys[1:]) / 2, wanted)  # other series lie far off
        mine, guide = vectors[told], own.vectors[nearest]
        correlation = _beyond_chance(np.einsum("shn,shn->sh", guide, mine), chance)
        shift[told] = correlation * own.surprise[nearest]
        left[told] = mine - correlation[..., None] * guide
        fixed[told] = np.where(known.ahead[nearest] == steps, known.value[nearest], np.nan)
    remaining = length(left.T)
    errors = errors._replace(vectors=ratio(left.T, remaining))
    return Update(shift.T, np.minimum(remaining, 1), fixed.T, errors)


def _beyond_chance(correlation: Floats, chance: float) -> Floats:
    luck = np.float32(chance) / np.maximum(np.abs(correlation), np.float32(chance))
    kept: Floats = correlation * (1 - np.square(np.square(luck)))
    return kept
