"""Blocks of time that are held out in turn, and the horizons that get weights of their own."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.forecasting.tune import K

FOLDS = K.get("folds", 4)


@dataclass(frozen=True)
class Folds:
    """A step's fold never changes, so what a model has not seen stays unseen across refits."""

    block: int  # steps
    offset: int

    @classmethod
    def over(cls, steps: Ints, horizon: int) -> "Folds":
        block = max(
            len(steps) // (FOLDS * K.get("blocks", 6)),
            min(4 * horizon, len(steps) // (2 * FOLDS)),
            1,
        )
        return cls(block, int(steps[-1]) + 1)

    def of(self, steps: Ints) -> Ints:
        return (steps - self.offset) // self.block % FOLDS

    def clear_of(self, fold: int, steps: Ints, margin: int) -> Bools:
        """Origins outside the fold whose outcomes, up to `margin` ahead, are not also its own."""
        margin = min(margin, self.block // 2)
        clear: Bools = (self.of(steps - margin) != fold) & (self.of(steps + margin) != fold)
        return clear


def anchor_horizons(horizon: int, rows: int) -> Ints:
    """Close together near the origin, far apart beyond the stream's horizon."""
    longest = max(1, rows // 3)
    near = [
        h for h in (1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 96, 144, 192, 288, 500) if h < horizon
    ]
    if len(near) > 10:
        near = near[:3] + near[3::2]
    return np.unique(np.minimum([*near, horizon, 3 * horizon, 8 * horizon], longest))
