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
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.moments import (
    blocks,
    mean_of,
    ratio,
    root,
    running_sums,
    spaced,
    standardised,
    summing,
)
from lagcast_core.forecasting.outliers import Fences, fences_of
from lagcast_core.forecasting.periods import Periods
from lagcast_core.history import History
from lagcast_core.parallel import in_parallel

_SURVEYED_ROWS = 512
_MOST_CELLS = 16_000_000  # of the newest rows, that profiles are fitted to
_BLOCK_CELLS = 1 << 18
_MOST_BINS = 288


@dataclass(frozen=True)
class Profiles:
    """`root(value) = centre + spread * (the shapes at that time + departure)`, for S series."""

    rooted: Bools  # modelled by its square root
    centre: Floats
    size: Floats  # the standard deviation
    spread: Floats  # the same without the seasons
    change: Floats  # the usual difference from a season earlier
    fences: Fences  # outside which a reading is an outlier
    cycles: tuple[float, ...]
    shapes: tuple[Floats, ...]  # for each cycle, bins x S

    def usual(self, positions: Floats, series: Ints) -> Floats:
        """The sum of the shapes, in units of `spread`. The arguments broadcast."""
        total = np.zeros(np.broadcast_shapes(positions.shape, series.shape), np.float32)
        for cycle, shape in zip(self.cycles, self.shapes, strict=True):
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
        return self.unit_of(slice(None))

    def unit_of(self, series: Ints | slice, departure: Floats | float = 1) -> Floats:
        """The same of some series, on the way from the mean to that departure."""
        spread, centre = self.spread[series], np.abs(self.centre[series])
        return spread * np.where(self.rooted[series], 2 * centre + departure * spread, 1)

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
            Fences(*map(join, self.fences, others.fences)),
            self.cycles,
            tuple(map(join, self.shapes, others.shapes)),
        )


def profile_cycles(history: History, periods: Periods) -> tuple[float, ...]:
    calendar = history.timeline.cycles().values()
    cycles = calendar if periods[0] in calendar else periods
    span = history.steps[-1] - history.steps[0]
    return tuple(sorted(cycle for cycle in cycles if 0 < hp.CYCLES_FOR_A_PROFILE * cycle < span))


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
        return np.concatenate([*in_parallel(find, parts)], -1)

    low, high, skewness, non_negative = by_block(lambda block: _survey(values[:, block]))
    rooted = roots & (pooled(skewness) > hp.SKEWNESS_FOR_ROOTS) & (pooled(non_negative) > 0.9)
    standard, lag = np.empty(values.shape, np.float32), round(cycles[0]) if cycles else 1

    def standardise(block: slice) -> Sequence[Floats]:
        some = values[:, block]
        some = np.where(Fences(low[block], high[block]).exclude(some), np.nan, some)
        standard[:, block], centre, size = standardised(root(some, rooted[block]))
        return centre, size, size * mean_of(np.abs(standard[lag:, block] - standard[:-lag, block]))

    centre, size, change = by_block(standardise)
    shapes = []
    for cycle in cycles:
        fold = partial(_folded, standard, cycle, _folding(positions, cycle))
        means, noise = by_block(fold)
        shapes.append(_filtered_shape(means, noise, pooled, np.bincount(variable)[variable]))
        standard -= shapes[-1][_bins(positions, cycle)]
    left = np.sqrt(by_block(lambda block: [mean_of(standard[:, block] ** 2)])[0]) + 0.02
    halved = tuple((shape / left).astype(np.float16) for shape in shapes)
    change = np.maximum(change, 0.05 * size)
    return Profiles(rooted, centre, size, size * left, change, Fences(low, high), cycles, halved)


def _survey(values: Floats) -> Sequence[Floats]:
    """The outliers' fences, the skewness of the rest, and whether hardly any is negative."""
    fences = fences_of(values)
    sample = values[spaced(len(values), _SURVEYED_ROWS)]
    sample = np.where(fences.exclude(sample), np.nan, sample)
    standard = standardised(sample)[0].clip(-6, 6)
    return *fences, mean_of(standard * standard * standard), (sample < 0).mean(0) <= 0.01


def _folding(positions: Floats, cycle: float) -> csr_array:
    """Adds up the rows of each phase, those of odd and even cycles apart, and the newer more."""
    age, bins = positions[-1] - positions, _bin_count(cycle)
    fold = summing(_bins(positions, cycle) + bins * (age // cycle % 2).astype(np.int64), 2 * bins)
    fold.data = np.exp(-age / max(age[0] / 2, 4 * cycle)).astype(np.float32)[fold.indices]
    return fold


def _folded(standard: Floats, cycle: float, fold: csr_array, block: slice) -> Sequence[Floats]:
    """The mean at each phase, and how far odd and even cycles disagree on it."""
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


def _filtered_shape(
    means: Floats, noise: Floats, pooled: Callable[[Floats], Floats], peers: Ints
) -> Floats:
    """Each harmonic is kept as far as it stands out from the noise."""
    signal: Any = rfft(means, axis=0)
    jitter: Any = rfft(noise, axis=0)

    def filtered(signal: Floats, noise: Floats, caution: float | Floats) -> Floats:
        padded = np.pad(pooled(np.abs(noise) ** 2), ((2, 2), (0, 0)), "reflect")
        level = sliding_window_view(padded, 5, 0).mean(2)
        kept: Floats = signal * (
            1 - (caution * ratio(level, pooled(np.abs(signal) ** 2))) ** 2
        ).clip(0)
        return kept

    shared, shared_noise = pooled(signal), pooled(jitter)
    spectrum = filtered(shared, shared_noise, hp.PROFILE_CAUTION)
    spectrum += filtered(
        signal - shared, jitter - shared_noise, 1 + (hp.PROFILE_CAUTION - 1) / np.sqrt(peers)
    )
    spectrum[0] = 0
    shape: Floats = irfft(spectrum, len(means), axis=0).astype(np.float32)
    return shape


def _bin_count(cycle: float) -> int:
    return min(round(cycle), _MOST_BINS)


def _bins(positions: Floats, cycle: float) -> Ints:
    count = _bin_count(cycle)
    return np.floor(positions * (count / cycle) + 1e-4).astype(np.int64) % count
