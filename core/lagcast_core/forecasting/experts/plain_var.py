"""The paper's plain VAR(K): W is (K P) x P x M on standardised series, forecast by recursion."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import LimitError
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import SCORES
from lagcast_core.forecasting.experts.linear import LagWeights, SolverRun, named_factors
from lagcast_core.forecasting.experts.protocol import Advice, Lesson
from lagcast_core.forecasting.experts.tensor.neighbours import as_matrix, nearby
from lagcast_core.forecasting.moments import blocks, carried_forward, spaced
from lagcast_core.history import History
from lagcast_core.regression import Tucker, lagged, predict_slicewise

_RIDGE = 1e-6  # only keeps the problem well posed
_LIMIT = 50.0  # standard deviations at which a reading or an unstable recursion is held
_MEASURED_STEPS = 24
_MOST_CELLS = 2**28  # steps x locations x variables


@dataclass(frozen=True)
class VarOptions:
    lags: int = 3
    rank: int = 8
    mu: float = 0.0  # the Laplacian penalty's weight; it needs coordinates or edges
    sketch_size: int | None = None


@dataclass(frozen=True)
class Recursion:
    weights: Tucker  # input k * P + p is lag k + 1 of location p
    place: Ints  # each series' `location * M + variable`
    error: Floats  # steps ahead x S: the standard deviation of past errors


@dataclass(frozen=True)
class PlainVar:
    """Replaces the advice before it. Its context has profiles without roots or seasons."""

    trust: ClassVar[Mapping[str, float]] = {"var": 1.0}

    options: VarOptions = field(default_factory=VarOptions)
    fit: Recursion | None = None
    run: SolverRun = field(default_factory=SolverRun)

    def refit(self, lesson: Lesson) -> Self:
        context, options, run = lesson.context, self.options, SolverRun()
        ids, rows = context.ids, context.rows
        if rows <= options.lags + 2:
            return replace(self, fit=None)
        shape = len(ids.locations), len(ids.variables)
        if rows * shape[0] * shape[1] > _MOST_CELLS:
            raise LimitError(
                f"the plain VAR takes at most {_MOST_CELLS:,} steps x locations x variables"
            )
        place = ids.location.astype(np.int64) * shape[1] + ids.variable
        standard = _cube(context, 0, place, shape)
        graph = _laplacian(context.history) if options.mu else None
        weights = run.solve(
            *lagged(standard, options.lags),
            options.rank,
            self.fit.weights if self.fit else None,
            ridge=_RIDGE * rows,
            mu=options.mu if graph is not None else 0.0,
            laplacian=graph,
            sketch_size=options.sketch_size,
        )
        steps = max(1, min(_MEASURED_STEPS, (rows - options.lags) // 3))
        count = max(8, min(200, 1_000_000 // standard[0].size))
        origins = options.lags - 1 + spaced(rows - steps - options.lags + 1, count)
        misses = (
            _roll(weights, standard, origins, steps)
            - standard[origins + np.arange(1, steps + 1)[:, None]]
        )
        error = np.sqrt((misses**2).mean(1)).reshape(steps, -1)[:, place]
        return replace(self, fit=Recursion(weights, place, np.maximum.accumulate(error)), run=run)

    def advise(self, context: Context, source: Ints, cells: Cells, advice: Advice) -> Advice:
        if self.fit is None or not len(cells.series):
            return advice
        before, error = source[cells.series], self.fit.error
        centre, spread = (
            context.profiles.centre[cells.series],
            context.profiles.spread[cells.series],
        )
        known = (before >= 0) & (spread > 0)
        beyond = np.maximum(1, cells.ahead / len(error)) ** 0.25
        width = spread * error[cells.ahead.clip(max=len(error)) - 1, before] * beyond
        return replace(
            advice,
            mean=np.where(known, centre, advice.mean),
            knots=np.where(known, centre + SCORES[:, None, None] * width, advice.knots),
            shifts={"var": spread * self.departures(context, source, cells)[0]},
        )

    def departures(self, context: Context, source: Ints, cells: Cells) -> Floats:
        """1 x K x N; nothing for a series that is new."""
        fit = self.fit
        assert fit is not None
        first = max(0, int(cells.origin.min()) - self.options.lags - _MEASURED_STEPS)
        place = np.where(source >= 0, fit.place[source], -1)
        standard = context.once(
            ("cube", first), lambda: _cube(context, first, place, fit.weights.shape[1:])
        )
        origins, which = np.unique(cells.origin, return_inverse=True)
        steps, found = int(cells.ahead.max()), np.zeros(cells.ahead.shape)
        for block in blocks(len(origins), 4_000_000 // (steps * standard[0].size)):
            chosen = (which >= block.start) & (which < block.stop)
            paths = _roll(fit.weights, standard, origins[block] - first, steps).reshape(
                steps, -1, standard[0].size
            )
            found[:, chosen] = paths[
                cells.ahead[:, chosen] - 1, which[chosen] - block.start, place[cells.series[chosen]]
            ]
        departures: Floats = (found * (source[cells.series] >= 0))[None]
        return departures

    @property
    def horizons(self) -> Ints:
        return np.array([1])

    def summary(self) -> dict[str, Any]:
        assert self.fit is not None
        return {"kind": "var", **asdict(self.options), "ranks": list(self.fit.weights.core.shape)}

    def factors(self) -> dict[str, Any]:
        return named_factors(self.fit.weights if self.fit else None)

    def lag_weights(
        self, context: Context, source: Ints, series: int, ahead: int, trust: Mapping[str, float]
    ) -> list[LagWeights]:
        """Those of one step, whatever the horizon."""
        assert self.fit is not None
        core, (inputs, outputs, slices) = self.fit.weights
        location, variable = np.divmod(self.fit.place[source], len(slices))
        sources = np.flatnonzero((source >= 0) & (variable == variable[series]))
        weights = (inputs @ (core @ slices[variable[series]] @ outputs[location[series]])).reshape(
            -1, len(outputs)
        )
        return [
            LagWeights("var", sources, np.arange(len(weights) + 1), weights[:, location[sources]].T)
        ]


def _cube(context: Context, first: int, place: Ints, shape: tuple[int, ...]) -> Floats:
    """Rows x P x M. Gaps take the last reading before them, or the series' mean."""
    series = np.flatnonzero(place >= 0)
    cube = np.zeros((context.rows - first, shape[0] * shape[1]), np.float32)
    departures = context.departures(slice(first, None), series).clip(-_LIMIT, _LIMIT)
    cube[:, place[series]] = np.nan_to_num(carried_forward(departures))
    return cube.reshape(-1, *shape)


def _roll(weights: Tucker, standard: Floats, origins: Ints, steps: int) -> Floats:
    """Steps x origins x P x M forecasts."""
    lags = standard[(origins[:, None] - np.arange(weights.shape[0] // weights.shape[1])).clip(0)]
    path = []
    for _ in range(steps):
        step = predict_slicewise(lags.reshape(len(lags), -1, lags.shape[3]), weights)
        path.append(step.clip(-_LIMIT, _LIMIT))
        lags = np.concatenate([path[-1][:, None], lags[:, :-1]], 1)
    return np.stack(path)


def _laplacian(history: History) -> csr_array | None:
    """Of the edges if there are any, else of the nearest locations; its mean degree is one."""
    if history.edges is not None:
        links = abs(history.edges)
    elif history.coordinates is not None:
        links = as_matrix(nearby(history.coordinates)[0])
    else:
        return None
    links = links + links.T
    degree = links.sum(1)
    return csr_array((diags_array(degree) - links) / degree.mean()) if degree.any() else None
