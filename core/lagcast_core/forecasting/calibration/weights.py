"""How far each term is followed, and how wide the intervals are: both by forward pinball loss.

    median = the base's median + sum of (weight x shift)
    width of each side = the base's x exp(size + sum of (weight x stretch))

The weights cannot be negative. They start from each term's untested weight, and move as far as the
record's evidence carries them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calibration.loss import Outcomes
from lagcast_core.forecasting.calibration.terms import Base, TermKind, Terms
from lagcast_core.forecasting.descent import descend
from lagcast_core.forecasting.distribution.quantiles import (
    LEVELS,
    MEAN_WEIGHTS,
    MEDIAN,
    Q10,
    Q90,
    Marginals,
)
from lagcast_core.forecasting.moments import ratio, square

_TAIL = 3  # gaps between quantiles at each end that have a factor of their own
_DEGREES_OF_FREEDOM = 3  # the prior is Student's t, as a weight is now and then far from its start
_STEPS, _BATCH, _RATE = 48, 1024, 0.45

_LEVELS = LEVELS.astype(np.float32)[:, None]
_LEVEL, _GAP = np.arange(len(LEVELS))[:, None], np.arange(len(LEVELS) - 1)
# Each quantile, as a sum of the gaps between it and the median.
_FROM_GAPS = ((_GAP < _LEVEL) * 1.0 - (_GAP < MEDIAN)).astype(np.float32)
_SIDES = np.column_stack([_GAP < MEDIAN, _GAP >= MEDIAN]).astype(np.float32)
_TAILS = np.column_stack([_GAP < _TAIL, _GAP >= len(_GAP) - _TAIL]).astype(np.float32)
# No record can tell the outermost quantiles, and they must not decide the others' factor.
_SCORED = np.pad(np.ones((len(LEVELS) - 2, 1), np.float32), ((1, 1), (0, 0)))
# The tails are too little known to move the mean: they count as the next quantile in.
_CENTRAL = slice(Q10, Q90 + 1)
_TRIMMED = np.bincount(np.arange(len(LEVELS)).clip(Q10, Q90), MEAN_WEIGHTS)[_CENTRAL]


def distances_from_median(gaps: Floats) -> Floats:
    """Of LEVELS x n quantiles, from the gaps between them."""
    distances: Floats = _FROM_GAPS @ gaps
    return distances


class Proposals(NamedTuple):
    """For n cells, in units of the base's deviation."""

    gaps: Floats  # between the base's quantiles: (LEVELS - 1) x n
    shifts: Floats  # terms x n
    stretches: Floats  # terms x 2 x n

    @classmethod
    def of(cls, base: Base, terms: Terms, names: tuple[str, ...]) -> "Proposals":
        shape = base.deviation.shape
        shifts = np.zeros((len(names), *shape))
        stretches = np.zeros((len(names), 2, *shape), np.float32)
        for number, name in enumerate(names):
            if name in terms:
                shifts[number], stretches[number] = terms[name]
        shifts *= ~base.at_zero  # a closed day is not a little open

        def standard(values: Floats) -> Floats:
            return ratio(values, base.deviation).clip(-1e6, 1e6).astype(np.float32)

        parts = standard(np.diff(base.quantiles, axis=0)), standard(shifts), stretches
        return cls._make(x.reshape(*x.shape[:-2], base.deviation.size) for x in parts)


class _Parameters(NamedTuple):
    shifts: Floats  # a weight for each term
    stretches: Floats  # likewise
    size: Floats  # the log of a factor, below and above the median
    tails: Floats  # likewise

    @classmethod
    def of(cls, flat: Floats) -> "_Parameters":
        shifts, stretches = np.split(flat[:-4], 2)
        return cls(shifts, stretches, flat[-4:-2], flat[-2:])


@dataclass(frozen=True)
class Weights:
    names: tuple[str, ...]  # of the terms
    values: Floats  # the `_Parameters`, end to end

    @classmethod
    def untested(cls, kinds: Mapping[str, TermKind]) -> "Weights":
        weights = [kind.untested for kind in kinds.values()]
        return cls(tuple(kinds), np.r_[weights, weights, np.zeros(4)])

    @property
    def by_name(self) -> dict[str, float]:
        """Those of the terms' shifts."""
        return dict(zip(self.names, self.values.tolist(), strict=False))

    @property
    def followed(self) -> set[str]:
        """The terms that have any weight."""
        weights = _Parameters.of(self.values)
        return {name for name, *both in zip(self.names, *weights[:2], strict=True) if any(both)}

    def moves(self, proposals: Proposals) -> tuple[Floats, Floats]:
        """The weighted shifts, and the gaps between quantiles."""
        weights = _Parameters.of(self.values.astype(np.float32))
        stretch = np.einsum("j,jsn->sn", weights.stretches, proposals.stretches)
        gaps = _SIDES @ np.exp(weights.size[:, None] + stretch)
        gaps *= np.exp(_TAILS @ weights.tails[:, None])
        gaps *= proposals.gaps
        return weights.shifts[:, None] * proposals.shifts, gaps

    def combine(self, base: Base, proposals: Proposals, rooted: Bools) -> Marginals:
        """Its terms are the weighted shifts, which nearly add up to the change in the mean."""
        shape, (mean, before, _) = base.deviation.shape, base.forecast
        shifts, gaps = self.moves(proposals)
        shifts = shifts.reshape(len(shifts), *shape) * base.deviation
        median = base.median + shifts.sum(0)
        distances = distances_from_median(gaps).reshape(-1, *shape) * base.deviation
        after = square(median + distances, rooted)

        # The base's mean knows rare events better than its quantiles do, so it keeps its distance
        # from theirs, as far as the interval keeps its width.
        floor = np.where(rooted & (mean >= 0), 0, -np.inf)
        old, new = (
            np.tensordot(_TRIMMED, np.maximum(x[_CENTRAL], floor) - mean, 1)
            for x in (before, after)
        )
        narrowed = 1 - ratio(gaps[Q10:Q90].sum(0), proposals.gaps[Q10:Q90].sum(0)).reshape(shape)
        kept = 1 - narrowed.clip(0, 1) * (proposals.gaps[Q10:Q90].sum(0) > 0).reshape(shape)
        slope = np.where(rooted, np.abs(base.median) + np.abs(median), 1)
        terms = dict(zip(self.names, shifts * slope, strict=True))
        return Marginals(mean + new - kept * old, after, terms)


class Clusters(NamedTuple):
    """Ways to group cells whose errors may go together, such as by stretch of time or by series."""

    ways: list[Ints]
    ahead: Ints  # of each cell
    span: int  # the steps from the first origin to the last
    lasting: float  # the correlation between one forecast's errors at different steps
    independent_series: float

    def least_design_effect(self, squares: Floats) -> Floats:
        """For parameters whose gradients have these squares at the cells.

        Forecasts that overlap share their errors, and so do series that move as one, even where a
        short record cannot show it. A term that acts only a few steps ahead overlaps little.
        """
        horizon = self.ahead.max()
        reach = (2 * ratio(squares @ self.ahead, squares.sum(1)) - 1).clip(1, horizon)
        origins = 1 + self.span / (1 + (reach - 1) * self.lasting)
        cells = len(self.ahead) * reach / horizon
        effect: Floats = (cells / (origins * self.independent_series)).clip(1)
        return effect


def fit_weights(
    kinds: Mapping[str, TermKind], proposals: Proposals, outcomes: Outcomes, clusters: Clusters
) -> Weights:
    """The most probable weights, with the loss over the usual error as a log likelihood."""
    start = Weights.untested(kinds)
    spread = np.repeat(hp.WEIGHT_SPREADS, [len(kinds), len(kinds), 2, 2])
    lowest = np.r_[np.zeros(2 * len(kinds)), [-np.inf] * 4]
    order = np.random.default_rng(0).permutation(len(outcomes.value))
    batches = [
        (
            Proposals(*(x.take(cells, -1) for x in proposals)),
            Outcomes(*(x[cells] for x in outcomes)),
        )
        for cells in np.array_split(order, -(-len(order) // _BATCH))
    ]
    usual = (
        np.abs(outcomes.value).clip(max=5) @ outcomes.importance / len(order) * _SCORED.sum() * 0.22
        + 1e-9
    )
    gradients = _gradients(start, proposals, outcomes)
    evidence = 1 / (usual * _design_effect(gradients, outcomes.importance, clusters))
    distance = np.zeros(len(spread))  # from the start, in spreads

    def weights() -> Weights:
        np.maximum(distance, (lowest - start.values) / spread, out=distance)
        return replace(start, values=(start.values + spread * distance).clip(lowest))

    def gradient(step: int) -> Floats:
        of_loss = _gradients(weights(), *batches[step % len(batches)]).sum(1) * len(batches)
        of_prior = (_DEGREES_OF_FREEDOM + 1) * distance / (_DEGREES_OF_FREEDOM + distance**2)
        found: Floats = evidence * of_loss * spread + of_prior
        return found

    descend(distance, gradient, _STEPS, _RATE)
    values = weights().values
    # A term that is hardly followed is not worth working out.
    return replace(start, values=np.where((values < hp.LEAST_WEIGHT) & (lowest == 0), 0, values))


def _gradients(weights: Weights, proposals: Proposals, outcomes: Outcomes) -> Floats:
    """Parameters x cells, of each cell's loss."""
    shifts, gaps = weights.moves(proposals)
    quantiles = distances_from_median(gaps) + shifts.sum(0)
    by_quantile = outcomes.gradient(quantiles, _LEVELS, _SCORED)
    by_gap = _FROM_GAPS.T @ by_quantile * gaps
    by_side = _SIDES.T @ by_gap
    by_shift = proposals.shifts * by_quantile.sum(0)
    by_stretch = (proposals.stretches * by_side).sum(1)
    return np.vstack(_Parameters(by_shift, by_stretch, by_side, _TAILS.T @ by_gap))


def _design_effect(gradients: Floats, importance: Floats, clusters: Clusters) -> Floats:
    """For each parameter, how many cells are worth as much as one independent one."""
    squares = gradients**2 / importance.clip(1e-6)
    independent = squares.sum(1)
    # A cell has its share of the total as far as the parameter acts on it. Otherwise a link that
    # is plain in one series of three would look like a disagreement between series.
    sizes = np.abs(gradients)
    centred = gradients - sizes * ratio(gradients.sum(1), sizes.sum(1))[:, None]
    variances = [independent, (centred**2).sum(1)]
    for way in clusters.ways:
        if (count := len(np.unique(way))) > 2:
            sums = np.array([np.bincount(way, row) for row in centred])
            variances.append((sums**2).sum(1) * count / (count - 2))
    least = clusters.least_design_effect(squares)
    effect: Floats = ratio(np.max(variances, 0), independent).clip(least)
    return effect
