"""Forecasts: of single series, of totals, and under a scenario."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from lagcast.answers.basis import basis_column
from lagcast.answers.queries import ForecastQuery, TotalQuery
from lagcast.answers.reach import Reach
from lagcast.answers.scenarios import assume
from lagcast.answers.totals import Groups, Totals
from lagcast.answers.view import View
from lagcast.tables import distribution_columns, id_columns
from lagcast_core.arrays import Ints
from lagcast_core.forecasting.moments import blocks
from lagcast_core.observations import Observations

_OTHER_COLUMNS = 7
_BLOCK_CELLS = 1 << 16


def forecast(view: View, query: ForecastQuery) -> pa.Table:
    view = view.with_newcomers()
    series = view.select(query)
    return series_table(Reach.of(view, query), series, query)


def total(view: View, query: TotalQuery) -> pa.Table:
    view = view.with_newcomers()
    groups = Groups.by(view, view.select(query), query.group_by)
    return Totals(Reach.of(view, query), groups, query).table()


def each_or_total(view: View, query: TotalQuery) -> pa.Table:
    """Totals if the query groups the series."""
    return total(view, query) if query.group_by else forecast(view, query)


def scenario(view: View, query: TotalQuery, assumed: Observations) -> pa.Table:
    Reach.of(view, query, may_roll_up=False)  # the prior alone would ignore what is assumed
    return each_or_total(assume(view, assumed), query)


def table_size(
    reach: Reach, series: Ints, query: ForecastQuery
) -> tuple[int, int, Sequence[str], Sequence[str]]:
    """Of a `series_table` that joins no steps: its rows, its columns, and the ids in it."""
    ids = reach.view.ids
    rows, columns = len(series) * reach.horizon, _OTHER_COLUMNS + len(query.levels)
    return rows, columns, query.location or ids.locations, query.variable or ids.variables


def series_table(reach: Reach, series: Ints, query: ForecastQuery) -> pa.Table:
    """Rows go series by series, each in time order."""
    view, horizon, levels, count = reach.view, reach.horizon, query.levels, len(reach.times)
    if query.joins_steps:
        return Totals(reach, Groups.singly(view, series), query).table()
    view.expect_table(*table_size(reach, series, query))
    parts = [
        distribution_columns(
            view.outlook.distribution(horizon, series[block]),
            levels,
            query.above,
            query.below,
            reach.start,
        )
        for block in blocks(len(series), _BLOCK_CELLS // horizon)
    ]
    return pa.table(
        {
            **reach.time_columns(len(series)),
            **id_columns(view.ids, series, count),
            **{name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
            "simple": view.outlook.simple[series].repeat(count),
            "basis": basis_column(view.basis(horizon, series)[reach.start - 1 :].ravel("F")),
            **reach.step_column(len(series) * count),
        }
    )
