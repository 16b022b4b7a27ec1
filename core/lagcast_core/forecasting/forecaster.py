"""The one loop that the server, the library and the backtest run: score, reweight, learn."""

from collections.abc import Callable
from dataclasses import replace
from zlib import crc32

import numpy as np

from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.calibration.record import HELD_OUT, LIVE, WARM_UP
from lagcast_core.forecasting.context import LEAST_READINGS, Context
from lagcast_core.forecasting.corrected import Corrected
from lagcast_core.forecasting.distribution.outlook import Outlook
from lagcast_core.forecasting.effects.inputs import input_names
from lagcast_core.forecasting.examples import Examples
from lagcast_core.forecasting.method import Method
from lagcast_core.forecasting.model import Learnt, Model, PlacedModel
from lagcast_core.forecasting.periods import Periods, find_periods
from lagcast_core.forecasting.plain_var import PlainVar, VarOptions
from lagcast_core.history import History
from lagcast_core.parallel import both

LEAST_STEPS = 20  # with data; a shorter history has the prior alone
_MANY_READINGS = 1000  # with this many, the series make up for some steps
# A cold fit's two halves run at once. Smaller ones would only take turns at the interpreter, and
# larger ones need the memory.
_SIDE_BY_SIDE_CELLS = 100_000, 50_000_000


def fit(
    history: History,
    horizon: int,
    previous: Model | None = None,
    var: VarOptions | None = None,
    on_the_way: Callable[[Model], object] = lambda _: None,
) -> Model | None:
    """A model for steps 1 to `horizon`, or None while the history is too short.

    A cold fit runs the same loop through the history's last part, so it starts with a record.
    `on_the_way` is given the models of those earlier origins.
    """
    per_row = np.isfinite(history.values).sum(1)
    filled, readings = np.flatnonzero(per_row), int(per_row.sum())
    needed = LEAST_STEPS if readings < _MANY_READINGS else LEAST_READINGS
    if len(filled) < needed + (var.lags if var else 0):
        return None
    if previous and _continues(previous, history, horizon, var, readings):
        placed = PlacedModel(previous, history)
        model = replace(_scored(placed, LIVE), warm=True)
        if _outgrown(previous, placed):
            periods = find_periods(history)
            return _model(*_learn(history, periods, horizon, model.method, Examples()), model)
        return replace(model, method=model.method.update(placed.context), rows=len(history.steps))
    early, late = (history.until(filled[int(share * len(filled))]) for share in hp.REPLAYED_FROM)
    untrained, periods = PlainVar(var) if var else Corrected(), find_periods(early)
    examples = Examples(Context(early, periods, horizon))

    def replay() -> Model:
        on_the_way(model := _model(*_learn(early, periods, horizon, untrained, examples), None))
        on_the_way(model := _scored(PlacedModel(model, late), WARM_UP))
        return _scored(PlacedModel(model, history), HELD_OUT)

    def learn(method: Method) -> tuple[Method, Context]:
        return _learn(history, find_periods(history), horizon, method, examples)

    least, most = _SIDE_BY_SIDE_CELLS
    if least <= history.values.size <= most and not var:  # which goes on from its earlier weights
        scored, learnt = both(replay, lambda: learn(untrained))
    else:
        learnt = learn((scored := replay()).method)
    return _model(*learnt, scored)


def predict(model: Model | None, history: History) -> Outlook:
    return Outlook(PlacedModel(model, history))


def refit_due(model: Model | None, history: History) -> bool:
    """Whether enough is new to be worth a refit, where there is no clock to set the pace."""
    if model is None or (history.ids.among(model.ids) < 0).mean() > hp.REFIT_AFTER:
        return True
    return bool(history.steps[-1] - model.origin_step >= hp.REFIT_AFTER * model.rows)


def _continues(
    model: Model, history: History, horizon: int, var: VarOptions | None, readings: int
) -> bool:
    return (
        (model.horizon, model.inputs, model.method.options) == (horizon, input_names(history), var)
        and history.steps[0] <= model.origin_step <= history.steps[-1]
        and readings < 2 * model.readings
    )


def _outgrown(model: Model, placed: PlacedModel) -> bool:
    """Whether so much has changed that the method should learn afresh."""
    history, learnt = placed.context.history, model.learnt
    return bool(
        history.steps[-1] - learnt.step >= hp.RELEARN_AFTER * learnt.rows
        or learnt.places != _checksum(history)
        or not np.array_equal(placed.source, np.arange(len(model.ids.variable)))
    )


def _scored(placed: PlacedModel, source: int) -> Model:
    """The model at this later origin, with its forecasts since in its record, and reweighted."""
    model, context, record = placed.fitted, placed.context, placed.record(source)
    method = model.method.calibrated(record, context) if record else model.method
    return replace(model, method=method, record=record, origin_step=int(context.history.steps[-1]))


def _learn(
    history: History, periods: Periods, horizon: int, method: Method, examples: Examples
) -> tuple[Method, Context]:
    context = Context(history, periods, horizon)
    return method.learn(context, examples), context


def _model(method: Method, context: Context, scored: Model | None) -> Model:
    """Of a method that has just learnt, weighted by the record of the `scored` model before it."""
    history, record = context.history, scored.record if scored else None
    step = int(history.steps[-1])
    if record and len(record.series):
        record = method.still_telling(record, context)
    return Model(
        history.ids,
        context.horizon,
        input_names(history),
        context.periods,
        context.profiles,
        method.calibrated(record, context) if record else method,
        record,
        step,
        context.rows,
        int(np.count_nonzero(np.isfinite(history.values))),
        Learnt(step, context.rows, _checksum(history)),
        bool(scored and scored.warm),
    )


def _checksum(history: History) -> int:
    edges = history.edges
    parts = () if edges is None else (edges.indptr, edges.indices, edges.data)
    arrays = (history.coordinates, *parts, *history.groups.values())
    return crc32(b"".join(x.tobytes() for x in arrays if x is not None))
