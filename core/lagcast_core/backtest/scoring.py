"""A backtest's errors, beside those of repeating the last season."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.backtest.naive import naive_at, naive_season
from lagcast_core.backtest.replay import Replayed
from lagcast_core.errors import InputError
from lagcast_core.window.window import Window

ORIGINS = 32


@dataclass(frozen=True)
class Scores:
    variable: str
    count: int
    mae: float
    naive_mae: float
    rmse: float
    naive_rmse: float
    coverage: float  # of the 80% interval


def spread_origins(window: Window) -> list[int]:
    """Times spread over the window's last fifth, with a horizon left after each if possible."""
    steps = window.history().steps
    if len(steps) < 3:
        raise InputError(f"a backtest needs at least 3 steps, and there are {len(steps)}")
    last = max(len(steps) - 1 - window.horizon, (len(steps) - 1) // 2)
    rows = np.arange(min(int(0.8 * len(steps)) - 1, last), last + 1)
    # Evenly spaced origins could all fall at one hour of the day.
    random = np.random.default_rng(0)
    chosen = [random.choice(block) for block in np.array_split(rows, min(ORIGINS, len(rows)))]
    times: list[int] = window.grid.times(steps[chosen]).tolist()
    return times


class Scorecard:
    """Adds up errors against a window over all of the data, where both forecasts have a value."""

    def __init__(self, truth: Window) -> None:
        self._grid, self._truth = truth.grid, truth.history()
        self._sums = np.zeros((6, len(truth.variables)))
        self.season = 1

    def add(self, replayed: Replayed, mean: Floats, low: Floats, high: Floats) -> None:
        """Score H x S means and 80% intervals."""
        history, truth = replayed.history, self._truth
        known = history.ids.among(truth.ids)[replayed.series]
        variable = truth.ids.variable[known]
        times = replayed.grid.times(history.steps[-1] + 1 + np.arange(replayed.horizon))
        actual = truth.at(self._grid.index(times)[:, None], known)
        ahead, series = np.meshgrid(1 + np.arange(replayed.horizon), replayed.series, indexing="ij")
        origins = np.full(actual.size, len(history.steps) - 1)
        naive = naive_at(history, origins, ahead.ravel(), series.ravel()).reshape(actual.shape)
        scored = (known >= 0) & np.isfinite(actual) & np.isfinite(naive)
        errors = np.abs(actual - mean), np.abs(actual - naive)
        inside = (low <= actual) & (actual <= high)
        terms = scored, *errors, errors[0] ** 2, errors[1] ** 2, inside
        for sums, term in zip(self._sums, terms, strict=True):
            np.add.at(sums, variable, term.sum(axis=0, where=scored))
        self.season = naive_season(history)

    def scores(self) -> list[Scores]:
        """One entry for each variable that had anything to score."""
        entries = []
        for name, sums in zip(self._truth.variables, self._sums.T, strict=True):
            if count := int(sums[0]):
                mae, naive_mae, mse, naive_mse, coverage = (sums[1:] / count).tolist()
                entries.append(
                    Scores(name, count, mae, naive_mae, mse**0.5, naive_mse**0.5, coverage)
                )
        return entries
