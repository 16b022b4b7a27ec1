"""The store as a stream sees it, the same over every backend."""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

from lagcast.store import deletion, ends, erasing, models, past, redating
from lagcast.store.appending import Append, Appender
from lagcast.store.backend import Backend
from lagcast.store.change import Change
from lagcast.store.documents import Document
from lagcast.store.errors import UnknownStream, UnreadableStore, WouldDiscard
from lagcast.store.head import Head, ModelInfo
from lagcast.store.keys import Decoded, StoredStream
from lagcast.store.models import Cost
from lagcast.store.parts import Selection
from lagcast.store.races import retrying
from lagcast.store.receipts import Receipt
from lagcast.store.snapshot import Snapshot
from lagcast.store.upgrades import upgrade
from lagcast.store.uploads import Sending
from lagcast_core.observations import Observations

T = TypeVar("T")


class Store:
    """Blocking and thread-safe. A method that writes returns once its change is durable."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._cache = Decoded()
        self._appenders: WeakValueDictionary[str, Appender] = WeakValueDictionary()
        self._appenders_lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.backend,)

    def close(self) -> None:
        self.backend.close()

    def ping(self) -> None:
        self.backend.ping()

    def stream(self, name: str, *, as_it_is: bool = False) -> StoredStream:
        """Unless it is to stay `as_it_is`, one of an older format is upgraded when it is read."""
        return StoredStream(self.backend, self._cache, name, None if as_it_is else upgrade)

    def names(self) -> list[str]:
        """Sorted. One that an interrupted import left behind has no head."""
        return self.backend.names()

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
            self.change(name, lambda _: None, create=True)
        return head

    def delete(self, name: str) -> bool:
        if existed := self.backend.drop(name):
            self.backend.purge()
        return existed

    def change(self, name: str, edit: Callable[[Change], T], *, create: bool = False) -> T:
        """Commit all that `edit` does, or nothing if it raises. It may run more than once."""
        stream = self.stream(name)

        def attempt(head: Head) -> T:
            result = edit(change := Change(stream, head))
            change.commit()
            return result

        return retrying(stream, attempt, or_new=create)

    def document(self, name: str, document: Document[T], head: Head | None = None) -> T:
        stream = self.stream(name)
        return stream.document(head or stream.head(), document)

    def put_settings(
        self,
        name: str,
        settings: dict[str, Any],
        *,
        events: bool = False,
        cutoff: int | None = None,
        confirm: bool = False,
        if_version: int | None = None,
        zones: tuple[str, str] | None = None,
    ) -> Head | None:
        """Replace the settings, unless their version is not `if_version`.

        `cutoff` is the oldest time that a changed retention keeps. `zones` are the old and the new
        time zone, if that changes.
        """
        stream = self.stream(name)

        def put(head: Head) -> bool:
            if if_version not in (None, head.settings_version):
                return False
            change, other_kind = Change(stream, head), events != head.events
            change.put_settings(settings, events=events)
            if change.config is not head.config and head.rows:
                if not confirm:
                    _refuse_discarding(Snapshot(stream, head), events, cutoff)
                if other_kind:
                    deletion.drop_replaced(stream, head.events)
            if zones:
                redating.note_new_zone(change, *zones)
            change.commit(*(["log"] if other_kind else []))
            return True

        if not retrying(stream, put, or_new=True):
            return None
        if cutoff is not None:
            self.expire(name, cutoff, stream.head())
        return stream.head()

    def mark_ends(self, name: str, markers: Observations) -> None:
        self.change(name, lambda change: ends.add(change, markers))

    def append(
        self,
        name: str,
        rows: Observations,
        *,
        key: str | None = None,
        cutoff: int | None = None,
        max_series: int | None = None,
        also: Callable[[Change, Observations], None] | None = None,
        sending: Sending | None = None,
    ) -> Receipt:
        """Store the rows from `cutoff` on, all or none, creating the stream if need be.

        `max_series` counts every series that has stored rows. `also` is given those rows, and adds
        to their commit; it may run more than once, and refuses the write by raising. With
        `sending` it is listed as an upload, and can be undone.
        """
        with self._appenders_lock:
            appender = self._appenders.get(name) or Appender(self.stream(name))
            self._appenders[name] = appender
        return appender.append(
            Append(appender.stream, rows, key, cutoff, max_series, also, sending)
        )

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
        """Delete the matching rows with start <= time < stop, and all derived from them."""
        return deletion.retract(self.stream(name), Selection(locations, variables, start, stop))

    def expire(self, name: str, cutoff: int, basis: Head) -> int:
        """Delete the rows before `cutoff`, unless its `basis` no longer holds."""
        if next(self.snapshot(name).read(stop=cutoff), None) is None:
            return 0
        return deletion.expire(self.stream(name), cutoff, basis)

    def model(self, name: str) -> tuple[ModelInfo, Any] | None:
        """As it was published."""
        return models.load(self.stream(name))

    def publish(
        self,
        name: str,
        fitted: Head,
        model: Any,
        grid: str,
        cost: Cost,
        new: past.NewPast | None = None,
        cold_origin: int | None = None,
    ) -> bool:
        """Serve the model fitted on `fitted` (None: too little data), unless it is stale."""
        with suppress(UnknownStream):
            erasing.finish(stream := self.stream(name))
            return models.publish(stream, fitted, model, grid, cost, new, cold_origin)
        return False

    def discard_model(self, name: str, unusable: ModelInfo) -> None:
        """Drop this model, if it is still the served one, and make a refit due."""
        models.discard(self.stream(name), unusable)

    def record_failure(self, name: str, fitted: Head, error: str, cost: Cost) -> bool:
        """Note that a refit failed. The old model keeps serving."""
        return models.record_failure(self.stream(name), fitted, error, cost)


def _refuse_discarding(stored: Snapshot, events: bool, cutoff: int | None) -> None:
    advice = "send it again with confirm=true to go ahead"
    if cutoff is not None and (count := sum(map(len, stored.read(stop=cutoff)))):
        cause = f"this would delete {count:,} older observations; {advice}"
        raise WouldDiscard(cause, field="retention")
    if stored.head.events and not events:
        if count := sum(len(rows) - len(rows.ordered()) for rows in stored.read()):
            cause = f"this would delete {count:,} events that share a time, location and variable"
            raise WouldDiscard(f"{cause}; {advice}", field="kind")
