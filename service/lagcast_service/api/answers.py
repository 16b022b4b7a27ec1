"""Tables as answers, in the format that `Accept` asks for."""

from asyncio import to_thread
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar

import pyarrow as pa
from fastapi import Request, Response
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from lagcast_core.errors import LimitError
from lagcast_service import limits
from lagcast_service.streams.errors import Overloaded
from lagcast_service.tables import MEDIA_TYPES, Format, encode, encode_chunks

_INLINE_ROWS = 500  # encoded sooner than a thread could be handed them
_WHOLE_ROWS = 20_000
_VARY = {"Vary": "Accept"}
_FORMATS: dict[str, Format] = {media: format for format, media in MEDIA_TYPES.items()} | {
    "application/x-parquet": "parquet",
    "application/parquet": "parquet",
}

TABLE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "A table of flat rows.",
        "content": {
            MEDIA_TYPES["json"]: {"schema": {"type": "array", "items": {"type": "object"}}},
            MEDIA_TYPES["csv"]: {},
            MEDIA_TYPES["parquet"]: {},
        },
    }
}


def check_answer_size(rows: int, columns: int, *ids: Iterable[str]) -> None:
    """Refuse a table before computing it. `ids` are the values of each of its text columns."""
    text = sum(max(map(len, map(str.encode, column)), default=0) for column in ids)
    if rows * (8 * columns + text) > limits.MAX_ANSWER_BYTES:
        raise LimitError(
            f"an answer of {rows:,} rows and {columns} columns is past the limit of "
            f"{limits.MAX_ANSWER_BYTES // limits.MIB} MiB; ask for fewer series or steps at a time"
        )


async def table_response(request: Request, table: pa.Table) -> Response:
    if len(table) > _WHOLE_ROWS:
        return await streamed_response(request, [table])
    format = format_of(request)
    small = len(table) <= _INLINE_ROWS
    body = encode(table, format) if small else await to_thread(encode, table, format)
    return Response(body, headers=_VARY, media_type=MEDIA_TYPES[format])


async def streamed_response(request: Request, tables: Iterable[pa.Table]) -> Response:
    """`tables` is read in a thread, as the client takes the answer. It must give at least one."""
    format = format_of(request)
    return _LongAnswer(encode_chunks(tables, format), MEDIA_TYPES[format])


class _LongAnswer(Response):
    """Each holds a part of its table in memory for as long as its client takes to read it."""

    under_way: ClassVar[set[int]] = set()

    def __init__(self, chunks: Iterator[bytes], media_type: str) -> None:
        super().__init__(media_type=media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if len(self.under_way) >= limits.MAX_LONG_ANSWERS:
            raise Overloaded("the service is sending too many long answers")
        self.under_way.add(id(self))
        try:
            # A failure to begin can still become an error status.
            first = await to_thread(next, self._chunks, b"")
            answer = StreamingResponse(chain([first], self._chunks), 200, _VARY, self.media_type)
            await answer(scope, receive, send)
        finally:
            self.under_way.discard(id(self))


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
