"""What an origin's past shows apart from its seasons: levels, slopes, and how it moves.

Arrays have the N origins on their last axis, and hold standard values.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting.outliers import RECENT_STEPS
from lagcast_core.forecasting.prior.past import SAMPLED_STEPS, Past
from lagcast_core.forecasting.prior.statistics import (
    Named,
    log_size,
    quantiles,
    quotient,
    weighted_sums,
)

FARTHEST_ZERO = 100  # in mean steps; how much further away it is makes no difference
_LAGS = np.arange(RECENT_STEPS, dtype=np.float32)
# The recent past is shown as means between these lags: step by step at first, then more coarsely.
_SHAPE_EDGES = (*range(3, 16), 16, 18, 20, 22, 24, 28, 32, 40, 48, 64, 80, 96, 128, 192, 256)
_SHAPE = np.array([(a <= _LAGS) & (_LAGS < b) for a, b in pairwise(_SHAPE_EDGES)], np.float32)
_WINDOWS = (8, 32, RECENT_STEPS)  # over which most statistics are taken
_MEAN_SPANS = (2, 4, 8, 16, 32, 64, 128, RECENT_STEPS)
_LINE_SPANS = (8, 24, 64, RECENT_STEPS)
_VARIOGRAM_LAGS, _BEND_LAGS = (2, 3, 4, 8, 16, 32, 64, 128), (1, 2, 4, 16)
_SAMPLE_PARTS = 4


class Recent:
    """Means over the newest steps. Only the oldest can be missing, and those are zeros."""

    def __init__(self, past: Past) -> None:
        self._seen, self.length = past.seen, past.length.astype(np.float32)
        self.sizes = np.abs(past.steps)
        # The largest step, and the values since then.
        self.largest = self.sizes.max(0)
        self.since_largest = (self.sizes == self.largest).argmax(0) + 1
        self.after_largest = (past.lags < self.since_largest).astype(np.float32)
        self.sample, self.sampled = past.reader.read(past.table, past.sample_lags)
        parts = (
            x.reshape(_SAMPLE_PARTS, -1, x.shape[1]).sum(1) for x in (self.sample, self.sampled)
        )
        self.sample_means = quotient(*parts)
        spans = np.minimum(np.array(_LINE_SPANS, np.float32)[:, None], self.length)
        self.line_ends, self.line_slopes = _line(
            self.means(_LINE_SPANS, past.values),
            self.means(_LINE_SPANS, past.values, lagged=True),
            spans,
        )
        since, after = self.since_largest.astype(np.float32), past.values * self.after_largest
        self.mean_since = after.sum(0) / since
        self.end_since, self.slope_since = _line(
            self.mean_since, _LAGS[: len(after)] @ after / since, since
        )

    def difference(self, values: Floats, lag: int) -> Floats:
        change: Floats = values[:-lag] - values[lag:]
        change *= self._seen[len(self._seen) - len(change) :]
        return change

    def means(self, spans: tuple[int, ...], values: Floats, lagged: bool = False) -> Floats:
        """Of the newest so many, or of their products with their lags.

        Differences have fewer rows than the values, and as many fewer readings.
        """
        lengths, weights = _windows(spans, lagged)
        readings = self.length - (len(self._seen) - len(values))
        counts: Floats = np.minimum(lengths, readings.clip(1, RECENT_STEPS))
        return weighted_sums(weights, values) / counts


@cache
def _windows(spans: tuple[int, ...], lagged: bool) -> tuple[Floats, Floats]:
    lengths = np.array(spans, np.float32)[:, None]
    return lengths, (lengths > _LAGS) * (_LAGS if lagged else np.float32(1))


def _line(mean: Floats, lagged_mean: Floats, length: Floats) -> tuple[Floats, Floats]:
    """The least-squares line through so many steps: its value at the origin, and its slope."""
    middle = (length - 1) / 2
    slope = quotient(middle * mean - lagged_mean, (length * length - 1) / 12) * (length > 1)
    return mean + slope * middle, slope


def levels(past: Past, recent: Recent) -> Named:
    """Where the series may be said to stand. The network blends these."""
    values, seen = past.values, past.seen
    ranked = quantiles(values, seen, [0, 0.05, 0.2, 0.5, 0.8, 0.95, 1])
    return {
        "last value": values[0],
        "values before it": values[1:3],
        **{
            f"mean of {span}": mean
            for span, mean in zip(_MEAN_SPANS, recent.means(_MEAN_SPANS, values), strict=True)
        },
        "ends of lines": recent.line_ends,
        "quantiles of 24": quantiles(values[:24], seen[:24], [0, 0.2, 0.5, 0.8, 1]),
        "minimum of 256": ranked[0],
        "quantiles of 256": ranked[1:-1],
        "maximum of 256": ranked[-1],
        "since the largest step": np.stack([recent.mean_since, recent.end_since]),
        "long-run mean": recent.sample_means.mean(0),
        "long-run means by age": recent.sample_means,
        "long-run quantiles": quantiles(recent.sample, recent.sampled, [0.02, 0.2, 0.5, 0.8, 0.98]),
    }


def slopes(past: Past, recent: Recent) -> Named:
    """How fast it may be said to move, by the step. The network blends these too."""
    _, low, *_, high, _ = past.step_quantiles
    trimmed = np.minimum(np.maximum(past.steps, low), high) * past.seen[1:]
    apart = past.age.clip(max=SAMPLED_STEPS).astype(np.float32) * (1 - 1 / _SAMPLE_PARTS)
    return {
        "none": np.zeros(1, np.float32),
        "mean steps": recent.means((1, 2, 4, 12, RECENT_STEPS), past.steps),
        "trimmed mean steps": recent.means((24, RECENT_STEPS), trimmed),
        "lines": recent.line_slopes,
        "since the largest step": recent.slope_since,
        "long run": (recent.sample_means[0] - recent.sample_means[-1]) / apart,
    }


def movement(past: Past, recent: Recent) -> Named:
    """Variograms tell noise from wandering from trend; the rest tell spikes, jumps and rests."""
    values, steps = past.values, past.steps
    variogram, bends = [recent.means(_WINDOWS, recent.sizes)], []
    for lag in (1, *_VARIOGRAM_LAGS):
        change = steps if lag == 1 else recent.difference(values, lag)
        if lag in _BEND_LAGS:
            bends.append(recent.means(_WINDOWS[1:], np.abs(recent.difference(change, lag))))
        if lag > 1:
            variogram.append(recent.means(_WINDOWS, np.abs(change, out=change)))
    moved = (steps != 0).astype(np.float32)
    bend = recent.difference(steps, 1)[:6]
    return {
        "shape": np.arcsinh(
            quotient(weighted_sums(_SHAPE, values), weighted_sums(_SHAPE, past.seen))
        ),
        "newest steps": np.arcsinh(steps[:10]),
        "newest bends": np.arcsinh(bend / (bends[0][0] + 1e-3)),
        "variogram": log_size(np.concatenate(variogram)),
        "size of bends": log_size(np.concatenate(bends)),
        "quantiles of steps": np.arcsinh(2 * past.step_quantiles),
        "share of rises": recent.means(_WINDOWS, (steps > 0).astype(np.float32)),
        "share of moves": recent.means(_WINDOWS, moved),
        "root mean square step": log_size(np.sqrt(recent.means(_WINDOWS, steps * steps))),
        "largest step": np.arcsinh(steps[recent.since_largest - 1, np.arange(steps.shape[1])]),
        "time since the largest step": np.log(recent.since_largest) / 2,
        "time at rest": np.log1p(
            np.where(recent.largest > 0, (steps != 0).argmax(0), past.length - 1)
        )
        / 2,
    }


def kind(past: Past, recent: Recent) -> Named:
    """What sort of numbers these are, and how many."""
    return {
        "share of zeros": recent.means((1, 4, 16, 64, RECENT_STEPS), past.is_zero),
        "share of steps read": recent.means((2, 8, RECENT_STEPS), past.was_read) - 1,
        "age": np.log(np.minimum(past.age, SAMPLED_STEPS)) / 2 - 2,
        "never negative": past.non_negative.astype(np.float32),
        "has been zero": past.stops_at_zero.astype(np.float32),
        "constant": past.constant.astype(np.float32),
        "shared jump": past.shared_jump.astype(np.float32),
        "size of 1, if whole": past.whole * np.log1p(4 / np.maximum(past.scale, 0.01)),
        "zero": np.arcsinh(past.zero.clip(-FARTHEST_ZERO, FARTHEST_ZERO)) / 2,
        "day off": past.reader.day_off(past.table, np.zeros(1, np.int64)).astype(np.float32),
    }
