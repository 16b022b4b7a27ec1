"""What the routes of a stream share."""

import io
from collections.abc import Iterable, Mapping
from datetime import date
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast
from urllib.parse import quote

from lagcast_client import uploads
from lagcast_client.answers import Table
from lagcast_client.exchange import Exchange, new_key
from lagcast_client.frames import Framing, id_columns_of
from lagcast_client.procedures import Procedure
from lagcast_client.uploads import Rows, is_many

IdFilter = str | int | Iterable[str | int] | None
Where = Mapping[str, Any] | str | Iterable[str] | None
Time = str | int | date | None
Horizon = int | str | None
Levels = float | Iterable[float] | None
JsonObject = dict[str, Any]

if TYPE_CHECKING:
    import typing_extensions

    TableT = typing_extensions.TypeVar("TableT", default=Table)
else:
    TableT = TypeVar("TableT")


class Questions(Generic[TableT]):
    """Most routes need only these three, which `lagcast.Forecaster` has too."""

    def _table(self, path: str, query: JsonObject, body: Rows | None = None) -> Procedure[TableT]:
        raise NotImplementedError

    def _document(self, path: str, query: JsonObject) -> Procedure[JsonObject]:
        raise NotImplementedError

    def _change(
        self,
        method: str,
        path: str,
        query: JsonObject,
        *,
        rows: Rows | str | PathLike[str] | None = None,
        document: JsonObject | None = None,
    ) -> Procedure[JsonObject]:
        """The body is a table of `rows`, or a JSON `document`. No answer gives an empty one."""
        raise NotImplementedError


class StreamRoutes(Questions[TableT]):
    name: str
    _exchange: Exchange
    _framing: Framing | None

    def _table(self, path: str, query: JsonObject, body: Rows | None = None) -> Procedure[TableT]:
        method, sent = ("GET", None) if body is None else ("POST", uploads.whole(body))
        if self._framing is None:
            rows = yield from self._exchange.json(method, path, query, body=sent)
            return cast(TableT, Table(rows))
        answer = yield from self._exchange.send(
            method, path, query, body=sent, accept=uploads.PARQUET
        )
        table = import_module("pyarrow.parquet").read_table(io.BytesIO(answer.content))
        layouts = yield from self._exchange.json("GET", "/layouts")
        return cast(TableT, self._framing.frame(table, id_columns_of(layouts)))

    def _document(self, path: str, query: JsonObject) -> Procedure[JsonObject]:
        return self._exchange.json("GET", path, query)

    def _change(
        self,
        method: str,
        path: str,
        query: JsonObject,
        *,
        rows: Rows | str | PathLike[str] | None = None,
        document: JsonObject | None = None,
    ) -> Procedure[JsonObject]:
        body = None if document is None else uploads.json_body(document)
        body = body if rows is None else uploads.whole(rows)
        answer = yield from self._exchange.send(method, path, query, body=body)
        return dict(answer.json()) if answer.content else {}

    def _download(self, path: str, file: Path, query: JsonObject, accept: str) -> Procedure[None]:
        # A download that breaks off must not pass for the whole.
        partial = file.with_name(f"{file.name}.{new_key()}.part")
        try:
            with partial.open("wb") as sink:
                yield from self._exchange.send("GET", path, query, accept=accept, sink=sink)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)


def chosen(location: IdFilter, variable: IdFilter, where: Where, **more: object) -> JsonObject:
    """The query that selects these series. `more` is the rest of it."""
    if isinstance(where, Mapping):
        lists = {name: each if is_many(each) else [each] for name, each in where.items()}
        conditions = [f"{name}:{value}" for name, values in lists.items() for value in values]
        # An attribute with no values would drop out, and so select everything.
        where = conditions if all(map(len, lists.values())) else []
    return {"location": location, "variable": variable, "where": where, **more}


def segment(name: object) -> str:
    """A name as one part of a path."""
    # These would lead to another route, however they were quoted.
    if "/" in (text := str(name)) or text in ("", ".", ".."):
        raise ValueError(f"{text!r} cannot name a stream, a plan or anything in them")
    return quote(text)


def as_upload(rows: object, replace: bool | str, start: Time, end: Time) -> JsonObject:
    """The query that lists a file under its name, and says which period the rows replace."""
    name = Path(rows).name[:200] if isinstance(rows, str | PathLike) else None
    return {"name": name, "replace": replace or None} | between(start, end)


def between(start: Time, end: Time) -> JsonObject:
    return {"from": start, "to": end}


def ahead(horizon: Horizon, start: Time, end: Time) -> JsonObject:
    """A number as `start` counts steps ahead."""
    counted = isinstance(uploads.plain(start), int)
    return {"horizon": horizon, "start" if counted else "from": start, "to": end}
