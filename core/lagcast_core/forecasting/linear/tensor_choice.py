"""Chooses the tensor term's rank and penalties on held-out folds."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.linear.folds import surely_best
from lagcast_core.forecasting.moments import ratio

_RIDGES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)  # relative to the inputs' mean square
_RANKS = (2, 4, 8, 16, 32)
_MU = 1.0


@dataclass(frozen=True)
class Choice:
    rank: int
    ridge: float
    mu: float


_DEFAULT = Choice(rank=16, ridge=3.0, mu=0.0)


def choose(
    inputs: Floats, outcomes: Floats, splits: list[tuple[Ints, Ints]], roughness: Floats | None
) -> Choice:
    """`splits` holds each fold's training and held-out rows.

    Truncated ridge solutions stand in for TPG's, as one decomposition gives every rank. They are
    scored after rescaling, which the local filter will also do.
    """
    count = outcomes.shape[2]
    ranks = [rank for rank in _RANKS if rank < count] + [count]
    smoothers: dict[float, Floats] = {0.0: np.eye(count, dtype=np.float32)}
    if roughness is not None:
        smoothers[_MU] = np.linalg.inv(smoothers[0.0] + _MU * roughness)
    options = [Choice(rank, ridge, mu) for mu in smoothers for ridge in _RIDGES for rank in ranks]
    agreement, size = np.zeros((2, len(smoothers) * len(_RIDGES), count, len(splits)))
    for fold, (training, held_out) in enumerate(splits):
        x = inputs[training]
        energy, axes = np.linalg.eigh(x.T @ x)
        cross = axes.T @ (x.T @ outcomes[:, training])
        unseen = inputs[held_out] @ axes
        unseen_gram, unseen_cross = unseen.T @ unseen, unseen.T @ outcomes[:, held_out]
        for option, (smoother, ridge) in enumerate(product(smoothers.values(), _RIDGES)):
            shrink = 1 / (energy.clip(0) + ridge * max(len(x), 1))[:, None]
            fitted = (cross @ smoother * np.sqrt(shrink)).reshape(-1, count)
            order = np.linalg.eigh(fitted.T @ fitted)[1][:, ::-1]
            weights = cross @ (smoother @ order) * shrink
            agreement[option, :, fold] = (weights * (unseen_cross @ order)).sum((0, 1))
            size[option, :, fold] = (weights * (unseen_gram @ weights)).sum((0, 1))
    agreement, size = (
        part.cumsum(1)[:, np.array(ranks) - 1].reshape(len(options), -1)
        for part in (agreement, size)
    )
    scale = ratio(agreement.sum(1), size.sum(1)).clip(0.3, 1.3)[:, None]
    default = options.index(replace(_DEFAULT, rank=min(_DEFAULT.rank, count)))
    return options[surely_best(scale**2 * size - 2 * scale * agreement, default)]
