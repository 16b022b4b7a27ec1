"""The series as the model sees them."""

from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from lagcast.tables import history_table, id_columns, step_column
from lagcast_core.errors import InputError
from lagcast_service.api import examples
from lagcast_service.api.answers import TABLE, check_answer_size, table_response
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, SeriesQuery, StreamName, streams_of
from lagcast_service.streams.sharing import expect
from lagcast_service.streams.view import View

router = APIRouter(prefix=PREFIX, tags=["observations"], route_class=CachedRoute)


class HistoryQuery(SeriesQuery):
    steps: int = Field(200, ge=1, description="How many of the newest steps.")


class Retired(BaseModel):
    retired: int


@router.get("/{stream}/series", responses=TABLE)
async def series(
    request: Request, stream: StreamName, query: Annotated[SeriesQuery, Query()]
) -> Response:
    """`location, variable, last_time, last_value, live, ended`. Totals count the live ones."""

    def compute(view: View) -> pa.Table:
        chosen, (steps, values) = view.select(query.location, query.variable), view.last_seen
        expect(len(chosen))
        return pa.table(
            {
                **id_columns(view.history, chosen),
                "last_time": step_column(view.grid, steps[chosen]),
                "last_value": values[chosen],
                "live": view.live[chosen],
                "ended": view.ended[chosen],
            }
        )

    return await table_response(request, await streams_of(request).read(stream, compute))


@router.post("/{stream}/retire")
async def retire(
    request: Request,
    stream: StreamName,
    location: Annotated[list[str] | None, Query(openapi_examples=examples.ONE_LOCATION)] = None,
    variable: Annotated[list[str] | None, Query()] = None,
) -> Retired:
    """End these series: they keep their rows, and leave the totals until they report again."""
    if not (location or variable):
        raise InputError("give the location or the variable of the series to retire")
    return Retired(retired=await streams_of(request).retire(stream, location, variable))


@router.get("/{stream}/history", responses=TABLE)
async def history(
    request: Request, stream: StreamName, query: Annotated[HistoryQuery, Query()]
) -> Response:
    """`time, location, variable, value` on the grid, up to the origin; `null` in a gap."""

    def compute(view: View) -> pa.Table:
        chosen, history = view.select(query.location, query.variable), view.history
        steps = min(query.steps, len(history.steps))
        check_answer_size(len(chosen) * steps, 4, history.locations, history.variables)
        return history_table(view.grid, history, chosen, steps)

    return await table_response(request, await streams_of(request).read(stream, compute))
