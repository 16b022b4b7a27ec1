"""What is known about locations: their coordinates and attributes, and the edges between them."""

from collections.abc import Callable, Sized
from functools import partial
from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from lagcast.answers.places import attribute_names, edges_table, locations_table
from lagcast.reading import ReadOptions, read_edges, read_locations
from lagcast.store.contents import PLACES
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
    return Stored(rows=await _replace(request, stream, "locations", read))


@router.put("/{stream}/edges", openapi_extra=examples.table_body(examples.EDGES))
async def put_edges(
    request: Request, stream: StreamName, options: Annotated[ReadOptions, Query()]
) -> Stored:
    """Replace the table of `source, target` and, optionally, `weight`."""
    body, content_type = await request.body(), request.headers.get("content-type")
    read = partial(read_edges, body, content_type, options)
    return Stored(rows=await _replace(request, stream, "edges", read))


@router.get("/{stream}/locations", responses=TABLE)
async def locations(request: Request, stream: StreamName) -> Response:
    """The locations table, with the attributes that came with observations."""
    served = streams_of(request)[stream]

    def compute() -> pa.Table:
        places = served.all_places()
        check_answer_size(len(places.locations), len(attribute_names(places)))
        return locations_table(places)

    return await table_response(request, await streams_of(request).compute(stream, compute))


@router.get("/{stream}/edges", responses=TABLE)
async def edges(request: Request, stream: StreamName) -> Response:
    """`source, target, weight`"""
    streams = streams_of(request)

    def compute() -> pa.Table:
        return edges_table(Places(edges=streams.store.document(stream, PLACES).get("edges", ())))

    return await table_response(request, await streams.compute(stream, compute))


async def _replace(request: Request, stream: str, part: str, read: Callable[[], Sized]) -> int:
    """Replace the `locations` or the `edges` with what `read` gives, and count its rows."""
    streams = streams_of(request)
    served = streams[stream]

    def replace() -> int:
        served.set_places(**{part: (table := read())})
        return len(table)

    return await streams.change(stream, replace)
