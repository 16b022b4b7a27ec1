"""Observations: trying them out, storing them, reading them back, and retracting them."""

from asyncio import to_thread
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Body, Header, Query, Request, Response
from pydantic import BaseModel, Field

from lagcast import readout
from lagcast.answers.places import chosen_locations, places_in_force
from lagcast.answers.queries import RetractQuery, RowsQuery
from lagcast.limits import MAX_SERIES
from lagcast.preview import Preview
from lagcast.reading import Batch, ReadOptions, Remembered, Target, read_body
from lagcast.reading.memory import MOST_LAYOUTS
from lagcast.reading.options import DEFAULTS
from lagcast.settings import READING_SETTINGS, Settings
from lagcast.tables import observations_table
from lagcast_core.observations import Observations
from lagcast_core.window.rules import Kind
from lagcast_service.api import examples
from lagcast_service.api.answers import TABLE, streamed_response
from lagcast_service.api.context import PREFIX, StreamName, streams_of
from lagcast_service.store import Head
from lagcast_service.streams.documents import Document, settings_in_force
from lagcast_service.streams.learning import (
    change_layouts,
    labels_in_force,
    layouts_in_force,
    learn_layout,
)
from lagcast_service.streams.streams import Streams
from lagcast_service.streams.writing import change_settings

router = APIRouter(prefix=PREFIX, tags=["observations"])

_SMALL_BODY_BYTES = 1 << 19
_ROWS_PER_TABLE = 1 << 17
_LAYOUTS_EXAMPLE = {
    "requestBody": {
        "content": {
            "application/json": {
                "example": [
                    {"time_column": ["day"], "location_column": ["branch"], "date_order": "dmy"}
                ]
            }
        }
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

    def stated(self) -> Document:
        return {name: value for name in READING_SETTINGS if (value := getattr(self, name))}

    def settings(self, in_force: Settings, head: Head | None) -> Settings:
        return in_force.for_reading(self.stated(), has_rows=bool(head and head.rows))


class Written(BaseModel):
    accepted: int = Field(description="Values stored, including those that replaced a reading.")
    replaced: int
    too_old: int = Field(description="Values not stored, being past the stream's `retention`.")
    unused_columns: tuple[str, ...]
    notes: tuple[str, ...]


class Deleted(BaseModel):
    deleted: int


@router.post("/{stream}/observations", openapi_extra=examples.table_body(examples.OBSERVATIONS))
async def observe(
    request: Request,
    response: Response,
    stream: StreamName,
    query: Annotated[TableQuery, Query()],
    idempotency_key: Annotated[
        str | None, Header(description="Any unique text. It makes a retry harmless.")
    ] = None,
) -> Written:
    """Store observations, creating the stream if need be, and answer once they are durable.

    The layout is `time, location, variable, value`; or `time, location` and a column per
    variable; or `time` and a column per location. One bad row refuses the whole request.
    """
    body, content_type = await request.body(), request.headers.get("content-type")
    streams = streams_of(request)
    store, head = streams.store, await streams.find(stream)
    afterwards: list[Callable[[], None]] = []

    def read(in_force: Settings) -> Batch:
        settings, layouts = query.settings(in_force, head), layouts_in_force(store, stream, head)
        target = Target.of(settings, layouts, labels_in_force(store, stream, head))
        batch = read_body(body, content_type, query.options(), **vars(target))
        if query.stated() and not (head and head.rows):
            change_settings(store, stream, query.stated(), floor=None, confirm=False)
        learn = partial(learn_layout, store, stream, head, layouts, batch)
        # Before the rows, lest they be stored without it; but a refusal must leave no stream.
        rows = batch.observations
        if len(rows.locations) * len(rows.variables) <= MAX_SERIES:
            learn()
        else:
            afterwards.append(learn)
        return batch

    small = len(body) <= _SMALL_BODY_BYTES and body.startswith((b"[", b"{"))
    receipt, batch = await streams.observe(stream, read, idempotency_key, small=small)
    for work in afterwards:
        await streams.change(stream, work)
    if receipt.repeated:
        response.headers["Idempotent-Replayed"] = "true"
    return Written(**vars(receipt), unused_columns=batch.unused_columns, notes=batch.notes)


@router.post("/{stream}/inspect", openapi_extra=examples.table_body(examples.OBSERVATIONS))
async def inspect(
    request: Request, stream: StreamName, query: Annotated[TableQuery, Query()]
) -> Preview:
    """How a table would be read into the stream, which need not exist. Stores nothing."""
    body, content_type = await request.body(), request.headers.get("content-type")
    streams = streams_of(request)
    head = await streams.find(stream)
    settings = query.settings(settings_in_force(head), head)

    def look() -> Preview:
        layouts = layouts_in_force(streams.store, stream, head)
        return readout.inspect(body, query.options(), settings, layouts, content_type)

    return await streams.change(stream, look)


@router.get("/{stream}/layouts", response_model_exclude_defaults=True)
async def layouts(request: Request, stream: StreamName) -> Sequence[Remembered] | None:
    """How each kind of table was first read, and so later ones are. Null: by their names alone."""
    streams = streams_of(request)
    return await to_thread(layouts_in_force, streams.store, stream, await streams.head(stream))


@router.put(
    "/{stream}/layouts", status_code=204, response_class=Response, openapi_extra=_LAYOUTS_EXAMPLE
)
async def put_layouts(
    request: Request,
    stream: StreamName,
    layouts: Annotated[list[Remembered], Body(max_length=MOST_LAYOUTS)],
) -> None:
    """Replace them. After an empty list, the next table is read as if it were the first."""
    streams = streams_of(request)
    await streams.head(stream)
    await streams.change(stream, partial(change_layouts, streams.store, stream, lambda _: layouts))


@router.get("/{stream}/observations", responses=TABLE)
async def observations(
    request: Request, stream: StreamName, query: Annotated[RowsQuery, Query()]
) -> Response:
    """The stored rows exactly, in time order: `time, location, variable, value`."""
    streams = streams_of(request)
    head = await streams.head(stream)
    settings, locations = settings_in_force(head), await _locations(streams, stream, query)
    start, stop = query.times(head.clock, settings.zone)
    if (floor := await streams.retention_floor(stream, settings)) is not None:
        start = floor if start is None else max(start, floor)

    def tables() -> Iterator[pa.Table]:
        labels = labels_in_force(streams.store, stream, head)
        for chunk in streams.store.snapshot(stream, head).read(start, stop):
            keep = chunk.matches(locations=locations, variables=query.variable or None)
            for rows in chunk.take(keep).ordered(keep_repeats=head.events).chunks(_ROWS_PER_TABLE):
                yield observations_table(rows, settings.zone, labels)
        yield observations_table(Observations.empty(head.clock or "utc"), settings.zone, labels)

    return streamed_response(request, tables())


@router.delete("/{stream}/observations")
async def retract(
    request: Request, stream: StreamName, query: Annotated[RetractQuery, Query()]
) -> Deleted:
    """Delete the matching rows. The next refit starts afresh, so that the model forgets them."""
    streams = streams_of(request)
    head = await streams.head(stream)
    start, stop = query.times(head.clock, settings_in_force(head).zone)
    query.check()
    delete = partial(
        streams.store.retract,
        stream,
        locations=await _locations(streams, stream, query),
        variables=query.variable or None,
        start=start,
        stop=stop,
    )
    return Deleted(deleted=await streams.change(stream, delete))


async def _locations(streams: Streams, stream: str, query: RowsQuery) -> Collection[str] | None:
    if not query.where:
        return query.location or None
    places = await streams.compute(stream, lambda: places_in_force(streams.store.places(stream)))
    return await streams.compute(
        stream, partial(chosen_locations, places, query.location, query.where)
    )
