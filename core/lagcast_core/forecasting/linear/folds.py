"""Blocks of time that are held out in turn, and the horizons that get weights of their own."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints

FOLDS = 6


@dataclass(frozen=True)
class Folds:
    """A step's fold never changes, so what a model has not seen stays unseen across refits."""

    block: int  # steps
    offset: int

    @classmethod
    def over(cls, steps: Ints, horizon: int) -> "Folds":
        block = max(
            len(steps) // (FOLDS * 4),
            min(4 * horizon, len(steps) // (2 * FOLDS)),
            1,
        )
        return cls(block, int(steps[-1]) + 1)

    def of(self, steps: Ints) -> Ints:
        return (steps - self.offset) // self.block % FOLDS

    def splits(self, steps: Ints, margin: int) -> list[tuple[Ints, Ints]]:
        """Each fold's training and held-out positions.

        Origins within `margin` of a held-out block share outcomes with it, and are in neither.
        """
        margin = min(margin, self.block // 2)
        before, fold, after = (self.of(steps + offset) for offset in (-margin, 0, margin))
        return [
            (np.flatnonzero((before != k) & (after != k)), np.flatnonzero(fold == k))
            for k in range(FOLDS)
        ]


def surely_best(errors: Floats, default: int) -> int:
    """The option (a row of errors by fold) that beats the default by most, less a standard error.

    A few folds are a noisy judge, and an option that wins in one of them has shown little.
    """
    excess = errors - errors[default]
    doubt = excess.std(1, ddof=1) / np.sqrt(excess.shape[1])
    bound = excess.mean(1) + doubt
    return int(bound.argmin()) if bound.min() < 0 else default


def anchor_horizons(horizon: int, rows: int) -> Ints:
    """Close together near the origin, far apart beyond the stream's horizon."""
    longest = max(1, rows // 3)
    near = [
        h for h in (1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 96, 144, 192, 288, 500) if h < horizon
    ]
    if len(near) > 10:
        near = near[:3] + near[3::2]
    return np.unique(np.minimum([*near, horizon, 3 * horizon, 8 * horizon], longest))
