"""Which seasons a stream has."""

import numpy as np
from numpy.fft import irfft, rfft
from numpy.lib.stride_tricks import sliding_window_view

from lagcast_core.arrays import Floats
from lagcast_core.forecasting.moments import mean_of, ratio, spaced
from lagcast_core.history import History

Periods = tuple[float, float]  # a season and a longer one, in steps; 0 for none

_SEARCHED_ROWS, _SEARCHED_SERIES = 8192, 48


def find_periods(history: History) -> Periods:
    """The calendar's two shortest cycles or, short of a whole turn, what the data shows."""
    short, long = [*sorted(history.timeline.cycles().values()), 0.0, 0.0][:2]
    undated = history.timeline.days(history.steps[-1:]) is None
    if (undated or short > len(history.steps)) and (found := _strongest_period(history.values)):
        return found
    return short, (long // short * short if long else 0.0)  # 52 weeks keep the day of the week


def _strongest_period(values: Floats) -> Periods | None:
    """The period whose harmonics hold most of the spectrum's lines."""
    values = values[-_SEARCHED_ROWS:, spaced(values.shape[1], _SEARCHED_SERIES)]
    rows, count = values.shape
    if rows < 16:
        return None
    centred = np.nan_to_num(values - mean_of(values))
    edge = np.minimum(np.arange(rows), np.arange(rows)[::-1]) / (0.15 * rows)
    taper = np.sin(np.pi / 2 * edge.clip(max=1))[:, None] ** 2
    centred = np.arcsinh(ratio(centred, 2 * np.abs(centred).mean(0))) * taper
    power = (np.abs(rfft(centred, 2 * rows, axis=0)) ** 2).mean(1)
    background = np.median(sliding_window_view(np.pad(power, 15, "reflect"), 31), 1)
    lines = np.where(power > (1.3 + 12 / count**0.75) * background, power - background, 0)
    lines[:5] = 0
    if lines.sum() <= 0.01 * power[5:].sum():
        return None
    covariance, periods = irfft(lines), np.arange(2, int(rows / 2.5))
    held = np.array([covariance[p : max(rows // 8, p) + 1 : p].mean() for p in periods])
    period = int(periods[np.argmax(held * (1 - 2 * periods / rows) * periods**-0.05)])
    if unrelated := _unrelated(lines, period):
        return unrelated
    for days in (7, 5):
        if period % days == 0 < period - days and held[period // days - 2] > 0.4 * held[period - 2]:
            return period // days, period
    if 24 * period > rows:
        return period, 7 * period
    # If it is a day, then a week has seven, unless five or six stand end to end without the rest.
    echo = irfft(power)[: 9 * period : period]
    prominence = (echo[5:8] - (echo[4:7] + echo[6:9]) / 2) / echo[0] + [0, 0, 0.01]
    return period, (5 + int(prominence.argmax())) * period


def _unrelated(lines: Floats, period: int) -> Periods | None:
    """Two cycles, if that period is a compromise between them, as 28 is between 7 and 30."""
    size, first = 2 * (len(lines) - 1), int(lines.argmax())
    second = int(np.argmax(lines * (np.abs(np.arange(len(lines)) - first) > 6)))
    if lines[second] < 0.3 * lines[first] or min(first, second) < 10:
        return None
    peaks = np.array([max(first, second), min(first, second)])
    off = np.abs(peaks - np.round(peaks * period / size) * size / period)
    short, long = (size / peaks).round()
    return (float(short), float(long)) if off.max() > 2 and long % short else None
