"""Forecasts: of single series, of totals, and under a scenario."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lagcast.answers.basis import basis_column
from lagcast.answers.groups import for_totals
from lagcast.answers.legs import Leg
from lagcast.answers.peaks import Peaks
from lagcast.answers.queries import ForecastQuery, TotalQuery
from lagcast.answers.reach import Reach
from lagcast.answers.scenarios import assume
from lagcast.answers.sites import with_sites, without_sites
from lagcast.answers.totals import Totals
from lagcast.answers.view import View
from lagcast.tables import distribution_columns, id_columns
from lagcast_core.arrays import Ints
from lagcast_core.forecasting.moments import blocks
from lagcast_core.observations import Observations

_OTHER_COLUMNS = 7
_BLOCK_CELLS = 1 << 16


def forecast(view: View, query: ForecastQuery) -> pa.Table:
    view = view.with_newcomers()
    return with_sites(view, without_sites(view, query) if query.in_totals else query, _of_series)


def _of_series(view: View, query: ForecastQuery) -> pa.Table:
    series = chosen_series(view, query)
    return series_table(Reach.of(view, query), series, query)


def totals_for(query: ForecastQuery) -> type[Totals]:
    return Peaks if query.is_of_peaks else Totals


def chosen_series(view: View, query: ForecastQuery) -> Ints:
    series = view.select(query)
    if not query.in_totals:
        return series
    series = for_totals(view, series)
    return series[view.live[series]]


def total(view: View, query: TotalQuery) -> pa.Table:
    view = view.with_newcomers()
    query = without_sites(view, query)
    return totals_for(query).of_groups(Reach.of(view, query), view.select(query), query).table()


def each_or_total(view: View, query: TotalQuery) -> pa.Table:
    """Totals if the query groups the series."""
    return total(view, query) if query.group_by else forecast(view, query)


def scenario(view: View, query: TotalQuery, assumed: Observations) -> pa.Table:
    return each_or_total(assume(view, assumed), query)


def table_size(
    reach: Reach, series: Ints, query: ForecastQuery
) -> tuple[int, int, Sequence[str], Sequence[str]]:
    """Of a `series_table` that joins no steps: its rows, its columns, and the ids in it."""
    ids = reach.view.ids
    rows, columns = len(series) * len(reach.times), _OTHER_COLUMNS + len(query.levels)
    return rows, columns, query.location or ids.locations, query.variable or ids.variables


def series_table(reach: Reach, series: Ints, query: ForecastQuery) -> pa.Table:
    """Rows go series by series, each in time order."""
    if query.joins_steps:
        return totals_for(query).of_series(reach, series, query).table()
    view, count = reach.view, len(reach.times)
    view.expect_table(*table_size(reach, series, query))
    first, *others = (_leg_columns(view, leg, series, query) for leg in reach.legs)
    columns = {
        name: np.hstack([cells, *(one[name] for one in others)]) if others else cells
        for name, cells in first.items()
    }
    return pa.table(
        {
            **reach.time_columns(len(series)),
            **id_columns(view.ids, series, count),
            **{name: cells.ravel() for name, cells in columns.items()},
            "basis": basis_column(columns["basis"].ravel()),
            **reach.step_column(np.tile(np.arange(count), len(series) * reach.rolled)),
        }
    )


def _leg_columns(view: View, leg: Leg, series: Ints, query: ForecastQuery) -> dict[str, Any]:
    """Each is series x the leg's steps."""
    view, start, horizon = leg.ahead(view)
    parts = [
        distribution_columns(
            view.outlook.distribution(horizon, series[block]),
            query.levels,
            query.above,
            query.below,
            start,
        )
        for block in blocks(len(series), _BLOCK_CELLS // horizon)
    ]
    columns: dict[str, Any] = {
        name: np.concatenate([part[name] for part in parts]).reshape(len(series), -1)
        for name in parts[0]
    }
    columns["simple"] = view.outlook.simple[series, None].repeat(len(leg), 1)
    return columns | {"basis": view.basis(horizon, series)[start - 1 :].T}
