"""InfluxDB v2's write route."""

import time
import zlib
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from lagcast.reading import Batch
from lagcast.reading.formats.source import GZIP, gunzip
from lagcast_core.errors import InputError, LimitError
from lagcast_service.agents.line_protocol import Precision, read_lines
from lagcast_service.agents.plain_lines import read_plain_lines
from lagcast_service.agents.readings import Dropped
from lagcast_service.api.agents.storing import SMALL_BYTES, PartlyStored, store_what_fits
from lagcast_service.api.context import large_body, streams_of

router = APIRouter(tags=["integrations"])

EXAMPLE = "weather,station=Dongsi temperature=18.4,humidity=61i 1704067200000000000"


class InfluxError(BaseModel):
    code: str
    message: str


@router.post(
    "/api/v2/write",
    status_code=204,
    responses={status: {"model": InfluxError} for status in (400, 413)},
    openapi_extra={
        "requestBody": {
            "content": {"text/plain": {"schema": {"type": "string"}, "example": EXAMPLE}}
        }
    },
)
async def influx_write(
    request: Request,
    bucket: Annotated[str, Query(description="The stream.", examples=["weather"])],
    precision: Precision = "ns",
) -> Response:
    """Store line protocol. Tags make the location, and `measurement.field` is the variable."""
    streams, body, now = streams_of(request), await large_body(request), time.time_ns()

    def read() -> tuple[Batch, Dropped]:
        if batch := read_plain_lines(text := gunzip(body), precision):
            return batch, Dropped()
        readings = read_lines(text, precision, now)
        return readings.batch(), readings.dropped

    try:
        batch, dropped = await streams.change(bucket, read, small=_is_small(body))
        await store_what_fits(streams, bucket, batch, dropped)
        if dropped.count:
            raise PartlyStored(dropped)
    except InputError as error:
        # On 413 Telegraf sends the batch again in halves.
        status, code = (
            (413, "request too large") if isinstance(error, LimitError) else (400, "invalid")
        )
        return JSONResponse({"code": code, "message": str(error)}, status)
    return Response(status_code=204)


def _is_small(body: bytes) -> bool:
    if len(body) > SMALL_BYTES or not body.startswith(GZIP):
        return len(body) <= SMALL_BYTES
    unpacker = zlib.decompressobj(wbits=31)
    with suppress(zlib.error):
        text = unpacker.decompress(body, SMALL_BYTES)
        return unpacker.eof and not unpacker.unused_data and not text.startswith(GZIP)
    return False


@router.api_route("/ping", methods=["GET", "HEAD"], include_in_schema=False)
async def ping() -> Response:
    """What InfluxDB's clients call to see whether the server is there."""
    return Response(status_code=204)
