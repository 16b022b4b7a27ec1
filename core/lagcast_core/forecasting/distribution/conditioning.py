"""Forecasts given some future values, by Gaussian conditioning on the errors' correlations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.distribution.dependence import ORIGINS, Errors, block_size
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Marginals, deviation
from lagcast_core.forecasting.moments import ratio

MOST_INFORMANTS = 64  # known cells that other series are conditioned on
_SURE = 3.2  # standard errors that a correlation must clear


@dataclass(frozen=True)
class Known:
    """Future values taken as given, each cell once."""

    ahead: Ints  # from 1
    series: Ints
    value: Floats

    def take(self, cells: Ints) -> "Known":
        return Known(self.ahead[cells], self.series[cells], self.value[cells])

    def overridden_by(self, newer: "Known") -> "Known":
        """Both sets, with the last value given for any cell."""
        both = Known(
            np.r_[self.ahead, newer.ahead],
            np.r_[self.series, newer.series],
            np.r_[self.value, newer.value],
        )
        backwards = np.stack([both.series, both.ahead], 1)[::-1]
        return both.take(len(backwards) - 1 - np.unique(backwards, axis=0, return_index=True)[1])


@dataclass(frozen=True)
class Evidence:
    known: Known
    surprise: Floats  # each value's distance from its forecast, in standard deviations
    vectors: Floats  # origins x cells


def weigh(joint: Callable[[int, Ints], tuple[Marginals, Errors]], known: Known) -> Evidence:
    """Set known values against the forecasts and error vectors that `joint` gives."""
    surprise = np.zeros(len(known.value))
    vectors = np.zeros((ORIGINS, len(known.value)), np.float32)
    series, column = np.unique(known.series, return_inverse=True)
    horizon = int(known.ahead.max())
    size = block_size(horizon)
    for start in range(0, len(series), size):
        block, cells = series[start : start + size], np.flatnonzero(column // size == start // size)
        step, place = known.ahead[cells] - 1, column[cells] - start
        marginals, errors = joint(horizon, block)
        knots = marginals.knots[:, step, place]
        surprise[cells] = ratio(known.value[cells] - knots[MEDIAN], deviation(knots))
        vectors[:, cells] = errors.vectors[:, step, place]
    return Evidence(known, surprise, vectors)


def _beyond_chance(correlation: Floats, chance: float) -> Floats:
    kept: Floats = correlation * (1 - (chance / np.maximum(np.abs(correlation), chance)) ** 4)
    return kept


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


def condition(errors: Errors, series: Ints, evidence: Evidence) -> Update:
    """A series with known values of its own follows the nearest one; the rest, the other series."""
    known, vectors = evidence.known, errors.vectors
    horizon = vectors.shape[1]
    flat = vectors.reshape(len(vectors), -1)
    informants = np.argsort(-np.abs(evidence.surprise), kind="stable")[:MOST_INFORMANTS]
    theirs = evidence.vectors[:, informants]
    chance = _SURE / np.sqrt(max(1, int(theirs.any(1).sum())))
    together = _beyond_chance(theirs.T @ flat, chance)
    among = theirs.T @ theirs
    weights = np.linalg.solve(
        among + 0.01 * len(among) ** 0.5 * np.eye(len(among), dtype=np.float32), together
    )
    shift = (evidence.surprise[informants] @ weights).reshape(horizon, -1)
    left = (flat - theirs @ weights).reshape(vectors.shape)

    fixed = np.full(shift.shape, np.nan)
    order = np.lexsort((known.ahead, known.series))
    starts, stops = (
        np.searchsorted(known.series[order], series, side) for side in ("left", "right")
    )
    steps = np.arange(1, horizon + 1)
    for column in np.flatnonzero(stops > starts):
        cells = order[starts[column] : stops[column]]
        nearest = cells[np.abs(known.ahead[cells] - steps[:, None]).argmin(1)]
        correlation = _beyond_chance(
            np.einsum("nh,nh->h", evidence.vectors[:, nearest], vectors[:, :, column]), chance
        )
        shift[:, column] = correlation * evidence.surprise[nearest]
        left[:, :, column] = vectors[:, :, column] - correlation * evidence.vectors[:, nearest]
        fixed[:, column] = np.where(known.ahead[nearest] == steps, known.value[nearest], np.nan)

    remaining = np.sqrt(np.einsum("nhs,nhs->hs", left, left))
    errors = errors._replace(vectors=ratio(left, remaining))
    return Update(shift, np.minimum(remaining, 1), fixed, errors)
