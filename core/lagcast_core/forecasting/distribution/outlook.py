"""Everything that can be asked about the future from one origin."""

from collections.abc import Iterator, Sequence
from threading import Lock

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting.context import Cells
from lagcast_core.forecasting.distribution.blocks import Blocks, unkept
from lagcast_core.forecasting.distribution.conditioning import Evidence, Known, condition, weigh
from lagcast_core.forecasting.distribution.dependence import (
    ORIGINS,
    Errors,
    block_size,
    mixing,
    past_errors,
    sample_paths,
)
from lagcast_core.forecasting.distribution.limits import find_limits
from lagcast_core.forecasting.distribution.quantiles import Distribution, Marginals
from lagcast_core.forecasting.distribution.totals import sum_groups
from lagcast_core.forecasting.model import PlacedModel
from lagcast_core.forecasting.moments import blocks

MAX_HORIZON = 1000

_WILD_SURPRISE = 30.0  # standard deviations past which a reading ahead of the origin is ignored
_NOTHING = Known(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


class Outlook:
    """Series are numbered as in the history; row h is h + 1 steps after the origin.

    It keeps the forecasts that it makes, for all later questions and for any thread.
    """

    def __init__(self, model: PlacedModel, assumed: Known = _NOTHING) -> None:
        self.model, self._assumed = model, assumed
        self._blocks = Blocks(len(model.source), model.context.horizon)
        self._weighing, self._weighed = Lock(), False
        self._found: Evidence | None = None

    @property
    def simple(self) -> Bools:
        """Series that no fitted model covers yet, so that they get the prior's forecast alone."""
        return self.model.simple

    def distribution(self, horizon: int, series: Ints) -> Distribution:
        _check(horizon)
        # A scenario is asked one question, so it has no use for the rest of a block.
        get = unkept if len(self._assumed.value) else self._blocks.get
        return get(horizon, series, self._forecast)

    def terms(self, horizon: int, series: Ints) -> dict[str, Floats]:
        """The mean as a sum. The correction comes from calibration, limits and known values."""
        mean = self.distribution(horizon, series).mean
        terms = self.model.grouped(self.model.forecast(self._cells(horizon, series)).terms)
        return terms | {"correction": mean - sum(terms.values())}

    def effects(self, horizon: int, series: Ints) -> dict[str, Floats]:
        """The part of the `baseline` term that is due to each input."""
        return self.model.effects(self._cells(horizon, series))

    def given(self, steps_ahead: Ints, series: Ints, values: Floats) -> "Outlook":
        """The outlook if those series took those values, that many steps after the origin."""
        if len(steps_ahead) and not 1 <= min(steps_ahead) <= max(steps_ahead) <= MAX_HORIZON:
            raise InputError(f"an assumed value must be 1 to {MAX_HORIZON} steps after the origin")
        assumed = Known(np.asarray(steps_ahead), np.asarray(series), np.asarray(values, float))
        return Outlook(self.model, self._assumed.overridden_by(assumed))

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
        steps = np.arange(start, horizon + 1)
        rows = np.zeros(len(steps), np.int64) if over_steps else steps - start
        sums = self.sums(groups, start, rows, np.ones(len(steps)), rows[-1] + 1)
        counts = np.outer(np.bincount(rows), [len(group) for group in groups])
        return sums.scaled(0.0, counts.clip(1.0) if average else 1.0)

    def sums(
        self, groups: Sequence[Ints], start: int, rows: Ints, weights: Floats, count: int
    ) -> Distribution:
        """`count` x G weighted sums. Each step ahead from `start` on is in one of the `rows`."""
        horizon = start - 1 + len(rows)
        _check(horizon)
        cells = horizon * sum(map(len, groups))
        mixer = mixing(ORIGINS * (4 if cells < 20_000 else 2))
        adding = np.zeros((count, horizon))
        adding[rows, np.arange(start - 1, horizon)] = weights
        stepwise = count == len(rows) and (np.diagonal(adding, start - 1) == 1).all()

        def draw(series: Ints) -> tuple[Floats, Floats]:
            means, paths = self._paths(horizon, series, mixer)
            if stepwise:
                return means[start - 1 :], paths[:, start - 1 :]
            return adding @ means, adding @ paths

        mean, knots = sum_groups(draw, groups, count, block_size(horizon))
        limits = self.distribution(1, np.concatenate([np.zeros(0, np.int64), *groups]))
        owner = np.repeat(np.arange(len(groups)), [len(group) for group in groups] or 0)
        lowest, highest, broken = (
            np.bincount(owner, each, len(groups))
            for each in (limits.lowest, limits.highest, ~limits.whole)
        )
        steps = adding.sum(1, keepdims=True)
        lowest, highest = (np.where(steps > 0, limit, 0) * steps for limit in (lowest, highest))
        return Distribution(mean.clip(lowest, highest), knots, lowest, highest, broken == 0)

    def first_crossings(
        self, start: int, horizon: int, series: Ints, low: Floats, high: Floats, sums: Floats | None
    ) -> Iterator[Ints]:
        """Draws x S, block by block: for how many steps from `start` a path stays within its band.

        With `sums`, a weight for each step, it is the path's running sum that must stay within.
        """
        for block in blocks(len(series), block_size(horizon)):
            paths = self.paths(horizon, series[block])[:, start - 1 :]
            paths = paths if sums is None else (paths * sums[:, None]).cumsum(1)
            outside = (paths < low[block]) | (paths > high[block])
            yield np.where(outside.any(1), outside.argmax(1), paths.shape[1])

    def _paths(self, horizon: int, series: Ints, mixer: Floats) -> tuple[Floats, Floats]:
        distribution = self.distribution(horizon, series)
        errors = past_errors(self.model, horizon, series)
        if evidence := self._evidence():
            errors = condition(errors, evidence).errors
        return distribution.mean, sample_paths(distribution, errors, mixer)

    def _forecast(self, horizon: int, series: Ints) -> Distribution:
        marginals = self.model.forecast(self._cells(horizon, series))
        limits = find_limits(self.model.context, series)
        if len(series) and (evidence := self._evidence()):
            update = condition(past_errors(self.model, horizon, series), evidence)
            marginals, limits = update.apply(marginals), limits.allowing(series, evidence.known)
        return limits.apply(marginals)

    def _unconditional(self, horizon: int, series: Ints) -> tuple[Marginals, Errors]:
        marginals = self.model.forecast(self._cells(horizon, series))
        return marginals, past_errors(self.model, horizon, series)

    def _cells(self, horizon: int, series: Ints) -> Cells:
        return Cells.at_origin(self.model.context.rows - 1, series, horizon)

    def _evidence(self) -> Evidence | None:
        with self._weighing:
            if not self._weighed:
                self._found, self._weighed = self._weigh(), True
        return self._found

    def _weigh(self) -> Evidence | None:
        """Of the readings that have already arrived for steps after the origin, and the assumed."""
        context, reported = self.model.context, _NOTHING
        if context.history.early is not None:
            early = context.history.early[:MAX_HORIZON]
            row, series = np.nonzero(np.isfinite(early) & ~context.angles)
            reported = Known(row + 1, series, early[row, series])
        if len(reported.value):
            evidence = weigh(self._unconditional, reported)
            ordinary = np.flatnonzero(np.abs(evidence.surprise) < _WILD_SURPRISE)
            if len(ordinary) == len(reported.value) and not len(self._assumed.value):
                return evidence
            reported = reported.take(ordinary)
        known = reported.overridden_by(self._assumed)
        return weigh(self._unconditional, known) if len(known.value) else None


def _check(horizon: int) -> None:
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(
            f"the horizon must be 1 to {MAX_HORIZON} steps, not {horizon}", field="horizon"
        )
