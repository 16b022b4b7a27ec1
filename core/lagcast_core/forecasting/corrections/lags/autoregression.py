"""The fitted lag regression on a history: its predictions, its recursion and its weights."""

import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.context import Cells
from lagcast_core.forecasting.corrections.correction import Field
from lagcast_core.forecasting.corrections.lags.links import Links
from lagcast_core.forecasting.corrections.lags.local import Local, LocalWeights
from lagcast_core.forecasting.corrections.lags.low_rank import LowRank
from lagcast_core.forecasting.corrections.lags.own import OwnLags
from lagcast_core.forecasting.corrections.lags.past import (
    DEPARTURES,
    INNOVATIONS,
    Lagged,
    LagPart,
    lagged,
)
from lagcast_core.forecasting.departures import departures_since
from lagcast_core.forecasting.moments import blocks, renumbering
from lagcast_core.parallel import in_parallel

_BLOCK_CELLS = 1 << 13  # origins x series that are rolled forward together


@dataclass(frozen=True)
class LagModel:
    """For the S series of the fit."""

    own_lags: Floats  # features x lags
    own: Floats  # features x S: by which a series' own past alone predicts it
    noise: Floats  # S: the usual size of what that leaves, the innovation
    variable: Ints  # S
    own_beside: Floats  # features x S: the same beside the other parts
    local: LocalWeights | None = None
    links: Links | None = None
    low_rank: LowRank | None = None

    @property
    def explained(self) -> float:
        """The share of own lags' squared error that the other parts took away on later rows."""
        parts = (part for part in (self.local, self.links, self.low_rank) if part)
        return 1 - float(np.prod([1 - part.explained for part in parts]))


class Paths(NamedTuple):
    """Steps x origins x S forecasts of the departures."""

    origins: Ints
    by_own: Floats
    by_all: Floats


class _Rows(NamedTuple):
    """Rows x S, from the row `first` on."""

    first: int
    departures: Floats
    innovations: Floats
    observed: Bools


class Autoregression:
    """It works on the series of the fit. One that has gone since stays at its profile."""

    def __init__(self, model: LagModel, field: Field, depth: int = 1) -> None:
        # The context keeps this. In a cycle, both would stay until a full garbage collection.
        self._model, self._context = model, weakref.proxy(field.context)
        self._now = renumbering(field.context.source, len(model.noise))[:-1]
        self._unchanged = np.array_equal(field.context.source, np.arange(len(self._now)))
        self._own, self._own_beside = (
            OwnLags(model.own_lags, w) for w in (model.own, model.own_beside)
        )
        self.parts: dict[str, LagPart] = {}
        if model.local:
            matrix = field.neighbours.matrix(np.arange(len(self._now)))
            self.parts["local"] = Local(model.local, matrix, model.variable)
        if model.links:
            self.parts["link"] = model.links
        if model.low_rank and model.low_rank.explained:
            self.parts["tensor"] = model.low_rank
        self._own_depth = len(self._own.by_lag)
        self._depth = max(depth, self._own_depth, *(part.depth for part in self.parts.values()))
        self._rows: _Rows | None = None
        # The series of one origin are asked for a block at a time, so its answer is kept.
        self._latest: tuple[Paths, Floats] | None = None
        self._rolling = Lock()

    def read(self, rows: range) -> tuple[Lagged, Floats, Bools]:
        """The past of each of these rows, their departures, and which of those were observed."""
        known = self._since(rows.start - self._depth)
        read = slice(rows.start - self._depth - known.first, rows.stop - known.first)
        past = Lagged.before(known.departures[read], known.innovations[read], self._depth)
        return past, known.departures[read][self._depth :], known.observed[read][self._depth :]

    def predict(self, past: Lagged) -> Floats:
        """n x S, by all parts."""
        predicted = self._own_beside.predict(past.departures)
        for part in self.parts.values():
            predicted += part.predict(past)
        return predicted

    def present(self, values: Floats) -> Floats:
        """From the fit's series along the last axis to the history's. A new series gets zeros."""
        source = self._context.source
        return values if self._unchanged else values[..., source] * (source >= 0)

    def by_own_lags(self, cells: Cells) -> Floats:
        """K x N departures. This reads no other series."""
        table = departures_since(self._context, int(cells.origin.min()) + 1 - self._own_depth)
        rows = cells.origin - table.first - np.arange(self._own_depth)[:, None]
        own = OwnLags(self._model.own_lags, self._model.own[:, self._context.source[cells.series]])
        path = own.roll(table.values[rows, cells.series][:, None], int(cells.ahead.max()))
        return np.take_along_axis(path[:, 0], cells.ahead - 1, 0)

    def own_deviations(self, cells: Cells) -> Floats:
        """K x N: the standard deviation of that forecast's error, from its impulse response."""
        before, column = np.unique(self._context.source[cells.series], return_inverse=True)
        impulse = np.zeros((self._own_depth, 1, len(before)), np.float32)
        impulse[0] = 1
        own = OwnLags(self._model.own_lags, self._model.own[:, before])
        response = np.vstack([impulse[0], own.roll(impulse, int(cells.ahead.max()) - 1)[:, 0]])
        deviations: Floats = self._model.noise[before] * np.sqrt(np.cumsum(response**2, 0))
        return deviations[cells.ahead - 1, column]

    def forecast(self, cells: Cells) -> tuple[Floats, Floats, Floats]:
        """K x N departures by own lags alone, and by all parts.

        With them comes each series' recent squared error by all parts, over that by own lags.
        """
        series, steps = self._context.source[cells.series], int(cells.ahead.max())
        origins, which = np.unique(cells.origin, return_inverse=True)
        if len(origins) == 1:
            (_, by_own, by_all), recent = self._from_one(origins, steps)
            at = cells.ahead - 1, 0, series
            return by_own[at], by_all[at], recent[0, series]
        by_own, by_all = np.empty((2, *cells.ahead.shape), np.float32)
        for paths in self.paths(origins, steps):
            these = (cells.origin >= paths.origins[0]) & (cells.origin <= paths.origins[-1])
            some = (
                cells.ahead[:, these] - 1,
                np.searchsorted(paths.origins, cells.origin[these]),
                series[these],
            )
            by_own[:, these], by_all[:, these] = paths.by_own[some], paths.by_all[some]
        return by_own, by_all, self._recent_errors(origins)[which, series]

    def paths(self, origins: Ints, steps: int) -> Iterator[Paths]:
        """A few of the rising origins at a time."""
        depth, limit = self._depth, hp.LARGEST_DEPARTURE
        known = self._since(int(origins[0]) + 1 - depth)

        def roll(block: slice) -> Paths:
            rows = origins[block] - known.first - np.arange(depth)[:, None]
            # Time runs backwards along the first axis, so that the lags of a step are a slice.
            shape = steps + depth, rows.shape[1], len(self._now)
            departures, innovations = np.empty((2, *shape), np.float32)
            departures[steps:] = known.departures[rows]
            innovations[steps:] = known.innovations[rows]
            for row in reversed(range(steps)):
                past = Lagged(departures[row + 1 :], innovations[row + 1 :])
                departures[row] = self.predict(past).clip(-limit, limit)
                innovations[row] = (
                    departures[row] - self._own.predict(past.departures)
                ) / self._model.noise
            return Paths(
                origins[block],
                self._own.roll(departures[steps:], steps),
                departures[:steps][::-1].copy(),
            )

        return in_parallel(roll, blocks(len(origins), _BLOCK_CELLS // len(self._now)))

    def own_weights(self, series: int, ahead: int) -> Floats:
        """Lags x series: the weights of a forecast by own lags alone."""
        return self._weights(series, ahead, "own", {}, self._own)

    def weights(self, series: int, ahead: int) -> dict[str, Floats]:
        """The same of the forecast by all parts, for each part and for `own`.

        Past one step ahead, a part's weights include what it passes on from the steps before.
        """
        names = "own", *self.parts
        return {
            name: self._weights(series, ahead, name, self.parts, self._own_beside) for name in names
        }

    def _weights(
        self, series: int, ahead: int, last: str, parts: dict[str, LagPart], own: OwnLags
    ) -> Floats:
        """The recursion in reverse. At the step that is forecast, only the part `last` counts."""
        depth = self._own_depth
        # Row 0 is the step that is forecast, and row `ahead` the origin.
        weights = np.zeros((2, ahead + self._depth + depth + 1, len(self._now)), np.float32)
        weights[DEPARTURES, 0] = self._now == series
        for row in range(ahead + self._depth):
            now, earlier = weights[DEPARTURES, row], weights[:, row + 1 :]
            # An innovation is the departure less what own lags predict.
            if (news := weights[INNOVATIONS, row] / self._model.noise).any():
                now += news
                earlier[DEPARTURES, :depth] -= self._own.by_lag * news
            if 0 < row < ahead or (row == 0 and last == "own"):
                earlier[DEPARTURES, :depth] += own.by_lag * now
            for name, part in parts.items():
                if 0 < row < ahead or (row == 0 and last == name):
                    part.add_weights(now, earlier)
        return self.present(weights[DEPARTURES, ahead:])

    def _from_one(self, origin: Ints, steps: int) -> tuple[Paths, Floats]:
        def kept() -> tuple[Paths, Floats] | None:
            latest = self._latest
            fits = latest and latest[0].origins == origin and len(latest[0].by_all) >= steps
            return latest if fits else None

        if latest := kept():
            return latest
        with self._rolling:  # the other blocks of series wait for the first
            if not (latest := kept()):
                (paths,) = self.paths(origin, max(steps, self._context.horizon))
                self._latest = latest = paths, self._recent_errors(origin)
        return latest

    def _recent_errors(self, origins: Ints) -> Floats:
        """Origins x S"""
        rows = range(int(origins[0]) + 1 - hp.RECENT_ERROR_STEPS, int(origins[-1]) + 1)
        past, departures, observed = self.read(rows)
        recent = (origins - rows.start)[:, None] - np.arange(hp.RECENT_ERROR_STEPS)
        by_all, by_own = (
            np.square((departures - predicted) * observed)[recent].mean(1)
            for predicted in (self.predict(past), self._own.predict(past.departures))
        )
        ratios: Floats = by_all / np.maximum(by_own, self._model.noise**2)
        return ratios

    def _since(self, row: int) -> _Rows:
        """From that row or an earlier one."""
        if (known := self._rows) and known.first <= row:
            return known
        first = row - hp.RECENT_ERROR_STEPS  # which are always wanted next
        start = first - self._own_depth
        values, observed = departures_since(self._context, start).since(start)
        if not self._unchanged:
            there = self._now >= 0
            values, observed = values[:, self._now] * there, observed[:, self._now] & there
        by_own = self._own.predict(lagged(values, self._own_depth))
        values, observed = values[self._own_depth :], observed[self._own_depth :]
        innovations = (values - by_own) * observed / self._model.noise
        innovations.clip(-hp.LARGEST_INNOVATION, hp.LARGEST_INNOVATION, out=innovations)
        self._rows = known = _Rows(first, values, innovations, observed)
        return known
