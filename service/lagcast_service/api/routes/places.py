"""What is known about locations: their coordinates and attributes, and the edges between them."""

from functools import partial
from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from lagcast.reading import read_edges, read_locations
from lagcast_core.window.places import Places
from lagcast_service.api import examples
from lagcast_service.api.answers import TABLE, check_answer_size, table_response
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, ReadQuery, StreamName, streams_of
from lagcast_service.streams.documents import places_in_force

router = APIRouter(prefix=PREFIX, tags=["places"], route_class=CachedRoute)

_EDGE = pa.struct({"source": pa.string(), "target": pa.string(), "weight": pa.float64()})


class Stored(BaseModel):
    rows: int


@router.put("/{stream}/locations", openapi_extra=examples.table_body(examples.LOCATIONS))
async def put_locations(
    request: Request, stream: StreamName, options: Annotated[ReadQuery, Query()]
) -> Stored:
    """Replace the table of `location`, optionally `latitude, longitude`, and any attributes."""
    body, content_type = await request.body(), request.headers.get("content-type")
    read = partial(read_locations, body, content_type, options)
    return Stored(rows=await streams_of(request).replace_places(stream, "locations", read))


@router.put("/{stream}/edges", openapi_extra=examples.table_body(examples.EDGES))
async def put_edges(
    request: Request, stream: StreamName, options: Annotated[ReadQuery, Query()]
) -> Stored:
    """Replace the table of `source, target` and, optionally, `weight`."""
    body, content_type = await request.body(), request.headers.get("content-type")
    read = partial(read_edges, body, content_type, options)
    return Stored(rows=await streams_of(request).replace_places(stream, "edges", read))


@router.get("/{stream}/locations", responses=TABLE)
async def locations(request: Request, stream: StreamName) -> Response:
    """The locations table, with the attributes that came with observations."""

    def compute() -> pa.Table:
        rows = _places(request, stream).locations
        names = dict.fromkeys(name for row in rows.values() for name in row if name != "location")
        check_answer_size(len(rows), len(names))
        attributes = {name: [row.get(name) for row in rows.values()] for name in names}
        return pa.table({"location": pa.array(list(rows), pa.string()), **attributes})

    return await table_response(request, await streams_of(request).compute(stream, compute))


@router.get("/{stream}/edges", responses=TABLE)
async def edges(request: Request, stream: StreamName) -> Response:
    """`source, target, weight`"""

    def compute() -> pa.Table:
        return pa.Table.from_struct_array(pa.array(_places(request, stream).edges, _EDGE))

    return await table_response(request, await streams_of(request).compute(stream, compute))


def _places(request: Request, stream: str) -> Places:
    return places_in_force(streams_of(request).store.places(stream))
