"""A season as the prior reads it. Each earlier turn is an example: how it stood at the origin's
phase, and what followed."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.prior.past import (
    Past,
    Seen,
    count,
    first_rows,
    log_size,
    mean,
    means,
    quantiles,
    zeroed,
)

NEVER = 1e9  # the period of no season
_NEAR = 12  # the last steps of a turn, which are all read


class Season(NamedTuple):
    turns: int
    samples: int  # of a whole turn, at most
    forecasts: str  # what is taken from each turn, and how the turns are joined

    @property
    def pairs(self) -> list[list[str]]:
        return [pair.split() for pair in self.forecasts.split(",")]


OWN = Season(6, 12, "value long, step1 short, value alike, value median")
SHORT = Season(
    14,
    24,
    """value last, value short, value all, smooth3 long, smooth5 all, step1 last, step1 all,
    step3 all, step12 long, quarter long, turn long, times3 short, times_turn long,
    same_days short, same_days all, value alike, value least, value median, value most,
    step3 median, bend long, before last, times_turn last, value line""",
)
LONG = Season(
    8,
    24,
    """value last, value long, smooth5 all, step1 last, step1 all, step12 long, turn long,
    times3 short, times_turn long, value alike, value median, value line""",
)
_MEMORIES = {"last": 0.15, "short": 2, "long": 5, "all": np.inf}  # in turns
_FADING = np.exp(-np.arange(SHORT.turns) / np.c_[list(_MEMORIES.values())], dtype=np.float32)
_RANKS = {"least": 0.0, "median": 0.5, "most": 1.0}
_JUDGED = ("value", "step1", "step12", "turn", "times3")  # by how far their turns scatter


class _Origins(NamedTuple):
    """Each origin beside the same phase of earlier turns."""

    levels: Floats  # of 1, 3 and 12 steps, a quarter turn and a turn x (now, then each turn) x N
    distance: Floats  # turns x N
    drift: Floats  # N: how fast it is leaving the usual shape


def read_season(seen: Seen, past: Past, season: Season, period: Floats, ahead: Ints) -> None:
    turns = _turns(past, period, season.turns)
    samples = season.samples if season is OWN else min(season.samples, round(period[0]))
    origins = _at_origins(seen, past, period, turns, samples)
    _at_targets(seen, past, season, period, ahead, origins)


def _at_origins(seen: Seen, past: Past, period: Floats, turns: int, samples: int) -> _Origins:
    starts = np.round(np.arange(turns + 1)[:, None] * period).astype(np.int64)
    around = (np.arange(samples)[:, None] * period / samples).astype(np.int64)
    offsets = np.concatenate([np.arange(_NEAR)[:, None] + 0 * around[0], around])
    context = past.turns(starts[:, None] + offsets)  # (now, then each turn) x samples x N
    spans = [(0, 1), (0, 3), (0, _NEAR), (_NEAR, _NEAR + ceil(samples / 4)), (_NEAR, len(offsets))]
    place, by_sample = np.arange(len(offsets)), context.swapaxes(0, 1).copy()
    levels = means(np.array([(a <= place) & (place < b) for a, b in spans], np.float32), by_sample)
    # Part of a turn has another mean than all of it.
    levels[-1][starts + around[-1] >= past.age] = np.nan
    distance = mean(np.abs(by_sample[:, :1] - by_sample[:, 1:]))
    profile = means(_FADING[[2]], context[1:])[0]
    departure = context[0] - profile
    near, cycle = departure[:_NEAR], departure[_NEAR:]
    shape, swing = profile[_NEAR:] - mean(profile[_NEAR:]), cycle - mean(cycle)
    of_near = mean(np.abs(np.stack([near[:-1], near[:-1] - near[1:]], 1)))
    of_cycle = mean(np.stack([abs(cycle), abs(swing), abs(shape), swing * shape, shape**2], 1))
    seen.of_origin += [
        np.arcsinh(near),
        log_size(np.concatenate([of_near, of_cycle[:3], first_rows(distance, 6, np.nan)])),
        np.arcsinh(first_rows(levels[-1, 1:], 5, np.nan) - levels[-1, 0]),
        np.arcsinh(of_cycle[3:4] / of_cycle[4]),
        np.where(period < NEVER, np.log(period) / 3, 0)[None],
    ]
    return _Origins(levels, distance, (near[0] - near[-1]) / (_NEAR - 1))


def _at_targets(
    seen: Seen, past: Past, season: Season, period: Floats, ahead: Ints, origins: _Origins
) -> None:
    pairs, turns = season.pairs, len(origins.distance)
    wanted = {name for name, _ in pairs}
    skipped = (np.ceil(ahead / period) - 1).astype(np.float32)  # whole turns before the target
    lags, target = _turn_lags(period, ahead, turns), past.origins + ahead
    beside = np.array([0, -1, 1, -2, 2] if "smooth5" in wanted else [0])[:, None, None]
    beside = beside * np.maximum(period // 96, 1).astype(np.int64)
    nearby = past.turns((lags - ahead)[:, None] + beside).swapaxes(0, 1)  # phases x turns x K x N
    value = nearby[0].copy()
    there = (value == value).astype(np.float32)
    readings = there.sum(0)

    ways = _ways(past, origins, nearby, value, ahead.astype(np.float32), skipped)
    if "same_days" in wanted:
        same = past.day_off(target - lags) == past.day_off(target)
        ways["same_days"] = lambda: np.where(same, value, np.nan)
    names = [name for name in ways if name in wanted]
    variants = np.empty((turns, len(names), *ahead.shape), np.float32)
    for index, name in enumerate(names):
        variants[:, index] = ways[name]()
    remembered = dict(zip(_MEMORIES, means(_FADING, variants), strict=True))
    plain = dict(zip(_RANKS, quantiles(value, list(_RANKS.values())), strict=True))
    # The turns that began most like this one.
    closeness = zeroed((np.fmin.reduce(origins.distance) + 0.05) / (origins.distance + 0.05)) ** 4
    sums, weights = (np.einsum("tkn,tn->kn", x, closeness) for x in (zeroed(value), there))
    plain["alike"] = sums / weights
    if ["value", "line"] in pairs:  # through the newer turns' mean and all turns'
        new, old = (remembered[span][0] for span in ("short", "all"))
        ages = np.arange(turns, dtype=np.float32)[:, None, None] + 0 * value
        young, aged = means(_FADING[1::2], ages)
        line = new + (new - old) * (1 + skipped + young) / (aged - young)
        plain["line"] = np.where(readings > 1, line, np.nan)
    for name, joining in pairs:
        if joining in _MEMORIES:
            seen.candidates.append(remembered[joining][[names.index(name)]])
        elif name == "value":
            seen.candidates.append(plain[joining][None])
        else:
            seen.candidates.append(quantiles(variants[:7, names.index(name)], [_RANKS[joining]]))

    judged = [names.index(name) for name in _JUDGED if name in wanted]
    scatter = mean(np.abs(variants[:, judged] - remembered["all"][judged]))
    lately = np.abs(value[:3] - plain["median"]).mean(0) + (np.nan if turns < 3 else 0)
    seen.of_target += [
        log_size(np.where(readings > 1, scatter, np.nan)),
        log_size(lately)[None],
        np.array([np.log1p(readings), readings == 1, np.log1p(skipped)]),
        np.array([ahead / period - skipped, count(value == past.zero) / readings]),
    ]
    if "smooth5" in wanted:  # how rough the newest turn is here, and all turns
        roughness = np.abs(value - variants[:, names.index("smooth5")])
        seen.of_target.append(log_size(means(_FADING[::3], roughness)))
    if "same_days" in wanted:
        seen.of_target.append(np.array([(same * there).sum(0) / readings, same[0]]))


def _ways(
    past: Past, origins: _Origins, nearby: Floats, value: Floats, steps: Floats, skipped: Floats
) -> dict[str, Callable[[], Floats]]:
    """Of taking a forecast from each turn: turns x K x N."""
    levels = origins.levels
    rise = (levels[:, :1] - levels[:, 1:])[:, :, None]
    heights = np.where(past.non_negative, levels - past.zero, np.nan)
    ratio = np.where(heights[:, 1:] > 0, heights[:, :1] / heights[:, 1:], np.nan)[:, :, None]

    def smooth(phases: int) -> Floats:
        sums = nearby[:phases].sum(0)
        return np.where(sums == sums, sums / phases, value)

    return {
        "value": lambda: value,
        "before": lambda: nearby[2],
        "smooth3": lambda: smooth(3),
        "smooth5": lambda: smooth(5),
        # Moved by how the origin's last steps, quarter turn or turn compare with theirs.
        "step1": lambda: value + rise[0],
        "step3": lambda: value + rise[1],
        "step12": lambda: value + rise[2],
        "quarter": lambda: value + rise[3],
        "turn": lambda: value + rise[4] + rise[4, 0] * skipped,
        "times3": lambda: past.zero + (value - past.zero) * ratio[1],
        "times_turn": lambda: past.zero + (value - past.zero) * ratio[4],
        "bend": lambda: value + rise[0] + origins.drift * steps,
    }


def two_seasons(past: Past, short: Floats, long: Floats, ahead: Ints) -> Floats:
    """The long season's turns, moved by how the short one's last turns compare with theirs."""
    shorts = _turn_lags(short, ahead, 3)
    longs = _turn_lags(long, ahead, _turns(past, long, 4)) - ahead
    now, value = past.turns(shorts - ahead), past.turns(longs)
    then = past.turns(longs[:, None] + shorts).swapaxes(0, 1)
    level, earlier = mean(now), mean(then)
    ratio = (level - past.zero) / (earlier - past.zero)
    times = past.zero + (value - past.zero) * np.where(past.non_negative, ratio, np.nan)
    times[np.isinf(times)] = np.nan
    moved = np.stack([value + (now[0] - then[0]), times], 1)
    return np.concatenate([mean(moved), quantiles(value + (level - earlier), [0.5])])


def _turns(past: Past, period: Floats, most: int) -> int:
    return min(max(ceil((past.age / period).max()), 1), most)


def _turn_lags(period: Floats, ahead: Ints, turns: int) -> Ints:
    """How far before the target lie its phase's newest readings: turns x K x N."""
    lags: Ints = np.rint(
        (np.ceil(ahead / period) + np.arange(turns)[:, None, None]) * period
    ).astype(np.int64)
    return lags
