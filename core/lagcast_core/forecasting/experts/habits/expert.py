"""Learns, from the other experts' clues, which way the prior errs on this stream and how widely."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.experts.habits.network import JUDGED, Network, train
from lagcast_core.forecasting.experts.inputs.expert import Inputs
from lagcast_core.forecasting.experts.protocol import Advice, Lesson
from lagcast_core.forecasting.loss import Outcomes, scorable
from lagcast_core.forecasting.moments import joined, ratio, root
from lagcast_core.observations import positions

_LEAST_READINGS = 3000  # unless there are inputs, which leave the prior's intervals far too wide
_AMPLE_READINGS = 15_000  # fewer have their weights decay faster
_LEAST_EXAMPLES = 100
_MOST_VARIABLES = 16  # that it tells apart
# Steps, weight decay and noise. Without inputs, or in a young stream, there is much to overfit.
_COURSES = {False: (200, 6.0, 0.5), True: (400, 0.4, 0.0)}


@dataclass(frozen=True)
class Habits:
    trust: ClassVar[Mapping[str, float]] = {"habits": 0.5, "coupling": 0.25}

    network: Network | None = None
    variables: tuple[str, ...] = ()

    def refit(self, lesson: Lesson) -> Self:
        if not lesson.anew:
            return self
        context, untaught = lesson.context, type(self)()
        readings = context.readings
        if readings < _LEAST_READINGS and not lesson.explaining:
            return untaught
        if not (examples := lesson.examples()):
            return untaught
        parts, variables = [], context.ids.variables[:_MOST_VARIABLES]
        for cells, advice in examples:
            outcome = context.outcomes_of(cells)
            seen = _Seen(context, cells, advice, variables)
            known = scorable(context, outcome, cells.series, seen.width, advice.settled)
            series = np.broadcast_to(cells.series, known.shape)
            columns = seen.features, seen.knots, outcome, series, seen.median, seen.width
            parts.append([column[..., known] for column in columns])
        features, knots, outcome, series, median, width = joined(parts)
        if len(outcome) < _LEAST_EXAMPLES:
            return untaught
        rooted = context.profiles.rooted[series]
        outcomes = Outcomes.of(context, outcome, series, rooted, median, width)
        steps, decay, noise = _COURSES[lesson.explaining and context.maturity > 0.5]
        scarcity = max(1, _AMPLE_READINGS / readings) ** 0.5
        steps = round(steps / min(scarcity, 4))
        network = train(features, knots, outcomes, steps, decay * scarcity**2, noise)
        return replace(self, network=network, variables=variables)

    def advise(self, context: Context, source: Ints, cells: Cells, advice: Advice) -> Advice:
        if self.network is None or not len(cells.series):
            return advice
        seen = _Seen(context, cells, advice, self.variables)
        if len(seen.features) != len(self.network.centre):  # the others' clues have changed
            return advice
        standard = self.network.standard(seen.features.reshape(len(seen.features), -1))
        answer = self.network.answer(standard).reshape(3, *cells.ahead.shape)
        own = shift = answer[0]
        if others := len(advice.clues.get("neighbours", ())):
            standard[-others:] = 0
            own = self.network.answer(standard)[0].reshape(shift.shape)
        heed = 1 if "inputs" in advice.clues else advice.settled * context.tested(cells.ahead)
        shifts = {"habits": own, "coupling": shift - own}
        unit = seen.width * heed * context.maturity
        return advice.adding(
            {name: part * unit for name, part in shifts.items()}, answer[1:] * heed
        )


class _Seen:
    """The forecast once the inputs have moved it, and all that may tell how it errs."""

    def __init__(
        self, context: Context, cells: Cells, advice: Advice, variables: tuple[str, ...]
    ) -> None:
        profiles, series, shape = context.profiles, cells.series, cells.ahead.shape
        median, self.width = advice.standard(context, series)
        shift: Floats = np.sum([advice.shifts.get(name, 0 * median) for name in Inputs.trust], 0)
        self.median = median + shift
        knots = root(advice.knots[JUDGED], profiles.rooted[series]) - median
        knots = ratio(knots, self.width).astype(np.float32)
        shift = ratio(shift, self.width).clip(-1e6, 1e6).astype(np.float32)
        self.knots = knots * np.exp(np.where(knots < 0, *advice.stretch), dtype=np.float32)

        calendar = context.calendar(int(cells.target.max()))
        region = calendar.region[context.ids.location[series]]
        variable = positions(context.ids.variables, variables)[context.ids.variable[series]]
        phases = [calendar.phases(period)[:, cells.target] for period in context.periods]
        parts = [
            np.arcsinh(knots),
            np.log(ratio(self.width, profiles.change[series]).clip(0, 1e6) + 0.02)[None],
            np.arcsinh([ratio(median, self.width), ratio(self.median, self.width)]) / 2,
            np.arcsinh(shift)[None],
            np.array([np.log(ahead := cells.ahead.clip(max=context.horizon)), 1 / ahead]),
            *phases,
            calendar.day_off[cells.target, region][None],
            calendar.day_off[cells.origin, region][None, None],
            (variable == np.arange(len(variables))[:, None])[:, None],
            *map(np.arcsinh, advice.clues.values()),
        ]
        parts = [np.broadcast_to(part, (len(part), *shape)) for part in parts]
        self.features: Floats = np.concatenate(parts, dtype=np.float32)
