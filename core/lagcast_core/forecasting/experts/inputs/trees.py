"""Boosted trees that tell each reading from the inputs and the calendar alone.

There are two boosters, each grown on every other stretch of the history. A past step is told by the
one that never saw it, so their errors there are as honest as on the future, which gets their mean.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.experts.inputs.views import (
    HOLIDAYS,
    TARGET,
    Splines,
    around_rows,
    phase_rows,
    season_of,
)
from lagcast_core.forecasting.moments import mean_of, ratio, root

if TYPE_CHECKING:
    from lightgbm import Booster

_READINGS, _ROUNDS = 40_000, 80
_LEAST_TURNS = 20
_RIDGE = 2.0  # steps' worth of evidence that there is no effect
_WILD = 8.0  # standard deviations at which a reading is held
_UNTOLD = 6.0  # standard deviations: a range of errors that no input accounts for
_OPTIONS = {
    "learning_rate": 0.16,
    "min_data_in_leaf": 10,
    "feature_fraction": 0.5,
    "max_bin": 400,  # so that each date has its own
    "num_threads": 1,
    "force_col_wise": True,
    "verbose": -1,
}


@dataclass(frozen=True)
class Trees:
    boosters: tuple[str, ...]
    names: tuple[str, ...]  # of the inputs
    location: Floats  # S: as the trees know it
    yearly: bool  # the history is long enough to tell the date from time itself
    longest: float  # of the cycles whose profiles they are shown
    stretch: int  # steps
    last_step: int
    splines: Splines
    slopes: Floats  # of the splines, which the trees add to

    @classmethod
    def grown(cls, context: Context, names: tuple[str, ...]) -> Self | None:
        import lightgbm  # slow to import

        history, size = context.history, context.values.size
        yearly = context.rows > 1.3 * history.timeline.cycles().get("year", np.inf)
        stretch = max(1, min(3 * season_of(context), context.rows // 6))
        location = context.ids.location.astype(np.float32)
        chosen = np.random.default_rng(0).choice(size, min(size, _READINGS), replace=False)
        rows, series = np.divmod(np.sort(chosen), len(location))
        longest, inputs = context.rows / _LEAST_TURNS, _inputs(context, names, rows, series)
        splines, last = Splines.over(inputs[:, TARGET]), int(history.steps[-1])
        trees = cls((), names, location, yearly, longest, stretch, last, splines, np.zeros(0))
        table, usual, bent = trees._table(context, location[series], rows, series, inputs)
        target = (_standard(context, rows, series) - usual).clip(-_WILD, _WILD)
        read = bent[:, np.isfinite(target)].astype(float)
        ridge = (read.shape[1] * _RIDGE / context.rows + 1) * np.eye(len(read))
        slopes = np.linalg.solve(read @ read.T + ridge, read @ target[np.isfinite(target)])
        target -= slopes @ bent
        boosters = []
        for fold in (0, 1):
            if not (seen := np.isfinite(target) & (trees._fold(history.steps[rows]) != fold)).any():
                return None
            booster = lightgbm.train(_OPTIONS, lightgbm.Dataset(table[seen], target[seen]), _ROUNDS)
            boosters.append(booster.model_to_string())
        return replace(trees, boosters=tuple(boosters), slopes=slopes)

    def renumbered(self, source: Ints) -> Self:
        return replace(self, location=np.where(source >= 0, self.location[source], np.nan))

    def forecasts(
        self, context: Context, source: Ints, cells: Cells, median: Floats
    ) -> tuple[Floats, Floats]:
        """Their value at the target, moved or multiplied by how they have lately erred.

        These are given from the prior's `median`. With them come that value and how it has moved.
        All are rows x K x N, in standard deviations of the series.
        """
        profiles, (series, origin, ahead), season = context.profiles, cells, season_of(context)
        lags = np.unique(np.r_[0:4, np.arange(28) * season // 7])
        turns = phase_rows(cells, season, 4)
        rows = np.vstack([origin - lags[:, None], *turns, *cells.target]).clip(0)
        told, target = np.split(self._expected(context, source, rows, series), [-len(ahead)])
        actual = _standard(context, rows[: len(told)], series)
        misses = actual - told

        def parted(values: Floats) -> tuple[Floats, Floats]:
            return values[: len(lags)], values[len(lags) :].reshape(turns.shape)

        def means(values: Floats) -> list[Floats]:
            """Over the last steps, season and seasons, and at the target's phase."""
            lately, phases = parted(values)
            spans = [mean_of(lately[lags < span]) for span in (1, 4, season, 4 * season)]
            return [*spans, mean_of(phases[:1]), mean_of(phases)]

        zero = -ratio(profiles.centre[series], profiles.size[series]).clip(0, 1e3)
        heights = zip(means(actual - zero), means((told - zero).clip(0) + 0 * actual), strict=True)
        factors = [ratio(real - zero / 30, ours - zero / 30) for real, ours in heights][1::2]
        forecasts = [target, *(target + miss for miss in means(misses))]
        forecasts += [zero + (target - zero).clip(0) * factor.clip(0, 5) for factor in factors]
        # After a jump or a wild reading, those errors say nothing.
        high, low = (
            extreme(*map(extreme.reduce, parted(misses))) for extreme in (np.fmax, np.fmin)
        )
        heed = np.nan_to_num(1 / (1 + ((high - low).clip(max=1e6) / _UNTOLD) ** 4))
        moves = np.array([target, target - told[0], target - parted(told)[1][0]])
        return (np.array(forecasts) - median) * heed, moves

    def _expected(self, context: Context, source: Ints, rows: Ints, series: Ints) -> Floats:
        """In the units of `_standard`. Many origins read the same rows, so the answers are kept."""
        shape = len(context.calendar(int(rows.max())).positions), len(source)
        key = self.boosters[0], shape, *context.assumed
        kept, index = (
            context.once(key, lambda: np.zeros(shape, np.float32)),
            rows * shape[1] + series,
        )
        if len(missing := np.unique(index[kept.take(index) == 0])):
            rows, series = np.divmod(missing, shape[1])
            location = np.where(source[series] >= 0, self.location[source[series]], np.nan)
            inputs = _inputs(context, self.names, rows, series)
            table, usual, bent = self._table(context, location, rows, series, inputs)
            found = usual + self.slopes @ bent
            steps = context.history.steps_of(rows)
            for fold, booster in enumerate(self.boosters):
                share = np.where(steps > self.last_step, 0.5, self._fold(steps) == fold)
                if (some := share > 0).any():
                    found[some] += share[some] * _loaded(booster).predict(
                        table[some], num_threads=1
                    )
            kept.put(missing, found)
        return kept.take(index)

    def _fold(self, steps: Ints) -> Ints:
        return steps // self.stretch % 2

    def _table(
        self, context: Context, location: Floats, rows: Ints, series: Ints, inputs: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """n x features, the profile, and splines x n. `location` is as they know each one's."""
        profiles, calendar = context.profiles, context.calendar(int(rows.max()))
        size = profiles.size[series]
        # A profile of few turns would give away the very reading to be told.
        usual = profiles.usual(calendar.positions[rows], series, self.longest)
        usual = usual * ratio(profiles.spread[series], size)
        level = ratio(profiles.centre[series], size).clip(-1e6, 1e6)
        columns = [location, context.ids.variable[series], usual, level, usual + level]
        columns += calendar.features(rows, context.periods, self.yearly)
        if HOLIDAYS in self.names:
            none = (rows >= context.rows) & (HOLIDAYS in context.assumed)
            columns += calendar.nearest_holiday(rows, context.ids.location[series], none)
        table = np.vstack([*columns, *self.splines.standard(inputs)], dtype=np.float32).T.copy()
        bent = self.splines.of(inputs[:, [TARGET]]).reshape(-1, len(rows))
        return table, usual, np.vstack([bent, np.ones(len(rows), np.float32)])


def _inputs(context: Context, names: tuple[str, ...], rows: Ints, series: Ints) -> Floats:
    """Inputs x views x n"""
    views = [around_rows(context, name, rows, series) for name in names]
    return np.array(views) if views else np.zeros((0, 1, len(rows)))


def _standard(context: Context, rows: Ints, series: Ints) -> Floats:
    """Readings from their series' mean, in its standard deviations."""
    profiles = context.profiles
    values = root(context.values[rows, series], profiles.rooted[series])
    return ratio(values - profiles.centre[series], profiles.size[series])


@lru_cache(16)
def _loaded(booster: str) -> "Booster":
    import lightgbm

    return lightgbm.Booster(model_str=booster)
