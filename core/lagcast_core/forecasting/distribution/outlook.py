"""Everything that can be asked about the future from one origin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting.context import Cells
from lagcast_core.forecasting.distribution.conditioning import Evidence, Known, condition, weigh
from lagcast_core.forecasting.distribution.dependence import (
    ORIGINS,
    block_size,
    error_vectors,
    mixing,
)
from lagcast_core.forecasting.distribution.limits import Limits, find_limits
from lagcast_core.forecasting.distribution.quantiles import Distribution, Marginals
from lagcast_core.forecasting.distribution.totals import sum_groups
from lagcast_core.forecasting.model import PlacedModel
from lagcast_core.forecasting.moments import blocks

MAX_HORIZON = 1000

_WILD_SURPRISE = 30.0  # standard deviations past which a reading ahead of the origin is ignored
_NOTHING = Known(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


@dataclass(frozen=True)
class Outlook:
    """Series are numbered as in the history; row h is h + 1 steps after the origin."""

    model: PlacedModel
    assumed: Known = _NOTHING

    @property
    def simple(self) -> Bools:
        """Series that no fitted model covers yet, so that they get the prior's forecast alone."""
        return self.model.simple

    def distribution(self, horizon: int, series: Ints) -> Distribution:
        return self._limits(series).apply(self._marginals(horizon, series))

    def terms(self, horizon: int, series: Ints) -> dict[str, Floats]:
        """The mean as a sum. The correction comes from calibration, limits and known values."""
        marginals = self._marginals(horizon, series)
        terms = self.model.grouped(marginals.terms)
        return terms | {
            "correction": self._limits(series).apply(marginals).mean - sum(terms.values())
        }

    def effects(self, horizon: int, series: Ints) -> dict[str, Floats]:
        """The part of the `baseline` term that is due to each input."""
        return self.model.effects(self._cells(horizon, series))

    def given(self, steps_ahead: Ints, series: Ints, values: Floats) -> "Outlook":
        """The outlook if those series took those values, that many steps after the origin."""
        if len(steps_ahead) and not 1 <= min(steps_ahead) <= max(steps_ahead) <= MAX_HORIZON:
            raise InputError(f"an assumed value must be 1 to {MAX_HORIZON} steps after the origin")
        assumed = Known(np.asarray(steps_ahead), np.asarray(series), np.asarray(values, float))
        return replace(self, assumed=self.assumed.overridden_by(assumed))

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
        sizes = np.array([len(group) for group in groups], np.int64)
        count = sizes * (steps if over_steps else 1)
        divisor = np.maximum(count, 1) if average else np.ones(len(groups))
        limits = self._limits(np.concatenate([np.zeros(0, np.int64), *groups]))
        owner = np.repeat(np.arange(len(groups)), sizes)
        lowest, highest, broken = (
            np.bincount(owner, each, len(groups)) * (steps if over_steps else 1) / divisor
            for each in (limits.lowest, limits.highest, ~limits.whole)
        )
        whole = (broken == 0) & (divisor == 1)
        return Distribution(
            (mean / divisor).clip(lowest, highest), knots / divisor, lowest, highest, whole
        )

    def _paths(self, horizon: int, series: Ints, mixer: Floats) -> tuple[Floats, Floats]:
        marginals, vectors = self._joint(horizon, series)
        distribution = self._limits(series).apply(marginals)
        scores = (mixer @ vectors.reshape(ORIGINS, -1)).reshape(-1, *vectors.shape[1:])
        return distribution.mean, distribution.draw(scores)

    def _marginals(self, horizon: int, series: Ints) -> Marginals:
        _check(horizon)
        if self._evidence is None or not len(series):
            return self.model.forecast(self._cells(horizon, series))
        return Marginals.join(
            [
                self._joint(horizon, series[block])[0]
                for block in blocks(len(series), block_size(horizon))
            ]
        )

    def _joint(self, horizon: int, series: Ints) -> tuple[Marginals, Floats]:
        joint = self._unconditional(horizon, series)
        return condition(*joint, series, self._evidence) if self._evidence else joint

    def _unconditional(self, horizon: int, series: Ints) -> tuple[Marginals, Floats]:
        marginals = self.model.forecast(self._cells(horizon, series))
        return marginals, error_vectors(self.model.context, horizon, series)

    def _cells(self, horizon: int, series: Ints) -> Cells:
        return Cells.at_origin(self.model.context.rows - 1, series, horizon)

    def _limits(self, series: Ints) -> Limits:
        return find_limits(self.model.context, series).allowing(series, self._known)

    @property
    def _known(self) -> Known:
        return self._evidence.known if self._evidence else _NOTHING

    @cached_property
    def _evidence(self) -> Evidence | None:
        """Of the readings that have already arrived for steps after the origin, and the assumed."""
        context, reported = self.model.context, _NOTHING
        if context.history.early is not None:
            early = context.history.early[:MAX_HORIZON]
            row, series = np.nonzero(np.isfinite(early) & ~context.angles)
            reported = Known(row + 1, series, early[row, series])
        if len(reported.value):
            evidence = weigh(self._unconditional, reported)
            ordinary = np.flatnonzero(np.abs(evidence.surprise) < _WILD_SURPRISE)
            if len(ordinary) == len(reported.value) and not len(self.assumed.value):
                return evidence
            reported = reported.take(ordinary)
        known = reported.overridden_by(self.assumed)
        return weigh(self._unconditional, known) if len(known.value) else None


def _check(horizon: int) -> None:
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(
            f"the horizon must be 1 to {MAX_HORIZON} steps, not {horizon}", field="horizon"
        )
