"""The one loop that the server, the library and the backtest run: score, reweight, learn."""

from collections.abc import Callable

import numpy as np

from lagcast_core.forecasting.combining.record import HELD_OUT, LIVE, WARM_UP, Record
from lagcast_core.forecasting.combining.weights import Weights
from lagcast_core.forecasting.context import LEAST_READINGS, Cells, Context
from lagcast_core.forecasting.distribution.outlook import Outlook
from lagcast_core.forecasting.experts.inputs.expert import Inputs
from lagcast_core.forecasting.experts.inputs.features import input_names
from lagcast_core.forecasting.experts.plain_var import PlainVar, VarOptions
from lagcast_core.forecasting.experts.prior.expert import Prior
from lagcast_core.forecasting.experts.protocol import Advice, Lesson
from lagcast_core.forecasting.experts.tensor.expert import Tensor
from lagcast_core.forecasting.model import Model, PlacedModel
from lagcast_core.forecasting.seasons import find_periods
from lagcast_core.history import History

EXPERTS = (Prior(), Inputs(), Tensor())
LEAST_STEPS = 20  # with data; a shorter history has the prior alone
_MANY_READINGS = 1000  # with this many, the series make up for some steps
_REPLAYED_FROM = (0.68, 0.84)  # shares of the history at which a cold fit stops on its way
_REFIT_AFTER = 0.08  # of the history is new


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
        return _step(history, horizon, previous, previous.experts, LIVE)
    early, late = (history.until(filled[int(share * len(filled))]) for share in _REPLAYED_FROM)
    on_the_way(model := _step(early, horizon, None, experts, WARM_UP))
    on_the_way(model := _step(late, horizon, model, model.experts, WARM_UP))
    return _step(history, horizon, model, model.experts, HELD_OUT)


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
    experts: tuple[Prior | Inputs | Tensor | PlainVar, ...],
    source: int,
) -> Model:
    placed = PlacedModel(previous, history)
    plain = isinstance(experts[-1], PlainVar)
    context = Context(history, find_periods(history), horizon, plain)
    trust = {name: weight for expert in experts for name, weight in expert.trust.items()}
    record = placed.record(source) if previous else Record.empty(len(trust))
    weights = (
        Weights.default(trust, len(placed.source)) if plain else record.weights(context, trust)
    )

    def prior(cells: Cells) -> Advice:
        return Prior().advise(context, placed.source, cells, Advice.none(cells))

    lesson = Lesson(context, placed.source, prior, weights.usual)
    refitted = tuple(expert.refit(lesson) for expert in experts)
    run = next(expert.run for expert in refitted if isinstance(expert, Tensor | PlainVar))
    return Model(
        history.ids,
        horizon,
        input_names(history),
        context.periods,
        context.profiles,
        refitted,
        weights,
        record,
        int(history.steps[-1]),
        context.rows,
        int(np.isfinite(history.values).sum()),
        run.after(previous.solver) if previous and source != LIVE else run,
        source == LIVE,
    )
