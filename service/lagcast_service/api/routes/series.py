"""The series as the model sees them."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from lagcast.answers import series as answers
from lagcast.answers.history import history as history_answer
from lagcast.answers.queries import HistoryQuery, SeriesQuery
from lagcast_service.api.answers import TABLE, answer
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, StreamName, streams_of

router = APIRouter(prefix=PREFIX, tags=["observations"], route_class=CachedRoute)


class Retired(BaseModel):
    retired: int


@router.get("/{stream}/series", responses=TABLE)
async def series(
    request: Request, stream: StreamName, query: Annotated[SeriesQuery, Query()]
) -> Response:
    """`location, variable, last_time, last_value, live, ended, subtotal`

    Totals count the live ones, except a `subtotal`, which is the sum of others.
    """
    return await answer(request, stream, answers.series, query)


@router.post("/{stream}/retire")
async def retire(
    request: Request, stream: StreamName, query: Annotated[SeriesQuery, Query()]
) -> Retired:
    """End these series: they keep their rows, and leave the totals until they report again."""
    streams = streams_of(request)
    await streams.head(stream)
    return Retired(retired=await streams.change(stream, partial(streams[stream].retire, query)))


@router.get("/{stream}/history", responses=TABLE)
async def history(
    request: Request, stream: StreamName, query: Annotated[HistoryQuery, Query()]
) -> Response:
    """`time, location, variable, value` on the grid, up to the origin; `null` in a gap.

    With `fill`, a gap has an estimate and is marked `filled`; `mean, q10, q90` are added too.
    """
    return await answer(request, stream, history_answer, query)
