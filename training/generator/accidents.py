"""What befalls a process, and what its instrument does to it."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from lagcast_core.arrays import Bools, Floats
from training.generator.draws import Draws, smoothed

_ORDERLY = 0.45  # how much less often an orderly process has an accident


def with_accidents(draw: Draws, y: Floats, orderly: bool) -> Floats:
    """Shifts, incidents, spikes, closures and outages. Whole numbers stay whole."""

    def happens(probability: float) -> bool:
        return draw.chance(probability * (_ORDERLY if orderly else 1))

    y, steps = y.astype(float), draw.steps
    whole, positive, spread = not (y % 1).any(), y.min() >= 0, float(y.std()) + 1e-9
    if draw.chance(0.22):  # a new level
        level = draw.regimes(steps * draw.size(0.15, 1))
        if draw.chance(0.35):  # reached over some steps
            level = uniform_filter1d(level, round(draw.size(2, 40)))
        if positive and draw.chance(0.5 + 0.5 * (y == 0).mean()):
            y *= np.exp(draw.size(0.05, 2) * level)
        else:
            y += spread * draw.size(0.3, 60) * (level - level.min())
    if happens(0.25):  # incidents and occasions
        length = draw.size(1, 3 + min(max(draw.a_day, 10), 300))
        size = draw.episodes(length * draw.size(8, 100), length) * draw.regimes(5 * length)
        size = smoothed(size, length * draw.size(0.01, 0.7))
        if positive and draw.chance(0.7):
            y *= np.exp(draw.size(0.05, 0.8) * size)
        else:
            y += spread * draw.size(0.3, 2.5) * (np.abs(size) if positive else size)
    if happens(0.15):  # spikes
        y += (
            draw.events(draw.size(0.001, 0.03))
            * spread
            * draw.size(0.5, 8)
            * draw.random.exponential(size=steps)
        )
    if positive:
        if happens(0.1):  # stock-outs and dropouts
            y *= ~draw.episodes(steps * draw.size(0.05, 1), draw.size(1, 8))
        if happens(0.25 if draw.a_day > 1 else 0.1):  # outages, and the recovery from them
            length = max(draw.a_day / 2, 5) * draw.size(0.05, 1)
            down = draw.episodes(
                max(steps * draw.size(0.05, 0.7), 20 * length), length
            ) * draw.uniform(0.4, 1)
            y *= 1 - np.maximum(down, smoothed(down, length * draw.size(0.01, 0.5)))
        if happens(0.09):  # launched late, or discontinued
            y *= (draw.time < steps * draw.random.random()) ^ draw.chance(0.3)
        if draw.a_day >= 1 and happens(0.1):
            y *= ~_closed(draw)
    if happens(0.03):  # a stuck sensor
        y = y[draw.since(~draw.episodes(steps / 2, draw.size(30, 600)))]
    if draw.a_day > 1 and happens(0.03):  # renewed only now and then
        y = y[draw.time - draw.time % round(draw.a_day if draw.chance(0.5) else draw.size(2, 12))]
    if not whole and draw.chance(0.04):  # what is left, and not what is used
        y = y.max() * draw.size(1, 2) - y
    return y.round() if whole else y


def _closed(draw: Draws) -> Bools:
    """On some weekdays or at some hours; always, or from some date, or but for a few days."""
    stream = draw.stream
    closed = stream.weekend if draw.chance(0.3) else stream.date % 7 == draw.random.integers(7)
    if draw.a_day > 1 and draw.chance(0.7):
        night = (draw.time / draw.a_day + draw.random.random()) % 1 < draw.uniform(0.2, 0.7)
        closed = night | closed & draw.chance(0.6)
    closed = closed | stream.holiday & draw.chance(0.6)
    if draw.chance(0.35):
        closed = closed & ((draw.time > draw.steps * draw.random.random()) ^ draw.chance(0.3))
    return closed & (draw.each(stream.date, 0) < 2) if draw.chance(0.2) else closed


def measured(draw: Draws, y: Floats) -> Floats:
    """In some unit, perhaps rounded, with wild readings and gaps."""
    if draw.chance(0.07):
        length = draw.size(0.1, 0.6) if draw.chance(0.8) else draw.size(2, 12)
        wild = draw.episodes(draw.steps * draw.size(0.1, 1), length)
        y = y + wild * round(float(y.std()) * draw.size(3, 300)) * draw.sign(0.67)
    if (y % 1).any():
        y = y * draw.size(0.1, 1000)
        if draw.chance(0.18):
            grain = float(np.abs(np.diff(y)).mean()) * draw.size(0.05, 3) + 1e-9
            y = np.round(y / grain) * (grain if draw.chance(0.5) else 1)
    elif draw.chance(0.08):  # counts from which an input's effect was taken out
        y = y * np.exp(draw.size(0.02, 0.3) * draw.regimes(draw.size(1, 20)))
    if draw.chance(0.1):
        y = np.where(draw.events(draw.size(0.005, 0.5)), np.nan, y)
    if draw.chance(0.12):
        y = np.where(draw.episodes(draw.size(50, 1000), draw.size(2, 50)), np.nan, y)
    if draw.a_day == 1 and draw.chance(0.02):  # closed days that were taken out
        y = np.where(_closed(draw), np.nan, y)
    return y
