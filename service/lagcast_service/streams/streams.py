"""The streams as the routes see them. Blocking work is handed to threads here."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import TTLCache

from lagcast import limits
from lagcast.reading import Batch
from lagcast.settings import Settings
from lagcast_core.errors import InputError, LimitError
from lagcast_core.observations import Observations
from lagcast_core.window.collisions import check_not_events
from lagcast_core.window.source import MemorySource
from lagcast_core.window.window import Window
from lagcast_service.store import Head, Receipt, Store, TooManySeries
from lagcast_service.streams import writing
from lagcast_service.streams.documents import (
    settings_in_force,
)
from lagcast_service.streams.errors import NotFound
from lagcast_service.streams.heads import Heads
from lagcast_service.streams.learning import AttributeLearner, learn_timezone
from lagcast_service.streams.replica import served_rules
from lagcast_service.streams.serving import ServingReplica
from lagcast_service.streams.view import View

T = TypeVar("T")

_NAME = re.compile(limits.STREAM_NAME_PATTERN)


class Streams:
    def __init__(
        self, store: Store, *, remote: bool, idle_seconds: float, memory_bytes: int
    ) -> None:
        self.store = store
        self.replicas: TTLCache[str, tuple[ServingReplica, int]] = TTLCache(
            memory_bytes, idle_seconds, getsizeof=lambda kept: min(kept[1], memory_bytes)
        )
        self._heads = Heads(store, remote=remote)
        self._attributes = AttributeLearner(store)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._readers = ThreadPoolExecutor(4, "read")
        self._slow_readers = ThreadPoolExecutor(2, "slow-read")
        # Small writes mostly wait for the disk, together. Any other may take much memory.
        self._small_writers = ThreadPoolExecutor(16, "small-write")
        self._writers = ThreadPoolExecutor(2, "write")

    def find(self, name: str) -> asyncio.Future[Head | None]:
        if not _NAME.fullmatch(name):
            raise InputError(
                "a name is up to 128 letters, digits, '_', '.' and '-', and starts with a letter, "
                "a digit or '_'",
                field="stream",
            )
        return self._heads.get(name)

    async def head(self, name: str) -> Head:
        if head := await self.find(name):
            return head
        raise NotFound(f"there is no stream {name!r}; posting observations creates it")

    async def read(self, name: str, work: Callable[[View], T]) -> T:
        """Run `work` in a thread, on a view that stands still until it returns."""
        return await self.inspect(name, lambda replica: work(replica.view))

    async def study(self, name: str, work: Callable[[View], T]) -> T:
        """As `read`, for slow work that forecasts should not wait for. The stream may move on."""
        view = await self.inspect(name, lambda replica: replica.view)
        return await _run(self._slow_readers, partial(work, view))

    async def inspect(self, name: str, work: Callable[[ServingReplica], T]) -> T:
        """Run `work` in a thread, alone with a replica of everything acknowledged so far."""
        if name not in self.replicas:
            await self.head(name)
        # Waiting here rather than in the pool keeps a slow stream to one of its threads.
        async with self._turns.setdefault(name, asyncio.Lock()):
            replica, size = self.replicas.pop(name, (ServingReplica(self.store, name), 0))

            def lend() -> T:
                nonlocal size
                replica.refresh()
                size = replica.size
                return work(replica)

            try:
                return await _run(self._readers, lend)
            finally:
                if size:
                    self.replicas[name] = replica, size

    async def observe(
        self,
        name: str,
        read: Callable[[Settings], Batch],
        idempotency_key: str | None = None,
        *,
        small: bool = False,
        ask_about_events: bool = False,
        on_dropped: Callable[[str, int], None] | None = None,
    ) -> tuple[Receipt, Batch]:
        """The one write path. `read` runs in a thread; its rows are durable when this returns.

        Series that do not fit refuse the whole, unless `on_dropped` takes the cause and the count.
        """
        head = await self.find(name)
        settings = settings_in_force(head)
        cutoff = await self.retention_floor(name, settings)
        lane = self._small_writers if small else self._writers

        @cache
        def checked() -> Batch:
            if head is None:
                writing.check_room_for_a_stream(self.store)
            batch = read(settings)
            rows = batch.observations
            if len(rows) and not (head and head.rows):
                settings.rules().check_clock(rows.clock)
                if ask_about_events and settings.kind is None:
                    check_not_events(rows)
            return batch

        def write(batch: Batch, max_series: int | None) -> tuple[Receipt, Batch]:
            rows = batch.observations
            receipt = self.store.append(
                name, rows, key=idempotency_key, cutoff=cutoff, max_series=max_series
            )
            if len(rows):
                learn_timezone(self.store, name, head, batch)
            self._attributes.learn(name, head, batch.attributes)
            return receipt, batch

        with suppress(TooManySeries):
            return await _run(lane, lambda: write(checked(), limits.MAX_SERIES))
        # The store counts every series there ever was. Only the window knows which have stopped.
        batch = checked()
        if head:
            fits = await self.inspect(name, lambda r: r.window.has_room_for(batch.observations))
        else:
            empty = Window(served_rules(settings), MemorySource(Observations.empty()))
            fits = await _run(lane, partial(empty.has_room_for, batch.observations))
        if left_out := len(fits) - int(fits.sum()):
            cause = (
                f"the stream would pass its limit of {limits.MAX_SERIES:,} series that still "
                "report; retire some, or use several streams"
            )
            if on_dropped is None:
                raise LimitError(cause)
            on_dropped(cause, left_out)
        return await _run(lane, lambda: write(writing.only(batch, fits), None))

    async def retire(
        self, name: str, locations: list[str] | None, variables: list[str] | None
    ) -> int:
        """End the series of these ids, and count them."""

        def markers(replica: ServingReplica) -> Observations:
            replica.view.select(locations, variables)
            return replica.window.end_markers(locations, variables)

        ends = await self.inspect(name, markers)
        await self.change(name, partial(self.store.mark_ends, name, ends))
        return len(ends)

    async def retention_floor(self, name: str, settings: Settings) -> int | None:
        if settings.retention is None:
            return None
        return await self.inspect(name, lambda replica: replica.window.retention_floor())

    async def change(self, name: str, work: Callable[[], T]) -> T:
        """Run other work that may take much memory: reading a body, or changing the store."""
        await self.find(name)
        return await _run(self._writers, work)

    async def replace_places(self, name: str, part: str, read: Callable[[], Any]) -> int:
        """Replace the `locations` or the `edges` with what `read` gives, and count its rows."""

        def replace() -> int:
            table = read()
            if self.store.head(name) is None:
                writing.check_room_for_a_stream(self.store)
            self.store.update_places(name, lambda document: document | {part: table}, stated=True)
            return len(table)

        return await self.change(name, replace)

    async def delete(self, name: str) -> None:
        await self.head(name)
        await self.change(name, partial(self.store.delete, name))
        self.replicas.pop(name, None)

    async def evict_idle_forever(self) -> None:
        while True:
            await asyncio.sleep(min(self.replicas.ttl, 10))
            self.replicas.expire()
            self.store.evict_idle()


def _run(pool: ThreadPoolExecutor, work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(pool, work)
