"""Tables as answers, in the format that `Accept` asks for."""

from asyncio import to_thread
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
from fastapi import Request, Response

from lagcast import limits
from lagcast.answers.queries import QueryT
from lagcast.answers.records import Records
from lagcast.answers.view import View
from lagcast.stream.planning import Planning
from lagcast.tables import MEDIA_TYPES, Format, encode, encode_chunks
from lagcast_service.api.context import streams_of
from lagcast_service.api.long_answers import LongAnswer

_INLINE_BYTES = 10_000  # encoded sooner than a thread could be handed them
_WHOLE_BYTES = 2 * limits.MIB
_VARY = {"Vary": "Accept"}
_FORMATS: dict[str, Format] = {media: format for format, media in MEDIA_TYPES.items()} | {
    "application/x-parquet": "parquet",
    "application/parquet": "parquet",
}

TABLE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "A table of flat rows.",
        "content": {
            **{media: {} for media in MEDIA_TYPES.values()},
            MEDIA_TYPES["json"]: {"schema": {"type": "array", "items": {"type": "object"}}},
        },
    }
}


async def answer(
    request: Request, stream: str, compute: Callable[[View, QueryT], pa.Table], query: QueryT
) -> Response:
    table = await streams_of(request).read(stream, lambda view: compute(view, query))
    return await table_response(request, table)


async def recalled(
    request: Request, stream: str, compute: Callable[[Records], pa.Table]
) -> Response:
    """The answer to a question about past forecasts or plans."""
    streams = streams_of(request)
    recall = partial(Planning(streams[stream]).recall, question=compute)
    return await table_response(request, await streams.study(stream, recall))


async def table_response(request: Request, table: pa.Table) -> Response:
    format = format_of(request)
    # A workbook takes a hundred times as long to write, so even a small one waits its turn.
    if table.nbytes > _WHOLE_BYTES or format == "xlsx":
        return streamed_response(request, [table], table.nbytes)
    small = table.nbytes <= _INLINE_BYTES
    body = encode(table, format) if small else await to_thread(encode, table, format)
    return encoded_response(body, format)


def encoded_response(body: bytes, format: Format) -> Response:
    return Response(body, headers=_VARY, media_type=MEDIA_TYPES[format])


def streamed_response(
    request: Request, tables: Iterable[pa.Table], held_bytes: int = 0
) -> Response:
    """`tables` is read in a thread, as the client takes the answer. It must give at least one."""
    format = format_of(request)
    chunks = encode_chunks((part for table in tables for part in _parts(table)), format)
    return LongAnswer(chunks, held_bytes, MEDIA_TYPES[format], _VARY)


def _parts(table: pa.Table) -> Iterator[pa.Table]:
    rows = max(1, len(table) * _WHOLE_BYTES // max(table.nbytes, 1))
    return (table.slice(start, rows) for start in range(0, max(len(table), 1), rows))


def format_of(request: Request) -> Format:
    return _format_for(request.headers.get("accept", ""))


@lru_cache(maxsize=64)
def _format_for(accept: str) -> Format:
    """The format with the highest `q`, the first among equals; JSON if none is named."""
    best: tuple[float, Format] = 0.0, "json"
    for offer in accept.lower().replace(" ", "").split(","):
        media, *parameters = offer.split(";")
        try:
            quality = next((float(p[2:]) for p in parameters if p.startswith("q=")), 1.0)
        except ValueError:
            continue
        if media in _FORMATS and quality > best[0]:
            best = quality, _FORMATS[media]
    return best[1]
