"""Some series as one stationary Gaussian process, and their likeliest values in the gaps.

In a cosine basis such a process has nearly independent frequencies, each with a covariance matrix
over the series. So its precision is

    Q = DCT' W P W DCT

where W divides each series by the root of its own spectrum, and P is the inverse of the series'
correlations, one matrix for each band of frequencies. Series may thus share their slow swings and
not their noise. The missing values minimise z'Qz, and conjugate gradients find them.

Arrays are series x steps in single precision, and a cell is a position in the flattened array.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import scipy  # whose parts are slow to import, and come when first used

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.cancellation import checkpoint
from lagcast_core.forecasting.moments import interpolation

_BAND_RATIO = 3  # of a band's highest frequency to its lowest
_LEAST_BAND = 20  # frequencies
_BORROWING = 0.5  # the most weight in a band's correlations of each frequency of the next band
_TAPERING = 12  # frequencies for each series, at which weak correlations are half suppressed
_RIDGE, _RIDGE_PER_SERIES = 0.005, 0.02  # the second is divided by the frequencies
_OWN_SHAPE = 0.5  # of a series' log spectrum; the rest is the mean of all
_LINE_SAMPLES = 30  # frequencies over which one series' spectrum is smoothed to find its seasons
_QUIETEST = 1e-6  # of a spectrum, for series of unit variance
_TOLERANCE = 0.03  # the mean error left in a solve, in the cells' own standard deviations


class Chain(NamedTuple):
    """The precision of some cells if each series were an AR(1) process. It is tridiagonal."""

    diagonal: Floats
    beside: Floats

    @classmethod
    def of(cls, cells: Ints, steps: int, level: Floats, change: Floats) -> "Chain":
        """For the energy `level * z[t]^2 + change * (z[t] - z[t - 1])^2` of each series."""
        series, step = np.divmod(cells, steps)
        adjacent = (np.diff(cells) == 1) & (step[1:] > 0)
        sides = 2.0 - (step == 0) - (step == steps - 1)
        beside = np.where(adjacent, -change[series[1:]].astype(float), 0)
        # One more cell, as LAPACK's wrapper refuses a matrix of one.
        return cls(np.append(level[series] + change[series] * sides, 1), np.append(beside, 0))

    def factors(self) -> tuple[Floats, Floats]:
        pivots, below, _ = scipy.linalg.lapack.dpttrf(self.diagonal, self.beside)
        return pivots, below

    def variances(self) -> Floats:
        """Of each cell, given all that is not among them."""
        backward = Chain(self.diagonal[::-1], self.beside[::-1]).factors()[0][::-1]
        return np.asarray(1 / (self.factors()[0] + backward - self.diagonal))[:-1]


def _solved(factors: tuple[Floats, Floats], right: Floats) -> Floats:
    return np.asarray(
        scipy.linalg.lapack.dpttrs(*factors, np.append(right, 0.0))[0][:-1], np.float32
    )


def bridge(z: Floats, missing: Bools) -> None:
    """Fill each series' gaps from its own two ends, in place. They must hold zeros."""
    pairs = ~(missing[:, 1:] | missing[:, :-1])
    variance = np.vecdot(z, z) / (~missing).sum(1).clip(1) + _QUIETEST
    changes = np.diff(z) * pairs
    memory = 1 - (np.vecdot(changes, changes) / variance + 1) / (2 * pairs.sum(1) + 2)
    memory, cells = memory.clip(0, 0.9999), np.flatnonzero(missing)
    ends = np.zeros_like(z)
    ends[:, 1:] = z[:, :-1]
    ends[:, :-1] += z[:, 1:]
    chain = Chain.of(cells, z.shape[1], (1 - memory) ** 2, memory)
    z.put(cells, _solved(chain.factors(), ends.take(cells) * memory[cells // z.shape[1]]))


@dataclass(frozen=True)
class GaussianField:
    whitening: Floats  # W: series x frequencies
    bands: tuple[slice, ...]
    precisions: tuple[Floats, ...]  # P: series x series, for each band
    likeness: Floats  # squared correlations, over all bands
    # Q's diagonal is near that of an AR(1) process with these weights, as in `Chain`.
    level: Floats
    change: Floats

    @classmethod
    def fit(cls, z: Floats) -> Self:
        """To series without gaps."""
        count, steps = z.shape
        waves = scipy.fft.dct(z, norm="ortho")
        whitening = _spectra(waves * waves) ** -0.5
        waves *= whitening
        bands = _bands(steps)
        sizes = np.array([band.stop - band.start for band in bands])
        products = np.array([waves[:, band] @ waves[:, band].T for band in bands])
        likeness, precisions = _correlations(products.sum(0)) ** 2, []
        for number, (band, weights) in enumerate(
            zip(bands, _borrowing(products, sizes), strict=True)
        ):
            crowding = float(count * (weights**2 @ sizes) / (weights @ sizes) ** 2)
            matrix = _correlations(np.tensordot(weights, products, 1))
            np.fill_diagonal(squares := matrix * matrix, 0)
            # Weak correlations are mostly chance, the more so the less a series' best match
            # explains of it. Such a product stays positive definite.
            doubt = _TAPERING * crowding * max(1 - float(np.median(squares.max(1))), 0)
            matrix *= (1 + doubt * squares) / (1 + doubt)
            np.fill_diagonal(matrix, 1 + _RIDGE + _RIDGE_PER_SERIES * crowding)
            scale = (products[number].diagonal() / int(sizes[number]) + _QUIETEST) ** -0.5
            precision = _inverse(matrix) * scale * scale[:, None]
            # Shrinking makes series seem less alike than they are, and a fit to them more.
            errors = precision @ waves[:, band]
            ratios = precision.diagonal() / (np.mean(errors * errors, 1) + _QUIETEST)
            precisions.append(precision * np.sqrt(np.median(ratios).clip(1, 100)))
        own = np.repeat(np.array([one.diagonal() for one in precisions]).T, sizes, 1) * whitening**2
        level = 1 / np.mean(1 / own[:, : max(3, steps // 40)], 1)
        change = (own.mean(1) - level).clip(0) / 2
        return cls(whitening, bands, tuple(precisions), likeness, level, change)

    def gradient(self, z: Floats) -> Floats:
        """Qz"""
        waves = scipy.fft.dct(z, norm="ortho")
        waves *= self.whitening
        mixed = np.empty_like(waves)
        for band, precision in zip(self.bands, self.precisions, strict=True):
            np.matmul(precision, waves[:, band], mixed[:, band])
        mixed *= self.whitening
        return np.asarray(scipy.fft.idct(mixed, norm="ortho", overwrite_x=True))

    def surprises(self, z: Floats) -> Floats:
        """Each value less what all the others say of it."""
        return self.gradient(z) / (self.level + 2 * self.change)[:, None]

    def chain(self, cells: Ints) -> Chain:
        return Chain.of(cells, self.whitening.shape[1], self.level, self.change)

    def fill(self, z: Floats, cells: Ints, iterations: int) -> None:
        """Move these cells to their likeliest values, in place."""
        factors, values = self.chain(cells).factors(), z.take(cells)
        residual = -self.gradient(z).take(cells)
        direction = _solved(factors, residual)
        left, spread = residual @ direction, np.zeros_like(z)
        for _ in range(iterations):
            checkpoint()
            spread.put(cells, direction)
            product = self.gradient(spread).take(cells)
            if not (curvature := direction @ product) > 0:
                break
            values += left / curvature * direction
            residual -= left / curvature * product
            step = _solved(factors, residual)
            left, before = residual @ step, left
            if left < _TOLERANCE**2 * len(cells):
                break
            direction = step + left / before * direction
        z.put(cells, values)


def _spectra(power: Floats) -> Floats:
    """Each series' mean power by octave, joined by lines, times the peaks that all share."""
    count, steps = power.shape
    edges = np.array([0, *(steps >> k for k in range(steps.bit_length() - 4, -1, -1))])
    edges = edges if len(edges) > 1 else np.array([0, steps])
    logs = np.log(np.add.reduceat(power, edges[:-1], 1) / np.diff(edges) + _QUIETEST)
    shape = logs - logs.mean(1, keepdims=True)
    logs -= (1 - _OWN_SHAPE) * (shape - shape.mean(0))
    middles = np.log((edges[1:] + edges[:-1]) / 2 + 1)
    spectra = np.exp(
        logs.astype(np.float32) @ interpolation(middles, np.log(np.arange(steps) + 1.5)).T
    )
    peaks = scipy.ndimage.uniform_filter1d(
        (power / spectra).mean(0), int(_LINE_SAMPLES / count**0.5) | 1
    )
    return np.asarray(spectra * (peaks / (np.median(peaks) + _QUIETEST)).clip(1))


def _bands(steps: int) -> tuple[slice, ...]:
    edges = [steps]
    while edges[-1] >= _BAND_RATIO * _LEAST_BAND:
        edges.append(edges[-1] // _BAND_RATIO)
    return tuple(slice(*ends) for ends in pairwise([0, *edges[::-1]]))


def _borrowing(products: Floats, sizes: Ints) -> Floats:
    """Bands x bands: the weight in one's correlations of each frequency of another.

    It falls as their correlations differ by more than chance, so that the series' own noise does
    not dilute the slow swings that they share.
    """
    count, order = products.shape[1], np.arange(len(sizes))
    each = np.array([_correlations(one).ravel() for one in products])
    apart = each[:, None] - each
    differences = np.vecdot(apart, apart) / max(count * (count - 1), 1)
    beyond_chance = (differences - 1 / sizes - 1 / sizes[:, None]).clip(0)
    weights = _BORROWING ** np.abs(order - order[:, None]) / (1 + sizes * beyond_chance)
    return np.asarray(weights, np.float32)


def _correlations(products: Floats) -> Floats:
    scale = (products.diagonal() + _QUIETEST) ** -0.5
    return np.asarray(products * scale * scale[:, None])


def _inverse(matrix: Floats) -> Floats:
    lower = scipy.linalg.lapack.spotri(
        scipy.linalg.lapack.spotrf(matrix.T, lower=True)[0], lower=True
    )[0]
    return np.asarray(lower + np.tril(lower, -1).T)
