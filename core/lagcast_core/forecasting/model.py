"""A stream's model: its experts, their weights and its record; and the same placed at an origin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import archive
from lagcast_core.forecasting.combining.record import Record, cells_to_record
from lagcast_core.forecasting.combining.weights import Proposals, Weights
from lagcast_core.forecasting.context import LEAST_READINGS, Cells, Context
from lagcast_core.forecasting.distribution.limits import find_limits
from lagcast_core.forecasting.distribution.quantiles import Marginals
from lagcast_core.forecasting.experts.habits.expert import Habits
from lagcast_core.forecasting.experts.inputs import views
from lagcast_core.forecasting.experts.inputs.expert import Inputs
from lagcast_core.forecasting.experts.linear import LagWeights, SolverRun
from lagcast_core.forecasting.experts.plain_var import PlainVar
from lagcast_core.forecasting.experts.prior import Prior
from lagcast_core.forecasting.experts.protocol import Advice, Example, Expert
from lagcast_core.forecasting.experts.tensor.expert import Tensor
from lagcast_core.forecasting.moments import blocks, ratio
from lagcast_core.forecasting.periods import Periods, find_periods
from lagcast_core.forecasting.seasons import Profiles
from lagcast_core.history import History, Ids
from lagcast_core.observations import positions

FORMAT = 3
# The column of `/explain` that each shift belongs to; the prior's mean is part of the baseline.
TERMS = {
    "baseline": ("effects", "large_effects"),
    "own_history": ("own", "habits"),
    "other_series": ("neighbours", "patterns", "coupling", "var"),
}
_USUAL_LEVELS = (1 / 6, 1 / 2, 5 / 6)  # of an input's recent values, that its effect is taken from

AnyExpert = Prior | Inputs | Tensor | Habits | PlainVar


class Relearnt(NamedTuple):
    """When the experts last learnt anew."""

    step: int
    rows: int
    places: int  # a checksum of the coordinates and edges


@dataclass(frozen=True)
class Model:
    ids: Ids
    horizon: int
    inputs: tuple[str, ...]
    periods: Periods
    profiles: Profiles
    experts: tuple[AnyExpert, ...]
    weights: Weights
    record: Record
    origin_step: int
    rows: int
    readings: int
    relearnt: Relearnt
    solver: SolverRun  # over all of a cold fit's stages
    warm: bool  # it went on from an earlier fit's model

    def to_arrays(self) -> archive.Arrays:
        return archive.pack(self, FORMAT)

    @classmethod
    def from_arrays(cls, arrays: archive.Arrays) -> "Model":
        return archive.unpack(cls, arrays, FORMAT)

    @property
    def linear(self) -> Tensor | PlainVar:
        """The expert that reads other series."""
        return next(expert for expert in self.experts if isinstance(expert, Tensor | PlainVar))


def advised(
    experts: Sequence[Expert], context: Context, source: Ints, cells: Cells, prior: Advice
) -> Advice:
    """The prior's advice, with that of the experts after it."""
    advice = prior
    for expert in experts[1:]:
        advice = expert.advise(context, source, cells, advice)
    return advice


class PlacedModel:
    """The history may have steps and series that the model never saw. No model means the prior."""

    def __init__(self, model: Model | None, history: History) -> None:
        self.model, count = model, history.values.shape[1]
        self.source: Ints = history.ids.among(model.ids) if model else np.full(count, -1)
        if model is None:
            self.context = Context(history, find_periods(history), 24)
        else:
            plain = isinstance(model.experts[-1], PlainVar)
            self.context = Context(
                history, model.periods, model.horizon, plain, (model.profiles, self.source)
            )

    @property
    def simple(self) -> Bools:
        return self.context.once("simple", self._simple)

    @property
    def fitted(self) -> Model:
        assert self.model is not None
        return self.model

    def prior(self, cells: Cells) -> Advice:
        return Prior().advise(self.context, self.source, cells, Advice.none(cells))

    def forecast(self, cells: Cells) -> Marginals:
        if self.model is None or not len(cells.series):
            advice = self.prior(cells)
            return Marginals(advice.mean, advice.knots, advice.mean[None])
        return self._combined(self.context, cells, self.prior(cells))[0]

    def linear_forecast(self, cells: Cells) -> Floats:
        """K x N departures, by the linear expert alone. Patterns would repeat the neighbours."""
        parts = [
            self.fitted.linear.departures(self.context, self.source, cells.take(block))[:2].sum(0)
            for block in blocks(len(cells.series), 8192)
        ]
        return np.hstack(parts)

    def lag_weights(self, series: int, ahead: int) -> list[LagWeights]:
        """The linear expert's, as far as it is followed. For a series that the fit had."""
        model = self.fitted
        return model.linear.lag_weights(
            self.context, self.source, series, ahead, model.weights.usual
        )

    def grouped(self, terms: Floats) -> dict[str, Floats]:
        shifts = dict(zip(self.model.weights.names if self.model else (), terms[1:], strict=False))
        return {
            term: terms[0] * (term == "baseline") + sum(shifts.get(name, 0.0) for name in names)
            for term, names in TERMS.items()
        }

    def effects(self, cells: Cells) -> dict[str, Floats]:
        """How far each input moves the mean, from where it would be with the input as of late."""
        if not self._inputs:
            return {}
        prior = self.prior(cells)
        mean, effects = self._combined(self.context, cells, prior)[0].mean, {}
        for name in self._inputs:
            others = (views.as_lately(self.context, name, level) for level in _USUAL_LEVELS)
            means = [self._combined(other, cells, prior)[0].mean for other in others]
            effects[name] = mean - np.mean(means, 0)
        return effects

    def input_slopes(self, series: int, horizons: Ints) -> dict[str, Floats]:
        """How far the mean moves for each unit that an input is higher after the origin."""
        cells = Cells(np.array([series]), np.array([self.context.rows - 1]), horizons[:, None])
        prior, slopes = self.prior(cells), {}
        for name in self._inputs:
            contexts = [views.nudged(self.context, name, sign) for sign in (-1, 1)]
            lower, higher = (self._combined(one, cells, prior)[0].mean for one in contexts)
            low, high = (views.around_cells(one, name, cells)[views.TARGET] for one in contexts)
            slopes[name] = ratio(higher - lower, high - low)[:, 0]
        return slopes

    def record(self, source: int) -> tuple[Record, list[Example]]:
        """The model's, with its own forecasts from its origin to the one before the history's.

        With it comes the prior's advice on those cells, which the experts can learn from.
        """
        model, context = self.fitted, self.context
        record = model.record.renumbered(self.source)
        first = int(np.searchsorted(context.history.steps, model.origin_step))
        if first > context.rows - 2:
            return record, []
        cells, luck = cells_to_record(context, first, context.rows - 2)
        if not len(luck):
            return record, []
        prior = self.prior(cells)
        marginals, proposals = self._combined(context, cells, prior)
        distinct, column = np.unique(cells.series, return_inverse=True)
        limits = find_limits(context, distinct, first + 1).lasting(column)
        served = limits.apply(marginals)
        horizons = len(cells.ahead)
        newer = Record(
            np.tile(cells.series, horizons),
            np.tile(context.history.steps[cells.origin], horizons),
            cells.ahead.ravel(),
            np.full(len(luck), source, np.int8),
            luck,
            np.tile(context.profiles.rooted[cells.series], horizons),
            np.vstack([served.mean.ravel(), served.quantiles([0.1, 0.9]).reshape(-1, 2).T]),
            proposals,
        )
        return record.joined(newer, context), [(cells, prior)]

    @property
    def _inputs(self) -> tuple[str, ...]:
        experts = self.model.experts if self.model else ()
        names = next((one.names for one in experts if isinstance(one, Inputs)), ())
        return names if set(names) <= set(views.input_names(self.context.history)) else ()

    def _combined(
        self, context: Context, cells: Cells, prior: Advice
    ) -> tuple[Marginals, Proposals]:
        advice = advised(self.fitted.experts, context, self.source, cells, prior)
        return self.fitted.weights.combine(context, cells, advice)

    def _simple(self) -> Bools:
        values, ids = self.context.values, self.context.ids
        if self.model is None:
            return np.ones(len(self.source), bool)
        few: Bools = np.isfinite(values[-2 * LEAST_READINGS :]).sum(0) < LEAST_READINGS
        few[few] = np.isfinite(values[:, few]).sum(0) < LEAST_READINGS
        return few | (positions(ids.variables, self.model.ids.variables) < 0)[ids.variable]
