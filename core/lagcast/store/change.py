"""One commit in the making. Nothing of it is stored before `commit`, and then all of it is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Self, TypeVar

import pyarrow as pa
from msgspec.structs import replace

from lagcast.serialising import to_json
from lagcast.store.documents import Document, E, Tables
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream

T = TypeVar("T")


class Change:
    """It shows the stream as of `head`, with what has been changed so far.

    The commit fails with `Superseded` if another has changed the settings or any document since.
    """

    def __init__(self, stream: StoredStream, head: Head) -> None:
        self.stream, self.head, self.config = stream, head, head.config
        self.has_rows = head.rows > 0
        self.values: dict[str, Any] = {}  # by key and encoded; None deletes
        self._documents: dict[str, Any] = {}

    def fork(self) -> Self:
        """A copy, to go on with or to throw away."""
        other = copy(self)
        other.values, other._documents = dict(self.values), dict(self._documents)
        return other

    def get(self, document: Document[T]) -> T:
        if document.name not in self._documents:
            return self.stream.document(self.head, document)
        value: T = self._documents[document.name]
        return value

    def put(self, document: Document[T], value: T) -> None:
        self._documents[document.name] = value
        self.write(document.name, value, document.encode)
        versions = self.config.versions
        self.configure(versions=versions | {document.name: versions.get(document.name, 0) + 1})
        if document.shapes_model:
            version = self.config.places_version + 1
            self.configure(places_version=version, stated_places=version)

    def put_tables(
        self, tables: Tables[E], entries: Sequence[E], new: Mapping[E, pa.Table | bytes]
    ) -> None:
        """Make the list these `entries`. `new` has the tables of those that are not on it yet."""
        if (before := self.get(tables)) == list(entries):
            return
        self.drop({*map(tables.key_of, before)} - {*map(tables.key_of, entries)})
        for entry in entries:
            if entry in new:
                self.write(tables.key_of(entry), new[entry], tables.encode_table)
        self.put(tables, list(entries))

    def put_settings(self, settings: dict[str, Any], *, events: bool) -> None:
        if (settings, events) != (self.config.settings, self.config.events):
            version = self.config.settings_version + 1
            self.configure(settings=settings, events=events, settings_version=version)

    def configure(self, **fields: Any) -> None:
        self.config = replace(self.config, **fields)

    def write(self, key: str, value: T | bytes, encode: Callable[[T], bytes]) -> None:
        self.values[key] = self.stream.encoded(value, encode)

    def write_json(self, key: str, value: object) -> None:
        """Also in memory, where a key that commits are conditional on must hold bytes."""
        self.values[key] = to_json(value)

    def drop(self, keys: Iterable[str]) -> None:
        self.values |= dict.fromkeys(keys)

    def allow_when_full(self) -> None:
        """A full store takes a commit that begins with a deletion, even of a key that it lacks."""
        self.drop(["nothing"])

    def commit(self, *unchanged: str, holding: Mapping[str, bytes] | None = None) -> None:
        """If these keys of the head are `unchanged` too, and those in `holding` hold that."""
        if self.config is not self.head.config or not self.head.exists:
            self.write_json("config", self.config)
        deletions_first = sorted(self.values.items(), key=lambda change: change[1] is not None)
        self.stream.commit(self.head, unchanged, dict(deletions_first), holding)
