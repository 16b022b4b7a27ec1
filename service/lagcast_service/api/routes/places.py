"""What is known about locations: their coordinates and attributes, and the edges between them."""

from functools import partial
from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from lagcast.answers.places import attribute_names, edges_table, locations_table
from lagcast.inspection.details import Attached
from lagcast.inspection.preview import DetailsPreview
from lagcast.reading import ReadOptions, read_edges
from lagcast.store.contents import PLACES
from lagcast_core.window.places import Places
from lagcast_service.api import examples
from lagcast_service.api.answers import TABLE, table_response
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, StreamName, large_body, streams_of
from lagcast_service.streams.view import check_answer_size

router = APIRouter(prefix=PREFIX, tags=["places"], route_class=CachedRoute)


class Stored(BaseModel):
    rows: int


@router.put("/{stream}/locations", openapi_extra=examples.table_body(examples.LOCATIONS))
async def put_locations(
    request: Request, stream: StreamName, options: Annotated[ReadOptions, Query()]
) -> Attached:
    """Give locations `latitude, longitude` and any attributes, by the id columns of the table.

    A table of shops describes all of each shop's products. It replaces an earlier table with the
    same id columns, and an empty one removes them all.
    """
    body, content_type = await large_body(request), request.headers.get("content-type")
    streams = streams_of(request)
    attach = partial(streams[stream].set_locations, body, content_type, options)
    return await streams.change(stream, attach)


@router.post("/{stream}/locations/inspect", openapi_extra=examples.table_body(examples.LOCATIONS))
async def inspect_locations(
    request: Request, stream: StreamName, options: Annotated[ReadOptions, Query()]
) -> DetailsPreview:
    """How a locations table would be read, and which locations it would reach. Stores nothing."""
    body, content_type = await large_body(request), request.headers.get("content-type")
    streams = streams_of(request)
    look = partial(streams[stream].preview_locations, body, content_type, options)
    return await streams.change(stream, look)


@router.put("/{stream}/edges", openapi_extra=examples.table_body(examples.EDGES))
async def put_edges(
    request: Request, stream: StreamName, options: Annotated[ReadOptions, Query()]
) -> Stored:
    """Replace the table of `source, target` and, optionally, `weight`."""
    body, content_type = await large_body(request), request.headers.get("content-type")
    streams = streams_of(request)
    served = streams[stream]

    def replace() -> Stored:
        served.set_places(edges=(table := read_edges(body, content_type, options)))
        return Stored(rows=len(table))

    return await streams.change(stream, replace)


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
