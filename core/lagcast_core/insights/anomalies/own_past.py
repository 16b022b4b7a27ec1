"""Each series forecast from its last two steps alone: rough, but cheap enough for a long past."""

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting.moments import carried_forward, mean_of, ratio

_FAULTY = 6.0  # usual misses, past which a miss is not learnt from


def own_misses(departures: Floats) -> tuple[Floats, Floats]:
    """For T x S departures: the misses in units of each series' usual one, and that unit."""
    centred = departures - mean_of(departures)
    # A gap takes the reading before it, so that a series that reports seldom has lags too.
    padded = np.pad(np.nan_to_num(carried_forward(centred)), ((2, 0), (0, 0)), "edge")
    lags = np.stack([padded[1:-1].T, padded[:-2].T], 1)
    misses = centred - padded[1:-1]
    sound = (np.abs(misses) <= _FAULTY * _usual(misses)).T
    sound[:, 1:] &= sound[:, :-1] | np.isnan(misses[:-1].T)
    learnt = lags * sound[:, None]
    gram = learnt @ lags.transpose(0, 2, 1)
    ridge = (1e-3 * gram[:, :1, :1] + 1e-12) * np.eye(2)
    weights = np.linalg.solve(gram + ridge, learnt @ padded[2:].T[..., None])
    misses = centred - (weights * lags).sum(1).T
    usual = _usual(misses)
    return ratio(misses, usual), usual


def _usual(misses: Floats) -> Floats:
    """A root mean square that a few faults do not inflate."""
    size = np.abs(misses)
    usual = mean_of(size)
    for _ in range(2):
        usual = np.sqrt(mean_of(np.minimum(size, _FAULTY * usual) ** 2))
    return usual
