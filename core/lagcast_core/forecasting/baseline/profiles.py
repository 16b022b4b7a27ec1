"""The shape of one cycle in each series.

A profile is a blend of several smoothings of the mean at each phase. Whole turns of the cycle are
held out in turn to choose the blend, so a cycle that is not really there gets no weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.optimize import nnls

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.moments import ratio, summing

MAX_BINS = 366
FOLDS = 7
_THURSDAY = 3  # position 0 is 1970-01-01


@dataclass(frozen=True)
class Cycle:
    name: str
    period: float  # in steps
    split_weekend: bool = False  # a daily cycle with one shape for workdays and one for weekends

    @property
    def bins(self) -> int:
        return min(round(self.period), MAX_BINS) * (1 + self.split_weekend)

    def place(self, position: Floats) -> Floats:
        """Where each position falls among the bins."""
        turns = position / self.period
        if self.split_weekend:
            return (turns % 1 + is_weekend(turns)) * (self.bins // 2)
        return turns % 1 * self.bins

    def read(self, shapes: Floats, position: Floats, first_row: Ints | int = 0) -> Floats:
        """Interpolate bins x series shapes, which start at `first_row`, at each position."""
        place = np.round(self.place(position), 6)
        lower = place.astype(np.int64)
        share = (place - lower).astype(np.float32)[:, None]
        values: Floats = shapes[first_row + lower % self.bins]
        if share.any():
            values += share * (shapes[first_row + (lower + 1) % self.bins] - values)
        return values


@dataclass(frozen=True)
class ProfileFit:
    shapes: Floats  # bins x S
    blend: Floats  # M x smoothings
    held_out: Floats  # T x S: each step's value from the other turns of the cycle
    gain: float  # the share of the variance within a turn that it explains, held out


def is_weekend(days: Floats) -> Floats:
    return np.where((days + _THURSDAY) % 7 >= 5, 1.0, 0.0)


def fit_profile(
    cycle: Cycle, values: Floats, position: Floats, variables: int, blend: Floats | None = None
) -> ProfileFit:
    """Fit T x S values, whose series run through the M variables in turn. Keeps a given blend."""
    seen = ~np.isnan(values)
    turn = np.floor((position[-1] - position) / cycle.period).astype(np.int64).clip(0)
    turn = np.unique(turn, return_inverse=True)[1]
    folds = min(FOLDS, int(turn.max()) + 1)
    first_row = turn * folds // (turn.max() + 1) * cycle.bins
    adder = summing(
        first_row + np.round(cycle.place(position)).astype(int) % cycle.bins, folds * cycle.bins
    )
    swing = _without_level(values, seen, cycle.period * (7 if cycle.split_weekend else 1))
    sums = (adder @ swing).reshape(folds, cycle.bins, -1)
    counts = (adder @ seen.astype(np.float32)).reshape(sums.shape)
    # One estimate that leaves out each fold, then one from all the data.
    other_counts = counts.sum(0) - np.concatenate([counts, np.zeros_like(counts[:1])])
    means = ratio(sums.sum(0) - np.concatenate([sums, np.zeros_like(sums[:1])]), other_counts)
    energy = np.einsum("ts,ts->s", swing, swing)
    noise = ratio(
        energy - (sums.sum(0) * means[-1]).sum(0),
        counts.sum((0, 1)) - (other_counts[-1] > 0).sum(0),
    )
    options = _smoothings(means, other_counts, noise.clip(0), variables)
    if blend is None:
        blend = _choose_blend(options[:, :-1], sums, counts, energy, variables)
    shapes = np.einsum("cfbs,sc->fbs", options, np.tile(blend, (values.shape[1] // variables, 1)))
    explained = (shapes[:-1] * (2 * sums - counts * shapes[:-1])).sum()
    held_out = cycle.read(shapes.reshape(-1, shapes.shape[2]), position, first_row)
    return ProfileFit(shapes[-1], blend, held_out, float(explained / max(energy.sum(), 1e-12)))


def _without_level(values: Floats, seen: Floats, span: float) -> Floats:
    """Values less their centred mean over one turn, so that drift does not pass for a season."""
    steps = len(values)
    width = min(round(span), steps)
    start = np.clip(np.arange(steps) - width // 2, 0, steps - width)
    filled = np.where(seen, values, 0)

    def moving_sum(series: Floats) -> Floats:
        running = np.zeros((steps + 1, series.shape[1]), np.float32)
        np.cumsum(series, axis=0, out=running[1:])
        return running[width:] - running[:-width]

    level = (
        moving_sum(filled) / width if seen.all() else ratio(moving_sum(filled), moving_sum(seen))
    )
    # Near either end the window cannot be centred; carry the level on at its overall slope.
    overhang = (np.arange(steps) - (width - 1) / 2 - start).astype(np.float32)
    slope = (
        (level[-1] - level[0])
        / max(len(level) - 1, width / 2)
        * seen[:width].any(0)
        * seen[-width:].any(0)
    )
    swing: Floats = (filled - level[start] - overhang[:, None] * slope) * seen
    return swing


def _smoothings(means: Floats, counts: Floats, noise: Floats, variables: int) -> Floats:
    """Candidate estimates (C x folds x bins x S), from smooth and shared to sharp and own."""
    folds, bins, series = means.shape
    by_variable = (folds, bins, -1, variables)
    known = np.minimum(counts, 1).reshape(by_variable)
    shared = ratio((means.reshape(by_variable) * known).sum(2), known.sum(2))
    shared = np.tile(shared, series // variables)
    means = np.where(counts > 0, means, shared)  # a young series borrows the phases it lacks
    spectrum = fft.rfft(means, axis=1)
    harmonic = np.arange(spectrum.shape[1], dtype=np.float32)[:, None]
    options = [means, shared]
    options += [
        fft.irfft(spectrum * np.exp(-((harmonic / cut) ** power)), bins, axis=1)
        for cut, power in ((1.6, 8), (3.5, 4), (10, 2), (30, 2))
        if cut < bins / 3
    ]
    floor = noise * ratio(np.ones_like(counts), counts).sum(1, keepdims=True)

    def above_noise(part: Floats) -> Floats:
        waves = fft.rfft(part, axis=1)
        power = waves.real**2 + waves.imag**2
        kept: Floats = fft.irfft(waves * ratio(power, power + 3 * floor) ** 2, bins, axis=1)
        return kept

    options.append(above_noise(means))
    weighted = means * np.sqrt(1 / (noise + 0.1 * noise.mean() + 1e-9))
    basis = np.stack([_leading_shapes(fold) for fold in weighted])
    loadings = basis.transpose(0, 2, 1) @ means
    options += [basis[:, :, :rank] @ loadings[:, :rank] for rank in (2, 5, 12)]
    options.append(above_noise(means - options[-2]))
    return np.stack(options)


def _leading_shapes(means: Floats, rank: int = 12) -> Floats:
    """The shapes that the series have most in common, strongest first."""
    basis = means @ np.random.default_rng(0).standard_normal((means.shape[1], 2 * rank), np.float32)
    basis = np.linalg.qr(means @ (means.T @ np.linalg.qr(basis)[0]))[0]
    small = basis.T @ means
    shapes: Floats = basis @ np.linalg.eigh(small @ small.T)[1][:, ::-1][:, :rank]
    return shapes


def _choose_blend(
    options: Floats, sums: Floats, counts: Floats, energy: Floats, variables: int
) -> Floats:
    """Non-negative weights per variable, drawn towards the others' as far as it is noisy."""
    size = len(options)
    stacked = np.moveaxis(options.reshape(size, -1, variables), 2, 0).copy()
    gram = (stacked * counts.reshape(-1, variables).T[:, None] @ stacked.transpose(0, 2, 1)).astype(
        float
    )
    cross = (stacked @ sums.reshape(-1, variables).T[:, :, None])[:, :, 0].astype(float)
    total = energy.reshape(-1, variables).sum(0)
    blend = np.zeros((variables, size), np.float32)
    for variable in np.flatnonzero(total > 0):
        alone = _non_negative(gram[variable], cross[variable])
        pull = 0.5 * max(0.0, 1 - alone @ cross[variable] / total[variable]) ** 2
        blend[variable] = _non_negative(
            gram[variable] + pull * gram.mean(0), cross[variable] + pull * cross.mean(0)
        )
    return blend


def _non_negative(gram: Floats, cross: Floats) -> Floats:
    factor = np.linalg.cholesky(gram + (1e-5 * np.trace(gram) + 1e-12) * np.eye(len(gram)))
    weights: Floats = nnls(factor.T, np.linalg.solve(factor, cross), maxiter=1000)[0]
    return weights
