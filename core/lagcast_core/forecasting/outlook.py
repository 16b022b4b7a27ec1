"""Everything that can be asked about the future from one origin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting.conditioning import Evidence, Known, condition, surprise
from lagcast_core.forecasting.dependence import ORIGINS, error_vectors, mixing
from lagcast_core.forecasting.distribution import Distribution
from lagcast_core.forecasting.marginals import TERMS, Forecaster, Marginals
from lagcast_core.forecasting.moments import summing
from lagcast_core.forecasting.network import LEVELS
from lagcast_core.forecasting.spread import MEAN_WEIGHTS

MAX_HORIZON = 1000
_BLOCK_CELLS = 4_000  # steps x series worked on at a time when paths are drawn
_WILD_SURPRISE = 30.0


@dataclass(frozen=True)
class Limits:
    """For each series."""

    lowest: Floats
    highest: Floats
    floored: Bools  # the mean already allows for a floor at zero
    whole: Bools

    def apply(self, marginals: Marginals, series: Ints) -> Distribution:
        lowest, highest = self.lowest[series], self.highest[series]
        natural = marginals.knots.clip(np.where(self.floored[series], 0, -np.inf))
        cut = np.tensordot(MEAN_WEIGHTS, marginals.knots.clip(lowest, highest) - natural, 1)
        mean = (marginals.mean + cut).clip(lowest, highest) + 0.0
        return Distribution(mean, marginals.knots, lowest, highest, self.whole[series])


@dataclass(frozen=True)
class Outlook:
    """Series are numbered `location * M + variable`; row h is h + 1 steps after the origin."""

    forecaster: Forecaster
    rows: int  # of history
    simple: Bools  # series with too little history for the model
    limits: Limits
    reported: Known  # readings that have already arrived for steps after the origin
    assumed: Known

    def distribution(self, horizon: int, series: Ints) -> Distribution:
        return self.limits.apply(self._marginals(horizon, series), series)

    def terms(self, horizon: int, series: Ints) -> dict[str, Floats]:
        """The mean as a sum. The correction is the networks', and that of limits and known values."""
        marginals = self._marginals(horizon, series)
        correction = self.limits.apply(marginals, series).mean - marginals.terms.sum(0)
        return dict(zip(TERMS, marginals.terms, strict=True)) | {"correction": correction}

    def given(self, steps_ahead: Ints, series: Ints, values: Floats) -> "Outlook":
        """The outlook if those series took those values, that many steps after the origin."""
        if len(steps_ahead) and not 1 <= min(steps_ahead) <= max(steps_ahead) <= MAX_HORIZON:
            raise InputError(f"an assumed value must be 1 to {MAX_HORIZON} steps after the origin")
        assumed = Known(np.asarray(steps_ahead), np.asarray(series), np.asarray(values, float))
        whole = self.limits.whole.copy()
        whole[assumed.series[assumed.value != assumed.value.round()]] = False
        return replace(
            self, assumed=_merged(self.assumed, assumed), limits=replace(self.limits, whole=whole)
        )

    def paths(self, horizon: int, series: Ints, draws: int = 2 * ORIGINS) -> Floats:
        """Draws x H x S joint sample paths. Draw d of separate calls belongs to the same future."""
        return self._paths(horizon, series, mixing(max(draws + 1, 2 * ORIGINS))[:draws])[1]

    def total(
        self,
        horizon: int,
        groups: Sequence[Ints],
        *,
        average: bool = False,
        over_steps: bool = False,
        start: int = 1,
    ) -> Distribution:
        """Each group's sum or mean at steps `start` to `horizon`, or over all of those steps."""
        _check(horizon)
        series = np.concatenate([np.zeros(0, np.int64), *groups])
        sizes = np.array([len(group) for group in groups], np.int64)
        owner = np.repeat(np.arange(len(groups)), sizes)
        mixer = mixing(4 * ORIGINS if len(series) * horizon < 20_000 else 2 * ORIGINS)
        steps = 1 if over_steps else horizon - start + 1
        mean, knots = np.zeros((steps, len(groups))), np.zeros((len(LEVELS), steps, len(groups)))
        unfinished = np.zeros(
            (len(mixer), steps)
        )  # the paths of the group that a block ends within
        size = max(1, _BLOCK_CELLS // horizon)
        for offset in range(0, len(series), size):
            block = slice(offset, offset + size)
            means, paths = self._paths(horizon, series[block], mixer)
            present, first = np.unique(owner[block], return_index=True)
            means, paths = (
                np.add.reduceat(part[..., start - 1 :, :], first, -1) for part in (means, paths)
            )
            if over_steps:
                means, paths = means.sum(0, keepdims=True), paths.sum(1, keepdims=True)
            mean[:, present] += means
            paths[:, :, 0] += unfinished
            goes_on = block.stop < len(series) and owner[block.stop] == present[-1]
            unfinished = paths[:, :, -1] * goes_on
            done = len(present) - goes_on
            if done:
                # Centre the draws on the sum of the means, which they miss a little.
                paths, groups_done = paths[:, :, :done], present[:done]
                knots[:, :, groups_done] = (
                    np.quantile(paths, LEVELS, 0) + mean[:, groups_done] - paths.mean(0)
                )
        adder = summing(owner, len(groups))
        repeats = horizon - start + 1 if over_steps else 1
        divisor = np.maximum(sizes, 1) * repeats if average else np.ones(len(groups))
        lowest, highest = (
            adder @ limit[series] * repeats / divisor
            for limit in (self.limits.lowest, self.limits.highest)
        )
        whole = (adder @ self.limits.whole[series].astype(float) == sizes) & (divisor == 1)
        return Distribution(
            (mean / divisor).clip(lowest, highest), knots / divisor, lowest, highest, whole
        )

    def _paths(self, horizon: int, series: Ints, mixer: Floats) -> tuple[Floats, Floats]:
        marginals, vectors = self._joint(horizon, series)
        distribution = self.limits.apply(marginals, series)
        scores = (mixer @ vectors.reshape(ORIGINS, -1)).reshape(-1, *vectors.shape[1:])
        return distribution.mean, distribution.draw(scores)

    def _marginals(self, horizon: int, series: Ints) -> Marginals:
        _check(horizon)
        if not len(series):
            return Marginals.normal(np.zeros((len(TERMS), horizon, 0)), np.zeros(0))
        if self._evidence is None:
            return self.forecaster.marginals(horizon, series)
        size = max(1, _BLOCK_CELLS * 4 // horizon)
        return Marginals.join(
            [
                self._joint(horizon, series[start : start + size])[0]
                for start in range(0, len(series), size)
            ]
        )

    def _joint(self, horizon: int, series: Ints) -> tuple[Marginals, Floats]:
        marginals = self.forecaster.marginals(horizon, series)
        vectors = error_vectors(self.forecaster, self.rows, horizon, series)
        return (
            condition(marginals, vectors, series, self._evidence)
            if self._evidence
            else (marginals, vectors)
        )

    @cached_property
    def _evidence(self) -> Evidence | None:
        reported = self.reported
        if len(reported.value):
            ordinary = np.abs(self._weigh(reported).surprise) < _WILD_SURPRISE
            reported = reported.take(np.flatnonzero(ordinary))
        known = _merged(reported, self.assumed)
        return self._weigh(known) if len(known.value) else None

    def _weigh(self, known: Known) -> Evidence:
        surprises = np.zeros(len(known.value))
        vectors = np.zeros((ORIGINS, len(known.value)), np.float32)
        series, column = np.unique(known.series, return_inverse=True)
        horizon = int(known.ahead.max())
        size = max(1, _BLOCK_CELLS * 4 // horizon)
        for start in range(0, len(series), size):
            block, cells = (
                series[start : start + size],
                np.flatnonzero(column // size == start // size),
            )
            where = (slice(None), known.ahead[cells] - 1, column[cells] - start)
            surprises[cells] = surprise(
                self.forecaster.marginals(horizon, block).knots[where], known.value[cells]
            )
            vectors[:, cells] = error_vectors(self.forecaster, self.rows, horizon, block)[where]
        return Evidence(known, surprises, vectors)


def _merged(older: Known, newer: Known) -> Known:
    both = Known(
        *(
            np.concatenate([getattr(newer, name)[::-1], getattr(older, name)])
            for name in ("ahead", "series", "value")
        )
    )
    return both.take(np.unique(both.series * (MAX_HORIZON + 1) + both.ahead, return_index=True)[1])


def _check(horizon: int) -> None:
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(
            f"the horizon must be 1 to {MAX_HORIZON} steps, not {horizon}", field="horizon"
        )
