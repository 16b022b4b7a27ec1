"""Error, coverage and skill, from the model's record of forward forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.backtest.naive import naive_at
from lagcast_core.forecasting import HELD_OUT, LIVE, PlacedModel
from lagcast_core.history import Ids

Key = Literal["location", "variable", "horizon"]


class Scored(NamedTuple):
    """N forecasts whose outcome has come."""

    series: Ints
    ahead: Ints
    terms: Floats  # N x 5: one, absolute error, squared error, covered, naive's absolute error


@dataclass(frozen=True)
class Accuracy:
    """One entry for each group. Locations and variables are positions in the history's."""

    keys: dict[Key, Ints]
    count: Ints
    mae: Floats
    rmse: Floats
    coverage: Floats  # of the 80% interval
    skill: Floats  # 1 - mae / seasonal naive's; NaN where that made no error


def scored_by_source(model: PlacedModel) -> dict[str, Scored]:
    record, history = model.record(LIVE), model.context.history
    if record is None:
        nothing = Scored(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 5)))
        return {"live": nothing, "held_out": nothing}
    outcome, (mean, low, high) = record.outcomes(model.context), record.served
    origins = np.searchsorted(history.steps, record.origin_step).clip(max=len(history.steps) - 1)
    error = np.abs(mean - outcome)
    naive = np.abs(naive_at(history, origins, record.ahead, record.series) - outcome)
    with np.errstate(over="ignore"):
        terms = np.column_stack(
            [np.ones(len(error)), error, error**2, (low <= outcome) & (outcome <= high), naive]
        )
    chosen = {
        name: (record.source == source) & ~np.isnan(naive)
        for name, source in (("live", LIVE), ("held_out", HELD_OUT))
    }
    return {
        name: Scored(record.series[at], record.ahead[at], terms[at]) for name, at in chosen.items()
    }


def accuracy(scored: Scored, series: Ints, ids: Ids, by: Sequence[Key]) -> Accuracy:
    """Of the chosen series. Skill is a mean over variables, so that large units do not rule it."""
    chosen = np.isin(scored.series, series)
    series, ahead, terms = Scored._make(column[chosen] for column in scored)
    columns = {"location": ids.location[series], "variable": ids.variable[series], "horizon": ahead}
    keys, values = _add_by([*(columns[key] for key in by), columns["variable"]], terms)
    error, naive = values[:, 1], values[:, 4]
    with np.errstate(invalid="ignore", divide="ignore"):
        skill = np.where(naive > 0, 1 - error / naive, 0)
        keys, values = _add_by(keys[:-1], np.column_stack([values, skill, naive > 0]))
        count, error, squared, covered, _, skill, judged = values.T
        return Accuracy(
            dict(zip(by, keys, strict=True)),
            count.astype(np.int64),
            error / count,
            np.sqrt(squared / count),
            covered / count,
            skill / judged,
        )


def _add_by(keys: list[Ints], values: Floats) -> tuple[list[Ints], Floats]:
    """The distinct rows of the key columns, rising, and the sum of `values` for each."""
    if not len(values):
        return keys, values
    order = np.lexsort(keys[::-1])
    ordered = np.stack(keys)[:, order]
    starts = np.flatnonzero(np.append(True, np.diff(ordered).any(0)))
    return list(ordered[:, starts]), np.add.reduceat(values[order], starts)
