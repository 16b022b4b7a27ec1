"""How wrong estimates are, learnt from readings that were hidden on purpose.

The readings are hidden in the shapes of the real gaps. A regression on what is known around a cell
gives the size of its error, and the errors over those sizes give the shape of its distribution.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.distribution.quantiles import LEVELS, MEDIAN, SCORES
from lagcast_core.forecasting.moments import intraclass, mean_of

_HIDDEN_SHARE = (0.04, 0.12)  # of the readings: more where the real gaps are long, or series few
_ENOUGH_RUNS = 300
_RIDGE = 8.0  # in independent errors
_SERIES_DOUBT = 10.0  # independent errors that earn a series half of the trust in its own size
_SHAPE_DOUBT = 10.0  # the same for the errors' quantiles, against a normal's
_LARGEST_ERROR = 6.0  # in usual ones, that counts in full towards a size
_NORMAL_MEAN_ERROR = (2 / np.pi) ** 0.5


class Runs(NamedTuple):
    """Stretches of consecutive steps, each of one series."""

    series: Ints
    start: Ints
    stop: Ints

    @classmethod
    def of(cls, mask: Bools) -> "Runs":
        """Of series x steps."""
        series, edges = np.nonzero(np.diff(mask, prepend=False, append=False))
        return cls(series[::2], edges[::2], edges[1::2])

    def take(self, chosen: Ints | Bools) -> "Runs":
        return Runs._make(part[chosen] for part in self)

    def cells(self) -> tuple[Ints, Ints]:
        """The run and the step of each."""
        lengths = (self.stop - self.start).clip(0)
        run = np.arange(len(lengths)).repeat(lengths)
        return run, np.arange(len(run)) + (self.start + lengths - lengths.cumsum())[run]


def hide_like(gaps: Runs, seen: Bools, random: np.random.Generator) -> Bools:
    """Series x steps: readings under copies of the gaps. Those that began together stay so."""
    (count, steps), readings = seen.shape, int(seen.sum())
    lengths = (gaps.stop - gaps.start).clip(max=max(steps // 8, 1))
    wanted = np.clip(_ENOUGH_RUNS * lengths.mean() / readings, *_HIDDEN_SHARE) * seen.size
    order = np.argsort(gaps.start, kind="stable")
    bounds = np.append(np.unique(gaps.start[order], return_index=True)[1], len(order))
    sizes = np.add.reduceat(lengths[order], bounds[:-1])
    copies = np.resize(random.permutation(len(sizes)), int(wanted / sizes.mean()) + 1)
    copies = copies[: max(1, np.searchsorted(sizes[copies].cumsum(), wanted))]
    copy, member = Runs(copies, bounds[copies], bounds[copies + 1]).cells()
    # A gap's first copy is in its own series, which tells most about it.
    shift = random.integers(count, size=len(copies)) * (np.arange(len(copies)) >= len(sizes))
    start = random.integers(steps, size=len(copies))[copy]
    series, stop = (
        (gaps.series[order[member]] + shift[copy]) % count,
        start + lengths[order[member]],
    )
    run, step = Runs(series, start, stop).cells()
    hidden = np.zeros(seen.shape, bool)
    hidden[series[run], step % steps] = True
    hidden &= seen
    hidden[2 * hidden.sum(1) > seen.sum(1)] = False
    return hidden


class Misses(NamedTuple):
    """One for each hidden reading. `run` and `step` need only tell which are of the same."""

    error: Floats
    features: Floats  # hidden readings x features; the first is the log of a guess at its size
    series: Ints
    run: Ints
    step: Ints


@dataclass(frozen=True)
class ErrorModel:
    centre: Floats  # of the features
    ends: Floats  # 2 x features: their lowest and highest, less the centre
    weights: Floats  # on the features, of the log size over the guess
    own: Floats  # by series: what is added to that
    quantiles: Floats  # at LEVELS, of an error over its size
    lasting: float  # the correlation of errors within one gap
    shared: float  # and of different series' at one step

    @classmethod
    def fit(cls, misses: Misses, count: int) -> Self:
        """For `count` series. With few misses it keeps to the guess, and to normal errors."""
        error, features, series, run, step = misses
        run = np.unique(run, return_inverse=True)[1]
        weight = np.bincount(run)[run] ** -0.5  # the errors of one gap are far from independent
        centre, evidence = mean_of(features), weight.sum()
        design = np.column_stack([features - centre, np.ones(len(error))])
        ends = np.array([design.min(0, initial=0), design.max(0, initial=0)])[:, :-1]
        penalty = _RIDGE * np.append(np.maximum(mean_of(design[:, :-1] ** 2), 0.1), 0.1)
        curvature = (design.T * weight) @ design + np.diag(penalty)
        guess = np.exp(features[:, 0]) * _NORMAL_MEAN_ERROR
        weights, own = np.zeros(len(penalty)), np.zeros(count)

        def standard() -> Floats:
            return np.asarray(error / guess * np.exp(-design @ weights - own[series]))

        for _ in range(8):  # Fisher scoring, for absolute errors that are exponential
            excess = weight * (np.abs(standard()).clip(max=_LARGEST_ERROR) - 1)
            weights += np.linalg.solve(curvature, excess @ design - penalty * weights).clip(-1, 1)
        excess = weight * (np.abs(standard()).clip(max=_LARGEST_ERROR) - 1)
        trusted = np.bincount(series, weight, count) + _SERIES_DOUBT
        own = np.log1p(np.bincount(series, excess, count) / trusted)

        errors, quantiles = standard() * _NORMAL_MEAN_ERROR, SCORES
        if len(errors):
            trust = evidence / (evidence + _SHAPE_DOUBT)
            quantiles = trust * np.quantile(errors, LEVELS) + (1 - trust) * SCORES
        # Sizes that were fitted to these errors suit them better than they will suit others.
        quantiles = (quantiles - quantiles[MEDIAN]) * (1 + 3 / (evidence + 3))
        errors = errors.clip(-_LARGEST_ERROR, _LARGEST_ERROR)
        lasting, shared = (_correlation(errors, group) for group in (run, step))
        return cls(centre, ends, weights, own, quantiles, lasting, shared)

    def sizes(self, features: Floats, series: Ints) -> Floats:
        known = (features - self.centre).clip(*self.ends)
        logs = known @ self.weights[:-1] + self.weights[-1] + self.own[series]
        return np.asarray(np.exp(features[:, 0] + logs))


def _correlation(errors: Floats, group: Ints) -> float:
    with np.errstate(invalid="ignore"):
        return float(np.clip(np.nan_to_num(intraclass(errors, group)), 0, 1)) if len(group) else 0.0
