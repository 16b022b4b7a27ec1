"""Routes for the stream itself, its observations and its places."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal

from lagcast_client import uploads
from lagcast_client.answers import Receipt
from lagcast_client.errors import LagcastError, ResponseError
from lagcast_client.exchange import new_key
from lagcast_client.procedures import Procedure, operation
from lagcast_client.routes.base import (
    IdFilter,
    JsonObject,
    StreamRoutes,
    TableT,
    Time,
    Where,
    as_upload,
    between,
    chosen,
)
from lagcast_client.uploads import Body, Rows

_DOWNLOAD_TYPES = {
    ".csv": "text/csv",
    ".json": "application/json",
    ".parquet": uploads.PARQUET,
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class DataRoutes(StreamRoutes[TableT]):
    @operation
    def status(self) -> Procedure[JsonObject]:
        """Settings in force, size, origin, model age and the last refit error."""
        return self._exchange.json("GET")

    @operation
    def configure(self, /, *, confirm: bool = False, **settings: Any) -> Procedure[JsonObject]:
        """Change the named settings, creating the stream if need be; None restores a default.

        A change that would discard stored data needs `confirm`. Returns the status.
        """
        query = {"confirm": confirm or None}
        return self._exchange.json("PUT", "", query, body=uploads.json_body(settings))

    @operation
    def delete(self) -> Procedure[None]:
        """Delete the stream with its observations, settings and model."""
        yield from self._exchange.send("DELETE")

    @operation
    def observe(
        self,
        /,
        rows: Rows | str | PathLike[str],
        *,
        replace: bool | Literal["all"] = False,
        start: Time = None,
        end: Time = None,
        idempotency_key: str | None = None,
        chunk_cells: int = uploads.CHUNK_CELLS,
        **options: Any,
    ) -> Procedure[Receipt]:
        """Store one row, any iterable of rows, a frame or a file; returns once they are durable.

        Large input goes in chunks, each stored whole or not at all. Repeating a call under the
        same `idempotency_key` stores nothing twice. `options` are the input options.

        With `replace`, the rows go in one request, and take the place of all that is stored for
        their locations, or for "all", from `start` to `end`: by default, from their first step to
        their last. The receipt's `upload` is what `undo` takes.
        """
        options |= as_upload(rows, replace, start, end)
        if self._framing:
            self._framing.note_types(rows)
        if replace or isinstance(rows, str | PathLike):
            return (yield from self._post(uploads.whole(rows), idempotency_key, options))
        key, receipt, sent = idempotency_key or new_key(), Receipt(), 0
        for body, count in uploads.chunks(rows, chunk_cells):
            try:
                query = options | {"upload": receipt.upload}
                receipt += yield from self._post(body, f"{key}:{sent}+{count}", query)
            except LagcastError as error:
                if isinstance(error, ResponseError):
                    error.count_rows_from(sent)
                if sent:
                    error.add_note(f"The first {sent} rows are stored.")
                error.add_note(f"To repeat this call safely, pass idempotency_key={key!r}.")
                raise
            sent += count
        return receipt

    @operation
    def observe_bytes(
        self,
        /,
        content: bytes,
        content_type: str = uploads.ANY_FORMAT,
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Procedure[Receipt]:
        """Store a ready-made body, in any input format, with one request."""
        return self._post(Body(content, content_type), idempotency_key, options)

    @operation
    def inspect(
        self, /, table: Rows | bytes | str | PathLike[str], **options: Any
    ) -> Procedure[JsonObject]:
        """How rows, a frame, a file or its bytes would be read into this stream. Stores nothing.

        The answer's `changes` say what it would do to a stream that has rows. Its `refusal` says
        why storing it would fail, and is None if it would not.
        """
        body = Body(table, uploads.ANY_FORMAT) if isinstance(table, bytes) else uploads.whole(table)
        return self._exchange.json("POST", "/inspect", options, body=body)

    @operation
    def layouts(self) -> Procedure[list[JsonObject]]:
        """The schema of each kind of table that the stream has been sent."""
        return self._exchange.json("GET", "/layouts")

    @operation
    def set_layouts(self, layouts: list[JsonObject]) -> Procedure[None]:
        """Replace them. With an empty list, the next table is read as if it were the first."""
        yield from self._exchange.send("PUT", "/layouts", body=uploads.json_body(layouts))

    def _post(self, body: Body, key: str | None, options: JsonObject) -> Procedure[Receipt]:
        answer = yield from self._exchange.json(
            "POST", "/observations", options, body=body, key=key
        )
        return Receipt.read(answer)

    @operation
    def download_observations(
        self,
        file: str | PathLike[str],
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        start: Time = None,
        end: Time = None,
    ) -> Procedure[None]:
        """Stream the stored rows into a .csv, .xlsx, .json or .parquet file, in bounded memory."""
        accept = _DOWNLOAD_TYPES.get(Path(file).suffix.lower())
        if accept is None:
            raise ValueError(f"{file} must end in one of {', '.join(_DOWNLOAD_TYPES)}")
        query = chosen(location, variable, where) | between(start, end)
        return self._download("/observations", Path(file), query, accept)

    @operation
    def delete_observations(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        start: Time = None,
        end: Time = None,
        everything: bool = False,
    ) -> Procedure[int]:
        """Retract the matching rows and count them. With no filter, `everything` must be set."""
        query = chosen(location, variable, where) | between(start, end)
        answer = yield from self._exchange.json(
            "DELETE", "/observations", {**query, "all": everything or None}
        )
        return int(answer["deleted"])

    @operation
    def retire(
        self, location: IdFilter = None, variable: IdFilter = None, *, where: Where = None
    ) -> Procedure[int]:
        """Take these series out of the totals until they report again, and count them."""
        query = chosen(location, variable, where)
        return int((yield from self._exchange.json("POST", "/retire", query))["retired"])

    @operation
    def set_locations(
        self, /, rows: Rows | str | PathLike[str], **options: Any
    ) -> Procedure[JsonObject]:
        """Give locations `latitude, longitude` and any attributes, by the id columns of the table.

        It replaces an earlier table with those id columns. The answer names unmatched rows.
        """
        return self._exchange.json("PUT", "/locations", options, body=uploads.whole(rows))

    @operation
    def inspect_locations(
        self, /, rows: Rows | str | PathLike[str], **options: Any
    ) -> Procedure[JsonObject]:
        """What `set_locations` would answer, with each column's role. Stores nothing."""
        return self._exchange.json("POST", "/locations/inspect", options, body=uploads.whole(rows))

    @operation
    def set_edges(self, rows: Rows | str | PathLike[str]) -> Procedure[None]:
        """Replace the table of `source, target, weight`."""
        yield from self._exchange.send("PUT", "/edges", body=uploads.whole(rows))
