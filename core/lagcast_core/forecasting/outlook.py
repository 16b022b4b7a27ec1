"""Everything that can be asked about the future from one origin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting.uncertainty.conditioning import Evidence, Known, condition, weigh
from lagcast_core.forecasting.uncertainty.dependence import (
    ORIGINS,
    block_size,
    error_vectors,
    mixing,
)
from lagcast_core.forecasting.uncertainty.distribution import Distribution
from lagcast_core.forecasting.uncertainty.marginals import TERMS, Forecaster, Marginals
from lagcast_core.forecasting.uncertainty.spread import MEAN_WEIGHTS
from lagcast_core.forecasting.uncertainty.totals import sum_groups

MAX_HORIZON = 1000

_WILD_SURPRISE = 30.0  # standard deviations past which a reading ahead of the origin is ignored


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
        """The mean as a sum. The correction comes from the networks, limits and known values."""
        marginals = self._marginals(horizon, series)
        correction = self.limits.apply(marginals, series).mean - marginals.terms.sum(0)
        return dict(zip(TERMS, marginals.terms, strict=True)) | {"correction": correction}

    def given(self, steps_ahead: Ints, series: Ints, values: Floats) -> "Outlook":
        """The outlook if those series took those values, that many steps after the origin."""
        if len(steps_ahead) and not 1 <= min(steps_ahead) <= max(steps_ahead) <= MAX_HORIZON:
            raise InputError(f"an assumed value must be 1 to {MAX_HORIZON} steps after the origin")
        assumed = Known(np.asarray(steps_ahead), np.asarray(series), np.asarray(values, float))
        lowest, whole = self.limits.lowest.copy(), self.limits.whole.copy()
        np.minimum.at(lowest, assumed.series, assumed.value)  # what is assumed is possible
        whole[assumed.series[assumed.value != assumed.value.round()]] = False
        return replace(
            self,
            assumed=self.assumed.overridden_by(assumed),
            limits=replace(self.limits, lowest=lowest, whole=whole),
        )

    def paths(self, horizon: int, series: Ints) -> Floats:
        """Draws x H x S joint sample paths. Draw d of separate calls belongs to the same future."""
        _check(horizon)
        return self._paths(horizon, series, mixing(2 * ORIGINS))[1]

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
        cells = horizon * sum(map(len, groups))
        mixer = mixing(ORIGINS * (4 if cells < 20_000 else 2))

        def draw(series: Ints) -> tuple[Floats, Floats]:
            means, paths = self._paths(horizon, series, mixer)
            means, paths = means[start - 1 :], paths[:, start - 1 :]
            if over_steps:
                return means.sum(0, keepdims=True), paths.sum(1, keepdims=True)
            return means, paths

        steps = horizon - start + 1
        mean, knots = sum_groups(draw, groups, 1 if over_steps else steps, block_size(horizon))
        count = np.array([len(group) for group in groups]) * (steps if over_steps else 1)
        divisor = np.maximum(count, 1) if average else np.ones(len(groups))
        lowest, highest = (
            np.array([limit[group].mean() if len(group) else 0 for group in groups])
            * count
            / divisor
            for limit in (self.limits.lowest, self.limits.highest)
        )
        whole = np.array([self.limits.whole[group].all() for group in groups], bool) & (
            divisor == 1
        )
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
        blocks = np.array_split(series, -(-len(series) // block_size(horizon)))
        return Marginals.join([self._joint(horizon, block)[0] for block in blocks])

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
            evidence = weigh(self.forecaster, self.rows, reported)
            ordinary = np.flatnonzero(np.abs(evidence.surprise) < _WILD_SURPRISE)
            if len(ordinary) == len(reported.value) and not len(self.assumed.value):
                return evidence
            reported = reported.take(ordinary)
        known = reported.overridden_by(self.assumed)
        return weigh(self.forecaster, self.rows, known) if len(known.value) else None


def _check(horizon: int) -> None:
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(
            f"the horizon must be 1 to {MAX_HORIZON} steps, not {horizon}", field="horizon"
        )
