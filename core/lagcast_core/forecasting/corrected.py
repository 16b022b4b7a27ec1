"""The default method: a pretrained base, corrected by what the stream has shown.

history -> effects taken out -> base + weighted corrections -> effects put back
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.base import base_forecast
from lagcast_core.forecasting.calibration.loss import ReferenceFrame
from lagcast_core.forecasting.calibration.rare_events import mostly_zero, rate_factor
from lagcast_core.forecasting.calibration.record import Record
from lagcast_core.forecasting.calibration.terms import BASELINE, Base, TermKind
from lagcast_core.forecasting.calibration.weights import Proposals, Weights
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.corrections.blend import SimpleBlend
from lagcast_core.forecasting.corrections.correction import Correction, Field, Question, Training
from lagcast_core.forecasting.corrections.lags.correction import LagRegression
from lagcast_core.forecasting.corrections.network.correction import ResidualNetwork
from lagcast_core.forecasting.corrections.without_effects import WithoutEffects
from lagcast_core.forecasting.distribution.quantiles import Marginals, mixture
from lagcast_core.forecasting.effects.effects import Assumption, Effects
from lagcast_core.forecasting.effects.inputs import input_names
from lagcast_core.forecasting.effects.unposted import draw_inputs, unposted
from lagcast_core.forecasting.examples import Examples
from lagcast_core.forecasting.linear import LagWeights
from lagcast_core.forecasting.method import Method, Recorded
from lagcast_core.forecasting.moments import ratio
from lagcast_core.forecasting.neighbours import Neighbours, find_neighbours
from lagcast_core.forecasting.prior import BaseForecast
from lagcast_core.forecasting.profiles import Profiles

CORRECTIONS = LagRegression(), SimpleBlend(), ResidualNetwork(), WithoutEffects()
_COMPARED_FORECASTS = 300  # of the record, that show whether a term is still the same


@dataclass(frozen=True)
class Corrected(Method):
    corrections: tuple[Correction, ...] = field(default_factory=lambda: CORRECTIONS)
    drivers: Effects = field(default_factory=Effects)
    profiles: Profiles | None = None  # of the adjusted series, if there are effects
    neighbours: Neighbours = field(default_factory=Neighbours.none)
    weights: Weights = field(default_factory=lambda: Weights.untested({}))
    rate_factor: float = 1.0  # for the mean of what is mostly zero

    @property
    def options(self) -> Hashable:
        return None

    @property
    def kinds(self) -> dict[str, TermKind]:
        return {name: kind for one in self.corrections for name, kind in one.kinds.items()}

    def learn(self, context: Context, examples: Examples) -> Self:
        learnt = replace(self, drivers=Effects.fit(context), profiles=None)
        adjusted = learnt.adjusted(context)
        profiles = None if adjusted is context else adjusted.profiles
        learnt = replace(learnt, profiles=profiles, neighbours=find_neighbours(adjusted))

        @cache
        def questions() -> list[Question]:
            drawn = examples.of(adjusted, reusable=adjusted is context)
            return [learnt._asker(context, cells, base)(Assumption()) for cells, base in drawn]

        training = Training(learnt._field(context), questions, context.outcomes_of)
        learnt = replace(learnt, corrections=tuple(one.learn(training) for one in self.corrections))
        return replace(learnt, weights=Weights.untested(learnt.kinds), rate_factor=1.0)

    def update(self, context: Context) -> Self:
        corrections = tuple(one.update(self._field(context)) for one in self.corrections)
        return replace(self, corrections=corrections)

    def calibrated(self, record: Record, context: Context) -> Self:
        readings, adjusted = record.outcomes(context), self.adjusted(context)
        weights = record.weights(readings, adjusted, self.kinds)
        factor = rate_factor(record, readings, adjusted, weights)
        return replace(self, weights=weights, rate_factor=factor)

    def still_telling(self, record: Record, context: Context) -> Record:
        """A term is another if little of what it now proposes was in what it proposed then."""
        recent = record.latest(_COMPARED_FORECASTS)
        origins = np.searchsorted(context.history.steps, recent.origin_step)
        again = self.recorded(context, Cells(recent.series, origins, recent.ahead[None]))
        now, then = (each.proposals.shifts.clip(-5, 5) for each in (again, recent))
        return record.without(np.vecdot(now, then) < hp.SAME_TERM * np.vecdot(now, now))

    def adjusted(self, context: Context) -> Context:
        if not self.drivers.regressions:
            return context

        def make() -> Context:
            history = self.drivers.taken_out(context)
            return Context(history, context.periods, context.horizon, context.source, self.profiles)

        return context.once("adjusted", make)

    def forecast(self, context: Context, cells: Cells) -> Marginals:
        return self._forecaster(context, cells)(Assumption())

    def recorded(self, context: Context, cells: Cells) -> Recorded:
        question = self._asker(context, cells)(Assumption())
        return self._combined(context, question, self.corrections)

    def unposted(self, context: Context, series: Ints, steps: int) -> Bools:
        return unposted(context, self.drivers.inputs, series, steps)

    def unseen(self, context: Context, series: Ints, steps: int) -> Bools:
        return self.drivers.unseen(context, series, steps)

    def references(self, context: Context, series: Ints) -> dict[str, Floats]:
        return self.drivers.references(context, series)

    def effects(self, context: Context, cells: Cells) -> dict[str, Floats]:
        names = input_names(context.history)
        effects: dict[str, Floats] = {name: np.zeros(cells.ahead.shape) for name in names}
        if self.drivers.regressions:
            under = self._forecaster(context, cells)
            mean, steps = under(Assumption()).mean, int(cells.ahead.max())
            for name in self.drivers.names:
                effects[name] = (
                    mean - under(self.drivers.at_reference(context, name, cells.series, steps)).mean
                )
        return effects

    def input_slopes(self, context: Context, cells: Cells) -> dict[str, Floats]:
        under, slopes = self._forecaster(context, cells), {}
        for name, (low, high) in self.drivers.nudges(
            context, cells.series, int(cells.ahead.max())
        ).items():
            change = under(Assumption({name: high})).mean - under(Assumption({name: low})).mean
            slopes[name] = ratio(change, np.take_along_axis(high - low, cells.ahead - 1, 0))
        return slopes

    def lag_weights(self, context: Context, series: int, ahead: int) -> list[LagWeights]:
        asked = self._field(context), series, ahead, self.weights.by_name
        return [found for one in self.corrections for found in one.lag_weights(*asked)]

    def units(self, context: Context) -> Floats:
        return self.adjusted(context).profiles.unit

    def steps(self, context: Context, rows: range) -> tuple[Floats, Floats]:
        field, later = self._field(context), range(rows.start + 1, rows.stop + 1)
        departures = field.context.departures(np.array(rows), np.arange(len(context.source)))
        forecasts = (one.next_departures(field, later) for one in self.corrections)
        return departures, sum(forecasts, np.zeros(departures.shape))

    def summary(self, context: Context) -> dict[str, Any]:
        rooted = np.unique(context.ids.variable[self.adjusted(context).profiles.rooted])
        about = {
            "kind": "experts",
            "terms": {name: {"weight": weight} for name, weight in self.weights.by_name.items()},
            "square_root": [context.ids.variables[variable] for variable in rooted],
            "effects": self.drivers.summary(),
        }
        return about | {key: x for one in self.corrections for key, x in one.summary().items()}

    def factors(self, profiles: Profiles) -> dict[str, Any]:
        profiles = self.profiles or profiles
        scales = {
            "centre": profiles.centre,
            "spread": profiles.spread,
            "square_root": profiles.rooted,
        }
        return scales | {key: x for one in self.corrections for key, x in one.factors().items()}

    def _field(self, context: Context) -> Field:
        return Field(self.adjusted(context), self.neighbours)

    def _forecaster(self, context: Context, cells: Cells) -> Callable[[Assumption], Marginals]:
        """Where an input was not posted, the forecast is the mixture of those at its draws."""
        ask, followed = self._asker(context, cells), self.weights.followed
        corrections = [one for one in self.corrections if followed & one.kinds.keys()]
        draws: dict[str, Floats] = {}
        if (cells.origin == context.rows - 1).all():
            draws = draw_inputs(context, self.drivers.inputs, cells.series, int(cells.ahead.max()))

        def under(assumption: Assumption) -> Marginals:
            unknown = {name: each for name, each in draws.items() if name not in assumption.inputs}
            parts = []
            for draw in range(hp.INPUT_DRAWS if unknown else 1):
                inputs = {
                    **assumption.inputs,
                    **{name: each[draw] for name, each in unknown.items()},
                }
                question = ask(assumption._replace(inputs=inputs))
                parts.append(self._combined(context, question, corrections).marginals)
            return mixture(parts)

        return under

    def _asker(
        self, context: Context, cells: Cells, forecast: BaseForecast | None = None
    ) -> Callable[[Assumption], Question]:
        """The base depends on the past alone, so one serves any assumption about the future."""
        adjusted = self.adjusted(context)
        base = Base.of(adjusted, cells.series, forecast or base_forecast(adjusted, cells))
        rooted = np.broadcast_to(adjusted.profiles.rooted[cells.series], cells.ahead.shape)
        unadjusted = None if adjusted is context else cache(partial(base_forecast, context, cells))

        def ask(assumption: Assumption) -> Question:
            gain, offset, features = self.drivers.at(context, cells, assumption)
            frame = ReferenceFrame(offset, gain, rooted, base.median, base.deviation)
            return Question(cells, base, frame, features, unadjusted)

        return ask

    def _combined(
        self, context: Context, question: Question, corrections: Sequence[Correction]
    ) -> Recorded:
        field, base = self._field(context), question.base
        offset, gain, rooted, *_ = question.frame
        terms = {name: x for one in corrections for name, x in one.terms(field, question).items()}
        proposals = Proposals.of(base, terms, self.weights.names)
        mean, quantiles, shifts = self.weights.combine(base, proposals, rooted[0])
        mean = np.where(mostly_zero(base.forecast), self.rate_factor * mean, mean)
        columns = {BASELINE: base.forecast.mean * gain + offset}
        for name, kind in self.kinds.items():
            columns[kind.column] = columns.get(kind.column, 0) + shifts[name] * gain
        marginals = Marginals(mean * gain + offset, quantiles * gain + offset, columns)
        return Recorded(marginals, base.forecast.mean, question.frame, proposals)
