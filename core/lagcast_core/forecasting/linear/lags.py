"""The local filter's inputs: means over spans of lags, of a series and of those around it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.seasons import Season
from lagcast_core.forecasting.linear.neighbours import Neighbours
from lagcast_core.forecasting.linear.panel import PAD, Panel
from lagcast_core.forecasting.moments import spaced

OWN_EDGES = (0, 1, 2, 3, 4, 6, 9, 13, 24, 48, 96, PAD)
NEAR_EDGES = (0, 1, 2, 6)
COMMON_EDGES = (0, 1, 2, 6, 24)
MOST_MIXES = 10
_ECHO_EDGES = (0, 1, 2, 4, 7, 14)
_LONGEST_REACH = 2100


def span_means(edges: tuple[int, ...]) -> Floats:
    """The matrix (lags, oldest first, x spans) that averages the lags between edges."""
    matrix = np.zeros((edges[-1], len(edges) - 1), np.float32)
    for span, (start, stop) in enumerate(pairwise(edges)):
        matrix[start:stop, span] = 1 / (stop - start)
    return matrix[::-1].copy()


@dataclass(frozen=True)
class Echo:
    """The series at the forecast's own phase in earlier turns of a cycle."""

    period: float
    edges: tuple[int, ...]  # spans of turns
    # With few turns, an earlier departure is measured against a profile that holds the outcome
    # itself. Such an echo compares the earlier value with the outcome's baseline instead.
    whole: bool

    def lags(self, ahead: Ints) -> Ints:
        """Steps before the origin, for each horizon and turn."""
        first = np.ceil((ahead + 8 * self.whole) / self.period)
        turns = first[:, None] + np.arange(self.edges[-1])
        return np.round(turns * self.period).astype(np.int64) - ahead[:, None]


@dataclass(frozen=True)
class Lags:
    own_edges: tuple[int, ...]
    echoes: tuple[Echo, ...]
    periods: tuple[float, ...]  # along which the size of departures may vary
    yearly: bool  # the history is long enough to learn from the time of year
    mixes: Floats  # M x mixes: the sums of a location's variables that its series see
    neighbours: Neighbours

    @property
    def own_count(self) -> int:
        return len(self.own_edges) - 1

    @property
    def reach(self) -> int:
        """How many rows before the origin any input needs."""
        echoed = (int(echo.period * echo.edges[-1]) + 10 for echo in self.echoes)
        stirred = (int(period * _stir_turns(period)) for period in self.periods)
        return max([self.own_edges[-1], COMMON_EDGES[-1], *echoed, *stirred])

    def at_origin(self, panel: Panel, series: Ints, rows: Ints, own: Floats) -> Floats:
        """Inputs that every horizon shares: own spans, then other series'. `own` holds own lags."""
        location, variable = np.divmod(series, panel.variables)
        near_spans = span_means(NEAR_EDGES)
        others = self.neighbours.index[location] * panel.variables + variable[:, None]
        near = (
            panel.recent(others, rows[:, None], NEAR_EDGES[-1]).reshape(-1, NEAR_EDGES[-1])
            @ near_spans
        )
        windows = sliding_window_view(panel.common, COMMON_EDGES[-1], axis=1)
        parts = [
            own @ span_means(self.own_edges),
            (self.neighbours.weights[location] @ near.reshape(*others.shape, -1)).reshape(
                len(series), -1
            ),
            windows[variable, rows + PAD + 1 - COMMON_EDGES[-1]] @ span_means(COMMON_EDGES),
        ]
        if self.mixes.size:
            siblings = (location * panel.variables)[:, None] + np.arange(panel.variables)
            here = (
                panel.recent(siblings, rows[:, None], NEAR_EDGES[-1]).reshape(-1, NEAR_EDGES[-1])
                @ near_spans
            )
            parts.append(
                (self.mixes.T @ here.reshape(*siblings.shape, -1)).reshape(len(series), -1)
            )
        return np.hstack(parts)

    def at_target(
        self, panel: Panel, series: Ints, rows: Ints, ahead: Ints, expected: Floats
    ) -> Floats:
        """The echoes of each forecast step, whose baseline is `expected`."""
        level = panel.level_at(series, rows)[:, None]
        start = series[:, None] * panel.departure.shape[1]
        parts = [np.zeros((len(series), 0), np.float32)]
        for echo in self.echoes:
            lags = echo.lags(np.arange(ahead.max() + 1))[ahead]
            earlier = rows[:, None] - lags
            values = panel.departure.take(start + np.maximum(earlier + PAD, 0)) - level
            if echo.whole:
                values += panel.baseline[series[:, None], earlier.clip(0)] - expected[:, None]
                values *= earlier >= 0
            parts.append(values @ span_means(echo.edges)[::-1])
        return np.hstack(parts)


def stir_at_phase(
    panel: Panel, periods: tuple[float, ...], series: Ints, rows: Ints, ahead: Ints
) -> Floats:
    """How large the departures were at each forecast step's phase in earlier turns; NaN if none."""
    sizes = np.empty((len(series), len(periods)), np.float32)
    for column, period in enumerate(periods):
        echo = Echo(period, (0, _stir_turns(period)), whole=False)
        earlier = rows[:, None] - echo.lags(np.arange(ahead.max() + 1))[ahead]
        values = panel.departure.take(
            series[:, None] * panel.departure.shape[1] + PAD + earlier.clip(0)
        )
        values -= panel.level_at(series, rows)[:, None]
        count = (earlier >= 0).sum(1)
        sizes[:, column] = np.where(
            count > 0, (np.abs(values) * (earlier >= 0)).sum(1) / count.clip(1), np.nan
        )
    return sizes


def _stir_turns(period: float) -> int:
    return int(min(10, 1100 // period))


def choose_spans(
    rows: int, seasons: tuple[Season, ...], horizon: int
) -> tuple[tuple[int, ...], tuple[Echo, ...], tuple[float, ...]]:
    own = tuple(edge for edge in OWN_EDGES if edge <= max(6, rows // 4))
    echoes = []
    periods = sorted({season.cycle.period for season in seasons})
    for period in periods:
        turns = rows / period
        if turns >= 10:
            # Far back, echoes fall in other folds of the profile, which have seen the outcome.
            most = min(max(1, turns / 12), _LONGEST_REACH / period)
            echo = Echo(period, tuple(edge for edge in _ECHO_EDGES if edge <= most), whole=False)
        else:
            echo = Echo(
                period,
                (0, 1) if turns >= 3 and horizon < period <= _LONGEST_REACH else (0,),
                whole=True,
            )
        if len(echo.edges) > 1:
            echoes.append(echo)
    return (
        own,
        tuple(echoes),
        tuple(period for period in periods if _stir_turns(period) >= 3),
    )


def choose_mixes(panel: Panel) -> Floats:
    """Each variable by itself when they are few, else their principal components."""
    count = panel.variables
    if count <= MOST_MIXES:
        return np.eye(count, count if count > 1 else 0, dtype=np.float32)
    sample = panel.departure.reshape(-1, count, panel.departure.shape[1])[:200]
    sample = sample[:, :, PAD + spaced(panel.rows, 300)].transpose(1, 0, 2).reshape(count, -1)
    components: Floats = np.linalg.svd(sample, full_matrices=False)[0][:, :MOST_MIXES]
    return components / np.float32(np.sqrt(count / MOST_MIXES))
