"""Exclusions: times that the model is not to learn from."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from lagcast.answers import exclusions as answers
from lagcast.answers.queries import SeriesQuery
from lagcast.reading import ReadOptions
from lagcast.stream import excluding
from lagcast_service.api import examples
from lagcast_service.api.answers import TABLE, answer
from lagcast_service.api.context import PREFIX, StreamName, streams_of
from lagcast_service.api.routes.places import Stored

router = APIRouter(prefix=PREFIX, tags=["observations"])

_BODY = examples.table_body(examples.EXCLUSIONS)


@router.put("/{stream}/exclusions", openapi_extra=_BODY)
async def put_exclusions(
    request: Request, stream: StreamName, options: Annotated[ReadOptions, Query()]
) -> Stored:
    """Replace the table of `from, to, note`, perhaps with `location`, attributes and `variable`.

    The readings stay, and the model does not learn from them. An empty cell stands for all.
    """
    return await _store(request, stream, options, adding=False)


@router.post("/{stream}/exclusions", openapi_extra=_BODY)
async def add_exclusions(
    request: Request, stream: StreamName, options: Annotated[ReadOptions, Query()]
) -> Stored:
    """Add rows to that table. The answer counts all that it then has."""
    return await _store(request, stream, options, adding=True)


@router.get("/{stream}/exclusions", responses=TABLE)
async def exclusions(
    request: Request, stream: StreamName, query: Annotated[SeriesQuery, Query()]
) -> Response:
    """`id, from, to, location`, any attributes, `variable, note`: those for the chosen series."""
    return await answer(request, stream, answers.exclusions, query)


@router.delete("/{stream}/exclusions/{id}", status_code=204, response_class=Response)
async def delete_exclusion(request: Request, stream: StreamName, id: str) -> None:
    """Remove one, so that the model learns from its readings again."""
    streams = streams_of(request)
    await streams.head(stream)
    await streams.change(stream, partial(excluding.delete_exclusion, streams[stream], id))


async def _store(request: Request, stream: str, options: ReadOptions, *, adding: bool) -> Stored:
    streams, table = (
        streams_of(request),
        (await request.body(), request.headers.get("content-type")),
    )
    await streams.head(stream)
    put = partial(excluding.put_exclusions, streams[stream], *table, options, adding=adding)
    return Stored(**await streams.change(stream, put))
