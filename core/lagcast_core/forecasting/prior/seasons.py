"""What a season says about an origin: how the present compares with the same phase of past cycles.

Cycle 0 is the one that ends at the origin, and C counts cycles. Arrays have the N origins last.
"""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.outliers import RECENT_STEPS
from lagcast_core.forecasting.prior.cycles import NO_PERIOD, Cycle
from lagcast_core.forecasting.prior.past import Past
from lagcast_core.forecasting.prior.statistics import (
    Named,
    log_size,
    quantiles,
    quotient,
    weighted_sums,
)

MOST_CYCLES = 16
# Four weightings of the cycles, by how many of them it takes to forget a factor of e.
LAST, RECENT, SLOW, ALL = range(4)
MEMORIES = np.exp(-np.arange(MOST_CYCLES) / np.c_[[0.2, 2, 5, np.inf]], dtype=np.float32)
MEMORIES = MEMORIES.clip(1e-12)  # denormal numbers are slow
# Four spans, over which the level before a cycle is taken.
STEP, THREE_STEPS, EIGHT_STEPS, CYCLE = range(4)
_NEAR = 8  # the last steps before a cycle, which are all read
_RESIDUAL_LAGS = np.array([1, 3, _NEAR - 1])  # over which the residuals' slopes are taken
_DISTANCES_SHOWN, _LEVELS_SHOWN = 7, 5  # cycles
_DIFFERENCE_LAGS, _SEVERAL = (1, 2, 4, 11, 32), 4
_DIFFERENCE_WINDOWS = (np.arange(RECENT_STEPS) < np.c_[[40, RECENT_STEPS]]).astype(np.float32)
_LEAST_HEIGHT = 0.1  # keeps a ratio of two levels finite
_SAME = 0.05  # cycles that differ by less are equally similar


class Season(NamedTuple):
    name: str
    cycles: int  # that are read, at most
    samples: int  # of each cycle, at most, from which its level is taken


SHORT = Season("short season", MOST_CYCLES, 24)
LONG = Season("long season", 8, 16)
OWN = Season("own season", 8, 6)  # found in each series, unless the stream has a third
MONTH = Season("month", 4, 6)


class SeasonState(NamedTuple):
    """What the seasonal forecasts need of each origin."""

    last: Floats  # N: the value at the origin
    whole: Floats  # C x N: 1 for a cycle that the history holds from its start
    level: Floats  # C x N: each cycle's mean
    start: Floats  # C x N: the value just before each cycle
    similarity: Floats  # C x N: how much what came before each cycle is like the present
    # Spans x memories x N: the coming cycle's level if the season adds, and its height if it
    # multiplies.
    coming_level: Floats
    coming_height: Floats
    trend: Floats  # memories x N: the change of level in one cycle
    off_like_days: Floats  # N: how far the last steps are from those of days of the same kind
    off_median: Floats  # N: and from the median cycle's


def height(level: Floats, floor: Floats) -> Floats:
    return np.maximum(level - floor, _LEAST_HEIGHT)


class SeasonAtOrigins:
    """Reads the steps before each origin, and before the same phase of C past cycles."""

    def __init__(self, past: Past, season: Season, cycle: Cycle) -> None:
        self._past, self._season, self._period = past, season, cycle.period
        cycles = min(cycle.cycles_in(past.age), season.cycles)
        self._memories = MEMORIES[:, :cycles]
        offsets = self._offsets()
        lags = cycle.lags(past.reader.origin, -offsets[:, None], np.arange(cycles + 1.0)[:, None])
        values, seen = past.reader.read(past.table, lags)  # offsets x (the present, then C) x N
        self._day_off = past.reader.day_off(past.table, lags[0])

        # Spans x (1 + C) x N: the level, and whether it is known.
        place = np.arange(len(values))
        spans = np.array([place < 1, place < 3, place < _NEAR, place >= _NEAR], np.float32)
        counts = weighted_sums(spans, seen)
        self._levels, self._known = quotient(weighted_sums(spans, values), counts), np.sign(counts)
        self._known[CYCLE] *= lags[-1] < past.age  # part of a cycle has another mean than all of it

        # C x N: the mean distance of the present from each past cycle.
        both = seen[:, 1:] * seen[:, :1]
        apart = np.abs(values[:, 1:] - values[:, :1])
        apart *= both
        pairs = both.sum(0)
        self._distance, self._compared = quotient(apart.sum(0), pairs), np.sign(pairs)
        self._nearest = np.where(pairs > 0, self._distance, np.inf).min(0)

        # Offsets x memories x N: the mean of past cycles, and where the present can be held to it.
        weight = self._memories @ seen[:, 1:]
        self._profile = quotient(self._memories @ values[:, 1:], weight)
        self._present, self._both_seen = values[:, :1], np.sign(weight) * seen[:, :1]
        self._residuals = (values[:_NEAR, 0] - self._profile[:_NEAR, SLOW]) * self._both_seen[
            :_NEAR, SLOW
        ]
        self.state = self._state()

    def features(self) -> Named:
        compared, levels = self._compared, self._levels[CYCLE]
        features = {
            "period": np.log(self._period) / 3 * (self._period < NO_PERIOD) * compared[0],
            "cycles seen": np.log1p(compared.sum(0)),
            "newest residuals": np.arcsinh(self._residuals),
            "trend": np.arcsinh(self.state.trend),
            "distance from past cycles": _first(
                log_size(self._distance) * compared, _DISTANCES_SHOWN
            ),
            "distance from the nearest": log_size(
                np.where(self._nearest < np.inf, self._nearest, 1)
            ),
            **self._fit_of_the_profile(),
        }
        if self._season in (SHORT, LONG):
            past_levels = np.arcsinh(levels[1:] - levels[0]) * self._known[CYCLE, 1:]
            features["past levels"] = _first(past_levels, _LEVELS_SHOWN)
        return features

    def slopes(self) -> Named:
        """How fast the series moves apart from the season, by the step."""
        change = self._residuals[0] - self._residuals[_RESIDUAL_LAGS]
        return {
            "level of cycles": self.state.trend / self._period.astype(np.float32),
            "residuals": change / _RESIDUAL_LAGS[:, None].astype(np.float32),
        }

    def _offsets(self) -> Ints:
        """The lags read before each cycle: the nearest steps, then some spread over a cycle."""
        samples = self._season.samples
        if self._season is not OWN:
            samples = min(samples, round(self._period[0]))
        spread = (np.arange(samples)[:, None] * self._period / samples).astype(np.int64)
        return np.concatenate([np.arange(_NEAR)[:, None] + 0 * spread[0], spread])

    def _state(self) -> SeasonState:
        levels, known, floor = self._levels, self._known, self._past.floor
        level, whole = levels[CYCLE, :-1], known[CYCLE, :-1] * np.sign(known[:, 1:].sum(0))
        # Spans x memories x N: the level before past cycles, and in them.
        usable = known[:, 1:] * whole
        weight = self._memories @ usable
        before, during = (
            quotient(self._memories @ (x * usable), weight) for x in (levels[:, 1:], level)
        )
        closeness = np.minimum((self._nearest + _SAME) / (self._distance + _SAME), 1)
        now, then, then_known = (
            levels[THREE_STEPS, 0],
            levels[THREE_STEPS, 1:],
            known[THREE_STEPS, 1:],
        )
        like_days = then_known * (self._day_off[1:] == self._day_off[:1])
        return SeasonState(
            last=self._past.values[0],
            whole=whole,
            level=level,
            start=levels[STEP, 1:] + (1 - known[STEP, 1:]) * levels[EIGHT_STEPS, 1:],
            similarity=np.square(np.square(closeness)) * self._compared,
            coming_level=levels[:, :1] - before + during,
            coming_height=(levels[:, :1] - floor) * height(during, floor) / height(before, floor),
            trend=(during - before)[CYCLE],
            off_like_days=quotient(((now - then) * like_days).sum(0), like_days.sum(0)),
            off_median=now - quantiles(then, then_known, [0.5])[0],
        )

    def _fit_of_the_profile(self) -> Named:
        """How well the mean of past cycles, by each memory, has the shape of the newest one."""
        present, profile, seen = (
            x[_NEAR:] for x in (self._present, self._profile, self._both_seen)
        )
        count, residuals = seen.sum(0), self._residuals

        def mean(each: Floats) -> Floats:
            return quotient((each * seen).sum(0), count)

        swing, shape, any_seen = present - mean(present), profile - mean(profile), np.sign(count)
        amplitude = mean(swing * shape) / (mean(shape * shape) + 1e-4)
        roughness = np.abs(np.stack([residuals[1:], residuals[1:] - residuals[:-1]])).mean(1)
        return {
            "error of the profile": log_size(mean(np.abs(swing - shape))) * any_seen,
            "size of the profile": (log_size(mean(np.abs(shape))) * any_seen)[[RECENT, ALL]],
            "size of the newest cycle": (log_size(mean(np.abs(swing))) * any_seen)[ALL],
            "amplitude": np.arcsinh(amplitude[[LAST, ALL]]),
            "size of the residuals and of their steps": log_size(roughness) * any_seen[ALL],
        }


def seasonal_differences(past: Past) -> Named:
    """How large the recent values' changes from a cycle earlier are, and how long they last.

    These rest on all recent steps, so they tell a steady season from a drifting one more surely
    than the few steps before each cycle do.
    """
    short, long = (period or NO_PERIOD for period in past.table.clock.periods[:2])
    features = {}
    for name, back, lags in [
        ("a short cycle", short, _DIFFERENCE_LAGS),
        ("several short cycles", _SEVERAL * short, ()),
        ("a long cycle", long, _DIFFERENCE_LAGS[:1]),
    ]:
        # With no such past, one row of zeros gives the same features for less.
        rows = len(past.lags) if back < past.age.max() else 1
        difference, seen = past.reader.read(past.table, past.lags[:rows] + round(back))
        seen *= past.was_read[:rows]
        difference -= past.values[:rows]
        sizes = [_mean_sizes(difference, seen)]
        sizes += [
            _mean_sizes(difference[:-lag] - difference[lag:], seen[:-lag] * seen[lag:])
            for lag in lags
        ]
        features[f"differences over {name}"] = np.concatenate(sizes)
    return features


def _mean_sizes(values: Floats, seen: Floats) -> Floats:
    count = weighted_sums(_DIFFERENCE_WINDOWS, seen)
    sums = weighted_sums(_DIFFERENCE_WINDOWS, np.abs(values) * seen)
    return log_size(quotient(sums, count)) * np.sign(count)


def _first(values: Floats, rows: int) -> Floats:
    """So many rows, with zeros for those that there are not."""
    first = np.zeros((rows, values.shape[1]), np.float32)
    first[: len(values)] = values[:rows]
    return first
