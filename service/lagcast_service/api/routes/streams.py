"""Streams: the list, one stream's status and settings, and its deletion."""

from asyncio import to_thread
from functools import partial
from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response

from lagcast.settings import Settings
from lagcast.store import UnknownStream, UnreadableStore
from lagcast_core.errors import InputError, NotFound
from lagcast_service.api import examples
from lagcast_service.api.access import HAS_READ_KEY
from lagcast_service.api.answers import format_of, table_response
from lagcast_service.api.context import PREFIX, StreamName, statuses_of, streams_of
from lagcast_service.streams.status import Status, Summary

router = APIRouter(prefix=PREFIX, tags=["streams"])


@router.get("", response_model=list[Summary])
async def list_streams(request: Request, response: Response) -> list[Summary] | Response:
    """Every stream, with its size and health.

    As JSON, the header `Lagcast-Access` says whether the caller may `write` or only `read`.
    """
    response.headers["Lagcast-Access"] = "read" if HAS_READ_KEY in request.scope else "write"
    streams, rows = streams_of(request), list[Summary]()
    names, heads = await to_thread(lambda: (streams.store.names(), streams.store.heads()))
    for name in names:
        try:
            head = heads.get(name) or await streams.head(name)
            rows.append(await statuses_of(request).get(name, head))
        except (NotFound, UnknownStream):  # deleted meanwhile
            pass
        except (UnreadableStore, InputError):  # its own status says why
            rows.append(Summary(name=name, state="unreadable"))
    if format_of(request) == "json":
        return rows
    # One column cannot hold both the step numbers and the times of different streams.
    flat = [vars(row) | {"origin": None if row.origin is None else str(row.origin)} for row in rows]
    table = pa.table({name: [row[name] for row in flat] for name in Summary.model_fields})
    return await table_response(request, table)


@router.get("/{stream}")
async def status(request: Request, stream: StreamName) -> Status:
    """The settings in force and which were inferred, the size, the origin and the model's age."""
    return await statuses_of(request).get(stream, await streams_of(request).head(stream))


@router.put("/{stream}", openapi_extra=examples.SETTINGS_BODY)
async def configure(
    request: Request,
    stream: StreamName,
    confirm: Annotated[bool, Query(description="Go ahead even if observations are lost.")] = False,
) -> Status:
    """Change the named settings, creating the stream if need be. `null` restores a default."""
    body = await request.body()
    # Read as JSON whatever the Content-Type, which `curl -d` gets wrong.
    changes = Settings.model_validate_json(body or b"{}").model_dump(
        mode="json", exclude_unset=True
    )
    streams = streams_of(request)
    await streams.change(stream, partial(streams[stream].configure, changes, confirm=confirm))
    return await status(request, stream)


@router.delete("/{stream}", status_code=204, response_class=Response)
async def delete_stream(request: Request, stream: StreamName) -> None:
    """Delete the stream with its observations, settings and model."""
    await streams_of(request).delete(stream)
