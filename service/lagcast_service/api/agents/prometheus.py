"""Prometheus remote write."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from lagcast.reading import Batch
from lagcast_core.errors import InputError, LimitError
from lagcast_service.agents.prometheus import read_remote_write
from lagcast_service.agents.readings import Dropped
from lagcast_service.agents.remote_write import unpacked_size
from lagcast_service.api.agents.storing import SMALL_BYTES, PartlyStored, store_what_fits
from lagcast_service.api.context import PREFIX, StreamName, streams_of
from lagcast_service.api.problems import problem

router = APIRouter(prefix=PREFIX, tags=["integrations"])

BODY = {"application/x-protobuf": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "/{stream}/prometheus",
    status_code=204,
    openapi_extra={"requestBody": {"content": BODY}},
)
async def remote_write(request: Request, stream: StreamName) -> Response:
    """Prometheus remote write 1.0. Labels make the location; counters are stored as rates."""
    if "io.prometheus.write.v2" in request.headers.get("content-type", ""):
        return problem(415, "send remote write 1.0: protobuf_message: prometheus.WriteRequest")
    streams, body = streams_of(request), await request.body()

    def read() -> tuple[Batch, Dropped, Callable[[], None]]:
        served.check_write(served.head_or_new(), "utc")
        readings, conclude = read_remote_write(body, streams.store, stream)
        return readings.batch(), readings.dropped, conclude

    try:
        served = streams[stream]
        small = unpacked_size(body) <= SMALL_BYTES
        batch, dropped, conclude = await streams.change(stream, read, small=small)
        await store_what_fits(streams, stream, batch, dropped)
        await streams.change(stream, conclude, small=small)
        if dropped.count:
            raise PartlyStored(dropped)
    except InputError as error:
        return problem(413 if isinstance(error, LimitError) else 400, str(error), field=error.field)
    return Response(status_code=204)
