"""How far to follow each expert, and how wide the intervals are: both by forward pinball loss.

The prior's quantiles move by a weighted sum of the experts' shifts, and the gaps between them are
multiplied by a factor for each side. Weights vary with the horizon. Each series' are drawn towards
its variable's, those towards the stream's, and the stream's towards the experts' defaults.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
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
from lagcast_core.forecasting.moments import ratio, root, square, summing

_TAIL = 3  # gaps at each end that have a factor of their own
_ADVISED_SIGNS = ("error", "level")
SIGNS = 4 + len(_ADVISED_SIGNS)  # of how wide an interval should be
# How far each kind of weight usually is from the one that it is drawn towards. Now and then one is
# much farther, so the penalty is that of Student's t.
_DOUBT = {
    "shift": 0.15,
    "horizon": 0.1,
    "size": 0.12,
    "width": 0.05,
    "error": 0.3,
    "tail": 0.3,
    "shape": 0.3,
}
_GROUP_DOUBT = {"variable": 0.7, "series": 0.5}  # as shares of those
_FREEDOM = 3
_WIDTHS = (0.04, 0, 0, 0.1, 0, 0)  # each sign's default weight
_TAILS = (0, 0, 0.5)  # the defaults for each tail, and for the shape
_EVALUATIONS = 22
_MOST_GROUPS = 200  # series or variables that get weights of their own
# No record can tell the outermost quantiles, and they must not decide the others' factor.
# The ends of the 80% interval, which are served by default, count most.
_EMPHASIS = np.pad(np.where(np.isin(np.arange(len(LEVELS)), [Q10, Q90]), 4, 1.2)[1:-1], 1)


class Proposals(NamedTuple):
    """Advice on n cells, from its median and in units of its standard deviation."""

    median: Floats  # of the root, for a rooted series
    width: Floats
    knots: Floats  # LEVELS x n
    shifts: Floats  # names x n
    signs: Floats  # SIGNS x n

    @classmethod
    def of(
        cls, context: Context, cells: Cells, advice: Advice, names: tuple[str, ...]
    ) -> "Proposals":
        profiles, series = context.profiles, cells.series
        median, width = advice.standard(context, series)
        nothing = np.zeros(median.shape)
        shifts = ratio(np.array([advice.shifts.get(name, nothing) for name in names]), width)
        usual = ratio(width, profiles.change[series]).clip(0.02, 50)
        knots = ratio(root(advice.knots, profiles.rooted[series]) - median, width)
        breadth = ((knots[Q99] - knots[Q01]) / (SCORES[Q99] - SCORES[Q01])).clip(1)
        signs = (
            nothing + 1,
            _farness(cells.ahead / context.horizon),
            np.log(usual),
            *(advice.signs.get(name, nothing) for name in _ADVISED_SIGNS),
            np.tanh(0.7 * np.abs(shifts.sum(0)) / breadth),
        )
        parts = knots, shifts, np.array(signs)
        flat = (
            part.reshape(len(part), median.size).clip(-1e6, 1e6).astype(np.float32)
            for part in parts
        )
        return cls(median.ravel(), width.ravel(), next(flat), next(flat), next(flat))


@dataclass(frozen=True)
class Weights:
    names: tuple[str, ...]  # of the shifts
    shared: Floats  # by shift, by shift and horizon, by side and sign, by tail, and the shape
    apart: Floats  # S x (shifts + 1): what a series adds to the shifts' weights and to the width

    @classmethod
    def default(cls, trust: Mapping[str, float], series: int) -> "Weights":
        shared = np.r_[list(trust.values()), np.zeros(len(trust)), _WIDTHS, _WIDTHS, *_TAILS]
        return cls(tuple(trust), shared, np.zeros((series, len(trust) + 1), np.float32))

    @property
    def usual(self) -> dict[str, float]:
        return dict(zip(self.names, self.shared.tolist(), strict=False))

    def at(self, series: int, share_of_horizon: float) -> dict[str, float]:
        weights = self._of_shifts(self.apart[[series]], _farness(np.array([share_of_horizon])))
        return dict(zip(self.names, weights[:, 0].tolist(), strict=True))

    def _of_shifts(self, apart: Floats, by_horizon: Floats) -> Floats:
        """Names x n, from rows of `apart` and the cells' second sign."""
        count = len(self.names)
        usual, sloped = self.shared[: 2 * count].reshape(2, count, 1).astype(np.float32)
        weights: Floats = usual + sloped * by_horizon + apart.T[:count]
        return weights

    def moves(self, proposals: Proposals, apart: Floats) -> tuple[Floats, Floats, Floats]:
        """The weighted shifts, the gaps between quantiles, and their slope in the shape."""
        shared = self.shared[2 * len(self.names) :].astype(np.float32)
        shifts = self._of_shifts(apart, proposals.signs[1]) * proposals.shifts
        below, above = np.exp(
            (shared[:-3].reshape(2, -1) @ proposals.signs + apart[:, -1]).clip(-5, 5)
        )
        factors = np.where(_GAP[:, None] < MEDIAN, below, above)
        factors[:_TAIL] *= np.exp(shared[-3])
        factors[-_TAIL:] *= np.exp(shared[-2])
        # Far from the prior's median, its skew says little, and the shape turns normal.
        gaps = np.diff(proposals.knots, axis=0)
        reshaping = (_NORMAL_GAPS - gaps) * proposals.signs[-1] * factors
        gaps *= factors
        gaps += shared[-1].clip(0, 1) * reshaping
        return shifts, gaps, reshaping

    def combine(
        self, context: Context, source: Ints, cells: Cells, advice: Advice
    ) -> tuple[Marginals, Proposals]:
        shape, rooted = cells.ahead.shape, context.profiles.rooted[cells.series]
        proposals = Proposals.of(context, cells, advice, self.names)
        before = np.tile(source[cells.series], shape[0])
        shifts, gaps, _ = self.moves(proposals, self.apart[before] * (before >= 0)[:, None])
        shifts, median = (
            (shifts * proposals.width).reshape(-1, *shape),
            proposals.median.reshape(shape),
        )
        knots = square(
            median + shifts.sum(0) + (_REACHED @ gaps * proposals.width).reshape(-1, *shape), rooted
        )

        # The prior's mean knows rare events better than its quantiles do, so after a small shift it
        # just moves with them. After a large one, or much narrowing, only the new quantiles count.
        floor = np.where(rooted & (advice.mean >= 0), 0, -np.inf)
        shifted = square(root(advice.knots, rooted) + shifts.sum(0), rooted)
        old, moved, new = (
            np.tensordot(_TRIMMED, x.clip(floor) - advice.mean, 1)
            for x in (advice.knots, shifted, knots)
        )
        narrowed = 1 - ratio(gaps[Q10:Q90].sum(0), proposals.knots[Q90] - proposals.knots[Q10])
        large = np.maximum(proposals.signs[-1] ** 2, (2 * narrowed - 0.5).clip(0, 1)).reshape(shape)
        mean = advice.mean + (1 - large) * (moved - old) + large * new
        slope = np.where(rooted, np.abs(median) + np.abs(median + shifts.sum(0)), 1)
        return Marginals(
            mean, knots, np.concatenate([advice.mean[None], shifts * slope])
        ), proposals


def _farness(share_of_horizon: Floats) -> Floats:
    """Zero on average over the horizon."""
    farness: Floats = (np.log(share_of_horizon).clip(max=0) + 1) / 2
    return farness


# The tails are too little known to move the mean: they count as the next quantile in.
_TRIMMED = np.bincount(np.arange(len(LEVELS)).clip(Q10, Q90), MEAN_WEIGHTS, len(LEVELS))
_NORMAL_GAPS = np.diff(SCORES).astype(np.float32)[:, None]
# Each quantile, as a sum of the gaps between it and the median.
_LEVEL, _GAP = np.arange(len(LEVELS))[:, None], np.arange(len(LEVELS) - 1)
_REACHED = ((_GAP < _LEVEL) * 1.0 - (_GAP < MEDIAN)).astype(np.float32)


def fit_weights(
    trust: Mapping[str, float],
    proposals: Proposals,
    outcome: Floats,
    floor: Floats,
    importance: Floats,
    series: Ints,
    variable: Ints,
    evidence: float,
) -> Weights:
    """`outcome` and `floor` are in the proposals' units, and worth `evidence` independent cells."""
    from scipy.optimize import Bounds, minimize  # slow to import

    default, count = Weights.default(trust, len(variable)), len(trust)
    signs = ["size", "width", "width", "error", "width", "width"]
    kinds = ["shift"] * count + ["horizon"] * count + signs * 2 + ["tail", "tail", "shape"]
    doubt = np.array([_DOUBT[kind] for kind in kinds])
    own_doubt = np.append(doubt[:count], _DOUBT["width"])
    groups = [
        _GROUP_DOUBT[kind] * summing(codes, codes.max() + 1)
        for kind, codes in (("variable", variable), ("series", np.arange(len(variable))))
        if 0 < codes.max() < _MOST_GROUPS
    ]
    members = vstack([csr_array((0, len(variable))), *groups], format="csr", dtype=np.float32)
    of_cell = csr_array(members.T)[series]
    levels, emphasis = LEVELS.astype(np.float32)[:, None], _EMPHASIS.astype(np.float32)[:, None]
    usual = np.abs(outcome).clip(max=5) @ importance * len(LEVELS) * 0.3 + 1e-9
    importance = (importance * (evidence / usual)).astype(np.float32)

    def unpacked(x: Floats) -> tuple[Weights, Floats]:
        """From numbers that are of unit size before any evidence."""
        apart = (x[len(doubt) :].reshape(-1, count + 1) * own_doubt).astype(np.float32)
        return replace(default, shared=default.shared + doubt * x[: len(doubt)]), apart

    def loss(x: Floats) -> tuple[float, Floats]:
        weights, apart = unpacked(x)
        shifts, gaps, reshaping = weights.moves(proposals, of_cell @ apart)
        knots = _REACHED @ gaps + shifts.sum(0)
        miss = outcome - np.maximum(knots, floor)
        slope = ((miss < 0) - levels) * emphasis * importance
        total = -np.vdot(slope, miss.clip(-1e3, 1e3))
        slope *= knots > floor
        by_shift, by_gap = proposals.shifts * slope.sum(0), _REACHED.T @ slope
        by_shape = np.vdot(by_gap, reshaping) * (0 < weights.shared[-1] < 1)
        by_gap *= gaps
        sides = np.stack([by_gap[:MEDIAN].sum(0), by_gap[MEDIAN:].sum(0)])
        shared = np.r_[
            by_shift.sum(1),
            by_shift @ proposals.signs[1],
            (sides @ proposals.signs.T).ravel(),
            by_gap[:_TAIL].sum(),
            by_gap[-_TAIL:].sum(),
            by_shape,
        ]
        own = of_cell.T @ np.vstack([by_shift, sides.sum(0)]).T
        penalty = (_FREEDOM + 1) / 2 * np.log1p(x * x / _FREEDOM).sum()
        return float(total + penalty), np.append(shared * doubt, own * own_doubt) + (
            _FREEDOM + 1
        ) * x / (_FREEDOM + x * x)

    start = np.zeros(len(doubt) + members.shape[0] * (count + 1))
    # A larger expected error is never a reason for a narrower interval.
    lowest = np.full(len(start), -np.inf)
    lowest[: len(doubt)] = np.where(np.array(kinds) == "error", -default.shared / doubt, -np.inf)
    found = minimize(loss, start, jac=True, bounds=Bounds(lowest), options={"maxfun": _EVALUATIONS})
    weights, apart = unpacked(found.x)
    return replace(weights, apart=members.T @ apart)
