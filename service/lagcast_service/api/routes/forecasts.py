"""Forecasts: of single series, of totals, and under a scenario."""

from functools import partial
from typing import Annotated, Literal

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, FiniteFloat

from lagcast.limits import MAX_ASSUMPTIONS, MAX_QUANTILES, MAX_SUMMED_CELLS
from lagcast.reading import Batch, read_body
from lagcast.tables import DEFAULT_QUANTILES, forecast_table
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError, LimitError
from lagcast_core.forecasting import Outlook
from lagcast_service.api import examples
from lagcast_service.api.answers import (
    TABLE,
    check_answer_size,
    encoded_response,
    format_of,
    table_response,
)
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, SeriesQuery, StreamName, streams_of
from lagcast_service.streams.documents import settings_in_force
from lagcast_service.streams.learning import layouts_in_force
from lagcast_service.streams.scenarios import assume
from lagcast_service.streams.sharing import expect
from lagcast_service.streams.totals import live_groups, total_table
from lagcast_service.streams.view import View

router = APIRouter(prefix=PREFIX, tags=["forecasts"], route_class=CachedRoute, responses=TABLE)

_OTHER_COLUMNS = 6
_PATHS_COST = 4  # of a cell's sample paths, beside its forecast


class ForecastQuery(SeriesQuery):
    horizon: str | None = Field(
        None, description="The last step ahead: a count, or a duration such as `24h`."
    )
    start: int = Field(1, ge=1, description="The first step ahead.")
    quantile: list[FiniteFloat] = Field(
        [], max_length=MAX_QUANTILES, description="Repeatable: 0.95 adds the column `q95`."
    )
    above: FiniteFloat | None = Field(
        None, description="Adds `p_above`, the chance of a value above this."
    )

    @property
    def levels(self) -> frozenset[float]:
        return frozenset((*DEFAULT_QUANTILES, *self.quantile))

    def last_step(self, view: View) -> int:
        horizon = view.horizon(self.horizon)
        if self.start > horizon:
            raise InputError(f"it is past the horizon of {horizon} steps", field="start")
        return horizon


class TotalQuery(ForecastQuery):
    aggregate: Literal["sum", "mean"] = "sum"
    group_by: str | None = Field(None, description="A location attribute: one total per value.")
    over_steps: bool = Field(False, description="Also add up the steps, giving one row per total.")


@router.get("/{stream}/forecast")
async def forecast(
    request: Request, stream: StreamName, query: Annotated[ForecastQuery, Query()]
) -> Response:
    """`origin, time, location, variable, mean, q10, q50, q90, simple`

    `simple` is true for a series that has no fitted model yet.
    """
    format = format_of(request)

    def compute(view: View) -> pa.Table | bytes:
        horizon, series = query.last_step(view), view.select(query.location, query.variable)
        build = partial(_table, view, view.outlook, query, horizon)
        if len(series) > 1:
            return build(series)
        options = query.start, query.levels, query.above
        return view.pages.encoded(int(series[0]), horizon, options, build, format)

    answer = await streams_of(request).read(stream, compute)
    if isinstance(answer, bytes):
        return encoded_response(answer, format)
    return await table_response(request, answer)


@router.get("/{stream}/total")
async def total(
    request: Request, stream: StreamName, query: Annotated[TotalQuery, Query()]
) -> Response:
    """The sum or mean of each variable over the chosen live locations, with its own quantiles."""

    def compute(view: View) -> pa.Table:
        horizon, series = query.last_step(view), view.select(query.location, query.variable)
        if len(series) * horizon > MAX_SUMMED_CELLS:
            raise LimitError(
                f"{len(series):,} series x {horizon:,} steps are past the limit of "
                f"{MAX_SUMMED_CELLS:,} for totals; ask for fewer at a time"
            )
        expect(len(series) * horizon * _PATHS_COST)
        groups = live_groups(view, series, query.group_by)
        columns = _OTHER_COLUMNS + len(query.levels)
        labels = (label or "" for label, _ in groups)
        check_answer_size(len(groups) * horizon, columns, labels, view.history.variables)
        return total_table(
            view,
            groups,
            query.group_by,
            start=query.start,
            horizon=horizon,
            average=query.aggregate == "mean",
            over_steps=query.over_steps,
            quantiles=query.levels,
            above=query.above,
        )

    return await table_response(request, await streams_of(request).read(stream, compute))


@router.post("/{stream}/scenario", openapi_extra=examples.table_body(examples.ASSUMED))
async def scenario(
    request: Request, stream: StreamName, query: Annotated[ForecastQuery, Query()]
) -> Response:
    """The forecast if the values in the body, all after the origin, came true. Stores nothing."""
    streams, body = streams_of(request), await request.body()
    head, kind = await streams.head(stream), request.headers.get("content-type")
    settings = settings_in_force(head)

    def read() -> Batch:
        layouts = layouts_in_force(streams.store, stream, head)
        return read_body(body, kind, None, settings.zone, False, settings.inputs, layouts)

    assumed = (await streams.compute(stream, read)).observations
    if len(assumed) > MAX_ASSUMPTIONS:
        raise LimitError(f"a scenario may assume at most {MAX_ASSUMPTIONS:,} values")

    def compute(view: View) -> pa.Table:
        horizon, series = query.last_step(view), view.select(query.location, query.variable)
        return _table(view, assume(view, assumed), query, horizon, series)

    return await table_response(request, await streams.study(stream, compute))


def _table(
    view: View, outlook: Outlook, query: ForecastQuery, horizon: int, series: Ints
) -> pa.Table:
    history, levels = view.history, query.levels
    ids = query.location or history.locations, query.variable or history.variables
    check_answer_size(len(series) * horizon, _OTHER_COLUMNS + len(levels), *ids)
    return forecast_table(
        view.grid, history, outlook, horizon, series, levels, query.above, start=query.start
    )
