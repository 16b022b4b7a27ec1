"""Finds the cycles in a stream: those of the calendar, then any other period."""

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

from lagcast_core.arrays import Floats
from lagcast_core.forecasting.baseline.profiles import Cycle, fit_profile
from lagcast_core.forecasting.moments import mean_of, ratio, spaced

LEAST_TURNS = 1.4  # of a calendar cycle; an unknown one must repeat three times
MOST_UNKNOWN = 3
_LEAST_GAIN = 0.03  # an unknown period was picked from many, so it has more to prove
_SEARCHED_SERIES = 48


def calendar_cycles(lengths: dict[str, float], span: float) -> list[Cycle]:
    """The calendar's cycles that `span` steps can show, shortest first."""
    cycles = [
        Cycle(name, period) for name, period in lengths.items() if span >= LEAST_TURNS * period
    ]
    if "day" in lengths and span >= 4 * lengths["day"]:
        cycles.append(Cycle("weekend", lengths["day"], split_weekend=True))
    if "day" in lengths and span < 2.5 * lengths["week"]:
        # Until then the weekend says most of it, and the rest is as likely to be drift.
        cycles = [cycle for cycle in cycles if cycle.name != "week"]
    return sorted(cycles, key=lambda cycle: cycle.period)


def unknown_cycles(remainder: Floats, position: Floats, known: list[Cycle]) -> list[Cycle]:
    """Periods that the T x S remainder repeats with, each confirmed on held-out turns."""
    remainder = remainder[:, spaced(remainder.shape[1], _SEARCHED_SERIES)]
    found: list[Cycle] = []
    while len(found) < MOST_UNKNOWN and (peak := _spectral_peak(remainder, position)):
        span = position[-1] - position[0] + 1
        best, needed = None, _LEAST_GAIN
        for period in _readings_of(peak, span):
            # Next to a known period, a peak only shows that its swing changes over time.
            if any(abs(period - cycle.period) < 0.1 * period for cycle in known + found):
                continue
            cycle = Cycle(f"{period:.5g} steps", period)
            fit = fit_profile(cycle, remainder, position, 1)
            if fit.gain > needed:
                best, needed = (cycle, fit), fit.gain + 0.05 * (1 - fit.gain)
        if best is None:
            break
        found.append(best[0])
        remainder = remainder - best[1].held_out
    return found


def _readings_of(peak: float, span: float) -> list[float]:
    """The periods that a spectral peak may stand for: itself, or one it is a harmonic of."""
    periods = []
    for multiple in (1, 2, 3, 4, 7):
        period = peak * multiple
        if 3 * period <= span:
            periods += [float(round(period)), period] if multiple == 1 else [float(round(period))]
    return periods


def _spectral_peak(values: Floats, position: Floats) -> float | None:
    """The period of the strongest line that stands clear of the spectrum around it."""
    rows = np.round(position - position[0]).astype(np.int64).clip(0)
    recent = rows > rows[-1] - 2 * len(rows)  # an old stretch beyond a long outage adds nothing
    rows, values = rows[recent] - rows[recent].min(), values[recent]
    span = int(rows.max()) + 1
    if span < 12:
        return None
    filled = np.zeros((values.shape[1], span), np.float32)
    filled[:, rows] = np.nan_to_num(values - mean_of(values)).T
    filled *= np.hanning(span + 2)[1:-1].astype(np.float32)
    padding = 8
    power = np.abs(fft.rfft(filled, padding * span)) ** 2
    power = ratio(power, power.sum(1, keepdims=True)).sum(0)
    coarse = power[::padding]
    background = np.repeat(median_filter(coarse, 15, mode="mirror"), padding)[: len(power)]
    clear = (power > 8 * background) & (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
    clear[: 3 * padding] = False
    if not clear.any():
        return None
    top = int(np.argmax(power * clear))
    left, middle, right = np.log(power[[top - 1, top, min(top + 1, len(power) - 1)]] + 1e-30)
    bend = left - 2 * middle + right
    return max(
        2.0, padding * span / (top + (float(0.5 * (left - right) / bend) if bend < 0 else 0.0))
    )
