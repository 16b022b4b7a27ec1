"""lagcast under the protocol, whole or with a part taken out. It is never told the season."""

from contextlib import nullcontext
from dataclasses import replace
from time import process_time
from unittest.mock import patch

import numpy as np
import pandas as pd

import lagcast
from benchmarks.accuracy.protocol import DECILES
from lagcast.reading import read_locations
from lagcast.stream.replay import replay
from lagcast_core.forecasting import corrected, forecaster
from lagcast_core.forecasting.corrections.blend import SimpleBlend
from lagcast_core.forecasting.corrections.lags.correction import LagRegression
from lagcast_core.forecasting.corrections.network.correction import ResidualNetwork
from lagcast_core.forecasting.effects.effects import Effects
from lagcast_core.window.places import Places

_TOTALLED = 4  # variables at each origin, taken in turn


def _without(kind):
    others = tuple(one for one in corrected.CORRECTIONS if not isinstance(one, kind))
    return patch.object(corrected, "CORRECTIONS", others)


VARIANTS = {
    "lagcast": nullcontext(),
    "prior_alone": patch.multiple(forecaster, LEAST_STEPS=np.inf, LEAST_READINGS=np.inf),
    "no_effects": patch.object(Effects, "fit", lambda _: Effects()),
    "no_lag_regression": _without(LagRegression),
    "no_blend": _without(SimpleBlend),
    "no_network": _without(ResidualNetwork),
    "inputs_withheld": nullcontext(),
}


def backtest(task, variant):
    """The scores and CPU time of forecasting every series at every origin."""
    forecasts, wide, totals, count, predicting, checking = [], [], [], 0, 0.0, 0.0
    began = process_time()
    with VARIANTS[variant]:
        for turn, (at, (origin, scored)) in enumerate(
            zip(_replayed(task), task.cases.items(), strict=True)
        ):
            series = _numbers(task, at.history.ids)
            chosen = pd.Index(series).get_indexer(scored)
            asked = process_time()
            outlook = _without_future_inputs(at) if variant == "inputs_withheld" else at.outlook
            found = outlook.distribution(task.horizon, np.arange(len(series)))
            table = np.dstack([found.mean, found.quantiles([*DECILES, 0.01, 0.99])])[:, chosen]
            count, predicting = count + len(series), predicting + process_time() - asked
            forecasts.append(table[..., :-2])
            wide.append(_held(table[..., -2:], task.outcomes(origin)[:, scored]))
            if variant == "lagcast":
                paused = process_time()
                totals.append(_totals_held(at, task.outcomes(origin)[:, series], turn))
                checking += process_time() - paused
    seconds = process_time() - began - checking
    return task.score(forecasts) | {
        "cover98": np.concatenate(wide).mean(),
        "total80": np.concatenate(totals).mean() if totals else np.nan,
        "cpu_s": seconds,
        "forecasts": count,
        "predict_s": predicting,
    }


def _without_future_inputs(at):
    history = at.history
    past = None if history.inputs is None else history.inputs[: len(history.steps)]
    return forecaster.predict(at.outlook.model.model, replace(history, inputs=past))


def _replayed(task):
    read = lagcast.read(task.table, step=task.step, known_ahead=task.known_ahead)
    settings = read.settings.model_copy(update={"horizon": task.horizon})
    file, origins = task.locations_file, task.times[list(task.cases)]
    places = Places(read_locations(file)) if file.exists() else Places()
    origins = origins if task.step == "1" else origins.as_unit("ns").asi8
    return replay(read.rows, settings, origins.tolist(), places)


def _numbers(task, ids):
    """The task's number for each series of a history."""
    location = task.locations.get_indexer(ids.locations)[ids.location]
    return location * len(task.variables) + task.variables.get_indexer(ids.variables)[ids.variable]


def _held(ends, outcomes):
    return ((ends[..., 0] <= outcomes) & (outcomes <= ends[..., 1]))[np.isfinite(outcomes)]


def _totals_held(at, outcomes, turn):
    """Of each variable's sum over the locations whose outcomes are all known."""
    ids, complete = at.history.ids, np.isfinite(outcomes).all(0)
    variables = np.unique((turn * _TOTALLED + np.arange(_TOTALLED)) % len(ids.variables))
    groups = [np.flatnonzero(complete & (ids.variable == one)) for one in variables]
    if not (groups := [group for group in groups if len(group)]):
        return np.zeros(0, bool)
    horizon = at.usual_horizon
    sums = np.column_stack([outcomes[:, group].sum(1) for group in groups])
    sizes, steps = np.array([len(group) for group in groups]), np.arange(horizon)
    totals = at.outlook.sums(np.hstack(groups), sizes, 1, steps, np.ones(horizon), horizon)
    return _held(totals.quantiles([0.1, 0.9]), sums)
