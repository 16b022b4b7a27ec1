"""The store as the service sees it, the same over every backend."""

import threading
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import msgspec
import pyarrow as pa
from cachetools import TTLCache
from msgspec.structs import replace

from lagcast.kept import Kept
from lagcast.serialising import to_json
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_service.store import deletion, ends, models, past
from lagcast_service.store.appending import Append, Appender
from lagcast_service.store.backend import Backend
from lagcast_service.store.errors import UnknownStream, UnreadableStore, WouldDiscard
from lagcast_service.store.head import FORMAT, Config, Head, ModelInfo
from lagcast_service.store.models import ArrayGroups, Cost
from lagcast_service.store.parts import Selection
from lagcast_service.store.races import retrying
from lagcast_service.store.receipts import Receipt
from lagcast_service.store.snapshot import Snapshot
from lagcast_service.store.sqlite import SqliteBackend
from lagcast_service.store.stream import IDLE_SECONDS, Cache, StoredStream

REDIS_SCHEMES = ("redis", "rediss", "redis+cluster", "rediss+cluster")
WRITERS = 256  # streams whose writer is kept warm

Document = dict[str, Any]


def is_shared(url: str) -> bool:
    """Whether several processes serve this store together, as opposed to a SQLite file."""
    return "://" in url


def open_store(url: str, *, accept_loss: bool = False) -> "Store":
    """`url` is the path of a SQLite file, or a Redis URL."""
    if not is_shared(url):
        return Store(SqliteBackend(Path(url).absolute()))
    if url.partition("://")[0] not in REDIS_SCHEMES:
        schemes = ", ".join(f"{scheme}://" for scheme in REDIS_SCHEMES)
        raise InputError(f"a store is a file or a URL that starts with one of {schemes}")
    from lagcast_service.store.redis import RedisBackend

    return Store(RedisBackend(url, accept_loss=accept_loss))


class Store:
    """Blocking and thread-safe. A method that writes returns once its change is durable."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._cache = Cache()
        self._appenders: TTLCache[str, Appender] = TTLCache(WRITERS, IDLE_SECONDS)
        self._appenders_lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._backend.close()

    def ping(self) -> None:
        self._backend.ping()

    def evict_idle(self) -> None:
        """Free what is cached for streams that have not been used lately."""
        self._cache.expire()
        with self._appenders_lock:
            self._appenders.expire()

    def stream(self, name: str) -> StoredStream:
        return StoredStream(self._backend, self._cache, name)

    def names(self) -> list[str]:
        """Sorted. One that an interrupted import left behind has no head."""
        return self._backend.names()

    def head(self, name: str) -> Head | None:
        try:
            return self.stream(name).head()
        except UnknownStream:
            return None

    def heads(self) -> dict[str, Head]:
        """Of the streams that this release can read."""
        heads = {}
        for name in self.names():
            with suppress(UnknownStream, UnreadableStore):
                heads[name] = self.stream(name).head()
        return heads

    def create(self, name: str) -> Head:
        """The stream's head, after making it if need be."""
        while (head := self.head(name)) is None:
            config = msgspec.json.encode(Config(FORMAT, uuid.uuid4().hex))
            self._backend.commit(name, {"config": None}, {"config": config})
        return head

    def delete(self, name: str) -> bool:
        with self._appenders_lock:
            self._appenders.pop(name, None)
        return self._backend.drop(name)

    def put_settings(
        self,
        name: str,
        settings: Document,
        *,
        events: bool = False,
        cutoff: int | None = None,
        confirm: bool = False,
        if_version: int | None = None,
    ) -> Head | None:
        """Replace the settings, unless their version is not `if_version`.

        `cutoff` is the oldest time that a changed retention keeps.
        """
        stream = self.stream(name)

        def put(head: Head) -> Head | None:
            if if_version not in (None, head.settings_version):
                return None
            if (head.settings, head.events) == (settings, events):
                return head
            if not confirm:
                _refuse_discarding(Snapshot(stream, head), events, cutoff)
            if events != head.events:
                deletion.drop_replaced(stream, head.events)
            config = replace(head.config, settings=settings, events=events)
            config = replace(config, settings_version=head.settings_version + 1)
            stream.commit(head, ["log"] if events != head.events else [], {"config": config})
            return stream.head()

        self.create(name)
        head = retrying(stream, put)
        if head and cutoff is not None:
            self.expire(name, cutoff, head)
        return head and stream.head()

    def places(self, name: str) -> Document:
        return _document(self.stream(name).head_with(["places"])[1][0])

    def update_places(
        self, name: str, change: Callable[[Document], Document], *, stated: bool = False
    ) -> Head:
        """`change` may run more than once. It is `stated` if a user asked for it."""
        stream = self.stream(name)

        def update(head: Head) -> None:
            (before,) = stream.read(["places"])
            after = to_json(change(_document(before)))
            if after != before:
                config = replace(head.config, places_version=head.places_version + 1)
                if stated:
                    config = replace(config, stated_places=config.places_version)
                stream.commit(head, [], {"config": config, "places": after})

        self.create(name)
        retrying(stream, update)
        return stream.head()

    def mark_ends(self, name: str, markers: Observations) -> None:
        ends.add(self.stream(name), markers)

    def append(
        self,
        name: str,
        rows: Observations,
        *,
        key: str | None = None,
        cutoff: int | None = None,
        max_series: int | None = None,
    ) -> Receipt:
        """Store the rows from `cutoff` on, all or none, creating the stream if need be.

        `max_series` counts every series that has stored rows.
        """
        request = Append(rows, key, cutoff, max_series)
        with self._appenders_lock:
            appender = self._appenders.get(name) or Appender(self.stream(name))
            self._appenders[name] = appender
        with suppress(UnknownStream):
            return appender.append(request)
        request.check_series(len(request.series))
        self.create(name)
        return appender.append(request)

    def snapshot(self, name: str, head: Head | None = None) -> Snapshot:
        stream = self.stream(name)
        return Snapshot(stream, head or stream.head())

    def retract(
        self,
        name: str,
        *,
        locations: Collection[str] | None = None,
        variables: Collection[str] | None = None,
        start: int | None = None,
        stop: int | None = None,
    ) -> int:
        """Delete the matching rows with start <= time < stop, and count them."""
        selection = Selection(locations, variables, start, stop)
        ends.remove(self.stream(name), selection)
        return deletion.retract(self.stream(name), selection)

    def expire(self, name: str, cutoff: int, basis: Head) -> int:
        """Delete the rows before `cutoff`, unless its `basis` no longer holds."""
        if next(self.snapshot(name).read(stop=cutoff), None) is None:
            return 0
        return deletion.expire(self.stream(name), cutoff, basis)

    def model(self, name: str) -> tuple[ModelInfo, ArrayGroups] | None:
        return models.load(self.stream(name))

    def publish(
        self,
        name: str,
        fitted: Head,
        model: bytes | None,
        grid: str,
        cost: Cost,
        new: past.NewPast | None = None,
    ) -> bool:
        """Serve the packed model fitted on `fitted` (None: too little data), unless it is stale."""
        return models.publish(self.stream(name), fitted, model, grid, cost, new)

    def past(self, name: str) -> list[Kept]:
        return past.load(self.stream(name))

    def past_table(self, name: str, kept: Kept) -> pa.Table | None:
        """None if it has left the budget since it was listed."""
        from pyarrow.parquet import ParquetFile

        (data,) = self.stream(name).read([past.table_key(kept)])
        return ParquetFile(pa.BufferReader(data)).read(use_threads=False) if data else None

    def discard_model(self, name: str, unusable: ModelInfo) -> None:
        """Drop this model, if it is still the served one, and make a refit due."""
        models.discard(self.stream(name), unusable)

    def record_failure(self, name: str, fitted: Head, error: str, cost: Cost) -> bool:
        """Note that a refit failed. The old model keeps serving."""
        return models.record_failure(self.stream(name), fitted, error, cost)


def _refuse_discarding(stored: Snapshot, events: bool, cutoff: int | None) -> None:
    if cutoff is not None and (count := sum(map(len, stored.read(stop=cutoff)))):
        raise WouldDiscard(f"this would delete {count:,} older observations", field="retention")
    if stored.head.events and not events:
        if count := sum(len(rows) - len(rows.ordered()) for rows in stored.read()):
            raise WouldDiscard(
                f"this would delete {count:,} events that share a time, location and variable",
                field="kind",
            )


def _document(data: bytes | None) -> Document:
    return msgspec.json.decode(data or b"{}", type=Document)
