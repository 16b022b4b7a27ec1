"""The forecast to beat: repeat the last season."""

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.history import History

_LOOK_BACK = 64  # steps, when the last season has a gap


def naive_season(history: History) -> int:
    """The shortest calendar cycle in whole steps, or 1 if the history holds none."""
    cycles = [round(length) for length in history.timeline.cycles().values()]
    return min((steps for steps in cycles if steps <= len(history.steps)), default=1)


def naive_at(history: History, origins: Ints, ahead: Ints, series: Ints) -> Floats:
    """N forecasts from rows of the history: a season earlier or, if missing, the latest value."""
    season = naive_season(history)
    rows = origins + (ahead - 1) % season + 1 - season
    naive = np.where(rows >= 0, history.values[rows.clip(0), series], np.nan)
    gaps = np.flatnonzero(np.isnan(naive))
    for back in range(max(season, _LOOK_BACK)):
        if not len(gaps):
            break
        naive[gaps] = history.values[(origins[gaps] - back).clip(0), series[gaps]]
        gaps = gaps[np.isnan(naive[gaps])]
    return naive
