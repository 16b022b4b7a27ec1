"""Everything that can be asked about the future from one origin."""

from collections.abc import Callable, Iterator
from threading import Lock
from typing import TypeVar

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution import screening
from lagcast_core.forecasting.distribution.blocks import Blocks, unkept
from lagcast_core.forecasting.distribution.conditioning import (
    Evidence,
    Known,
    Update,
    condition,
    informants,
    weigh,
)
from lagcast_core.forecasting.distribution.dependence import (
    DRAWS,
    Errors,
    block_size,
    draw_scores,
    past_errors,
    shares_of,
)
from lagcast_core.forecasting.distribution.limits import find_limits
from lagcast_core.forecasting.distribution.quantiles import Distribution, Marginals, deviation
from lagcast_core.forecasting.distribution.spells import Spell
from lagcast_core.forecasting.distribution.totals import Sums, add_steps, whole_groups
from lagcast_core.forecasting.model import PlacedModel
from lagcast_core.forecasting.moments import blocks
from lagcast_core.parallel import in_parallel

T = TypeVar("T")

MAX_HORIZON = 1000  # that a model is fitted for; it can forecast further

_COLUMNS = ("baseline", "own_history", "other_series")
_SCREENED_SERIES = 256  # at a time
_FEW_GROUPS = 200  # in an answer, which then gets twice the draws


class Outlook:
    """Series are numbered as in the history; row h is h + 1 steps after the origin.

    It keeps the forecasts that it makes, for all later questions and for any thread.
    """

    def __init__(self, model: PlacedModel, scenario: Known | None = None) -> None:
        self.model, self._known = model, scenario or _reported(model.context)
        self._blocks = None if scenario else Blocks(len(model.source), model.context.horizon)
        self._weighing = Lock()
        self._informants: Evidence | None = None

    @property
    def simple(self) -> Bools:
        """Series that no fitted model covers yet, so that they get the prior's forecast alone."""
        return self.model.simple

    def distribution(self, horizon: int, series: Ints) -> Distribution:
        # A scenario is asked one question, so it has no use for the rest of a block.
        get = self._blocks.get if self._blocks else unkept
        return get(horizon, series, self._forecast)

    def terms(self, horizon: int, series: Ints) -> dict[str, Floats]:
        """The mean's parts, before calibration, limits and known values have moved it."""
        mean, _, terms = self.model.forecast(self._cells(horizon, series))
        return {name: np.zeros(mean.shape) + terms.get(name, 0) for name in _COLUMNS}

    def effects(self, horizon: int, series: Ints) -> dict[str, Floats]:
        """The part of the `baseline` term that is due to each input."""
        model = self.model.model
        return (
            model.method.effects(self.model.context, self._cells(horizon, series)) if model else {}
        )

    def references(self, series: Ints) -> dict[str, Floats]:
        """By input: the value that each series' effect is measured from."""
        model = self.model.model
        return model.method.references(self.model.context, series) if model else {}

    def doubtful_inputs(self, horizon: int, series: Ints) -> tuple[Bools, Bools]:
        """Steps ahead x series: where an input had to be forecast, and where one is far out."""
        if (model := self.model.model) is None:
            return np.zeros((horizon, len(series)), bool), np.zeros((horizon, len(series)), bool)
        asked = self.model.context, series, horizon
        return model.method.unposted(*asked), model.method.unseen(*asked)

    def given(self, steps_ahead: Ints, series: Ints, values: Floats) -> "Outlook":
        """The outlook if those series took those values, that many steps after the origin."""
        if len(steps_ahead) and not 1 <= min(steps_ahead) <= max(steps_ahead) <= MAX_HORIZON:
            raise InputError(f"an assumed value must be 1 to {MAX_HORIZON} steps after the origin")
        assumed = Known(steps_ahead, series, values, np.ones(len(values), bool))
        return Outlook(self.model, self._known.overridden_by(assumed))

    def sums(
        self, series: Ints, sizes: Ints, start: int, rows: Ints, weights: Floats, count: int
    ) -> Distribution:
        """`count` x G weighted sums, of `series` that stand in groups of those `sizes`.

        Each step ahead from `start` on is in one of the `rows`.
        """
        horizon = start - 1 + len(rows)
        adding = np.zeros((count, horizon))
        adding[rows, np.arange(start - 1, horizon)] = weights
        draws = DRAWS * (2 if len(sizes) < _FEW_GROUPS else 1)
        shares, groups = shares_of(self.model), self._group_sums(horizon, series, sizes)
        totals = in_parallel(lambda sums: add_steps(sums, shares, adding, draws), groups)
        found = Distribution.zeros(count, 1), *totals
        return Distribution.join(found)[np.where(sizes, np.cumsum(sizes > 0), 0)]

    def paths(self, series: Ints, sizes: Ints, horizon: int) -> Iterator[Floats]:
        """Draws x H x G, a few groups at a time: sums of `series` in groups of those `sizes`."""
        shares = shares_of(self.model)
        for sums in self._group_sums(horizon, series, sizes):
            each, errors = sums.pooled(shares.apart)
            for block, scores in draw_scores(each.knots, errors, shares.lasting, DRAWS):
                yield each[block].draw(scores)

    def first_crossings(
        self,
        start: int,
        horizon: int,
        series: Ints,
        low: Floats,
        high: Floats,
        sums: Floats | None,
        spell: Spell | None = None,
    ) -> Iterator[Ints]:
        """Draws x S, block by block: for how many steps from `start` a path stays within its band.

        With `sums`, a weight for each step, it is the path's running sum that must stay within.
        With a `spell`, a path counts as within until it has been outside for so long.
        """
        ahead, lasting = slice(start - 1, None), shares_of(self.model).lasting
        to_go = np.arange(horizon + 1 - start, 0, -1, dtype=np.int16)[:, None]

        def count(these: slice, each: Distribution, errors: Errors) -> Ints:
            band, firsts = np.stack([low[these], high[these]]), []
            if sums is None:  # scores will do, which spares drawing the values
                band = np.stack([each.score_below(band[0]), each.score_above(band[1])])
                band = band[:, ahead].clip(-1e9, 1e9).astype(np.float32)
            for block, paths in draw_scores(each.knots, errors, lasting, DRAWS):
                if sums is None:
                    paths = paths[:, ahead]
                else:
                    paths = (each[block].draw(paths)[:, ahead] * sums[:, None]).cumsum(1)
                outside = (paths < band[0][..., block]) | (paths > band[1][..., block])
                outside = spell.take(these).take(block).reached(outside) if spell else outside
                firsts.append(len(to_go) - (outside * to_go).max(1))
            return np.hstack(firsts)

        return self._by_block(horizon, series, count)

    def may_cross(self, horizon: int, series: Ints, low: Floats, high: Floats) -> Bools:
        """False for a series so far inside its band that hardly a path would leave it."""
        context = self.model.context
        # An effect can move a forecast at any one step, and by more than it ever has.
        if horizon < screening.LEAST_HORIZON or self.model.adjusted is not context:
            return np.ones(len(series), bool)
        ahead = screening.sampled_steps(horizon)

        def screen(block: slice) -> Bools:
            some = series[block]
            cells = self._cells(len(ahead), some)
            marginals = self.model.forecast(cells._replace(ahead=ahead[cells.ahead - 1]))
            margin = screening.margins(context.values.take(some, 1))
            if len(self._known.value):
                margin = margin + self._largest_shifts(marginals, some)
            sampled = find_limits(context, some).apply(marginals)
            return screening.well_within(sampled, margin, low[block], high[block])

        return ~np.concatenate([*in_parallel(screen, blocks(len(series), _SCREENED_SERIES))])

    def errors(self, horizon: int, series: Ints) -> Errors:
        """How the forecasts' errors go together."""
        errors = past_errors(self.model.adjusted, horizon, series)
        return self._update(errors, series)[0].errors if len(self._known.value) else errors

    def _group_sums(self, horizon: int, series: Ints, sizes: Ints) -> Iterator[Sums]:
        """A few at a time, of the groups that are not empty."""
        owner = np.arange(len(sizes)).repeat(sizes)

        def add_up(these: slice, each: Distribution, errors: Errors) -> tuple[slice, Sums]:
            return these, Sums.of(each, errors, np.flatnonzero(np.diff(owner[these], prepend=-1)))

        return whole_groups(self._by_block(horizon, series, add_up), owner)

    def _by_block(
        self, horizon: int, series: Ints, work: Callable[[slice, Distribution, Errors], T]
    ) -> Iterator[T]:
        """`work` on each block's place among the series, its forecasts and its errors.

        The forecasts are fetched many blocks at a time, which is quicker.
        """
        size = block_size(horizon)

        def parts() -> Iterator[tuple[slice, Distribution]]:
            for many in blocks(len(series), 128 * size):
                each = self.distribution(horizon, series[many])
                for block in blocks(len(each.whole), size):
                    start = many.start + block.start
                    yield slice(start, min(start + size, len(series))), each[block]

        return in_parallel(lambda part: work(*part, self.errors(horizon, series[part[0]])), parts())

    def _forecast(self, horizon: int, series: Ints) -> Distribution:
        return self._settled(self.model.forecast(self._cells(horizon, series)), series)

    def _settled(self, marginals: Marginals, series: Ints) -> Distribution:
        """Given the known values, and within the series' limits."""
        horizon, limits = len(marginals.mean), find_limits(self.model.context, series)
        if len(series) and len(self._known.value):
            update, own = self._update(past_errors(self.model.adjusted, horizon, series), series)
            marginals, limits = update.apply(marginals), limits.allowing(series, own)
        return limits.apply(marginals)

    def _unconditional(self, horizon: int, series: Ints) -> tuple[Marginals, Errors]:
        marginals = self.model.forecast(self._cells(horizon, series))
        return marginals, past_errors(self.model.adjusted, horizon, series)

    def _cells(self, horizon: int, series: Ints) -> Cells:
        return Cells.at_origin(self.model.context.rows - 1, series, horizon)

    def _update(self, errors: Errors, series: Ints) -> tuple[Update, Known]:
        """And the known values of these series that are believed."""
        own = weigh(self._unconditional, self._known.of(series))
        return condition(errors, series, own, self._others()), own.known

    def _others(self) -> Evidence:
        with self._weighing:
            self._informants = self._informants or informants(self._unconditional, self._known)
        return self._informants

    def _largest_shifts(self, marginals: Marginals, series: Ints) -> Floats:
        """How far the known values, their own or others', could move these forecasts."""
        own, moves = self._known.of(series), np.zeros(len(series))
        distinct, first, column = np.unique(series, return_index=True, return_inverse=True)
        owner = np.searchsorted(distinct, own.series)
        np.maximum.at(moves, owner, np.abs(own.value - marginals.mean[0, first[owner]]))
        surprise = np.abs(self._others().surprise).max(initial=0)
        shifts: Floats = moves[column] + surprise * deviation(marginals.knots)
        return shifts


def _reported(context: Context) -> Known:
    """The readings that have already arrived for steps after the origin."""
    if context.history.early is None:
        return Known.none()
    early = context.history.early[:MAX_HORIZON]
    series, row = np.nonzero((np.isfinite(early) & ~context.angles).T)
    return Known(row + 1, series, early[row, series], np.zeros(len(row), bool))
