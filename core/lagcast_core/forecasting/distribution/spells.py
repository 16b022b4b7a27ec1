"""Spells: consecutive steps outside a band."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.moments import carried_forward


class Spell(NamedTuple):
    steps: int  # that it must last
    under_way: Ints  # by series: for how many steps one has lasted already

    @classmethod
    def after(cls, steps: int, past: Floats, low: Floats, high: Floats) -> "Spell":
        """`past` is the newest steps x series. A gap does not end a spell."""
        newest = carried_forward(past)[::-1]
        return cls(steps, np.logical_and.accumulate((newest < low) | (newest > high)).sum(0))

    def take(self, series: slice | Bools) -> "Spell":
        return Spell(self.steps, self.under_way[series])

    def reached(self, outside: Bools) -> Bools:
        """Draws x H x S: the steps by which paths have been outside for long enough."""
        step = np.arange(outside.shape[1], dtype=np.int32)[:, None]
        inside = np.where(outside, (-1 - self.under_way).astype(np.int32), step)
        return np.asarray(step - np.maximum.accumulate(inside, 1) >= self.steps)
