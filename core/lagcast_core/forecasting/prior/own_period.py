"""The period that one series repeats at, whatever the stream's seasons are."""

from functools import cache

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting.outliers import RECENT_STEPS
from lagcast_core.forecasting.prior.past import Past
from lagcast_core.forecasting.prior.statistics import Named, weighted_sums

_LONGEST = RECENT_STEPS // 2
_AUTOCORRELATIONS = 8  # that the network is shown
_DRIFT = 0.95  # what is left of a step after one more, in the values whose slow drift is taken out


def own_period(past: Past) -> tuple[Floats, Named]:
    """The lag at which the recent steps repeat best, and features that say how well."""
    to_spectrum, to_covariance, to_contrast = _fourier_matrices()
    squashed = np.arcsinh(past.steps)
    squashed -= squashed.sum(0) / (past.length - 1).clip(1)
    squashed *= past.seen[1:]
    parts = weighted_sums(to_spectrum, squashed)
    parts *= parts
    power = parts[: len(parts) // 2] + parts[len(parts) // 2 :]
    covariance, contrast = to_covariance @ power, to_contrast @ power
    correlation = covariance / (covariance[0] + 1e-6)
    score = correlation + contrast / (contrast[0] + 1e-6)

    lags = np.arange(len(score))
    excluded = lags < 2
    if (short := past.table.clock.periods[0]) >= 2:  # its multiples are read anyway
        tolerance = 1.6 if short > 20 else 0.6
        excluded |= np.abs(lags - np.round(lags / short) * short) < tolerance
    score[excluded] = -1
    best = score.max(0)
    features = {
        "autocorrelation of steps": 2 * correlation[1 : 1 + _AUTOCORRELATIONS],
        "repetition": 2 * best,
    }
    return (score == best).argmax(0).clip(2).astype(np.float64), features


@cache
def _fourier_matrices() -> tuple[Floats, Floats, Floats]:
    """For so short a window, matrix products are faster than the FFT.

    The first takes steps, the newer weighted more, to their transform. The second takes its power
    to their autocovariance. The third gives that of the values less their slow drift, from which
    half a lag's is subtracted: smooth series are alike at all short lags, and cycles are not.
    """
    size = RECENT_STEPS + _LONGEST
    frequency, lags = 2 * np.pi * np.arange(1, size // 2 + 1) / size, np.arange(_LONGEST)
    steps = np.arange(RECENT_STEPS)
    angle = np.outer(frequency, steps)
    to_spectrum = np.vstack([np.cos(angle), np.sin(angle)]) * np.exp(-steps / _LONGEST)
    to_covariance = np.cos(np.outer(lags, frequency))
    of_values = to_covariance / np.abs(1 - _DRIFT * np.exp(1j * frequency)) ** 2
    to_contrast = (of_values - of_values[lags // 2]) / 2
    to_contrast[0] = of_values[0]
    first, second, third = (x.astype(np.float32) for x in (to_spectrum, to_covariance, to_contrast))
    return first, second, third
