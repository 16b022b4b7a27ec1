"""Simple seasonal forecasts, and the statistics that tell which of them to trust.

Each past cycle is an example of what the series does at the target's phase. An array's last two
axes are the cells', and a first one is the cycles' or the memories'.
"""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.prior.cycles import Cycle
from lagcast_core.forecasting.prior.past import Reader
from lagcast_core.forecasting.prior.seasons import (
    ALL,
    CYCLE,
    EIGHT_STEPS,
    LAST,
    MEMORIES,
    MOST_CYCLES,
    RECENT,
    SLOW,
    STEP,
    THREE_STEPS,
    SeasonState,
    height,
)
from lagcast_core.forecasting.prior.statistics import (
    Named,
    log_size,
    quantiles,
    quotient,
    weighted_sums,
)
from lagcast_core.forecasting.prior.table import ValueTable

# Weights for the sums of 1, a cycle's age and its square.
_AGE_MOMENTS = (MEMORIES[SLOW] * np.arange(MOST_CYCLES) ** np.c_[[0, 1, 2]]).astype(np.float32)
_PHASES = 96  # neighbouring phases are at least 1 / 96 of a cycle apart
_LEAST_SMOOTH_PERIOD = 10  # a Tuesday says little about a Wednesday
_MANY_SHORT_CYCLES = 20  # in a long one, whose neighbouring phases are then a short cycle apart
# The phases read on both sides of the target's: the next, and by turns the second or the third.
_NEIGHBOURS = np.multiply.outer([-1, 1], [np.resize(x, MOST_CYCLES) for x in (1, [2, 3])])
# Weights for those two pairs: the least noisy that keep a parabola as it is, and a plain mean.
_SMOOTH, _WIDE = np.array([[0.345, -0.053], [0.2, 0.2]], np.float32)
_PAIRED_SHORT, _PAIRED_LONG = 3, 4  # cycles, where both seasons are read together


class Targets(NamedTuple):
    """Some cells. Everything broadcasts against `ahead`."""

    table: ValueTable
    reader: Reader
    floor: Floats
    zero: Floats
    ahead: Ints


class Shown(NamedTuple):
    forecasts: Named
    features: Named


class SeasonAtTargets:
    """The past cycles at the targets' own phases."""

    def __init__(self, targets: Targets, cycle: Cycle, state: SeasonState) -> None:
        self._targets, self._cycle, self._state = targets, cycle, state
        self._lags = self._lags_of(targets.ahead)
        self._values, self._seen = targets.reader.read(targets.table, self._lags)
        # Whole cycles between the origin and the target.
        self._skipped = (cycle.begun(targets.reader.origin, targets.ahead) - 1).astype(np.float32)
        self._weight = weighted_sums(MEMORIES, self._seen)
        self._count, self._several = self._weight[ALL], self._weight[ALL] > 1
        self._mean = quotient(weighted_sums(MEMORIES, self._values), self._weight)

        # Only a whole cycle shows how this phase stood to its level, and to its start.
        self._whole = self._seen * state.whole
        self._whole_weight = weighted_sums(MEMORIES, self._whole)
        self._above_level = (self._values - state.level) * self._whole
        self._changes = (self._values - state.start) * self._whole
        self._offset = quotient(weighted_sums(MEMORIES, self._above_level), self._whole_weight)

    @property
    def offset(self) -> Floats:
        """What this phase adds to the level."""
        offset: Floats = self._offset[ALL]
        return offset

    def repeats(self) -> Shown:
        whole_count = self._whole_weight[ALL]
        forecasts = {
            "last cycle": self._mean[LAST],
            "mean": self._mean[ALL],
            "from the last value": self._with_trend(STEP, ALL),
            "last cycle, from the last value": self._with_trend(STEP, LAST),
        }
        changes = self._changes - quotient(self._changes.sum(0), whole_count)
        features = {
            "cycles seen": np.log1p(self._count),
            "scatter": _scatter(self._values - self._mean[ALL], self._seen, self._count)
            * self._several,
            "scatter of the change": _scatter(changes, self._whole, whole_count) * self._several,
            "phase": self._targets.ahead / self._cycle.period - self._skipped,
        }
        return Shown(forecasts, features)

    def _with_trend(self, span: int, memory: int) -> Floats:
        level = self._state.coming_level[span, memory] + self._skipped * self._state.trend[memory]
        forecast: Floats = level + self._offset[memory]
        return forecast

    def _lags_of(self, ahead: Ints) -> Ints:
        origin, cycles = self._targets.reader.origin, np.arange(len(self._state.whole))
        return self._cycle.lags(
            origin, ahead, self._cycle.begun(origin, ahead) + cycles[:, None, None]
        )


class MainSeasonAtTargets(SeasonAtTargets):
    """One of the stream's two seasons, of which the phases `spacing` steps apart are read too."""

    def __init__(self, targets: Targets, cycle: Cycle, state: SeasonState, spacing: int) -> None:
        super().__init__(targets, cycle, state)
        level = quotient(weighted_sums(MEMORIES, state.level * self._whole), self._whole_weight)
        self._factor = 1 + self._offset / height(level, targets.floor)
        self._low, self._median, self._high = quantiles(self._values, self._seen, [0.2, 0.5, 0.8])
        # What smoothing adds to the mean, and the readings that it rests on.
        self._smoothing = self._wide_smoothing = np.zeros_like(self._mean)
        self._nearby, self._nearby_seen = self._values[None], self._seen[None]
        if spacing:
            shifts = spacing * _NEIGHBOURS[..., : len(state.whole), None, None]
            beside, seen = targets.reader.read(targets.table, self._lags_of(targets.ahead + shifts))
            paired = seen[0] * seen[1] * self._seen  # one side alone would be pulled by a slope
            bends = (beside[0] + beside[1] - 2 * self._values) * paired
            near, far = (quotient(weighted_sums(MEMORIES, x), self._weight) for x in bends)
            self._smoothing, self._wide_smoothing = (
                a * near + b * far for a, b in (_SMOOTH, _WIDE)
            )
            self._nearby, self._nearby_seen = (
                x.reshape(-1, *x.shape[2:]) for x in (beside, seen * self._seen)
            )

    def robust_and_smooth(self) -> Shown:
        state, values, seen = self._state, self._values, self._seen
        winsorised, similar = (
            np.minimum(np.maximum(values, self._low), self._high),
            seen * state.similarity,
        )
        forecasts = {
            "median": self._median,
            "lower quantile": self._low,
            "winsorised mean": quotient((winsorised * seen).sum(0), self._count),
            "line through the cycles": self._line(),
            "similar cycles": quotient((similar * values).sum(0), similar.sum(0)),
            "smoothed": self._mean[SLOW] + self._smoothing[SLOW],
            "median, from the last steps": self._median + state.off_median,
            "smoothed, from the last steps": state.coming_level[EIGHT_STEPS, ALL]
            + self.offset
            + self._wide_smoothing[ALL],
            "at the last cycle's level": state.level[0] + self.offset + self._smoothing[ALL],
            "with the trend of the level": self._with_trend(CYCLE, SLOW),
            "scaled to the last cycle": self._scaled(CYCLE, RECENT),
        }
        about_level = _scatter(
            self._above_level - self.offset, self._whole, self._whole_weight[ALL]
        )
        zeros = weighted_sums(MEMORIES[[RECENT]], (values == self._targets.zero) * seen)
        features = {
            "scatter about the level": about_level * self._several,
            "quantile range": log_size(self._high - self._low) * self._several,
            "roughness": log_size(np.abs(self._smoothing[[LAST, ALL]])),
            "share of zeros": quotient(zeros, self._weight[RECENT]),
            "cycles skipped": np.log1p(self._skipped),
        }
        return Shown(forecasts, features)

    def in_detail(self) -> Shown:
        """For the short season. Like days are working days, or days off, as the target is."""
        table, reader, state = self._targets.table, self._targets.reader, self._state
        day_off = reader.day_off(table, -self._targets.ahead)
        like = self._seen * (reader.day_off(table, self._lags) == day_off)
        weight = weighted_sums(MEMORIES, like)
        mean, count = quotient(weighted_sums(MEMORIES, self._values * like), weight), weight[ALL]
        mean += self._mean * (count == 0)
        largest, peaks = self._peaks()
        forecasts = {
            "upper quantile": self._high,
            "median change from the last value": state.last
            + quantiles(self._changes, self._whole, [0.5])[0],
            "largest nearby": largest,
            "smoothed widely": self._mean[ALL] + self._wide_smoothing[ALL],
            "scaled to the last steps": self._scaled(THREE_STEPS, SLOW),
            "recent like days": mean[RECENT],
            "like days": mean[ALL],
            "like days, from the last steps": mean[SLOW] + state.off_like_days,
        }
        features = {
            "share of peaks, here and nearby": peaks,
            "day off": day_off,
            "like days seen": np.log1p(count),
            "last cycle was a like day": like[0],
            "scatter of like days": _scatter(self._values - mean[ALL], like, count) * (count > 1),
        }
        return Shown(forecasts, features)

    def moved_by(self, short: "MainSeasonAtTargets") -> Shown:
        """For the long season: its cycles, moved by how the short cycles have changed since."""
        table, reader, floor, _, ahead = self._targets
        recent, earlier = np.s_[:_PAIRED_SHORT, None], np.s_[:_PAIRED_LONG]
        then, pairs = reader.read(table, short._lags[recent] + ahead + self._lags[earlier])
        pairs *= short._seen[recent]  # short x long cycles x cells
        pairs *= self._seen[earlier]
        weight, parts = pairs.sum((0, 1)), (self._values[earlier], short._values[recent], then)
        value, now, before = (quotient((x * pairs).sum((0, 1)), weight) for x in parts)
        ratio = height(now, floor) / height(before, floor)
        forecasts: Named = {
            "from the last short cycles": value + now - before,
            "scaled to the last short cycles": floor + (value - floor) * ratio,
        }
        return Shown(forecasts, {})

    def _peaks(self) -> tuple[Floats, Floats]:
        """The largest reading around this phase, and the shares that come half way up to it.

        A job whose start wanders is as likely here as nearby, wherever it has happened to run.
        """
        groups = (self._values[None], self._seen[None]), (self._nearby, self._nearby_seen)
        above = [(values - self._median) * seen for values, seen in groups]
        rise = np.maximum(*(each.max((0, 1)) for each in above))
        shares = [
            quotient((each > rise / 2).sum((0, 1), np.float32), seen.sum((0, 1)))
            for each, (_, seen) in zip(above, groups, strict=True)
        ]
        return self._median + rise, 3 * np.sqrt(shares)

    def _scaled(self, span: int, memory: int) -> Floats:
        above: Floats = self._factor[memory] * self._state.coming_height[span, memory]
        return self._targets.floor + above

    def _line(self) -> Floats:
        """The weighted least-squares line through this phase's values, carried on to the target."""
        weight, ages, squares = weighted_sums(_AGE_MOMENTS, self._seen)
        age = quotient(ages, weight)
        covariance = weighted_sums(_AGE_MOMENTS[[1]], self._values)[0] - ages * self._mean[SLOW]
        slope = covariance / np.maximum(squares - ages * age, 0.01) * self._several
        line: Floats = self._mean[SLOW] - slope * (age + 1 + self._skipped)
        return line


def _scatter(deviations: Floats, seen: Floats, count: Floats) -> Floats:
    """The log size of their mean magnitude. Overwrites them."""
    np.abs(deviations, out=deviations)
    deviations *= seen
    return log_size(quotient(deviations.sum(0), count))


def phase_spacing(period: float, shorter: float = 0.0) -> int:
    """The steps between neighbouring phases of a season, or 0 if they are not alike."""
    if shorter and period >= _MANY_SHORT_CYCLES * shorter:
        return round(shorter)
    return max(int((shorter or period) // _PHASES), 1) if period >= _LEAST_SMOOTH_PERIOD else 0
