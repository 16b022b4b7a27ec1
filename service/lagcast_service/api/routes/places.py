"""What is known about locations: their coordinates and attributes, and the edges between them."""

from functools import partial
from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from lagcast.answers.places import attribute_names, edges_table, locations_table, places_in_force
from lagcast.reading import ReadOptions, read_edges, read_locations
from lagcast_core.window.places import Places
from lagcast_service.api import examples
from lagcast_service.api.answers import TABLE, table_response
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, StreamName, streams_of
from lagcast_service.streams.view import check_answer_size

router = APIRouter(prefix=PREFIX, tags=["places"], route_class=CachedRoute)


class Stored(BaseModel):
    rows: int


@router.put("/{stream}/locations", openapi_extra=examples.table_body(examples.LOCATIONS))
async def put_locations(
    request: Request, stream: StreamName, options: Annotated[ReadOptions, Query()]
) -> Stored:
    """Replace the table of `location`, optionally `latitude, longitude`, and any attributes."""
    body, content_type = await request.body(), request.headers.get("content-type")
    read = partial(read_locations, body, content_type, options)
    return Stored(rows=await streams_of(request).replace_places(stream, "locations", read))


@router.put("/{stream}/edges", openapi_extra=examples.table_body(examples.EDGES))
async def put_edges(
    request: Request, stream: StreamName, options: Annotated[ReadOptions, Query()]
) -> Stored:
    """Replace the table of `source, target` and, optionally, `weight`."""
    body, content_type = await request.body(), request.headers.get("content-type")
    read = partial(read_edges, body, content_type, options)
    return Stored(rows=await streams_of(request).replace_places(stream, "edges", read))


@router.get("/{stream}/locations", responses=TABLE)
async def locations(request: Request, stream: StreamName) -> Response:
    """The locations table, with the attributes that came with observations."""

    def compute() -> pa.Table:
        places = _places(request, stream)
        check_answer_size(len(places.locations), len(attribute_names(places)))
        return locations_table(places)

    return await table_response(request, await streams_of(request).compute(stream, compute))


@router.get("/{stream}/edges", responses=TABLE)
async def edges(request: Request, stream: StreamName) -> Response:
    """`source, target, weight`"""

    def compute() -> pa.Table:
        return edges_table(_places(request, stream))

    return await table_response(request, await streams_of(request).compute(stream, compute))


def _places(request: Request, stream: str) -> Places:
    return places_in_force(streams_of(request).store.places(stream))
