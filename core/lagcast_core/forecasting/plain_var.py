"""The paper's plain VAR(K): W is (K P) x P x M on standardised series, forecast by recursion."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, diags_array

from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import LimitError
from lagcast_core.forecasting import prior
from lagcast_core.forecasting.calibration.loss import ReferenceFrame
from lagcast_core.forecasting.calibration.terms import BASELINE, Base
from lagcast_core.forecasting.calibration.weights import Proposals
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import SCORES, Marginals, deviation
from lagcast_core.forecasting.examples import Examples
from lagcast_core.forecasting.linear import LagWeights, Solver, SolverRun, named_factors
from lagcast_core.forecasting.method import Method, Recorded
from lagcast_core.forecasting.moments import blocks, carried_forward, ratio, spaced, standardised
from lagcast_core.forecasting.neighbours import nearby
from lagcast_core.forecasting.outliers import without_outliers
from lagcast_core.forecasting.profiles import Profiles
from lagcast_core.history import History
from lagcast_core.regression import Tucker, lagged, predict_slicewise

_RIDGE = 1e-6  # only keeps the problem well posed
_LIMIT = 50.0  # standard deviations at which a reading or an unstable recursion is held
_MEASURED_STEPS = 24  # ahead, at which its errors are measured
_MOST_CELLS = 2**28  # steps x locations x variables
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class VarOptions:
    lags: int = 3
    rank: int = 8
    mu: float = 0.0  # the Laplacian penalty's weight; it needs coordinates or edges
    sketch_size: int | None = None


@dataclass(frozen=True)
class Standardiser:
    """Puts the fit's S series into a cube of rows x P x M z-scores."""

    shape: tuple[int, ...]
    place: Ints  # each series' `location * M + variable`
    centre: Floats
    spread: Floats

    def scores(self, context: Context, rows: slice) -> Floats:
        """Rows x the context's series; NaN in gaps, and for a series that is new."""
        known = np.where(context.source >= 0, 1, np.nan)
        scores = ratio(
            context.values[rows] - self.centre[context.source], self.spread[context.source]
        )
        clipped: Floats = scores.clip(-_LIMIT, _LIMIT) * known
        return clipped

    def cube(self, context: Context, first: int) -> Floats:
        """From that row on. A gap takes the last reading before it, or the series' mean."""
        known = context.source >= 0
        cube = np.zeros((context.rows - first, self.shape[0] * self.shape[1]), np.float32)
        scores = self.scores(context, slice(first, None))[:, known]
        cube[:, self.place[context.source[known]]] = np.nan_to_num(carried_forward(scores))
        return cube.reshape(-1, *self.shape)


@dataclass(frozen=True)
class Recursion:
    standardiser: Standardiser
    weights: Tucker  # input k * P + p is lag k + 1 of location p
    error: Floats  # steps ahead x S: the standard deviation of past errors
    solver: SolverRun


@dataclass(frozen=True)
class PlainVar(Method):
    """Its intervals are normal, from its in-sample errors. A series that is new gets the prior."""

    settings: VarOptions = field(default_factory=VarOptions)
    fitted: Recursion | None = None

    @property
    def options(self) -> Hashable:
        return self.settings

    def learn(self, context: Context, examples: Examples) -> Self:
        return self.update(context)

    def update(self, context: Context) -> Self:
        options, ids, rows, solver = self.settings, context.ids, context.rows, Solver()
        shape = len(ids.locations), len(ids.variables)
        if rows * shape[0] * shape[1] > _MOST_CELLS:
            raise LimitError(
                f"the plain VAR takes at most {_MOST_CELLS:,} steps x locations x variables"
            )
        place = ids.location.astype(np.int64) * shape[1] + ids.variable
        standardiser = Standardiser(
            shape, place, *standardised(without_outliers(context.values))[1:]
        )
        cube = standardiser.cube(context, 0)
        lags = min(options.lags, rows - 3)  # a cold fit's first stage may have fewer rows
        graph = _laplacian(context.history) if options.mu else None
        weights = solver.solve(
            *lagged(cube, lags),
            options.rank,
            self.fitted.weights if self.fitted else None,
            ridge=_RIDGE * rows,
            mu=options.mu if graph is not None else 0.0,
            laplacian=graph,
            sketch_size=options.sketch_size,
        )
        steps = max(1, min(_MEASURED_STEPS, (rows - lags) // 3))
        count = max(8, min(200, _BLOCK_CELLS // cube[0].size))
        origins = lags - 1 + spaced(rows - steps - lags + 1, count)
        misses = (
            _roll(weights, cube, origins, steps) - cube[origins + np.arange(1, steps + 1)[:, None]]
        )
        error = np.sqrt((misses**2).mean(1)).reshape(steps, -1)[:, place]
        return replace(
            self, fitted=Recursion(standardiser, weights, np.maximum.accumulate(error), solver.run)
        )

    def forecast(self, context: Context, cells: Cells) -> Marginals:
        fitted, before = self._fitted, context.source[cells.series]
        centre, spread = fitted.standardiser.centre[before], fitted.standardiser.spread[before]
        measured = len(fitted.error)
        width = (
            fitted.error[cells.ahead.clip(max=measured) - 1, before]
            * np.maximum(1, cells.ahead / measured) ** 0.25
        )
        baseline, by_lags = centre + np.zeros(width.shape), spread * self._scores(context, cells)
        quantiles = baseline + by_lags + spread * SCORES[:, None, None] * width
        if (unknown := (before < 0) | (spread == 0)).any():
            baseline[:, unknown], quantiles[..., unknown], _ = prior.forecast(
                context, cells.take(unknown)
            )
            by_lags[:, unknown] = 0
        return Marginals(
            baseline + by_lags, quantiles, {BASELINE: baseline, "other_series": by_lags}
        )

    def recorded(self, context: Context, cells: Cells) -> Recorded:
        """It has no terms to weigh, and is its own base."""
        mean, quantiles, _ = marginals = self.forecast(context, cells)
        own, zeros = prior.BaseForecast(mean, quantiles, {}), np.zeros(mean.shape)
        base = Base(own, quantiles, deviation(quantiles), zeros > 0)
        frame = ReferenceFrame(zeros, zeros + 1, zeros > 0, base.median, base.deviation)
        return Recorded(marginals, mean, frame, Proposals.of(base, {}, ()))

    def lag_weights(self, context: Context, series: int, ahead: int) -> list[LagWeights]:
        """Those of one step, whatever the horizon."""
        core, (inputs, outputs, slices) = self._fitted.weights
        location, variable = np.divmod(self._fitted.standardiser.place[context.source], len(slices))
        weights = inputs @ (core @ slices[variable[series]] @ outputs[location[series]])
        sources = (context.source >= 0) & (variable == variable[series])
        return [LagWeights("var", weights.reshape(-1, len(outputs))[:, location] * sources)]

    def units(self, context: Context) -> Floats:
        units: Floats = self._fitted.standardiser.spread[context.source]
        return units

    def steps(self, context: Context, rows: range) -> tuple[Floats, Floats]:
        standardiser = self._fitted.standardiser
        first = max(0, rows.start - self.settings.lags)
        later = _roll(
            self._fitted.weights, standardiser.cube(context, first), np.array(rows) - first, 1
        )
        scores = standardiser.scores(context, slice(rows.start, rows.stop))
        return scores, later.reshape(len(rows), -1)[:, standardiser.place[context.source]]

    def summary(self, context: Context) -> dict[str, Any]:
        solver = self._fitted.solver
        about = {"kind": "var", **asdict(self.settings), "ranks": list(solver.ranks)}
        return about | {"terms": {"var": {"weight": 1.0}}, "square_root": [], "solver": solver}

    def factors(self, profiles: Profiles) -> dict[str, Any]:
        centre, spread = self._fitted.standardiser.centre, self._fitted.standardiser.spread
        more = {"centre": centre, "spread": spread, "square_root": np.zeros(len(centre), bool)}
        return {**named_factors(self._fitted.weights), **more}

    @property
    def _fitted(self) -> Recursion:
        assert self.fitted is not None
        return self.fitted

    def _scores(self, context: Context, cells: Cells) -> Floats:
        """K x N forecasts, as z-scores."""
        standardiser, steps = self._fitted.standardiser, int(cells.ahead.max())
        first = max(0, int(cells.origin.min()) - self.settings.lags - _MEASURED_STEPS)
        cube = context.once(("cube", first), lambda: standardiser.cube(context, first))
        origins, which = np.unique(cells.origin, return_inverse=True)
        place = standardiser.place[context.source[cells.series]]
        scores = np.empty(cells.ahead.shape)
        for block in blocks(len(origins), _BLOCK_CELLS // (steps * cube[0].size)):
            paths = _roll(self._fitted.weights, cube, origins[block] - first, steps)
            these = (which >= block.start) & (which < block.stop)
            at = cells.ahead[:, these] - 1, which[these] - block.start, place[these]
            scores[:, these] = paths.reshape(steps, len(origins[block]), -1)[at]
        return scores


def _roll(weights: Tucker, cube: Floats, origins: Ints, steps: int) -> Floats:
    """Steps x origins x P x M forecasts."""
    lags = cube[(origins[:, None] - np.arange(weights.shape[0] // weights.shape[1])).clip(0)]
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
    elif history.coordinates is not None and (kinds := nearby(history.coordinates)):
        links = kinds["nearest"].matrix()
    else:
        return None
    links = links + links.T
    degree = links.sum(1)
    return csr_array((diags_array(degree) - links) / degree.mean()) if degree.any() else None
