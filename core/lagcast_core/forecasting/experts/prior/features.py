"""What the prior is shown of one series: simple forecasts, and statistics that tell which to trust.

Everything is read at fixed offsets from the origin, so the cost does not grow with the history.
Arrays have the N origins on their last axis, and K horizons before that where they depend on one.
Values are in units of the series' usual step, from its latest level; NaN means "not available".
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, rfft

from lagcast_core.arrays import Bools, Floats, Ints

RECENT = 256  # steps that are all read
TURNS = 14  # of each season
_FAR, _FAR_STEPS = 128, 4096  # samples of the longer past, and how far they reach
_NEAR, _CYCLE = 12, 24  # samples of a turn: its last steps, and spread over all of it
_LARGEST = 1e4
_FARTHEST_ZERO = 50
_NEVER = 1e9  # the period of no season
_FEW = 12  # equal readings that do not yet show a constant

Features = list[Floats]


@dataclass(frozen=True)
class Table:
    """Series on one regular grid."""

    cells: Floats  # a NaN, then steps x series, flattened
    first: Ints  # each series' first row with a reading
    periods: tuple[float, float]  # the shorter and the longer season in steps, or 0
    day_off: Bools  # rows, the future's included, x series

    @classmethod
    def of(cls, values: Floats, periods: tuple[float, float], day_off: Bools) -> "Table":
        return cls(np.append(np.nan, values), np.isfinite(values).argmax(0), periods, day_off)

    def at(self, rows: Ints, series: Ints) -> Floats:
        """NaN before the first row."""
        index = rows * len(self.first)
        index += series + 1
        return self.cells.take(index, mode="clip")


class Description(NamedTuple):
    of_origin: Floats  # features x N
    of_target: Floats  # features x K x N
    candidates: Floats  # simple forecasts x K x N
    centre: Floats  # N, in the series' own units
    scale: Floats  # the same; zero for a constant
    still: Bools  # N: too few readings to be sure of it, but all equal
    sparse: Bools  # N: too few recent readings to learn anything from
    leaps: Floats  # 3 x N: the sizes of the largest recent changes, rising
    reach: Floats  # K x N: the recent range, and more as the horizon outgrows the history
    zeros: Floats  # 2 x N: their share of the newest, and of all recent readings


def describe(
    table: Table, series: Ints, origins: Ints, ahead: Ints, shared: Callable[[Ints], Bools]
) -> Description:
    """From N origins that each have a reading, `ahead` (K x N) steps on.

    `shared` tells, for some of the N, whether other series jumped at that origin too.
    """
    with np.errstate(all="ignore"):
        past = _Past(table, series, origins, shared)
        # A handful of readings says no more of the far future than of the near.
        ahead = np.where(past.sparse, ahead.clip(max=2 * _FEW), ahead) + past.skipped
        of_origin, of_target, candidates = _levels_and_trends(past, ahead)
        own_period, strength = _own_period(past)
        of_origin += [*_movement(past), strength[None]]
        stated = (np.full(len(series), period or _NEVER) for period in table.periods)
        own, short, long = own_period, *stated
        for period in (own, short, long):
            parts = _season(past, period, ahead)
            for whole, part in zip((of_origin, of_target, candidates), parts, strict=True):
                whole += part
        candidates += [
            *_two_seasons(past, own, short, ahead),
            *_two_seasons(past, short, long, ahead),
        ]
        return Description(
            _zeroed(np.concatenate(of_origin, dtype=np.float32)),
            _zeroed(_stacked(of_target, ahead.shape)),
            _stacked(candidates, ahead.shape).clip(-_LARGEST, _LARGEST),
            past.centre,
            past.scale,
            past.still,
            past.sparse,
            _leaps(past.recent),
            np.fmax(np.fmax.reduce(past.recent) - np.fmin.reduce(past.recent), 4)
            * (1 + ahead / past.age.clip(1)),
            _zeroed(_means(_spans(16, RECENT), past.is_zero)),
        )


class _Past:
    """The newest steps before each origin, newest first, and a reader for earlier ones."""

    def __init__(
        self, table: Table, series: Ints, origins: Ints, shared: Callable[[Ints], Bools]
    ) -> None:
        self.table, self.series, self.origins = table, series, origins
        self.age = origins - table.first[series] + 1
        rows = min(RECENT, int(self.age.max()) + 1)
        recent = table.at(origins - np.arange(rows)[:, None], series)
        self.age = np.minimum(self.age, _present_regime(recent, table.periods[1]))
        recent[np.arange(rows)[:, None] >= self.age] = np.nan
        self.whole = np.asarray(~(recent[:32] % 1 > 0).any(0))
        self._bounds = low, high = _tame_range(recent, self.whole, shared)
        wild = (recent < low) | (recent > high)
        self.gaps, self.skipped = np.isnan(recent), wild[0].astype(np.int64)
        recent[wild] = np.nan
        if wild[0].any():  # as if that reading had not come yet
            recent[:-1, wild[0]] = recent[1:, wild[0]]
            self.origins, self.age = origins - self.skipped, self.age - self.skipped
        if ((absent := np.isnan(recent))[:-1] & ~absent[1:]).any():
            earlier = np.where(absent, rows - 1, np.arange(rows)[:, None])
            recent = np.take_along_axis(recent, np.minimum.accumulate(earlier[::-1])[::-1], 0)
        reach = np.minimum(self.age, _FAR_STEPS)
        # The golden ratio's multiples fall evenly on the phases of any season.
        spread = np.arange(1, _FAR + 1)[:, None] * 0.6180339887 % 1
        far = table.at(self.origins - (spread * reach).astype(np.int64), series)
        wild = (far < low) | (far > high)
        far[wild & (wild.sum(0) <= _FAR // 20)] = np.nan

        self.centre = _zeroed(_quantiles(recent[:5], [0.5])[0])
        steps = np.abs(np.diff(recent, axis=0))
        scale = _mean(np.minimum(steps, _quantiles(steps, [0.98])))
        for fallback in (_mean(steps), 0.1 * _mean(np.abs(far - self.centre))):
            scale = np.where(scale > 0, scale, fallback)
        self.sparse = (~self.gaps).sum(0) < _FEW
        unsure = 0.1 * np.abs(self.centre) * self.sparse
        self.scale, self.still = np.where(scale > 0, scale, unsure), ~(scale > 0)
        self._gain = 1 / np.where(self.scale > 0, self.scale, 1)

        self.recent, self.far = self.standard(recent), self.standard(far)
        self.zero = self.standard(np.zeros(len(series)))
        # Or a steady series far from zero, such as air pressure, would get absurdly long tails.
        self.near_zero = self.zero.clip(-_FARTHEST_ZERO, _FARTHEST_ZERO)
        self.is_zero = np.where(np.isnan(recent), np.float32(np.nan), recent == 0)
        self.non_negative = ~((recent < 0).any(0) | (far < 0).any(0))

    def standard(self, values: Floats) -> Floats:
        standard: Floats = np.empty(values.shape, np.float32)
        np.multiply(values - self.centre, self._gain, out=standard, casting="same_kind")
        return standard.clip(-_LARGEST, _LARGEST, out=standard)

    def day_off(self, rows: Ints) -> Bools:
        return self.table.day_off.take(rows * len(self.table.first) + self.series, mode="clip")

    def back(self, lags: Ints, turns: int = 0) -> Floats:
        """So many steps before the origin; NaN after it, and if wild in few of the `turns`."""
        rows = self.origins - lags
        rows[(lags < 0) | (lags >= self.age)] = -1
        values = self.table.at(rows, self.series)
        low, high = self._bounds
        if (wild := (values < low) | (values > high)).any():
            # Two turns cannot tell a wild reading from a season's peak, unless it is absurd.
            absurd = np.abs(2 * values - low - high) > 4 * (high - low)
            seen = (values == values).sum(turns, np.int8, keepdims=True)
            few = wild.sum(turns, np.int8, keepdims=True) <= np.maximum(seen // 5, 1)
            values[wild & few & ((seen > 2) | absurd)] = np.nan
        return self.standard(values)


def _present_regime(recent: Floats, season: float) -> Ints:
    """The steps since one huge jump, if that was too long ago to be a habit or to be undone."""
    steps = np.pad(_zeroed(np.abs(np.diff(recent, axis=0))), ((0, 1), (0, 0)))
    since, largest = steps.argmax(0) + 1, steps.max(0)
    lone = (steps > largest / 30).sum(0) == 1
    return np.where(lone & (since > max(RECENT // 2, season)), since, np.iinfo(np.int64).max)


def _tame_range(
    recent: Floats, whole: Bools, shared: Callable[[Ints], Bools]
) -> tuple[Floats, Floats]:
    """Readings outside it are wild: a few, in a run or two, apart from the rest by its whole range.

    A run that has not ended may be a new level, unless it is one reading of one series.
    """
    ordered, count = np.sort(recent, 0), (recent == recent).sum(0)
    few = count // _FEW
    depth = np.minimum(np.arange(few.max() + 1)[:, None], few)
    sides = (
        np.take_along_axis(ordered, (count - 1 - depth).clip(0), 0),
        -np.take_along_axis(ordered, depth, 0),
    )
    bounds = []
    for sign, side, other in ((1, *sides), (-1, *sides[::-1])):
        span = side + other[-1]
        reach = np.where((span > 0) & (few > 0), side + span + 3 * whole, np.inf)
        if sign < 0:  # a stock-out or a closure stands apart sooner than other readings do
            clear = (side[0] == 0) & (side < -0.4 * span - 3 * whole) & (span > 0) & (few > 0)
            reach = np.where(clear, np.minimum(reach, side / 4), reach)
        apart = np.vstack([np.ones((1, len(count)), bool), side[:-1] > reach[1:]])
        bound = np.where(apart, reach, np.inf).min(0)
        wild = sign * recent > bound
        lasting = wild[0] & wild[1]
        if len(sudden := np.flatnonzero(wild[0] & ~lasting)):
            lasting[sudden] = shared(sudden)
        habit = (wild[:-1] & ~wild[1:]).sum(0) > 2
        bounds.append(sign * np.where(lasting | habit, reach[0], bound))
    return bounds[1], bounds[0]


def _spans(*lengths: int) -> Floats:
    """Weights for the mean of the newest so many."""
    return (np.arange(RECENT) < np.array(lengths)[:, None]).astype(np.float32)


def _fading(*memories: float) -> Floats:
    """Weights for means over turns, which forget at those rates."""
    weights: Floats = np.exp(-np.arange(TURNS) / np.array(memories)[:, None], dtype=np.float32)
    return weights


_LEVELS = _spans(1, 2, 4, 8, 16, 32, 64, 128, 256)
_LINES = _spans(4, 8, 24, 64, 256)
_WINDOWS = _spans(8, 32, 256)
_EDGES = (*range(32), 32, 40, 48, 64, 80, 96, 128, 160, 192, 256)
_SHAPE = np.array([(np.arange(RECENT) >= a) & (np.arange(RECENT) < b) for a, b in pairwise(_EDGES)])
_MEMORIES = _fading(0.15, 2, 5, np.inf)
_LAST, _SHORT, _LONG, _ALL = range(4)
_CONTEXTS = np.zeros((5, _NEAR + _CYCLE), np.float32)  # 1, 3 and 12 steps, a quarter turn, a turn
for _row, (_start, _length) in enumerate([(0, 1), (0, 3), (0, 12), (_NEAR, 6), (_NEAR, _CYCLE)]):
    _CONTEXTS[_row, _start : _start + _length] = 1
_SMOOTHERS = np.array([[0, 1, 1, 1, 0], [1, 1, 1, 1, 1], [-3, 12, 17, 12, -3]], np.float32)


def _levels_and_trends(past: _Past, ahead: Ints) -> tuple[Features, Features, Features]:
    recent, last, steps = past.recent, past.recent[0], ahead.astype(np.float32)
    lag = np.arange(len(recent), dtype=np.float32)[:, None] + 0 * recent
    when, square, level, product = (_means(_LINES, x) for x in (lag, lag**2, recent, lag * recent))
    slope = (when * level - product) / (square - when**2)
    change = recent[:-1] - recent[1:]
    tame = change.clip(*_quantiles(change, [0.1, 0.9]))
    drift = np.vstack([_means(_spans(1, 3, 10, 40, 256), change), _means(_spans(24, 256), tame)])
    height = np.where(past.non_negative, last - past.zero, np.nan)
    growth = np.log(height / (past.back(np.array([[1], [4], [16]]))[1:] - past.zero)) / [[4], [16]]
    growth = np.where(np.isfinite(growth), growth, np.nan).astype(np.float32)
    quantiles = np.vstack(
        [
            _quantiles(recent[:5], [0.5]),
            _quantiles(recent[:24], [0, 0.1, 0.5, 0.9, 1]),
            _quantiles(recent, [0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1]),
            _quantiles(past.far, [0.02, 0.2, 0.5, 0.8, 0.98]),
        ]
    )
    flat = [_means(_LEVELS, recent), _mean(past.far)[None], quantiles, past.near_zero[None]]
    candidates = [
        np.vstack(flat)[:, None],
        (level + slope * when)[:, None] + slope[:, None] * steps,
        last + drift[:, None] * steps,
        past.zero + height * np.exp((growth[:, None] * steps).clip(-5, 2)),
    ]

    starts = np.arange(12)[:, None, None] * np.maximum(ahead // 2, 1)
    moves = past.back(starts) - past.back(starts + ahead)
    of_target = [
        _log(_means(_spans(3, 12), np.abs(moves))),
        _log(np.fmax.reduce(np.abs(moves)))[None],
        np.arcsinh(_means(_spans(1, 12), moves)),
        np.stack([np.log(steps) / 2, 1 / steps, np.log(steps / past.age) / 2]),
    ]
    shape = np.arcsinh(_means(_SHAPE.astype(np.float32), recent))
    return [shape, np.arcsinh(drift), np.arcsinh(quantiles)], of_target, candidates


def _movement(past: _Past) -> Features:
    """Variograms tell noise from wandering from trend; the rest tell spikes, jumps and rests."""
    recent = np.pad(
        past.recent, ((0, max(0, 66 - len(past.recent))), (0, 0)), constant_values=np.nan
    )
    features = []
    for lag in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64):
        change = recent[:-lag] - recent[lag:]
        features.append(_log(_means(_WINDOWS, np.abs(change))))
        if lag in (1, 2, 4, 8, 16):
            features.append(_log(_means(_WINDOWS[1:], np.abs(change[:-lag] - change[lag:]))))
    change = recent[:-1] - recent[1:]
    size, sign, bend = np.abs(change), np.sign(change), change[:32] - change[1:33]
    squashed = np.arcsinh(change)
    largest = np.fmax(size, 0).argmax(0)
    features += [
        squashed[:12],
        np.arcsinh(bend[:8] / (_mean(np.abs(bend)) + 1e-3)),
        *(_means(_WINDOWS, x) for x in (sign, sign**2, squashed, np.abs(squashed))),
        _log(_quantiles(size[:64], [0.2, 0.5, 0.8])),
        _means(_spans(1, 4, 16, 64, 256), past.is_zero),
        _means(_spans(2, 8, 32), past.gaps.astype(np.float32)),
        np.stack(
            [
                np.arcsinh(np.take_along_axis(change, largest[None], 0)[0]),
                np.log1p(largest) / 2,
                np.log1p(np.logical_and.accumulate(change == 0).sum(0)) / 2,
                np.log(np.minimum(past.age, _FAR_STEPS)) / 2 - 2,
                past.non_negative,
                past.whole * np.log1p(4 / past.scale.clip(0.01)),
                np.arcsinh(past.near_zero) / 2,
            ]
        ),
    ]
    return features


def _leaps(recent: Floats) -> Floats:
    sizes = np.pad(_zeroed(np.abs(np.diff(recent, axis=0))), ((3, 0), (0, 0)))
    return np.sort(sizes, 0)[-3:]


def _own_period(past: _Past) -> tuple[Floats, Floats]:
    """The lag at which the recent steps repeat best, and how well."""
    squashed = np.arcsinh(past.recent - _mean(past.recent))
    signals = _zeroed(np.stack([squashed[:-1] - _mean(squashed), squashed[:-1] - squashed[1:]]))
    signals *= np.exp(-np.arange(signals.shape[1], dtype=np.float32) / 128)[:, None]
    spectrum = rfft(signals, 3 * RECENT // 2, axis=1)
    covariance = irfft(spectrum.real**2 + spectrum.imag**2, axis=1)[:, : RECENT // 2]
    of_values, of_steps = _zeroed(covariance / covariance[:, :1])
    lags = np.arange(2, RECENT // 2)
    score = of_steps[lags] + (of_values[lags] - of_values[lags // 2]) / 2
    if (known := past.table.periods[0]) >= 2:
        score[np.abs(lags - np.round(lags / known) * known) < 0.6 + (known > 20)] = -1
    return 2.0 + score.argmax(0), 2 * score.max(0)


def _season(past: _Past, period: Floats, ahead: Ints) -> tuple[Features, Features, Features]:
    """Each earlier turn is an example: how it stood at the origin's phase, and what followed."""
    turns = int(np.clip(np.ceil((past.age / period).max()), 3, TURNS))
    starts = np.round(np.arange(turns + 1)[:, None] * period).astype(np.int64)
    around = (np.arange(_CYCLE)[:, None] * period / _CYCLE).astype(np.int64)
    offsets = np.vstack([np.arange(_NEAR)[:, None] + 0 * around[0], around])
    context = past.back(offsets[:, None] + starts, 1)  # samples x (now, then each turn) x N
    levels = _means(_CONTEXTS, context)
    # Part of a turn has another mean than all of it.
    levels[-1] = np.where(starts + around[-1] < past.age, levels[-1], np.nan)
    now, then = context[:, 0], context[:, 1:]
    difference = now[:, None] - then
    distance = _mean(np.abs(difference))
    profile = _means(_MEMORIES[[_LONG]], then.swapaxes(0, 1))[0]
    departure = now - profile
    near, cycle = departure[:_NEAR], departure[_NEAR:]
    shape = profile[_NEAR:] - _mean(profile[_NEAR:])
    sizes = near, near[:-1] - near[1:], cycle, cycle - _mean(cycle), shape
    padded = np.pad(
        np.stack([distance, levels[-1, 1:]]),
        ((0, 0), (0, TURNS - turns), (0, 0)),
        constant_values=np.nan,
    )
    of_origin = [
        np.arcsinh(near),
        _log(np.stack([_mean(np.abs(size)) for size in sizes])),
        _log(padded[0, :7]),
        np.arcsinh(padded[1, :5] - levels[-1, 0]),
        np.arcsinh(_mean((cycle - _mean(cycle)) * shape) / _mean(shape**2))[None],
        np.where(period < _NEVER, np.log(period) / 3, 0)[None],
    ]

    skipped = np.ceil(ahead / period) - 1  # whole turns between the origin and the target
    lags = _turn_lags(period, ahead, turns)
    beside = np.arange(-2, 3)[:, None] * np.maximum(period // 96, 1).astype(np.int64)
    nearby = past.back(lags - ahead + beside[:, None, None], 1)  # 5 phases x turns x K x N
    value = nearby[2]
    smooth = np.where(
        np.isnan(sums := np.tensordot(_SMOOTHERS, nearby, 1)),
        value,
        sums / _SMOOTHERS.sum(1)[:, None, None, None],
    )
    rise = (levels[:, :1] - levels[:, 1:])[:, :, None]
    heights = np.where(past.non_negative, levels[[1, 4]] - past.zero, np.nan)
    ratio = np.where(heights[:, 1:] > 0, heights[:, :1] / heights[:, 1:], np.nan)[:, :, None]
    variants = np.concatenate(
        [
            value[None],
            smooth,
            value + rise,
            past.zero + (value - past.zero) * ratio,
            smooth[[2]] + rise[[4]],
        ]
    )
    (
        plain,
        smooth3,
        smooth5,
        parabola,
        step1,
        step3,
        step12,
        quarter,
        turn,
        times3,
        times_turn,
        smooth_turn,
    ) = means = _means(_MEMORIES, variants.swapaxes(0, 1)).swapaxes(0, 1)
    target = past.origins + ahead
    alike = past.day_off(target - lags) == past.day_off(target)
    same_days = _means(
        _MEMORIES[[_SHORT, _ALL]], np.where(alike, variants[[0, 5]], np.nan).swapaxes(0, 1)
    )
    closeness = _zeroed((np.fmin.reduce(distance) + 0.05) / (distance + 0.05))[:, None] ** 4
    low, middle, high = _quantiles(value, [0, 0.5, 1])
    bend = (near[:1] - near[[2, 11]]) / np.array([[2], [11]], np.float32)
    per_turn = (levels[-1, 0] - levels[-1, 1]) * skipped
    candidates = [
        plain,
        np.stack([smooth3[_LONG], smooth5[_ALL], parabola[_ALL], smooth_turn[_ALL]]),
        step1[[_LAST, _SHORT, _ALL]],
        step3[[_SHORT, _ALL]],
        np.stack([step12[_LONG], quarter[_LONG], times3[_SHORT], turn[_LONG] + per_turn]),
        turn[[_LAST, _LONG]],
        times_turn[[_LAST, _LONG]],
        same_days.reshape(4, *ahead.shape)[:3],
        np.stack([low, middle, high, _quantiles(value[:5], [0.5])[0]]),
        _quantiles(variants[5, :7], [0.5]),
        nearby[[1, 3], 0],
        value[[1]],
        (_mean(value * closeness) / _mean(closeness + 0 * value))[None],
        step1[_LONG] + bend[:, None] * ahead.astype(np.float32),
    ]
    judged = [0, 4, 5, 8, 9]
    scatter = _mean(np.abs(variants[judged] - means[judged, _ALL, None]).swapaxes(0, 1))
    count = (~np.isnan(value)).sum(0, np.float32)
    of_target = [
        _log(np.where(count > 1, scatter, np.nan)),
        _log(np.stack([np.abs(value - middle)[:3].mean(0), _mean(np.abs(value - smooth[0]))])),
        np.stack([np.log1p(count), count == 1, np.log1p(skipped), (ahead / period - skipped)]),
        np.stack([_mean(alike + 0 * value), alike[0], _mean((value == past.zero) + 0 * value)]),
    ]
    return of_origin, of_target, candidates


def _two_seasons(past: _Past, short: Floats, long: Floats, ahead: Ints) -> Features:
    """The long season's turns, moved by how the short one's last turns compare with theirs."""
    turns = int(np.clip(np.ceil((past.age / long).max()), 1, 6))
    shorts, longs = _turn_lags(short, ahead, 4), _turn_lags(long, ahead, turns) - ahead
    now, then, value = (
        past.back(shorts - ahead),
        past.back(shorts[:, None] + longs, 1),
        past.back(longs),
    )
    rise = _means(_spans(1, 4), now[:, None] - then)
    ratio = (_mean(now) - past.zero) / (_mean(then) - past.zero)
    times = np.where(
        past.non_negative & np.isfinite(ratio), past.zero + (value - past.zero) * ratio, np.nan
    )
    moved = np.stack([value + rise[0], value + rise[1], times], 1)
    middle = _quantiles(moved[:, 1:], [0.5])[0]
    return [_mean(moved), moved[0, 1:], middle]


def _turn_lags(period: Floats, ahead: Ints, turns: int) -> Ints:
    """How far before the target lie its phase's newest readings: turns x K x N."""
    lags: Ints = np.round(
        (np.ceil(ahead / period) + np.arange(turns)[:, None, None]) * period
    ).astype(np.int64)
    return lags


def _means(weights: Floats, values: Floats) -> Floats:
    """Weighted means, over the first axis, of what is available."""
    weights, flat = weights[:, : len(values)], values.reshape(len(values), -1)
    seen = flat == flat
    if seen.all():
        means = weights / weights.sum(1, keepdims=True) @ flat
    else:
        zeroed = (flat.view(f"i{flat.itemsize}") * seen).view(flat.dtype)  # quicker than `where`
        means = weights @ zeroed / (weights @ seen.astype(np.float32))
    shaped: Floats = means.reshape(len(weights), *values.shape[1:])
    return shaped


def _mean(values: Floats) -> Floats:
    mean: Floats = _means(np.ones((1, len(values)), np.float32), values)[0]
    return mean


def _quantiles(values: Floats, levels: list[float]) -> Floats:
    """The nearest available values, over the first axis."""
    count = (values == values).sum(0)
    ranks = (np.multiply.outer(levels, count - 1) + 0.5).astype(np.int64).clip(0)
    return np.take_along_axis(np.sort(values, 0), ranks, 0)


def _log(size: Floats) -> Floats:
    log: Floats = np.log(size + np.float32(0.01)) / 2
    return log


def _zeroed(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0)


def _stacked(parts: Features, shape: tuple[int, ...]) -> Floats:
    return np.concatenate([np.broadcast_to(p, (len(p), *shape)) for p in parts], dtype=np.float32)
