"""How much larger than usual the seasonal swing has lately been: a holiday, a bad year."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.linear.panel import Panel

SPANS = (6, 24, 96)
_DOUBT = 0.2  # a baseline that varied less than this over a span says little about its swing
_REACH = 3.0  # standard deviations


class Swing(NamedTuple):
    """Origins x spans."""

    excess: Floats  # the slope of the departure against the baseline
    centre: Floats  # the baseline's mean

    def carried_on(self, origin: Ints, expected: Floats) -> Floats:
        """The departure, if the excess lasts, at steps whose baseline is `expected`."""
        wave: Floats = (expected[:, None] - self.centre[origin]).clip(-_REACH, _REACH)
        return wave * self.excess[origin]


def recent_swing(panel: Panel, series: Ints, rows: Ints, own: Floats) -> Swing:
    """`own` holds each series' departures up to its row, oldest first."""
    back = np.arange(1 - min(own.shape[1], SPANS[-1]), 1)
    baseline = panel.baseline.take(series[:, None] * panel.rows + (rows[:, None] + back).clip(0))
    excess, centre = np.empty((2, len(series), len(SPANS)), np.float32)
    for column, span in enumerate(SPANS):
        centre[:, column] = baseline[:, -span:].mean(1)
        wave = baseline[:, -span:] - centre[:, column, None]
        size = np.einsum("nl,nl->n", wave, wave) + _DOUBT * wave.shape[1]
        excess[:, column] = np.einsum("nl,nl->n", wave, own[:, -span:]) / size
    return Swing(excess, centre)
