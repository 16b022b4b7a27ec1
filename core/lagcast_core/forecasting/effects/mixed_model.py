"""Ridge regression in which each series' weights are the pooled ones plus its own deviation.

    y_s = X_s (pooled + deviation_s) + noise

Each group of features has a penalty on its pooled weights and one on its deviations. They are set
by the evidence (MacKay's updates for automatic relevance determination), so a group that explains
no more than chance would gets no weight at all.
"""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.moments import ratio

_UPDATES = 6
_OFF = 1e4  # a penalty, in units of what the data say of a weight, that leaves nothing of it


class Moments(NamedTuple):
    """Of B series and F features, in units of each series' noise variance."""

    gram: Floats  # B x F x F, or summed to 1 x F x F
    cross: Floats  # B x F, or likewise


def pooled_fit(moments: Moments, group: Ints, inflation: Floats) -> Floats:
    """The weights. `inflation` is how many times the noise in each one's estimate exceeds white."""
    gram, cross = moments.gram.sum(0, np.float64)[None], moments.cross.sum(0, np.float64)[None]
    weights: Floats = _by_evidence(Moments(gram, cross), group, inflation)[0][0]
    return weights


def mixed_fit(
    moments: Moments, group: Ints, inflation: Floats, own_inflation: Floats
) -> tuple[Floats, Floats]:
    """The pooled weights, and the penalties on deviations from them."""
    gram, cross = (part.astype(np.float64) for part in moments)
    pooled = pooled_fit(moments, group, inflation)
    penalty = _by_evidence(Moments(gram, cross - gram @ pooled), group, own_inflation)[1]
    # What a series' own deviation could explain is no evidence of the pooled weights.
    left = np.eye(len(group)) - gram @ np.linalg.inv(gram + np.diag(penalty))
    marginal = Moments(left @ gram, (left @ cross[..., None])[..., 0])
    unexplained = ratio(np.einsum("bff->f", marginal.gram), np.einsum("bff->f", gram))
    return pooled_fit(marginal, group, np.maximum(inflation * unexplained, 1)), penalty


def own_weights(moments: Moments, pooled: Floats, penalty: Floats) -> Floats:
    """B x F"""
    left = moments.cross - moments.gram @ pooled
    deviation = np.linalg.solve(moments.gram + np.diag(penalty), left[..., None])[..., 0]
    weights: Floats = pooled + deviation
    return weights


def _by_evidence(moments: Moments, group: Ints, inflation: Floats) -> tuple[Floats, Floats]:
    """B x F weights that are all drawn towards zero, and the F penalties that do so."""

    def by_group(values: Floats) -> Floats:
        return np.bincount(group, values).astype(float)[group]

    sizes = by_group(np.ones(len(group)))
    information = by_group(np.einsum("bff->f", moments.gram)) / sizes / len(moments.gram) + 1e-9
    count = len(moments.gram)
    # A group must explain more than chance would, and more so if it has few weights to tell by.
    least = 1 if count == 1 else hp.DEVIATION_CAUTION
    caution = by_group(inflation) / sizes * (least + hp.EFFECT_CAUTION / np.sqrt(sizes * count))
    penalty = 1e-3 * information + (1 if count == 1 else 0.3 * information)
    for update in range(_UPDATES + 1):
        inverse = np.linalg.inv(moments.gram + np.diag(penalty))
        weights = (inverse @ moments.cross[..., None])[..., 0]
        if update == _UPDATES:
            break
        determined = by_group((1 - penalty * np.einsum("bff->bf", inverse)).sum(0))
        penalty = caution * determined / (by_group((weights**2).sum(0)) + 1e-30)
        penalty = penalty.clip(1e-6 * information, _OFF * information)
    off = penalty > 30 * information * count**0.5
    return weights * ~off, np.where(off, _OFF * information, penalty)
