"""How far to follow each expert, and how wide the intervals are: both by forward pinball loss.

The prior's quantiles move by a weighted sum of the experts' shifts, and the gaps between them are
multiplied by a factor for each side. Each weight is drawn towards its default, as far as the
evidence is thin.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.descent import descend
from lagcast_core.forecasting.distribution.quantiles import (
    LEVELS,
    MEAN_WEIGHTS,
    MEDIAN,
    Q01,
    Q10,
    Q90,
    Q99,
    SCORES,
    Marginals,
)
from lagcast_core.forecasting.experts.protocol import Advice
from lagcast_core.forecasting.loss import Outcomes
from lagcast_core.forecasting.moments import ratio, root, square

_TAIL = 3  # gaps at each end that have a factor of their own
_FREEDOM = 3  # a weight is now and then far from its default, so the penalty is Student's t
_STEPS, _BATCH, _RATE = 48, 1024, 0.45


class _Parts(NamedTuple):
    """The weights by kind. Those of two are for below and above the median."""

    shifts: Floats
    size: Floats  # the log of a factor
    stretch: Floats  # of the advised stretch
    tails: Floats  # the log of a factor

    @classmethod
    def of(cls, flat: Floats) -> "_Parts":
        return cls(flat[:-6], flat[-6:-4], flat[-4:-2], flat[-2:])


_DEFAULTS = (0.04, 0.75, 0.0)  # of each kind after the shifts
_DOUBTS = (0.15, 0.1, 0.25, 0.3)  # how far each kind usually is from its default


class Proposals(NamedTuple):
    """Advice on n cells, from its median and in units of its standard deviation."""

    median: Floats  # of the root, for a rooted series
    width: Floats
    knots: Floats  # LEVELS x n
    shifts: Floats  # names x n
    stretch: Floats  # 2 x n
    settled: Floats

    @classmethod
    def none(cls, shifts: int) -> "Proposals":
        shapes = (len(LEVELS), 0), (shifts, 0), (2, 0), 0
        return cls(np.zeros(0), np.zeros(0), *(np.zeros(shape, np.float32) for shape in shapes))

    @classmethod
    def of(
        cls, context: Context, cells: Cells, advice: Advice, names: tuple[str, ...]
    ) -> "Proposals":
        median, width = advice.standard(context, cells.series)
        nothing = np.zeros(median.shape)

        def standard(values: Floats) -> Floats:
            flat: Floats = ratio(values, width).reshape(len(values), median.size)
            return flat.clip(-1e6, 1e6, out=flat).astype(np.float32)

        shifts = standard(np.array([advice.shifts.get(name, nothing) for name in names]))
        knots = standard(root(advice.knots, context.profiles.rooted[cells.series]) - median)
        stretch = (advice.stretch + nothing).reshape(2, median.size).astype(np.float32)
        settled = (advice.settled + nothing).ravel().astype(np.float32)
        return cls(median.ravel(), width.ravel(), knots, shifts, stretch, settled)


@dataclass(frozen=True)
class Weights:
    names: tuple[str, ...]  # of the shifts
    values: Floats  # as `_Parts` reads them

    @classmethod
    def default(cls, trust: Mapping[str, float]) -> "Weights":
        values = _by_kind(len(trust), (0.0, *_DEFAULTS))
        values[: len(trust)] = list(trust.values())
        return cls(tuple(trust), values)

    @property
    def usual(self) -> dict[str, float]:
        return dict(zip(self.names, self.values.tolist(), strict=False))

    def moves(self, proposals: Proposals) -> tuple[Floats, Floats]:
        """The weighted shifts, and the gaps between quantiles."""
        parts = _Parts.of(self.values.astype(np.float32)[:, None])
        gaps = _SIDES @ np.exp(parts.size + parts.stretch * proposals.stretch)
        gaps *= np.exp(_TAILS @ parts.tails)
        gaps *= proposals.knots[1:] - proposals.knots[:-1]
        return parts.shifts * proposals.shifts, gaps

    def combine(
        self, context: Context, cells: Cells, advice: Advice
    ) -> tuple[Marginals, Proposals]:
        shape, rooted = cells.ahead.shape, context.profiles.rooted[cells.series]
        proposals = Proposals.of(context, cells, advice, self.names)
        shifts, gaps = self.moves(proposals)
        median, width = proposals.median.reshape(shape), proposals.width.reshape(shape)
        shifts = shifts.reshape(-1, *shape) * width
        shifted = median + shifts.sum(0)
        knots = square(shifted + (_REACHED @ gaps).reshape(-1, *shape) * width, rooted)

        # The prior's mean knows rare events better than its quantiles do, so it keeps its distance
        # from theirs. After a large shift, or much narrowing, only the new quantiles count.
        floor = np.where(rooted & (advice.mean >= 0), 0, -np.inf)
        old, new = (
            np.tensordot(_TRIMMED, np.maximum(x[_CENTRAL], floor) - advice.mean, 1)
            for x in (advice.knots, knots)
        )
        narrowed = 1 - ratio(gaps[Q10:Q90].sum(0), proposals.knots[Q90] - proposals.knots[Q10])
        breadth = (proposals.knots[Q99] - proposals.knots[Q01]) / (SCORES[Q99] - SCORES[Q01])
        large = np.tanh(0.7 * proposals.shifts.sum(0) / np.maximum(breadth, 1)) ** 2
        large = np.maximum(large, (3 * narrowed - 0.5).clip(0, 1)).reshape(shape)
        mean = advice.mean + new - (1 - large) * old
        slope = np.where(rooted, np.abs(median) + np.abs(shifted), 1)
        terms = np.concatenate([advice.mean[None], shifts * slope])
        return Marginals(mean, knots, terms), proposals


def _by_kind(shifts: int, values: tuple[float, ...]) -> Floats:
    return np.repeat(values, [shifts, 2, 2, 2])


# The tails are too little known to move the mean: they count as the next quantile in.
_CENTRAL = slice(Q10, Q90 + 1)
_TRIMMED = np.bincount(np.arange(len(LEVELS)).clip(Q10, Q90), MEAN_WEIGHTS)[_CENTRAL]
_LEVEL, _GAP = np.arange(len(LEVELS))[:, None], np.arange(len(LEVELS) - 1)
# Each quantile, as a sum of the gaps between it and the median.
_REACHED = ((_GAP < _LEVEL) * 1.0 - (_GAP < MEDIAN)).astype(np.float32)
_SIDES = np.column_stack([_GAP < MEDIAN, _GAP >= MEDIAN]).astype(np.float32)
_TAILS = np.column_stack([_GAP < _TAIL, _GAP >= len(_GAP) - _TAIL]).astype(np.float32)
# No record can tell the outermost quantiles, and they must not decide the others' factor.
_JUDGED = np.pad(np.ones((len(LEVELS) - 2, 1), np.float32), ((1, 1), (0, 0)))


def fit_weights(
    trust: Mapping[str, float], proposals: Proposals, outcomes: Outcomes, evidence: float
) -> Weights:
    """The outcomes are worth `evidence` independent cells."""
    default, doubt = Weights.default(trust), _by_kind(len(trust), _DOUBTS)
    order = np.random.default_rng(0).permutation(len(outcomes.value))
    batches = [
        (
            Proposals(*(x.take(cells, -1) for x in proposals)),
            Outcomes(*(x[cells] for x in outcomes)),
        )
        for cells in np.array_split(order, -(-len(order) // _BATCH))
    ]
    usual = np.abs(outcomes.value).clip(max=5) @ outcomes.importance * _JUDGED.sum() * 0.22 + 1e-9
    levels = LEVELS.astype(np.float32)[:, None]
    emphasis = _JUDGED * np.float32(evidence / usual * len(batches))
    apart = np.zeros(len(doubt))  # from the defaults, in doubts

    def weights() -> Weights:
        return replace(default, values=default.values + doubt * apart)

    def slopes(step: int) -> Floats:
        proposals, outcomes = batches[step % len(batches)]
        shifts, gaps = weights().moves(proposals)
        by_knot = outcomes.slopes(_REACHED @ gaps + shifts.sum(0), levels, emphasis)
        by_gap = _REACHED.T @ by_knot * gaps
        by_side = _SIDES.T @ by_gap
        by_loss = _Parts(
            proposals.shifts @ by_knot.sum(0),
            by_side.sum(1),
            np.vecdot(by_side, proposals.stretch),
            _TAILS.T @ by_gap.sum(1),
        )
        penalty = (_FREEDOM + 1) * apart / (_FREEDOM + apart**2)
        found: Floats = np.concatenate(by_loss) * doubt + penalty
        return found

    descend(apart, slopes, _STEPS, _RATE)
    return weights()
