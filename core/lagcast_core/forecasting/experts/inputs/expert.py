"""Learns the prior's past errors from the inputs known ahead and the calendar.

A ridge regression on splines of each input comes first: it needs few examples and goes on past the
values seen. Boosted trees learn what it leaves: effects that multiply, interact or change the day's
shape. A second, small booster learns how large the remaining error is.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.experts.inputs import features as view
from lagcast_core.forecasting.experts.inputs.features import (
    Features,
    describe,
    input_names,
    read_input,
)
from lagcast_core.forecasting.experts.protocol import Advice, Lesson
from lagcast_core.forecasting.moments import ratio, root

if TYPE_CHECKING:
    from lightgbm import Booster


_ORIGINS = 8000  # examples, each at four horizons; twice as many with inputs
_ROUNDS, _RATE, _LEAF_RIDGE = 60, 0.12, 10
_RIDGES = (10.0, 1.0, 0.1, 0.01, 0.001)
_PROVEN = 0.7  # a weight past which the calendar, like any input, is worth more rounds
_LEAST_EXAMPLES = 100
_MOST_INPUTS = 16
_RELEARN_AFTER = 0.25  # of the history is new; three times that while it is of no use
_SPLINE_VIEWS = [
    view.TARGET,
    view.LATELY,
    view.SEASON,
    view.ORIGIN,
    view.LONG,
    view.TURNS,
    view.ALL_TURNS,
]
_KNOTS = [0.1, 0.3, 0.5, 0.7, 0.9]
_NORMAL_MISS = 0.8  # the mean absolute value of a standard normal
_SURE = 2.0  # standard deviations, past which an input's effect is no accident of fitting
_SHARED: dict[str, Any] = {
    "num_threads": 1,
    "verbose": -1,
    "force_col_wise": True,
    "feature_fraction": 0.5,
}


def _empty() -> Floats:
    return np.zeros(0)


@dataclass(frozen=True)
class Inputs:
    trust: ClassVar[Mapping[str, float]] = {
        "habits": 0.6,
        "calendar": 0.07,
        "inputs": 0.6,
        "large_effects": 1.0,
    }

    trees: str = ""
    error_trees: str = ""
    names: tuple[str, ...] = ()  # the inputs in use
    knots: Floats = field(default_factory=_empty)  # inputs x knots
    slopes: Floats = field(default_factory=_empty)  # inputs x splines
    pulls: Floats = field(default_factory=_empty)  # towards each of the prior's simple forecasts
    explained: float = 0.0  # the share of later errors that the ridge regression took away
    usual_left: float = 1.0  # the mean error, in standard deviations, that changes no interval
    location: Floats = field(default_factory=_empty)  # S: as the trees know it
    periods: tuple[float, ...] = ()
    yearly: bool = False
    origin_step: int = 0
    rows: int = 0

    def refit(self, lesson: Lesson) -> Self:
        context = lesson.context
        step = int(context.history.steps[-1])
        useful = max(lesson.weights[self._shift], 3 * self.explained)
        patience = _RELEARN_AFTER * (1 if useful > 0.25 else 3)
        fresh = (
            step - self.origin_step < patience * self.rows and (lesson.source >= 0).mean() > 0.75
        )
        if self.trees and fresh and self.periods == context.periods:
            return replace(self, location=self._locations(lesson.source))

        names, random = input_names(context.history), np.random.default_rng(context.rows)
        count = min(
            _ORIGINS * (2 if names else 1), context.values.size * (1 + min(context.horizon // 8, 2))
        )
        first = min(8, context.rows // 3)
        origins = first + ((context.rows - 1 - first) * (1 - random.random(count) ** 1.3)).astype(
            np.int64
        )
        cells = context.sample(random, origins.clip(max=context.rows - 2), 4)
        advice, series = lesson.prior(cells), cells.series
        outcome = context.outcomes(context.history.steps[cells.origin] + cells.ahead, series)
        median, width = advice.standard(context, series)
        change = context.profiles.change[series]
        error = ratio(root(outcome, context.profiles.rooted[series]) - median, change).ravel()
        width = ratio(width, change).ravel()
        yearly = context.rows > 1.3 * context.history.timeline.cycles().get("year", np.inf)
        # An input or a date may be the cause of what would else be taken for a fault.
        known = np.isfinite(error) if names or yearly else context.sane(outcome, series).ravel()
        if (known := known & (width > 0)).sum() < _LEAST_EXAMPLES:
            return type(self)()

        location = context.ids.location.astype(np.float32)
        used = np.arange(len(names))
        if len(names) > _MOST_INPUTS:
            used = _most_telling(context, cells, np.where(known, error, 0))
        seen = Features(
            *(part[known] for part in describe(context, cells, advice, used, location, yearly))
        )
        error, width = error[known], width[known]
        size = float(np.median(np.abs(error)) + 0.3 * np.abs(error.clip(-30, 30)).mean()) + 1e-6
        weight = (width / np.median(width)).clip(0.1) ** -0.5
        knots = np.quantile(seen.inputs[:, :, view.TARGET], _KNOTS, 0).T
        learnt = replace(
            self,
            names=tuple(names[k] for k in used),
            knots=knots,
            location=location,
            periods=context.periods,
            yearly=yearly,
            origin_step=step,
            rows=context.rows,
        )
        splines, guesses = learnt._splines(seen), _tame(seen.guesses)
        at_target, free = seen.inputs[:, :, view.TARGET], np.zeros(splines.shape[1:], bool)
        free[:, 0] = free[:, -1] = ((at_target == 0) | (at_target == 1)).all(0)
        target = cells.target.ravel()[known]
        # All of an input's splines share a scale, so the slow ones, which say least, shrink most.
        shared = splines[:, :, :1].std(0).repeat(splines.shape[2], 1)
        shared[:, -1] *= (outcome == 0).any()  # elsewhere it would fit the prior's own noise
        scales = np.append(np.full(guesses.shape[1], 3), shared).astype(np.float32)
        table = ratio(np.hstack([guesses, splines.reshape(len(error), -1)]), scales)
        unshrunk = np.append(np.zeros(guesses.shape[1], bool), free)
        later = target > np.quantile(target, 0.65)
        slopes, explained = _fit_slopes(table, error / size, weight, later, unshrunk)
        pulls, slopes = np.split(size * ratio(slopes, scales), [guesses.shape[1]])
        slopes = slopes.reshape(splines.shape[1:])
        learnt = replace(learnt, pulls=pulls, slopes=slopes, explained=explained)
        effects = learnt._effects(seen).sum(1)
        linear = effects + guesses @ pulls

        table = _table(seen, effects)
        options = {
            "objective": "fair",
            "fair_c": size,
            "max_delta_step": 10 * size,
            "boost_from_average": False,
            "learning_rate": _RATE,
            "min_data_in_leaf": 10,
            "lambda_l2": _LEAF_RIDGE,
            "max_bin": 400 if yearly else 255,  # so that each date has its own
        }
        proven = names or max(useful, 3 * explained) > _PROVEN
        trees = _train(options, table, error - linear, weight, _ROUNDS * (3 if proven else 1))
        # Without inputs the trees mostly fit noise, which must not pass for a smaller error.
        shift = linear + trees.predict(table, num_threads=1) if names else linear
        options = {
            "objective": "gamma",
            "learning_rate": 0.2,
            "num_leaves": 12,
            # In a small stream, many examples share one outcome.
            "min_data_in_leaf": max(100, 50 * len(error) // context.values.size),
            "max_bin": 63,
        }
        left = (np.abs(error - shift) / width).clip(0.05, 5)
        error_trees = _train(options, _error_table(seen, shift), left, None, 25)
        return replace(
            learnt,
            trees=trees.model_to_string(),
            error_trees=error_trees.model_to_string(),
            # Only inputs are expected to narrow intervals throughout.
            usual_left=_NORMAL_MISS if names else float(left.mean()),
        )

    def advise(self, context: Context, source: Ints, cells: Cells, advice: Advice) -> Advice:
        if (seen := self._describe(context, source, cells, advice)) is None:
            return advice
        return self._advised(context, cells, advice, seen)

    def nudged(
        self, context: Context, source: Ints, cells: Cells, advice: Advice, index: int, sign: int
    ) -> tuple[Floats, Advice]:
        """An input's values and the advice, were it somewhat higher or lower after the origin."""
        if (seen := self._describe(context, source, cells, advice)) is None:
            return np.zeros(cells.ahead.shape), advice
        views = read_input(
            context, cells, input_names(context.history).index(self.names[index]), sign
        )
        seen.inputs[:, index] = views.reshape(len(views), -1).T
        return views[view.TARGET], self._advised(context, cells, advice, seen)

    def _advised(self, context: Context, cells: Cells, advice: Advice, seen: Features) -> Advice:
        effects = self._effects(seen).sum(1)
        pulled = _tame(seen.guesses) @ self.pulls
        shift = effects + pulled + _loaded(self.trees).predict(_table(seen, effects), num_threads=1)
        left = _loaded(self.error_trees).predict(
            _error_table(seen, shift if self.names else pulled), num_threads=1
        )
        change, shape = context.profiles.change[cells.series], cells.ahead.shape
        linear, shift = effects.reshape(shape) * change, shift.reshape(shape) * change
        left = np.asarray(left).reshape(shape) / self.usual_left
        sure = _SURE * advice.standard(context, cells.series)[1]
        large = linear - linear.clip(-sure, sure)
        if self.names:
            shifts = {"inputs": shift - large}
        else:  # a short history has too few spells of any kind to show a habit
            habits = pulled.reshape(shape) * change * advice.settled
            shift *= advice.settled
            habits *= np.clip(self.rows / context.horizon / 4 - 1.5, 0, 1)
            shifts, large = {"habits": habits, "calendar": shift - habits}, 0 * large
        # What took away most of the later errors need not wait to earn its weight.
        proven = np.clip(2.5 * self.explained - 0.5, 0, 1)
        shifts = {name: (1 - proven) * part for name, part in shifts.items()}
        shifts = {**advice.shifts, **shifts, "large_effects": large + proven * (shift - large)}
        signs = {"error": np.log(left)}
        if self.names:
            signs["level"] = np.tanh((seen.general[:, 0].reshape(shape) + ratio(shift, change)) / 2)
        return replace(advice, shifts=shifts, signs=signs)

    def shares(self, context: Context, source: Ints, cells: Cells, advice: Advice) -> Floats:
        """Inputs x K x N: each one's part in the shifts, by Shapley values for the trees."""
        if not self.names or (seen := self._describe(context, source, cells, advice)) is None:
            return np.zeros((len(self.names), *cells.ahead.shape))
        effects = self._effects(seen)
        table = _table(seen, effects.sum(1))
        parts = np.asarray(_loaded(self.trees).predict(table, pred_contrib=True, num_threads=1))
        # The last column is the trees' mean, and the one before it is what the splines gave.
        of_inputs = parts[:, -2 - seen.inputs[0].size : -2].reshape(seen.inputs.shape).sum(2)
        through_splines = parts[:, -2:-1] * ratio(
            np.abs(effects), np.abs(effects).sum(1, keepdims=True)
        )
        shares: Floats = (effects + of_inputs + through_splines).T.reshape(-1, *cells.ahead.shape)
        shares = shares * context.profiles.change[cells.series]
        return shares

    def _describe(
        self, context: Context, source: Ints, cells: Cells, advice: Advice
    ) -> Features | None:
        names = input_names(context.history)
        if not self.trees or not len(cells.series) or not set(self.names) <= set(names):
            return None
        used = np.array([names.index(name) for name in self.names], np.int64)
        return describe(context, cells, advice, used, self._locations(source), self.yearly)

    @property
    def _shift(self) -> str:
        """Inputs were named because they matter, so they start out with more trust."""
        return "inputs" if self.names else "calendar"

    def _locations(self, source: Ints) -> Floats:
        return np.where(source >= 0, self.location[source], np.nan)

    def _splines(self, seen: Features) -> Floats:
        """Cells x inputs x splines. Each is nothing where the input is as the prior has read it."""
        views = seen.inputs[:, :, _SPLINE_VIEWS, None]
        bent = np.concatenate([views, (views - self.knots[:, None].astype(np.float32)).clip(0)], 3)
        usual = bent[:, :, [_SPLINE_VIEWS.index(view.LONG)]]
        splines: Floats = np.delete(bent - usual, _SPLINE_VIEWS.index(view.LONG), 2)
        splines = splines.reshape(*splines.shape[:2], splines.shape[2] * splines.shape[3])
        # The last is for an effect that multiplies, as a closure does.
        level = (seen.general[:, :1, None] / 3).clip(-3, 3)
        return np.concatenate([splines, splines[:, :, :1] * level], 2)

    def _effects(self, seen: Features) -> Floats:
        effects: Floats = np.einsum(
            "nas,as->na", self._splines(seen), self.slopes.astype(np.float32)
        )
        return effects


def _tame(guesses: Floats) -> Floats:
    return np.clip(np.nan_to_num(guesses), -5, 5)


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
    ridge = _RIDGES[int(np.argmax(misses <= 1.02 * misses.min()))]
    slopes = earlier(ridge)
    for reach in (30, 4):  # reweighted, so that a few wild outcomes do not decide it
        slopes = solver(weight / (1 + np.abs(error - table @ slopes) / reach))(ridge)
    return slopes.astype(float), float(1 - misses.min() / (np.abs(error[later]).sum() + 1e-9))


def _most_telling(context: Context, cells: Cells, error: Floats) -> Ints:
    """The inputs whose surprises go most with the prior's errors."""
    strength = []
    for which in range(len(input_names(context.history))):
        views = read_input(context, cells, which)
        surprise = (views[view.TARGET] - views[view.LONG]).ravel()
        strength.append(abs(surprise @ np.arcsinh(error)) / (np.linalg.norm(surprise) or 1))
    return np.sort(np.argsort(strength)[-_MOST_INPUTS:])


def _table(seen: Features, linear: Floats) -> Floats:
    """What the prior has read of an input is given as its difference from the target's."""
    inputs = seen.inputs.copy()
    inputs[:, :, view.LONG :] = inputs[:, :, [view.TARGET]] - inputs[:, :, view.LONG :]
    inputs[:, :, view.BEFORE] = inputs[:, :, view.SEASON] - inputs[:, :, view.BEFORE]
    return np.column_stack(
        [seen.general, seen.guesses, inputs.reshape(len(linear), -1), linear.astype(np.float32)]
    )


def _error_table(seen: Features, shift: Floats) -> Floats:
    moved = seen.general[:, 0] + shift
    columns = [
        seen.general,
        seen.inputs[:, :, view.TARGET],
        shift,
        moved,
        ratio(moved, seen.general[:, 4]),
    ]
    return np.column_stack(columns).astype(np.float32)


def _train(
    options: dict[str, Any], table: Floats, target: Floats, weight: Floats | None, rounds: int
) -> "Booster":
    import lightgbm  # slow to import

    return lightgbm.train(_SHARED | options, lightgbm.Dataset(table, target, weight=weight), rounds)


@lru_cache(16)
def _loaded(trees: str) -> "Booster":
    import lightgbm

    return lightgbm.Booster(model_str=trees)
