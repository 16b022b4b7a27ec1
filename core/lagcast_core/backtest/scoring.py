"""A backtest's errors, beside those of repeating the last season."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.backtest.naive import naive_at, naive_season
from lagcast_core.errors import InputError
from lagcast_core.history import History
from lagcast_core.window.grid import Grid
from lagcast_core.window.window import Window

ORIGINS = 32


@dataclass(frozen=True)
class VariableScores:
    variable: str
    count: int
    mae: float
    naive_mae: float
    rmse: float
    naive_rmse: float
    coverage: float  # of the 80% interval
    quantiles: dict[float, tuple[float, float]]  # the share of outcomes held, and the pinball loss
    wape: float
    rival: tuple[float, float, float] | None  # its MAE, RMSE and WAPE


def spread_origins(window: Window, within: tuple[int, int] | None = None) -> list[int]:
    """Times spread over the window's last fifth, with a horizon left after each if possible.

    Their first steps ahead lie `within` the given times: in its last fifth, if any of them do.
    """
    steps = window.history().steps
    if len(steps) < 3:
        raise InputError(f"a backtest needs at least 3 steps, and there are {len(steps)}")
    last = max(len(steps) - 1 - window.horizon, (len(steps) - 1) // 2)
    rows = np.arange(min(int(0.8 * len(steps)) - 1, last), last + 1)
    if within:
        first, final = np.searchsorted(steps, window.grid.index(np.array(within))) - 1
        possible = np.arange(max(first, 0), min(final, len(steps) - 2) + 1)
        if not len(rows := common if len(common := np.intersect1d(rows, possible)) else possible):
            raise InputError("none of its times has an outcome in the data", field="rival")
    # Evenly spaced origins could all fall at one hour of the day.
    random = np.random.default_rng(0)
    chosen = [random.choice(block) for block in np.array_split(rows, min(ORIGINS, len(rows)))]
    times: list[int] = window.grid.times(steps[chosen]).tolist()
    return times


class Scorecard:
    """Adds up errors against a window over all of the data, where all forecasts have a value."""

    def __init__(self, truth: Window, levels: Sequence[float] = ()) -> None:
        self._grid, self._truth, self._levels = truth.grid, truth.history(), levels
        self.variables, self.season = truth.variables, 1
        self._sums = np.zeros((9 + 2 * len(levels), len(self.variables)))
        self._has_rival = False

    def outcomes(self, history: History, grid: Grid, horizon: int) -> tuple[Floats, Floats]:
        """H x S: what happened, and the seasonal-naive forecast. NaN where there is none."""
        truth = self._truth
        known = history.ids.among(truth.ids)
        times = grid.times(history.steps[-1] + 1 + np.arange(horizon))
        actual = np.where(known >= 0, truth.at(self._grid.index(times)[:, None], known), np.nan)
        ahead, series = np.indices(actual.shape).reshape(2, -1)
        naive = naive_at(history, np.full(actual.size, len(history.steps) - 1), ahead + 1, series)
        self.season = naive_season(history)
        return actual, naive.reshape(actual.shape)

    def add(
        self,
        variable: Ints,
        actual: Floats,
        naive: Floats,
        mean: Floats,
        quantiles: Mapping[float, Floats],
        rival: Floats | None = None,
    ) -> None:
        """Score N forecasts. `variable` is their place in `variables`; 0.1 and 0.9 are needed."""
        self._has_rival = rival is not None
        errors = np.abs(actual - np.stack([mean, naive, naive if rival is None else rival]))
        scored = np.isfinite(errors[1] + errors[2])
        inside = (quantiles[0.1] <= actual) & (actual <= quantiles[0.9])
        terms = [scored, *errors, *errors**2, inside, np.abs(actual)]
        for level in self._levels:
            miss = actual - quantiles[level]
            terms += [miss <= 0, miss * (level - (miss < 0))]
        for sums, term in zip(self._sums, terms, strict=True):
            sums += np.bincount(variable[scored], term[scored], len(sums))

    def scores(self) -> list[VariableScores]:
        """One entry for each variable that had anything to score."""
        entries = []
        for name, sums in zip(self.variables, self._sums.T, strict=True):
            if count := int(sums[0]):
                means = (sums[1:] / count).tolist()
                mae, rmse, (coverage, size, *rest) = (
                    means[:3],
                    np.sqrt(means[3:6]).tolist(),
                    means[6:],
                )
                wape = [error / size if size else np.nan for error in mae]
                rival = (mae[2], rmse[2], wape[2]) if self._has_rival else None
                pairs = dict(
                    zip(self._levels, zip(rest[::2], rest[1::2], strict=True), strict=True)
                )
                entries.append(
                    VariableScores(
                        name,
                        count,
                        mae[0],
                        mae[1],
                        rmse[0],
                        rmse[1],
                        coverage,
                        pairs,
                        wape[0],
                        rival,
                    )
                )
        return entries
