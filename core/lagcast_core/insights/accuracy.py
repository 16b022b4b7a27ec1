"""Error, coverage and skill: live from the ledger, and held out from the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.backtest.naive import naive_at
from lagcast_core.forecasting import Model
from lagcast_core.forecasting.plain_var import PlainVar
from lagcast_core.history import History
from lagcast_core.insights.ledger import Ledger
from lagcast_core.insights.records import Forecasts, Sums, add_by, readings, renumbered, take

Key = Literal["location", "variable", "horizon"]


@dataclass(frozen=True)
class Accuracy:
    """One entry for each group. Locations and variables are positions in the history's."""

    keys: dict[Key, Ints]
    count: Ints
    mae: Floats
    rmse: Floats
    coverage: Floats  # of the 80% interval
    skill: Floats  # 1 - mae / seasonal naive's; NaN where that made no error


def sums_by_source(model: Model, ledger: Ledger, history: History) -> dict[str, Sums]:
    """The ledger must be the one that was published with the model."""
    ledger = ledger.advanced(model, history)
    if isinstance(model.parameters, PlainVar):
        return {"live": ledger.live, "held_out": ledger.trial}
    sample = model.parameters.held_out
    ahead = sample.ahead.astype(np.int64)
    misses = np.column_stack([sample.mean, sample.q10, sample.q90, np.zeros(len(ahead))])
    held = Forecasts(sample.series, sample.origin_step + ahead, ahead, misses)
    held = renumbered(held, model.locations, model.variables, history)
    rows = np.searchsorted(history.steps, held.step - held.ahead).clip(max=len(history.steps) - 1)
    held.values[:, -1] = naive_at(history, rows, held.ahead, held.series)
    held.values[:, -1] -= readings(history, held.step, held.series)
    held = take(held, ~np.isnan(held.values[:, -1]))
    return {"live": ledger.live, "held_out": held.scored(np.zeros(len(held.series)))}


def accuracy(sums: Sums, series: Ints, variables: int, by: Sequence[Key]) -> Accuracy:
    """Of the chosen series. Skill is a mean over variables, so that large units do not rule it."""
    sums = take(sums, np.isin(sums.series, series))
    location, variable = np.divmod(sums.series, variables)
    columns = {"location": location, "variable": variable, "horizon": sums.ahead}
    keys, values = add_by([*(columns[key] for key in by), variable], sums.values)
    error, naive = values[:, 1], values[:, 4]
    with np.errstate(invalid="ignore", divide="ignore"):
        skill = np.where(naive > 0, 1 - error / naive, 0)
        keys, values = add_by(keys[:-1], np.column_stack([values, skill, naive > 0]))
        count, error, squared, covered, _, skill, judged = values.T
        return Accuracy(
            dict(zip(by, keys, strict=True)),
            count.astype(np.int64),
            error / count,
            np.sqrt(squared / count),
            covered / count,
            skill / judged,
        )
