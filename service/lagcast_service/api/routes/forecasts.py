"""Forecasts: of single series, of totals, under a scenario, of crossings, and past ones."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response

from lagcast import limits
from lagcast.answers import crossings, forecasts, plans
from lagcast.answers import past as past_forecasts
from lagcast.answers.queries import (
    CrossingQuery,
    PastQuery,
    PlanForecastQuery,
    PlanTotalQuery,
    TotalQuery,
)
from lagcast.answers.reach import Reach
from lagcast.answers.sites import site_names
from lagcast.reading import read_whole
from lagcast.reading.options import DEFAULTS
from lagcast_core.errors import LimitError
from lagcast_core.forecasting.moments import blocks
from lagcast_service.api import examples
from lagcast_service.api.answers import (
    TABLE,
    answer,
    encoded_response,
    format_of,
    recalled,
    streamed_response,
    table_response,
)
from lagcast_service.api.caching import HEAD, CachedRoute
from lagcast_service.api.context import PREFIX, StreamName, streams_of
from lagcast_service.api.routes.models import wait_for_first_model
from lagcast_service.streams.view import ServedView, answer_bytes, check_answer_size

router = APIRouter(prefix=PREFIX, tags=["forecasts"], route_class=CachedRoute, responses=TABLE)

_PART_BYTES = 8 * limits.MIB


@router.get("/{stream}/forecast")
async def forecast(
    request: Request, stream: StreamName, query: Annotated[PlanForecastQuery, Query()]
) -> Response:
    """`origin, time, location, variable, mean, q10, q50, q90, simple, basis`

    `simple` is true for a series that has no fitted model yet, and `basis` says what a row rests
    on. Past 1,000 steps the rows are means over a longer `step`. With `plan`, the rows are those
    of its newest edition, and `original` is the mean before any override. A `location`
    with coordinates and no readings, or a point such as `@52.52,13.4`, is forecast from the others.
    """
    if query.plan:
        return await recalled(request, stream, partial(plans.forecast, query=query))
    streams, paged = streams_of(request), format_of(request) == "json"
    view = streams.current_view(stream, request.scope[HEAD])
    if paged and view and (body := view.pages.cut(view, query)):
        return encoded_response(body, "json")

    def compute(view: ServedView) -> bytes | pa.Table | Iterator[pa.Table]:
        view = view.with_newcomers()
        if site_names(view, query):
            return forecasts.forecast(view, query)
        series, reach = forecasts.chosen_series(view, query), Reach.of(view, query)
        if paged and (body := view.pages.make(reach, query)):
            return body
        size = forecasts.table_size(reach, series, query)
        if query.joins_steps or (held := answer_bytes(*size)) <= limits.MAX_ANSWER_BYTES:
            return forecasts.series_table(reach, series, query)
        check_answer_size(*size, limit=limits.MAX_STREAMED_BYTES)
        if size[0] > limits.MAX_FORECAST_ROWS:
            raise LimitError(
                f"{size[0]:,} rows are past the limit of {limits.MAX_FORECAST_ROWS:,}; "
                "ask for fewer series or steps at a time"
            )
        parts = blocks(len(series), max(1, len(series) * _PART_BYTES // held))
        return (forecasts.series_table(reach, series[part], query) for part in parts)

    found = await streams.read(stream, compute)
    if isinstance(found, bytes):
        return encoded_response(found, "json")
    if isinstance(found, pa.Table):
        return await table_response(request, found)
    # It keeps its view in memory, and counts as the largest table does.
    return streamed_response(request, found, limits.MAX_ANSWER_BYTES)


@router.get("/{stream}/total")
async def total(
    request: Request, stream: StreamName, query: Annotated[PlanTotalQuery, Query()]
) -> Response:
    """The sum or mean of each variable over the chosen live locations, with its own quantiles."""
    if query.plan:
        return await recalled(request, stream, partial(plans.total, query=query))
    return await answer(request, stream, forecasts.total, query)


@router.post("/{stream}/scenario", openapi_extra=examples.table_body(examples.ASSUMED))
async def scenario(
    request: Request, stream: StreamName, query: Annotated[TotalQuery, Query()]
) -> Response:
    """The forecast if the values in the body, all after the origin, came true. Stores nothing.

    With `group_by` it gives totals; `group_by=variable` is that of all locations.
    """
    streams, body = streams_of(request), await request.body()
    await streams.head(stream)
    read = partial(read_whole, body, request.headers.get("content-type"), DEFAULTS)
    assumed = await streams.compute(stream, partial(streams[stream].assumed, read))
    compute = partial(forecasts.scenario, query=query, assumed=assumed)
    return await table_response(request, await streams.study(stream, compute))


@router.get("/{stream}/crossing")
async def crossing(
    request: Request, stream: StreamName, query: Annotated[CrossingQuery, Query()]
) -> Response:
    """Each live series' chance of passing a threshold within the horizon, and when; soonest first.

    `origin, location, variable, last_value, p_crossing, time_q10, time_q50, time_q90, simple,
    basis`. A time is null if it is later than the horizon.
    """
    return await answer(request, stream, crossings.crossing, query)


@router.get("/{stream}/past")
async def past(
    request: Request, stream: StreamName, query: Annotated[PastQuery, Query()]
) -> Response:
    """`origin, time, location, variable, mean, q10, q50, q90, actual, source`

    `source` is `served`; `revised` if inputs then changed at that origin; or `replayed` by a model
    that had seen nothing after the origin. With `plan` they are its editions, beside their
    `original`. `group_by` and `period` add the rows up.
    """
    await wait_for_first_model(request, stream)
    return await recalled(request, stream, partial(past_forecasts.past, query=query))
