"""The past on the stream's grid: the readings, and on request estimates where there are none."""

import numpy as np
import pyarrow as pa

from lagcast.answers.queries import HistoryQuery
from lagcast.answers.sites import site_names, with_sites
from lagcast.answers.view import View
from lagcast.tables import id_columns, number_column, step_column
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError, NotFound

_USUAL_STEPS = 200
_ESTIMATED = "value", "mean", "q10", "q90"


def history(view: View, query: HistoryQuery) -> pa.Table:
    if query.fill:
        return with_sites(view, query, _table)
    for name in site_names(view, query):
        raise NotFound(f"{name!r} has no readings; fill=true estimates them", field="location")
    return _table(view, query)


def _table(view: View, query: HistoryQuery) -> pa.Table:
    series, steps, held = view.select(query), _steps(view, query), view.history.steps
    view.expect_table(len(series) * len(steps), 8 if query.fill else 4, *view.ids[:2])
    start, stop = (int(steps[0]), int(steps[-1]) + 1) if len(steps) else (0, 0)
    rows = slice(*held.searchsorted([start, stop]))
    values = np.full((len(_ESTIMATED) if query.fill else 1, len(series), len(steps)), np.nan)
    values[..., steps.searchsorted(held[rows])] = view.past(rows, series, with_codes=False).T
    filled = np.zeros(values.shape[1:], bool)
    for part in view.estimates(series, start, stop, margins=True) if query.fill else ():
        column, row = series.searchsorted(part.series), steps.searchsorted(part.step)
        values[:, column, row] = part.median, part.mean, part.q10, part.q90
        filled[column, row] = True
    return pa.table(
        {
            "time": step_column(view.grid, steps).take(np.tile(np.arange(len(steps)), len(series))),
            **id_columns(view.ids, series, len(steps)),
            **{name: number_column(x.ravel()) for name, x in zip(_ESTIMATED, values, strict=False)},
            **({"filled": filled.ravel()} if query.fill else {}),
        }
    )


def _steps(view: View, query: HistoryQuery) -> Ints:
    """The window cuts a long outage of the whole stream short. Filling it takes all its steps."""
    grid, steps = view.grid, view.history.steps
    start, stop = query.times(grid.clock, grid.timezone)
    if start is not None and query.steps:
        raise InputError("give either steps or from", field="from")
    if query.fill and steps[-1] - steps[0] >= len(steps):
        steps = np.union1d(steps, np.arange(view.gaps.first_step, view.origin + 1))
    if stop is not None:
        steps = steps[: steps.searchsorted(grid.first_from(np.array(stop)))]
    if start is None:
        return steps[-min(query.steps or _USUAL_STEPS, len(steps) + 1) :]
    return steps[steps.searchsorted(grid.first_from(np.array(start))) :]
