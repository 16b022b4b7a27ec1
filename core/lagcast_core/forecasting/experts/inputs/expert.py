"""Learns the prior's past errors from the inputs known ahead and the calendar.

A ridge regression blends the prior's simple forecasts anew. With them go what boosted trees expect,
for effects that multiply, interact or change the day's shape; splines of each input, which need few
examples and go on past the values seen; and how the date has stood out before.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Q10, Q90
from lagcast_core.forecasting.experts.inputs import views as view
from lagcast_core.forecasting.experts.inputs.dates import dates_matter, standing_out
from lagcast_core.forecasting.experts.inputs.trees import Trees
from lagcast_core.forecasting.experts.inputs.views import Splines, around_cells, input_names
from lagcast_core.forecasting.experts.protocol import Advice, Example, Lesson
from lagcast_core.forecasting.moments import joined, ratio, root

_RIDGES = (10.0, 1.0, 0.1, 0.01, 1e-3, 1e-4)
_LEAST_EXAMPLES = 30  # to learn from, and as many later ones to check it on
_LEAST_EXPLAINED = 0.05
_MOST_INPUTS = 16
_BOLDEST = 5.0  # usual changes, at which a simple forecast is held
_SURE = 2.0  # standard deviations, past which an input's effect is no accident of fitting


class _Evidence(NamedTuple):
    """Rows x cells, in units of each series' usual change."""

    simple: Floats  # the prior's forecasts, from its median
    forecasts: Floats  # those by the trees, likewise
    dates: Floats
    levels: Floats  # the prior's median, then the trees' own value and how it has moved
    inputs: Floats  # inputs x views x cells


@dataclass(frozen=True)
class Inputs:
    trust: ClassVar[Mapping[str, float]] = {"effects": 0.8, "large_effects": 1.0}

    trees: Trees | None = None
    splines: Splines | None = None
    slopes: Floats = field(default_factory=lambda: np.zeros(0))
    explained: float = 0.0  # the share of later errors that it took away

    @property
    def names(self) -> tuple[str, ...]:
        """The inputs in use."""
        return self.trees.names if self.trees else ()

    @property
    def explaining(self) -> bool:
        """Whether inputs or dates account for a fair part of the prior's errors."""
        return bool(self.names or (self.trees and self.explained > _LEAST_EXPLAINED))

    def refit(self, lesson: Lesson) -> Self:
        if not lesson.anew:
            return replace(self, trees=self.trees and self.trees.renumbered(lesson.source))
        context, names, untaught = lesson.context, input_names(lesson.context.history), type(self)()
        if not (examples := lesson.examples()):
            return untaught
        error, width, target, zero = joined([_errors(context, *example) for example in examples])
        known = np.isfinite(error) & (width > 0)
        later = target > (np.quantile(target[known], 0.65) if known.any() else 0)
        if min((known & later).sum(), (known & ~later).sum()) < _LEAST_EXAMPLES:
            return untaught
        if len(names) > _MOST_INPUTS:
            names = _most_telling(context, names, examples, np.where(known, error, 0))
        trees = Trees.grown(context, names) if names or dates_matter(context) else None
        same = np.arange(len(lesson.source))
        parts = joined([_evidence(trees, context, same, *example) for example in examples])
        seen = _Evidence(*(part[..., known] for part in parts))
        error, width = error[known], width[known]

        values = seen.inputs[:, view.TARGET]
        learnt = replace(self, trees=trees, splines=Splines.over(values))
        general, splines = learnt._columns(seen)
        splines[:, -1] *= zero.any()  # elsewhere it would fit the prior's own noise
        rare, flags = np.zeros(len(general), bool), np.zeros(splines.shape[:2], bool)
        rare[len(rare) - len(seen.dates) :] = True
        flags[:, 0] = flags[:, -1] = ((values == 0) | (values == 1)).all(1)
        size = float(np.median(np.abs(error)) + 0.3 * np.abs(error.clip(-30, 30)).mean()) + 1e-6
        slopes, explained = _fit_slopes(
            np.vstack([general, *splines]).T,
            error / size,
            (width / np.median(width)).clip(0.1) ** -0.5,
            later[known],
            np.append(rare, flags),
        )
        if not trees and explained < _LEAST_EXPLAINED:
            return untaught
        return replace(learnt, slopes=size * slopes, explained=explained)

    def advise(self, context: Context, source: Ints, cells: Cells, advice: Advice) -> Advice:
        posted = set(input_names(context.history))
        if self.splines is None or not len(cells.series) or not set(self.names) <= posted:
            return advice
        seen, shape = _evidence(self.trees, context, source, cells, advice), cells.ahead.shape
        general, splines = self._columns(seen)
        slopes = self.slopes.astype(np.float32)
        shift = slopes[: len(general)] @ general
        shift += np.tensordot(slopes[len(general) :].reshape(splines.shape[:2]), splines, 2)
        change = context.profiles.change[cells.series]
        width = ratio(advice.standard(context, cells.series)[1], change).ravel()
        # What took away most of the later errors need not wait to earn its weight.
        doubted = shift.clip(-_SURE * width, _SURE * width)
        doubted *= np.clip(1.5 - 2.5 * self.explained, 0, 1)
        shifts = {"effects": doubted, "large_effects": shift - doubted}
        shifts = {name: part.reshape(shape) * change for name, part in shifts.items()}
        # What is explained takes its share of the interval with it, and of the skew.
        sides, left = (
            np.diff(advice.knots[[Q10, MEDIAN, Q90]], axis=0),
            1 - min(max(self.explained, 0), 0.9),
        )
        narrowing = np.log(left * (left + (1 - left) * ratio(sides.mean(0), sides).clip(0.5, 3)))
        if not self.explaining:
            heed = advice.settled * context.maturity
            return advice.adding(
                {name: part * heed for name, part in shifts.items()}, narrowing * heed
            )
        clues = [
            ratio(np.vstack([seen.forecasts - shift, seen.dates]), width),
            seen.levels,
            seen.levels[0] + shift,
            *self.splines.standard(seen.inputs),
        ]
        return advice.adding(
            shifts, narrowing, inputs=np.vstack(clues).clip(-1e6, 1e6).reshape(-1, *shape)
        )

    def _columns(self, seen: _Evidence) -> tuple[Floats, Floats]:
        """The splines are inputs x splines x cells, and nothing where the input is as it was."""
        dates = seen.dates, seen.dates - seen.dates.clip(-1.5, 1.5)
        general = np.vstack([seen.simple, seen.forecasts, *dates], dtype=np.float32)
        assert self.splines is not None
        bent = self.splines.of(seen.inputs[:, : view.SINCE])
        bent = np.delete(bent, view.LONG, 1) - bent[:, [view.LONG]]
        bent = bent.reshape(len(bent), bent.shape[1] * bent.shape[2], bent.shape[3])
        # The last is for an effect that multiplies, as a closure does.
        level = (seen.levels[:1] / 3).clip(-3, 3).astype(np.float32)
        return general, np.concatenate([bent, bent[:, :1] * level], 1)


def _evidence(
    trees: Trees | None, context: Context, source: Ints, cells: Cells, advice: Advice
) -> _Evidence:
    profiles, series, count = context.profiles, cells.series, cells.ahead.size
    (median, width), change = advice.standard(context, series), profiles.change[series]
    simple = (advice.clues["prior"] * ratio(width, change).astype(np.float32)).clip(
        -_BOLDEST, _BOLDEST
    )
    median = median - profiles.centre[series]
    none: Floats = np.zeros((0, count))
    forecasts = moves = dates = none
    if trees:
        size = profiles.size[series]
        told = trees.forecasts(context, source, cells, ratio(median, size))
        forecasts, moves = (part * ratio(size, change) for part in told)
        dates = standing_out(context, cells.target, cells.origin, series)
    inputs = [around_cells(context, name, cells) for name in (trees.names if trees else ())]
    return _Evidence(
        simple.reshape(-1, count),
        forecasts.reshape(-1, count).clip(-1e3, 1e3),
        dates.reshape(-1, count),
        np.vstack([ratio(median, change).ravel(), moves.reshape(-1, count)]).clip(-1e6, 1e6),
        np.reshape(inputs, (len(inputs), view.TURN + 1, count)),
    )


def _errors(context: Context, cells: Cells, advice: Advice) -> tuple[Floats, Floats, Ints, Bools]:
    """The prior's errors and standard deviations in usual changes, the rows, and which were 0."""
    series, change = cells.series, context.profiles.change[cells.series]
    outcome = context.outcomes_of(cells)
    median, width = advice.standard(context, series)
    error = ratio(root(outcome, context.profiles.rooted[series]) - median, change)
    width = ratio(width, change) * (advice.settled > 0)  # a handful of readings teaches nothing
    return error.ravel(), width.ravel(), cells.target.ravel(), outcome.ravel() == 0


def _fit_slopes(
    table: Floats, error: Floats, weight: Floats, later: Bools, free: Bools
) -> tuple[Floats, float]:
    """Ridge regression, with the heaviest penalty that forecasts the `later` cells about best.

    The `free` columns are flags, whose effect is plain to see even if none is among those cells.
    """
    error = error.astype(np.float32)

    def solver(weight: Floats) -> Callable[[float], Floats]:
        weighted = table.T * (weight / weight.sum()).astype(np.float32)
        gram, cross = weighted @ table, weighted @ error
        return lambda ridge: np.linalg.solve(
            gram + np.diag(np.where(free, _RIDGES[-1], ridge)), cross
        ).astype(np.float32)

    earlier = solver(weight * ~later / (1 + np.abs(error) / 30) + 1e-9)
    misses = np.array([np.abs(error[later] - table[later] @ earlier(r)).sum() for r in _RIDGES])
    ridge = _RIDGES[int(np.argmax(misses <= 1.005 * misses.min()))]
    slopes = earlier(ridge)
    for reach in (30, 4):  # reweighted, so that a few wild outcomes do not decide it
        slopes = solver(weight / (1 + np.abs(error - table @ slopes) / reach))(ridge)
    return slopes.astype(float), float(1 - misses.min() / (np.abs(error[later]).sum() + 1e-9))


def _most_telling(
    context: Context, names: tuple[str, ...], examples: list[Example], error: Floats
) -> tuple[str, ...]:
    """The inputs whose surprises go most with the prior's errors."""

    def strength(name: str) -> float:
        views = [around_cells(context, name, cells) for cells, _ in examples]
        surprise = np.concatenate([(each[view.TARGET] - each[view.LONG]).ravel() for each in views])
        return float(abs(surprise @ np.arcsinh(error)) / (np.linalg.norm(surprise) or 1))

    chosen = sorted(names, key=strength)[-_MOST_INPUTS:]
    return tuple(name for name in names if name in chosen)
