"""The lagged values that the regression's parts read, and the rows that they are fitted on."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp

DEPARTURES, INNOVATIONS = range(2)
STRETCHES = 6  # of the later rows, over which a gain must be steady


class Lagged(NamedTuple):
    """Lags x n x S, for n steps to be predicted. Index k is lag k + 1."""

    departures: Floats
    # What each series' own lags left unexplained, in units of its usual size.
    innovations: Floats

    @classmethod
    def before(cls, departures: Floats, innovations: Floats, depth: int) -> "Lagged":
        """As views, for each row of these arrays from the row `depth` on."""
        return cls(lagged(departures, depth), lagged(innovations, depth))

    def rows(self, chosen: slice) -> "Lagged":
        return Lagged(self.departures[:, chosen], self.innovations[:, chosen])


def lagged(values: Floats, depth: int) -> Floats:
    """Depth x (rows - depth) x S: a view of the rows before each row from `depth` on."""
    return np.moveaxis(sliding_window_view(values[:-1], depth, 0), 2, 0)[::-1]


def unlagged(past: Floats, series: Ints | slice) -> Floats:
    """Undoes `lagged` for some series: the rows that it is a view of."""
    return np.vstack([past[:0:-1, 0][:, series], past[0][:, series]])


def relagged(by_series: Floats, steps: int) -> Floats:
    """... x lags x n, from ... x rows of `unlagged` values, for the last n = `steps`."""
    return sliding_window_view(by_series, steps, -1)[..., ::-1, :]


class LagPart(Protocol):
    """A linear map from other series' past to each series' next departure."""

    @property
    def depth(self) -> int:
        """The longest lag that it reads."""

    def predict(self, past: Lagged) -> Floats:
        """n x S"""

    def add_weights(self, targets: Floats, weights: Floats) -> None:
        """Adds those of `predict(past) @ targets` to `weights`, which are shaped 2 x lags x S."""


class FitRows(NamedTuple):
    """The n rows that the parts are fitted on, oldest first."""

    past: Lagged
    observed: Bools  # n x S
    variable: Ints  # S
    own_lags: Floats  # features x lags: the means over which a series' own past is read
    noise: Floats  # S: the usual size of an innovation
    longest_lag: int  # at which another series is looked for

    @property
    def split(self) -> int:
        """A choice is fitted on the rows before this one, and judged on the later rows."""
        return int(len(self.observed) * (1 - hp.LATER_SHARE))

    @property
    def memories(self) -> list[int]:
        """The first rows that a fit may begin at. A later one suits a law that has changed."""
        firsts = (int(self.split * (1 - share)) for share in hp.SHORTER_MEMORIES)
        return [0, *(first for first in firsts if self.split - first >= hp.SHORTEST_MEMORY)]

    @property
    def edges(self) -> list[int]:
        """The `memories`, and then the first rows of the later rows' `STRETCHES`, and the end."""
        later = np.linspace(self.split, len(self.observed), STRETCHES + 1)
        return [*self.memories, *later.astype(int).tolist()]

    def last(self, count: int) -> "FitRows":
        rows = slice(-count, None)
        return self._replace(past=self.past.rows(rows), observed=self.observed[rows])


def explained_share(gains: Floats, total: float) -> float:
    """Of the later rows' squared error, or 0 if the gains of their stretches may be chance."""
    steady = gains.mean() * len(gains) ** 0.5 > hp.WINNING_SCORE * gains.std(ddof=1)
    return min(float(gains.sum() / total), 1.0) if steady and total > 0 else 0.0


def with_handicap(gain: float, memory: int) -> float:
    """A shorter memory must do clearly better: the recent past is always a little more alike."""
    return gain - hp.SHORT_MEMORY_HANDICAP * memory * abs(gain)
