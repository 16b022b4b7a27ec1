"""The paper's plain VAR(K): W is (K P) x P x M on standardised series, forecast by recursion."""

from dataclasses import dataclass, replace

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.scaling import Scaling, Traits, learn_scaling
from lagcast_core.forecasting.linear.neighbours import laplacian
from lagcast_core.forecasting.linear.solver_run import SolverLog, SolverRun
from lagcast_core.forecasting.moments import carried_forward, spaced
from lagcast_core.forecasting.uncertainty.marginals import Marginals
from lagcast_core.history import History
from lagcast_core.regression import Tucker, lagged, predict_slicewise

_RIDGE = 1e-6  # only keeps the problem well posed
_LIMIT = 50.0  # standard deviations at which an unstable recursion is held
_MEASURED_STEPS = 24


@dataclass(frozen=True)
class VarOptions:
    lags: int = 3
    rank: int = 8
    mu: float = 0.0  # the Laplacian penalty's weight; it needs coordinates or edges
    sketch_size: int | None = None


@dataclass(frozen=True)
class PlainVar:
    options: VarOptions
    scaling: Scaling
    weights: Tucker  # input k * P + p is lag k + 1 of location p
    error: Floats  # steps ahead x S: the standard deviation of past errors
    run: SolverRun


def fit_plain_var(
    history: History, traits: Traits, options: VarOptions, previous: PlainVar | None
) -> PlainVar:
    rows, _, variables = history.values.shape
    values = history.values.reshape(rows, -1)
    unrooted = replace(traits, rooted=np.zeros(variables, bool))
    scaling = learn_scaling(values, unrooted, np.arange(values.shape[1]) % variables)
    standard = _filled(scaling.standardise(scaling.tame(values))).reshape(history.values.shape)
    graph = laplacian(history) if options.mu else None
    log = SolverLog()
    weights = log.solve(
        *lagged(standard, options.lags, dtype=np.float32),
        options.rank,
        ridge=_RIDGE * rows,
        mu=options.mu if graph is not None else 0.0,
        laplacian=graph,
        start=previous.weights if previous else None,
        sketch_size=options.sketch_size,
    ).weights
    steps = max(1, min(_MEASURED_STEPS, (rows - options.lags) // 3))
    origins = (
        options.lags
        - 1
        + spaced(rows - steps - options.lags + 1, max(8, min(200, 1_000_000 // values.shape[1])))
    )
    paths = _roll(weights, standard[origins[:, None] - np.arange(options.lags)], steps)
    error = np.sqrt(((paths - standard[origins + np.arange(1, steps + 1)[:, None]]) ** 2).mean(1))
    return PlainVar(
        options,
        scaling,
        weights,
        np.maximum.accumulate(error.reshape(steps, -1)),
        log.run(previous is not None),
    )


def for_locations(model: PlainVar, source: Ints) -> PlainVar:
    """`source` is each location's old position, or -1 for a new one, which gets no weights."""
    inputs, outputs, slices = model.weights.factors
    variables, known = len(slices), (source >= 0)[:, None]
    inputs = (inputs.reshape(-1, len(outputs), inputs.shape[1])[:, source] * known).reshape(
        -1, inputs.shape[1]
    )
    series = (source[:, None] * variables + np.arange(variables)).ravel()
    old = model.scaling
    scaling = Scaling(
        old.rooted[series],
        old.centre[series],
        old.spread[series] * (series >= 0),
        old.lowest[series],
        old.highest[series],
    )
    weights = Tucker(model.weights.core, [inputs, outputs[source] * known, slices])
    return replace(model, scaling=scaling, weights=weights, error=model.error[:, series])


class VarForecaster:
    def __init__(self, model: PlainVar, history: History) -> None:
        self._model, self._shape = model, history.values.shape[1:]
        self._values = history.values.reshape(len(history.values), -1)

    def marginals(self, horizon: int, series: Ints) -> Marginals:
        start = self._lags(np.array([len(self._values) - 1]))
        path = _roll(self._model.weights, start, horizon).reshape(horizon, -1)[:, series]
        ahead = np.arange(1, horizon + 1)
        error = self._model.error[:, series]
        beyond = np.maximum(1, ahead / len(error)) ** 0.25
        return self._normal(
            path, error[np.minimum(ahead, len(error)) - 1] * beyond[:, None], series
        )

    def one_step(self, count: int, series: Ints) -> Marginals:
        start = self._lags(np.arange(len(self._values) - count, len(self._values)) - 1)
        path = _roll(self._model.weights, start, 1).reshape(count, -1)[:, series]
        return self._normal(path, self._model.error[:1, series], series)

    def departures(self, rows: Ints, series: Ints) -> Floats:
        scaling = self._model.scaling
        return scaling.standardise(scaling.tame(self._values[np.ix_(rows, series)], series), series)

    def _lags(self, origins: Ints) -> Floats:
        lags = self._model.options.lags
        rows = np.arange(origins[0] - lags - _MEASURED_STEPS, origins[-1] + 1)
        standard = _filled(self.departures(rows.clip(0), np.arange(self._values.shape[1])))
        newest_first: Ints = origins[:, None] - rows[0] - np.arange(lags)
        return standard.reshape(-1, *self._shape)[newest_first]

    def _normal(self, path: Floats, error: Floats, series: Ints) -> Marginals:
        """The recursion mixes a series' own lags with others', so all count as other series."""
        scaling = self._model.scaling
        terms = np.zeros((3, *path.shape))
        terms[0], terms[2] = scaling.centre[series], path * scaling.spread[series]
        return Marginals.normal(terms, error * scaling.spread[series])


def _roll(weights: Tucker, lags: Floats, steps: int) -> Floats:
    """From N x K x P x M lags, newest first, to steps x N x P x M forecasts."""
    path = []
    for _ in range(steps):
        step = predict_slicewise(lags.reshape(len(lags), -1, lags.shape[3]), weights).clip(
            -_LIMIT, _LIMIT
        )
        lags = np.concatenate([step[:, None], lags[:, :-1]], 1)
        path.append(step)
    return np.stack(path)


def _filled(standard: Floats) -> Floats:
    """Gaps take the last reading before them, or the series' mean."""
    return np.nan_to_num(carried_forward(standard)).astype(np.float32)
