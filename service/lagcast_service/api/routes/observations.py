"""Observations: trying them out, storing them, reading them back, and retracting them."""

from asyncio import to_thread
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, Field, TypeAdapter

from lagcast.answers.queries import RetractQuery, RowsQuery
from lagcast.inspection.preview import Preview
from lagcast.reading import ReadOptions, Schema, read_whole
from lagcast.reading.options import DEFAULTS
from lagcast.reading.schema import MOST_SCHEMAS
from lagcast.settings import READING_SETTINGS
from lagcast.store.undoing import Undone
from lagcast.stream.uploading import UploadOptions
from lagcast_core.window.rules import Kind
from lagcast_service.api import examples
from lagcast_service.api.answers import TABLE, streamed_response, table_response
from lagcast_service.api.context import PREFIX, StreamName, large_body, streams_of

router = APIRouter(prefix=PREFIX, tags=["observations"])

_SMALL_BODY_BYTES = 1 << 19
_SCHEMAS: TypeAdapter[list[Schema]] = TypeAdapter(
    Annotated[list[Schema], Field(max_length=MOST_SCHEMAS)]
)
_LAYOUTS_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {
                "schema": {
                    "type": "array",
                    "items": {"$ref": "#/components/schemas/Schema"},
                    "maxItems": MOST_SCHEMAS,
                },
                "example": [
                    {"time_column": ["day"], "location_column": ["branch"], "date_order": "dmy"}
                ],
            }
        },
    }
}


class TableQuery(ReadOptions):
    """Besides the input options, the settings that reading needs, for a stream without rows."""

    kind: Kind | None = Field(None, description="Sets the setting, on a stream without rows.")
    timezone: str | None = Field(None, description="Likewise.")
    known_ahead: list[str] = Field([], description="Likewise. Repeatable.")

    def options(self) -> ReadOptions:
        given = self.model_fields_set & ReadOptions.model_fields.keys()
        return DEFAULTS.model_copy(update={name: getattr(self, name) for name in given})

    def stated(self) -> dict[str, Any]:
        return {name: value for name in READING_SETTINGS if (value := getattr(self, name))}


class WriteQuery(UploadOptions, TableQuery):
    pass


class Written(BaseModel):
    accepted: int = Field(description="Values stored, including those that replaced a reading.")
    replaced: int
    too_old: int = Field(description="Values not stored, being past the stream's `retention`.")
    new_series: int
    upload: int | None = Field(description="The id by which it can be undone.")
    unused_columns: tuple[str, ...]
    notes: tuple[str, ...] = Field(
        description="On how the table was read, and on new names or times that do not fit."
    )


class Deleted(BaseModel):
    deleted: int


@router.post("/{stream}/observations", openapi_extra=examples.table_body(examples.OBSERVATIONS))
async def observe(
    request: Request,
    response: Response,
    stream: StreamName,
    query: Annotated[WriteQuery, Query()],
    idempotency_key: Annotated[
        str | None, Header(description="Any unique text. It makes a retry harmless.")
    ] = None,
) -> Written:
    """Store observations, creating the stream if need be, and answer once they are durable.

    The layout is `time, location, variable, value`; or `time, location` and a column per
    variable; or `time` and a column per location. One bad row refuses the whole request.
    """
    body, content_type = await large_body(request), request.headers.get("content-type")
    streams = streams_of(request)
    read = partial(read_whole, body, content_type, query.options())
    write = partial(streams[stream].write, read, query.stated(), idempotency_key, upload=query)
    small = len(body) <= _SMALL_BODY_BYTES and body.startswith((b"[", b"{")) and not query.replace
    receipt, batch = await streams.change(stream, write, small=small)
    if receipt.repeated:
        response.headers["Idempotent-Replayed"] = "true"
    return Written(**vars(receipt), unused_columns=batch.unused_columns, notes=batch.notes)


@router.post("/{stream}/inspect", openapi_extra=examples.table_body(examples.OBSERVATIONS))
async def inspect(
    request: Request, stream: StreamName, query: Annotated[TableQuery, Query()]
) -> Preview:
    """How a table would be read, and what it would change. The stream need not exist.

    Nothing is stored.
    """
    body, content_type = await large_body(request), request.headers.get("content-type")
    streams = streams_of(request)
    look = partial(streams[stream].preview, body, content_type, query.options(), query.stated())
    return await streams.change(stream, look)


@router.get("/{stream}/uploads", responses=TABLE)
async def uploads(request: Request, stream: StreamName) -> Response:
    """`id, name, made_at, from, to, accepted, replaced, new_series`: those that can be undone."""
    streams = streams_of(request)
    await streams.head(stream)
    return await table_response(request, await to_thread(streams[stream].uploads))


@router.delete("/{stream}/uploads/{id}")
async def undo(request: Request, stream: StreamName, id: int) -> Undone:
    """Delete an upload's rows and the series that it made, and bring back what it replaced."""
    streams = streams_of(request)
    await streams.head(stream)
    return await streams.change(stream, partial(streams[stream].undo, id))


@router.get("/{stream}/layouts", response_model_exclude_defaults=True)
async def layouts(request: Request, stream: StreamName) -> Sequence[Schema]:
    """The schema of each kind of table: how the first was read, and so later ones are."""
    streams = streams_of(request)
    await streams.head(stream)
    return (await to_thread(streams[stream].intake)).schemas


@router.put(
    "/{stream}/layouts", status_code=204, response_class=Response, openapi_extra=_LAYOUTS_BODY
)
async def put_layouts(request: Request, stream: StreamName) -> None:
    """Replace them. After an empty list, the next table is read as if it were the first."""
    streams = streams_of(request)
    await streams.head(stream)
    # Unlike FastAPI's own way, this refuses a lone surrogate, and stops at the first one too many.
    schemas = _SCHEMAS.validate_json(await request.body())
    await streams.change(stream, partial(streams[stream].set_layouts, schemas))


@router.get("/{stream}/observations", responses=TABLE)
async def observations(
    request: Request, stream: StreamName, query: Annotated[RowsQuery, Query()]
) -> Response:
    """The stored rows exactly, in time order: `time, location, variable, value`."""
    streams = streams_of(request)
    await streams.head(stream)
    return streamed_response(request, await to_thread(streams[stream].observations, query))


@router.delete("/{stream}/observations")
async def retract(
    request: Request, stream: StreamName, query: Annotated[RetractQuery, Query()]
) -> Deleted:
    """Delete the matching rows, and the forecasts, attributes and model derived from them."""
    streams = streams_of(request)
    await streams.head(stream)
    return Deleted(deleted=await streams.change(stream, partial(streams[stream].retract, query)))
