"""Observations: storing them, reading them back, and retracting them."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated

import pyarrow as pa
from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from lagcast.reading import Batch, read_body, read_time
from lagcast.settings import Settings
from lagcast.tables import observations_table
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_service.api import examples
from lagcast_service.api.answers import TABLE, streamed_response
from lagcast_service.api.context import PREFIX, ReadQuery, SeriesQuery, StreamName, streams_of
from lagcast_service.store import Head
from lagcast_service.streams.documents import settings_in_force

router = APIRouter(prefix=PREFIX, tags=["observations"])

_SMALL_BODY_BYTES = 1 << 19
_ROWS_PER_TABLE = 1 << 17
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$")


class RowsQuery(SeriesQuery):
    first: str | None = Field(None, alias="from", description="The earliest time, included.")
    last: str | None = Field(None, alias="to", description="The latest time, included.")

    def times(self, head: Head) -> tuple[int | None, int | None]:
        """As `start <= time < stop`."""
        start, last = _time(self.first, head, "from"), _time(self.last, head, "to")
        if start is not None and last is not None and start > last:
            raise InputError("it is later than 'to'", field="from")
        return start, None if last is None else last + 1


class RetractQuery(RowsQuery):
    model_config = ConfigDict(extra="forbid")  # an ignored filter would delete too much

    all: bool = Field(False, description="Needed to delete without any filter.")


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
    options: Annotated[ReadQuery, Query()],
    idempotency_key: Annotated[
        str | None, Header(description="Any unique text. It makes a retry harmless.")
    ] = None,
) -> Written:
    """Store observations, creating the stream if need be, and answer once they are durable.

    The layout is `time, location, variable, value`; or `time, location` and a column per
    variable; or `time` and a column per location. One bad row refuses the whole request.
    """
    body, content_type = await request.body(), request.headers.get("content-type")

    def read(settings: Settings) -> Batch:
        return read_body(
            body, content_type, options, settings.zone, settings.events, settings.inputs
        )

    small = len(body) <= _SMALL_BODY_BYTES and body.startswith((b"[", b"{"))
    receipt, batch = await streams_of(request).observe(
        stream, read, idempotency_key, small=small, ask_about_events=True
    )
    if receipt.repeated:
        response.headers["Idempotent-Replayed"] = "true"
    return Written(**vars(receipt), unused_columns=batch.unused_columns, notes=batch.notes)


@router.get("/{stream}/observations", responses=TABLE)
async def observations(
    request: Request, stream: StreamName, query: Annotated[RowsQuery, Query()]
) -> Response:
    """The stored rows exactly, in time order: `time, location, variable, value`."""
    streams = streams_of(request)
    head = await streams.head(stream)
    settings, (start, stop) = settings_in_force(head), query.times(head)
    if (floor := await streams.retention_floor(stream, settings)) is not None:
        start = floor if start is None else max(start, floor)

    def tables() -> Iterator[pa.Table]:
        for chunk in streams.store.snapshot(stream, head).read(start, stop):
            keep = chunk.matches(locations=query.location or None, variables=query.variable or None)
            for rows in chunk.take(keep).ordered(keep_repeats=head.events).chunks(_ROWS_PER_TABLE):
                yield observations_table(rows, settings.zone)
        yield observations_table(Observations.empty(head.clock or "utc"), settings.zone)

    return streamed_response(request, tables())


@router.delete("/{stream}/observations")
async def retract(
    request: Request, stream: StreamName, query: Annotated[RetractQuery, Query()]
) -> Deleted:
    """Delete the matching rows. The next refit starts afresh, so that the model forgets them."""
    streams = streams_of(request)
    start, stop = query.times(await streams.head(stream))
    if not (query.location or query.variable or query.all) and start is None and stop is None:
        raise InputError("give location, variable, from or to; or all=true to delete every row")
    delete = partial(
        streams.store.retract,
        stream,
        locations=query.location or None,
        variables=query.variable or None,
        start=start,
        stop=stop,
    )
    return Deleted(deleted=await streams.change(stream, delete))


def _time(text: str | None, head: Head, field: str) -> int | None:
    if text is None:
        return None
    # A `+` that was not escaped in the URL arrives as a space.
    clock, time = read_time(_LOST_PLUS.sub(r"\1+\2", text), settings_in_force(head).zone, field)
    if head.clock not in (None, clock):
        kind = "step numbers" if head.clock == "steps" else "dates"
        raise InputError(f"the stream's times are {kind}", field=field)
    return time
