"""Each series' usual level, size and seasonal profile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.fft import irfft, rfft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.moments import (
    blocks,
    carried_forward,
    mean_of,
    ratio,
    root,
    running_sums,
    spaced,
    summing,
)
from lagcast_core.forecasting.periods import Periods
from lagcast_core.history import History

_SURVEYED_ROWS = 512
_MOST_CELLS = 16_000_000  # of the newest rows, that profiles are fitted to
_BLOCK_CELLS = 1 << 18
_MOST_BINS = 288
_APART = 1.5  # usual ranges
_LEAST_TURNS = 1.4
_SKEWED = 0.7  # skewness past which a non-negative variable is modelled by its square root


@dataclass(frozen=True)
class Profiles:
    """`root(value) = centre + spread * (the shapes at that time + departure)`, for S series."""

    rooted: Bools  # modelled by its square root
    centre: Floats
    size: Floats  # the standard deviation
    spread: Floats  # the same without the seasons
    change: Floats  # the usual difference from a season earlier
    sane: Floats  # 2 x S: past these, a reading belongs to a fault that is over
    cycles: tuple[float, ...]
    shapes: tuple[Floats, ...]  # for each cycle, bins x S

    def usual(self, positions: Floats, series: Ints, longest: float = np.inf) -> Floats:
        """The sum of the shapes, in units of `spread`. The arguments broadcast."""
        total = np.zeros(np.broadcast_shapes(positions.shape, series.shape), np.float32)
        for cycle, shape in zip(self.cycles, self.shapes, strict=True):
            if cycle <= longest:
                total += shape[_bins(positions, cycle), series]
        return total

    def departures(self, values: Floats, positions: Floats, series: Ints) -> Floats:
        """Of rows x series values."""
        standard = ratio(
            root(values, self.rooted[series]) - self.centre[series], self.spread[series]
        )
        for cycle, shape in zip(self.cycles, self.shapes, strict=True):
            standard -= shape[:, series][_bins(positions, cycle)]
        return standard

    @property
    def unit(self) -> Floats:
        """The user's units in one `spread`; near the mean, for a rooted series."""
        return self.spread * np.where(self.rooted, 2 * np.abs(self.centre) + self.spread, 1)

    def joined(self, others: "Profiles", order: Ints) -> "Profiles":
        """These series and then the others, in that order."""

        def join(mine: Any, theirs: Any) -> Any:
            return np.concatenate([mine, theirs], -1).take(order, -1)

        return Profiles(
            join(self.rooted, others.rooted),
            join(self.centre, others.centre),
            join(self.size, others.size),
            join(self.spread, others.spread),
            join(self.change, others.change),
            join(self.sane, others.sane),
            self.cycles,
            tuple(map(join, self.shapes, others.shapes)),
        )


def profile_cycles(history: History, periods: Periods) -> tuple[float, ...]:
    calendar = history.timeline.cycles().values()
    cycles = calendar if periods[0] in calendar else periods
    span = history.steps[-1] - history.steps[0]
    return tuple(sorted(cycle for cycle in cycles if 0 < _LEAST_TURNS * cycle < span))


def fit_profiles(
    values: Floats, positions: Floats, variable: Ints, cycles: tuple[float, ...], roots: bool
) -> Profiles:
    """From T x S values. Series of one variable share what they have in common."""
    rows = max(200, _MOST_CELLS // max(values.shape[1], 1))
    values, positions = values[-rows:], positions[-rows:]
    variable = np.unique(variable, return_inverse=True)[1]
    by_variable = summing(variable, variable.max(initial=0) + 1)

    def pooled(each: Floats) -> Floats:
        """The mean over each series' variable, along the last axis."""
        means: Floats = (ratio((by_variable @ each.T).T, by_variable.sum(1)))[..., variable]
        return means

    def by_block(find: Callable[[slice], Sequence[Floats]]) -> Floats:
        """A few series at a time stay in the cache, and need no copies of the window."""
        parts = blocks(values.shape[1] or 1, _BLOCK_CELLS // len(values))
        return np.concatenate([find(block) for block in parts], -1)

    surveyed = spaced(len(values), _SURVEYED_ROWS)
    low, high, skew, positive, *sane = by_block(lambda block: _survey(values[surveyed, block]))
    rooted = roots & (pooled(skew) > _SKEWED) & (pooled(positive) > 0.9)
    standard, lag = np.empty(values.shape, np.float32), round(cycles[0]) if cycles else 1

    def standardise(block: slice) -> Sequence[Floats]:
        some = values[:, block]
        tame = np.where((low[block] <= some) & (some <= high[block]), some, np.nan)
        tame = root(tame, rooted[block])
        tame -= (centre := mean_of(tame))
        size = np.sqrt(mean_of(tame * tame))
        size[size <= 1e-14 * np.abs(centre)] = 0  # rounding is not movement
        standard[:, block] = some = ratio(tame, size).astype(np.float32)
        return centre, size, size * mean_of(np.abs(some[lag:] - some[:-lag]))

    centre, size, change = by_block(standardise)
    shapes = []
    for cycle in cycles:
        fold = partial(_folded, standard, cycle, _folding(positions, cycle))
        means, noise = by_block(fold)
        shapes.append(_filtered_shape(means, noise, pooled))
        standard -= shapes[-1][_bins(positions, cycle)]
    left = np.sqrt(by_block(lambda block: [mean_of(standard[:, block] ** 2)])[0]) + 0.02
    halved = tuple((shape / left).astype(np.float16) for shape in shapes)
    change = np.maximum(change, 0.05 * size)
    return Profiles(rooted, centre, size, size * left, change, np.array(sane), cycles, halved)


def _survey(sample: Floats) -> Sequence[Floats]:
    """The range that is learnt from, the skewness, whether none is negative, and the sane range."""
    ordered, count = np.sort(sample, 0), np.isfinite(sample).sum(0)
    skipped = np.minimum(1 + count // 100, count // 4)
    low, high = np.nan_to_num(
        np.take_along_axis(ordered, np.stack([skipped, count - 1 - skipped]), 0)
    )
    margin = np.where(high > low, high - low, np.inf)
    sane = _sane_range(sample, ordered, count)
    positive = np.maximum(low, sane[0]) >= 0
    low, high = np.maximum(low - margin, sane[0]), np.minimum(high + margin, sane[1])
    deviation = sample.clip(low, high)
    deviation -= mean_of(deviation)
    deviation = ratio(deviation, np.fmax.reduce(np.abs(deviation), initial=0)).astype(np.float32)
    squares = deviation * deviation
    return low, high, ratio(mean_of(squares * deviation), mean_of(squares) ** 1.5), positive, *sane


def _sane_range(sample: Floats, ordered: Floats, count: Ints) -> Floats:
    """Bounded only where a run or two lay far apart from all else, and have ended."""
    low, high = np.take_along_axis(ordered, np.stack([count // 12, count - 1 - count // 12]), 0)
    bounds = np.stack([low - _APART * (high - low), high + _APART * (high - low)])
    faulty = (ordered[0] < bounds[0]) | (np.fmax.reduce(ordered) > bounds[1])
    held, low, high = carried_forward(sample[:, faulty]), low[faulty], high[faulty]
    beyond = ratio(np.maximum(low - held, held - high), high - low)
    apart, between = beyond > _APART, (beyond > 0.5) & (beyond <= _APART)
    runs = (apart[:-1] & ~apart[1:]).sum(0)
    faulty[faulty] = (runs > 0) & (runs <= 2) & ~apart[-1] & ~between.any(0)
    return np.where(faulty, bounds, [[-np.inf], [np.inf]])


def _folding(positions: Floats, cycle: float) -> csr_array:
    """Adds up the rows of each phase, those of odd and even turns apart, and the newer more."""
    age, bins = positions[-1] - positions, _bin_count(cycle)
    fold = summing(_bins(positions, cycle) + bins * (age // cycle % 2).astype(np.int64), 2 * bins)
    fold.data = np.exp(-age / max(age[0] / 2, 4 * cycle)).astype(np.float32)[fold.indices]
    return fold


def _folded(standard: Floats, cycle: float, fold: csr_array, block: slice) -> Sequence[Floats]:
    """The mean at each phase, and how far odd and even turns disagree on it."""
    gaps, rows = np.isnan(standard[:, block]), len(standard)
    seen, values = (~gaps).astype(np.float32), np.where(gaps, 0, standard[:, block])
    if rows > 2.5 * cycle:  # a trend must not pass for a season
        start = (np.arange(rows) - round(cycle) // 2).clip(0, rows - round(cycle))
        level, count = (
            x[start + round(cycle)] - x[start] for x in map(running_sums, (values, seen))
        )
        values = (values - ratio(level, count)) * seen
    sums, weights = ((fold @ x).reshape(2, _bin_count(cycle), x.shape[1]) for x in (values, seen))
    both, halves = (weights > 0).all(0), ratio(sums, weights)
    noise = (halves[0] - halves[1]) * both / (2 * np.sqrt(both.mean(0, np.float32).clip(0.1)))
    return ratio(sums.sum(0), weights.sum(0)), noise


def _filtered_shape(means: Floats, noise: Floats, pooled: Callable[[Floats], Floats]) -> Floats:
    """Each harmonic is kept as far as it stands out from the noise."""
    signal: Any = rfft(means, axis=0)
    jitter: Any = rfft(noise, axis=0)

    def filtered(signal: Floats, noise: Floats, doubt: float) -> Floats:
        padded = np.pad(pooled(np.abs(noise) ** 2), ((2, 2), (0, 0)), "reflect")
        level = sliding_window_view(padded, 5, 0).mean(2)
        kept: Floats = signal * (1 - doubt * ratio(level, pooled(np.abs(signal) ** 2))).clip(0)
        return kept

    shared, shared_noise = pooled(signal), pooled(jitter)
    spectrum = filtered(shared, shared_noise, 2) + filtered(
        signal - shared, jitter - shared_noise, 1.2
    )
    spectrum[0] = 0
    shape: Floats = irfft(spectrum, len(means), axis=0).astype(np.float32)
    return shape


def _bin_count(cycle: float) -> int:
    return min(round(cycle), _MOST_BINS)


def _bins(positions: Floats, cycle: float) -> Ints:
    count = _bin_count(cycle)
    return np.floor(positions * (count / cycle) + 1e-4).astype(np.int64) % count
