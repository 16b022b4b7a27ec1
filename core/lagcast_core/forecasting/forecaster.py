"""The one loop that the server, the library and the backtest run: score, reweight, learn."""

from collections.abc import Callable
from dataclasses import replace
from zlib import crc32

import numpy as np

from lagcast_core.forecasting.combining.record import HELD_OUT, LIVE, WARM_UP, Record
from lagcast_core.forecasting.combining.weights import Weights
from lagcast_core.forecasting.context import LEAST_READINGS, Context
from lagcast_core.forecasting.distribution.outlook import Outlook
from lagcast_core.forecasting.examples import Examples
from lagcast_core.forecasting.experts.habits.expert import Habits
from lagcast_core.forecasting.experts.inputs.expert import Inputs
from lagcast_core.forecasting.experts.inputs.views import input_names
from lagcast_core.forecasting.experts.plain_var import PlainVar, VarOptions
from lagcast_core.forecasting.experts.prior import Prior
from lagcast_core.forecasting.experts.protocol import Example, Lesson
from lagcast_core.forecasting.experts.tensor.expert import Tensor
from lagcast_core.forecasting.model import AnyExpert, Model, PlacedModel, Relearnt, advised
from lagcast_core.forecasting.periods import find_periods
from lagcast_core.history import History

EXPERTS = (Prior(), Inputs(), Tensor(), Habits())
LEAST_STEPS = 20  # with data; a shorter history has the prior alone
_MANY_READINGS = 1000  # with this many, the series make up for some steps
_REPLAYED_FROM = (0.68, 0.84)  # shares of the history at which a cold fit stops on its way
_REFIT_AFTER, _RELEARN_AFTER = 0.08, 0.4  # of the history, or of the series, is new


def fit(
    history: History,
    horizon: int,
    previous: Model | None = None,
    var: VarOptions | None = None,
    on_the_way: Callable[[Model], object] = lambda _: None,
) -> Model | None:
    """A model tuned for steps 1 to `horizon`, or None while the history is too short.

    A cold fit runs the same loop through the history's last part, so it starts with a record.
    `on_the_way` is given the models of those earlier origins.
    """
    per_row = np.isfinite(history.values).sum(1)
    filled = np.flatnonzero(per_row)
    needed = LEAST_STEPS if per_row.sum() < _MANY_READINGS else LEAST_READINGS
    if len(filled) < needed + (var.lags if var else 0):
        return None
    experts = (Prior(), PlainVar(var)) if var else EXPERTS
    if previous and _continues(previous, history, horizon, var, int(per_row.sum())):
        return _step(history, horizon, previous, previous.experts, LIVE, Examples())
    early, late = (history.until(filled[int(share * len(filled))]) for share in _REPLAYED_FROM)
    examples = Examples()
    on_the_way(model := _step(early, horizon, None, experts, WARM_UP, examples))
    on_the_way(model := _reweighted(late, model, examples))
    return _step(history, horizon, model, model.experts, HELD_OUT, examples)


def predict(model: Model | None, history: History) -> Outlook:
    return Outlook(PlacedModel(model, history))


def refit_due(model: Model | None, history: History) -> bool:
    """Whether enough is new to be worth a refit, where there is no clock to set the pace."""
    if model is None or (history.ids.among(model.ids) < 0).mean() > _REFIT_AFTER:
        return True
    return bool(history.steps[-1] - model.origin_step >= _REFIT_AFTER * model.rows)


def _continues(
    model: Model, history: History, horizon: int, var: VarOptions | None, readings: int
) -> bool:
    return (
        (model.horizon, model.inputs) == (horizon, input_names(history))
        and getattr(model.experts[-1], "options", None) == var
        and history.steps[0] <= model.origin_step <= history.steps[-1]
        and readings < 2 * model.readings
    )


def _step(
    history: History,
    horizon: int,
    previous: Model | None,
    experts: tuple[AnyExpert, ...],
    source: int,
    examples: Examples,
) -> Model:
    placed = PlacedModel(previous, history)
    context = Context(history, find_periods(history), horizon, isinstance(experts[-1], PlainVar))
    record, weights = _scored(placed, context, experts, source, examples)
    now = Relearnt(int(history.steps[-1]), context.rows, _places(history))
    kept = previous.relearnt if previous and _still_good(previous, placed, context, now) else None
    refitted: list[AnyExpert] = []
    same = np.arange(len(placed.source))

    def so_far() -> list[Example]:
        return [
            (cells, advised(refitted, context, same, cells, prior))
            for cells, prior in examples.all(context)
        ]

    for expert in experts:
        explaining = any(isinstance(one, Inputs) and one.explaining for one in refitted)
        refitted.append(expert.refit(Lesson(context, placed.source, not kept, so_far, explaining)))
    run = next(expert.run for expert in refitted if isinstance(expert, Tensor | PlainVar))
    return Model(
        history.ids,
        horizon,
        input_names(history),
        context.periods,
        context.profiles,
        tuple(refitted),
        weights,
        record,
        now.step,
        context.rows,
        context.readings,
        kept or now,
        run.after(previous.solver) if previous and source != LIVE else run,
        source == LIVE,
    )


def _reweighted(history: History, model: Model, examples: Examples) -> Model:
    """The same experts at a later origin."""
    placed = PlacedModel(model, history)
    record, weights = _scored(placed, placed.context, model.experts, WARM_UP, examples)
    return replace(model, record=record, weights=weights, origin_step=int(history.steps[-1]))


def _scored(
    placed: PlacedModel,
    context: Context,
    experts: tuple[AnyExpert, ...],
    source: int,
    examples: Examples,
) -> tuple[Record, Weights]:
    trust = {name: weight for expert in experts for name, weight in expert.trust.items()}
    record, recorded = placed.record(source) if placed.model else (Record.empty(len(trust)), [])
    examples.recorded += recorded
    if isinstance(experts[-1], PlainVar):
        return record, Weights.default(trust)
    return record, record.weights(context, trust)


def _still_good(model: Model, placed: PlacedModel, context: Context, now: Relearnt) -> bool:
    """Whether the experts can keep what they do not learn at each refit."""
    then = model.relearnt
    return bool(
        (model.periods, then.places) == (context.periods, now.places)
        and now.step - then.step < _RELEARN_AFTER * then.rows
        and (placed.source < 0).mean() < _RELEARN_AFTER
    )


def _places(history: History) -> int:
    edges = history.edges
    parts = () if edges is None else (edges.indptr, edges.indices, edges.data)
    return crc32(b"".join(x.tobytes() for x in (history.coordinates, *parts) if x is not None))
