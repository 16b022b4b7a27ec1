"""What the prior is shown of one series: simple forecasts, and statistics that tell which to trust.

Arrays have the N origins on their last axis, and K horizons before that where they depend on one.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.prior.past import (
    FAR_STEPS,
    FEW,
    LARGEST,
    RECENT,
    Past,
    Seen,
    Table,
    count,
    first_rows,
    log_size,
    mean,
    means,
    ordered,
    quantiles,
    zeroed,
)
from lagcast_core.forecasting.prior.turns import (
    LONG,
    NEVER,
    OWN,
    SHORT,
    read_season,
    two_seasons,
)


class Description(NamedTuple):
    of_origin: Floats  # features x N
    of_target: Floats  # features x K x N
    candidates: Floats  # simple forecasts x K x N
    centre: Floats  # N, in the series' own units
    scale: Floats  # the same; zero for a constant
    still: Bools  # N: too few readings to be sure of it, but all equal
    sparse: Bools  # N: too few recent readings to learn anything from
    leaps: Floats  # 3 x N: the sizes of the largest recent changes, rising
    reach: Floats  # K x N: the recent range, and more as the horizon outgrows it
    zeros: Floats  # 2 x N: their share of the newest, and of all recent readings


def describe(
    table: Table, series: Ints, origins: Ints, ahead: Ints, shared: Callable[[Ints], Bools]
) -> Description:
    """From N origins that each have a reading, `ahead` (K x N) steps on."""
    with np.errstate(all="ignore"):
        past, seen = Past(table, series, origins, shared), Seen([], [], [])
        # A handful of readings says no more of the far future than of the near.
        ahead = np.where(past.sparse, np.minimum(ahead, 2 * FEW), ahead) + past.skipped
        recent = _Recent(past)
        _levels_and_trends(seen, past, recent, ahead)
        _movement(seen, past, recent)
        own, strength = _own_period(past, recent)
        seen.of_origin.append(strength[None])
        short, long = (np.array([period or NEVER]) for period in table.periods)
        for season, period in ((OWN, own), (SHORT, short), (LONG, long)):
            read_season(seen, past, season, period, ahead)
        seen.candidates += [
            two_seasons(past, own, short, ahead),
            two_seasons(past, short, long, ahead),
        ]
        candidates = _stacked(seen.candidates, ahead.shape)
        return Description(
            zeroed(_stacked(seen.of_origin, ahead.shape[1:])).clip(-10, 10),
            zeroed(_stacked(seen.of_target, ahead.shape)).clip(-10, 10),
            candidates.clip(-LARGEST, LARGEST, out=candidates),
            past.centre,
            past.scale,
            past.still,
            past.sparse,
            ordered(np.abs(recent.change))(len(recent.change) - np.array([[3], [2], [1]])),
            np.fmax(recent.values.max(0) - recent.values.min(0), 4)
            * (1 + ahead / past.age.clip(1, RECENT)),
            zeroed(recent.means((16, RECENT), past.is_zero)),
        )


class _Recent:
    """The newest steps with zeros for the missing, which makes means over them quick."""

    def __init__(self, past: Past) -> None:
        there = past.recent == past.recent
        self.there, self.count = there.astype(np.float32), count(there).astype(np.float32)
        self.values = np.where(there, past.recent, 0)
        self.change = self.difference(self.values, 1)

    def difference(self, values: Floats, lag: int) -> Floats:
        change: Floats = values[:-lag] - values[lag:]
        change *= self.there[len(self.there) - len(change) :]
        return change

    def means(self, spans: tuple[int, ...], values: Floats) -> Floats:
        """Of the newest so many. Differences have fewer rows, and so many fewer readings."""
        lengths = np.array(spans, np.float32)[:, None]
        weights = (np.arange(len(values), dtype=np.float32) < lengths).astype(np.float32)
        result: Floats = weights @ values
        result /= np.minimum(lengths, np.maximum(self.count - len(self.there) + len(values), 0))
        return result


_EDGES = (*range(24), 24, 32, 40, 48, 64, 80, 96, 128, 192, 256)
_SHAPE = np.array(
    [(np.arange(RECENT) >= a) & (np.arange(RECENT) < b) for a, b in pairwise(_EDGES)], np.float32
)
_WINDOWS = (8, 32, RECENT)
_MOVES = np.array([np.arange(8) < span for span in (1, 3, 8)], np.float32)


def _levels_and_trends(seen: Seen, past: Past, recent: _Recent, ahead: Ints) -> None:
    values, last, steps = recent.values, past.recent[0], ahead.astype(np.float32)
    spans = (8, 24, 128)
    length = np.minimum(np.array(spans, np.float32)[:, None], recent.count)
    lag, when = np.arange(len(values), dtype=np.float32)[:, None], (length - 1) / 2
    level = recent.means(spans, values)
    slope = (when * level - recent.means(spans, lag * values)) / ((length**2 - 1) / 12)
    change = past.recent[:-1] - past.recent[1:]
    low, high = quantiles(change, [0.1, 0.9])
    tame = np.fmin(np.fmax(change, low), high) * recent.there[1:]
    drift = np.concatenate([recent.means((1, 3, 16), recent.change), recent.means((24, 256), tame)])
    height = np.where(past.non_negative, last - past.zero, np.nan)
    growth = np.log(height / (past.back(np.array([[4], [16]])) - past.zero)) / [[4], [16]]
    growth = np.where(np.isfinite(growth), growth, np.nan).astype(np.float32)
    chosen = [
        quantiles(past.recent[:24], [0.1, 0.5, 0.9, 0, 1]),
        quantiles(past.recent, [0, 0.2, 0.5, 0.8, 1, 0.05, 0.95]),
        quantiles(past.far, [0.5, 0.02, 0.2, 0.8, 0.98]),
    ]
    flat = [recent.means((1, 2, 4, 8, 16, 64, 256), values), mean(past.far)[None]]
    flat += [0 * last[None], chosen[0][:3], chosen[1][:5], chosen[2][:1], past.near_zero[None]]
    # A trend goes on for as long as the series has been seen.
    run = np.minimum(steps, np.maximum(past.age, 2 * FEW), dtype=np.float32)
    seen.candidates += [
        np.concatenate(flat)[:, None],
        (level + slope * when)[:, None] + slope[:, None] * run,
        last + drift[:, None] * run,
        past.zero + height * np.exp((growth[:, None] * run).clip(-5, 2)),
    ]

    # How far the series has lately moved in as many steps.
    starts = np.arange(_MOVES.shape[1])[:, None, None] * np.maximum(ahead // 2, 1)
    moves = past.back(starts) - past.back(starts + ahead)
    sizes = np.abs(moves)
    seen.of_target += [
        log_size(means(_MOVES[1:], sizes)),
        log_size(np.fmax.reduce(sizes))[None],
        np.arcsinh(means(_MOVES[::2], moves)),
        np.array([np.log(steps) / 2, 1 / steps, np.log(steps / past.age) / 2]),
    ]
    shape = _SHAPE[:, : len(values)]
    shape = shape @ values / (shape @ recent.there)
    seen.of_origin.append(np.arcsinh(np.concatenate([shape, drift, slope, *chosen])))


def _movement(seen: Seen, past: Past, recent: _Recent) -> None:
    """Variograms tell noise from wandering from trend; the rest tell spikes, jumps and rests."""
    sizes = []
    for lag in (1, 2, 3, 4, 8, 16, 32, 64):
        change = recent.difference(recent.values, lag)
        sizes.append(recent.means(_WINDOWS, np.abs(change)))
        if lag in (1, 2, 4, 16):
            sizes.append(recent.means(_WINDOWS[1:], np.abs(recent.difference(change, lag))))
    change, size = recent.change, np.abs(recent.change)
    sign, squashed, bend = np.sign(change), np.arcsinh(change), recent.difference(change, 1)[:32]
    largest = size.argmax(0)
    sizes.append(quantiles(np.abs(past.recent[:-1][:64] - past.recent[1:65]), [0.2, 0.5, 0.8]))
    seen.of_origin += [
        log_size(np.concatenate(sizes)),
        first_rows(squashed, 12),
        np.arcsinh(first_rows(bend, 8) / (sizes[1][0] + 1e-3)),
        *(recent.means(_WINDOWS, x) for x in (sign, sign**2, squashed, np.abs(squashed))),
        recent.means((1, 4, 16, 64, 256), past.is_zero),
        recent.means((2, 8, 32), past.gaps * recent.there),
        np.array(
            [
                squashed[largest, np.arange(len(largest))],
                np.log1p(largest) / 2,
                np.log1p(np.where(size.any(0), (size > 0).argmax(0), recent.count - 1)) / 2,
                np.log(np.minimum(past.age, FAR_STEPS)) / 2 - 2,
                past.non_negative,
                past.whole * np.log1p(4 / np.maximum(past.scale, 0.01)),
                np.arcsinh(past.near_zero) / 2,
            ]
        ),
    ]


def _own_period(past: Past, recent: _Recent) -> tuple[Floats, Floats]:
    """The lag at which the recent steps repeat best, and how well."""
    squashed = np.arcsinh(recent.values - recent.means((RECENT,), recent.values)) * recent.there
    centred = (squashed - recent.means((RECENT,), squashed))[:-1] * recent.there[1:]
    signals = np.zeros((2, len(past.age), 3 * RECENT // 2), np.float32)
    fading = np.exp(-np.arange(len(centred), dtype=np.float32) / 128)[:, None]
    for signal, values in zip(signals, (centred, recent.difference(squashed, 1)), strict=True):
        signal[:, : len(values)] = (values * fading).T
    spectrum = np.fft.rfft(signals)
    covariance = np.fft.irfft(spectrum * spectrum.conj())[..., : RECENT // 2]
    of_values, of_steps = covariance / (covariance[..., :1] + 1e-30)
    lags = np.arange(2, RECENT // 2)
    score = of_steps[:, 2:] + (of_values[:, 2:] - of_values[:, lags // 2]) / 2
    if (known := past.table.periods[0]) >= 2:
        score[:, np.abs(lags - np.round(lags / known) * known) < 0.6 + (known > 20)] = -1
    return 2.0 + score.argmax(1), 2 * score.max(1)


def _stacked(parts: list[Floats], shape: tuple[int, ...]) -> Floats:
    stack, row = np.empty((sum(map(len, parts)), *shape), np.float32), 0
    for part in parts:
        stack[row : (row := row + len(part))] = part
    return stack
