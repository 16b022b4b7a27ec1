"""The streams as the routes see them. Blocking work is handed to threads here."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

from cachetools import TTLCache

from lagcast import limits
from lagcast.answers.queries import SeriesQuery
from lagcast.answers.series import end_markers
from lagcast.reading import Batch
from lagcast.settings import Settings
from lagcast_core.cancellation import cancelled_by
from lagcast_core.errors import InputError, LimitError, NotFound
from lagcast_core.observations import Observations
from lagcast_core.window.source import MemorySource
from lagcast_core.window.window import Window
from lagcast_service.store import Head, Receipt, Store, TooManySeries
from lagcast_service.streams import writing
from lagcast_service.streams.documents import settings_in_force
from lagcast_service.streams.heads import Heads
from lagcast_service.streams.learning import AttributeLearner, learn_labels, learn_timezone
from lagcast_service.streams.memory import release_freed
from lagcast_service.streams.replica import served_rules
from lagcast_service.streams.serving import ServingReplica
from lagcast_service.streams.sharing import Lane, TooHeavy
from lagcast_service.streams.view import ServedView

T = TypeVar("T")

_NAME = re.compile(limits.STREAM_NAME_PATTERN)


class Streams:
    def __init__(
        self, store: Store, *, remote: bool, idle_seconds: float, memory_bytes: int
    ) -> None:
        self.store = store
        self.replicas: TTLCache[str, tuple[ServingReplica, int]] = TTLCache(
            memory_bytes,
            idle_seconds,
            # One that does not fit is kept all the same, and a small one must not drive it out.
            getsizeof=lambda kept: kept[1] if kept[1] <= memory_bytes else memory_bytes * 3 // 4,
        )
        self._heads = Heads(store, remote=remote)
        self._attributes = AttributeLearner(store)
        # A replica has one user at a time, so only what is quick runs beside it.
        self._readers = Lane("read", 8, 1, cells=2_000)
        self._longer_readers = Lane("longer-read", 4, 2, cells=250_000)
        self._heavy_readers = Lane("heavy-read", 3, 2)
        # Small writes mostly wait for the disk, together. Any other may take much memory.
        self._small_writers = Lane("small-write", 32, 16)
        self._writers = Lane("write", 2, 1)

    def find(self, name: str) -> asyncio.Future[Head | None]:
        return self._heads.get(_checked(name))

    async def head(self, name: str) -> Head:
        if head := await self.find(name):
            return head
        raise _not_found(name)

    def current_view(self, name: str, head: Head) -> ServedView | None:
        """The view at this head, if it is in memory. Nothing slow may be asked of it here."""
        if (kept := self.replicas.get(name)) is None:
            return None
        self.replicas[name] = kept  # it is not idle
        return kept[0].view_at(head)

    async def read(self, name: str, work: Callable[[ServedView], T]) -> T:
        """Run `work` in a thread, in the lane for the size that it says to `expect`."""
        try:
            return await self.inspect(name, lambda replica: work(replica.view))
        except TooHeavy as heavy:
            cells = heavy.cells
        if cells <= self._longer_readers.cells:
            with suppress(TooHeavy):
                return await self._off_the_replica(self._longer_readers, name, work)
        return await self.study(name, work)

    async def study(self, name: str, work: Callable[[ServedView], T]) -> T:
        """As `read`, for work that may be slow at any size."""
        return await self._off_the_replica(self._heavy_readers, name, work)

    async def compute(self, name: str, work: Callable[[], T]) -> T:
        """Run a read that needs no window."""
        return await self._heavy_readers.run(name, work)

    async def _off_the_replica(self, lane: Lane, name: str, work: Callable[[ServedView], T]) -> T:
        """The stream may move on meanwhile. Waiting for a turn keeps no old view in memory."""
        async with lane.turns[name]:
            view = await self.inspect(name, lambda replica: replica.view)
            return await lane.run_in_turn(partial(work, view))

    async def inspect(self, name: str, work: Callable[[ServingReplica], T]) -> T:
        """Run `work` in a thread, alone with a replica of everything acknowledged so far."""
        if name not in self.replicas:
            await self.head(name)
        async with self._readers.turns[name]:
            replica, size = self.replicas.get(name) or (ServingReplica(self.store, name), 0)

            def lend() -> T:
                nonlocal size
                with cancelled_by(None):  # or impatient clients would never get a large window
                    replica.refresh()
                    before, size = size, replica.size
                    release_freed(size - before)
                return work(replica)

            try:
                return await self._readers.run_in_turn(lend)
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
            return learn_labels(self.store, name, head, batch)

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
            return await lane.run(name, lambda: write(checked(), limits.MAX_SERIES))
        # The store counts every series there ever was. Only the window knows which have stopped.
        batch = checked()
        if head:
            fits = await self.inspect(name, lambda r: r.window.has_room_for(batch.observations))
        else:
            empty = Window(served_rules(settings), MemorySource(Observations.empty()))
            fits = await lane.run(name, partial(empty.has_room_for, batch.observations))
        if left_out := len(fits) - int(fits.sum()):
            cause = (
                f"the stream would pass its limit of {limits.MAX_SERIES:,} series that still "
                "report; retire some, or use several streams"
            )
            if on_dropped is None:
                raise LimitError(cause)
            on_dropped(cause, left_out)
        return await lane.run(name, lambda: write(writing.only(batch, fits), None))

    async def retire(self, name: str, query: SeriesQuery) -> int:
        """End these series, and count them."""
        ends = await self.inspect(name, lambda r: end_markers(r.view, r.window, query))
        await self.change(name, partial(self.store.mark_ends, name, ends), small=True)
        return len(ends)

    async def retention_floor(self, name: str, settings: Settings) -> int | None:
        if settings.retention is None:
            return None
        return await self.inspect(name, lambda replica: replica.window.retention_floor())

    async def change(self, name: str, work: Callable[[], T], *, small: bool = False) -> T:
        """Run other work of a write: reading a body, or changing the store."""
        return await (self._small_writers if small else self._writers).run(_checked(name), work)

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
        """Also one that this release cannot read."""
        if not await self.change(name, partial(self.store.delete, name)):
            raise _not_found(name)
        self.replicas.pop(name, None)

    async def evict_idle_forever(self) -> None:
        while True:
            await asyncio.sleep(min(self.replicas.ttl, 10))
            freed = sum(size for _, (_, size) in self.replicas.expire())
            self.store.evict_idle()
            await asyncio.to_thread(release_freed, freed)


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            "a name is up to 128 letters, digits, '_', '.' and '-', and starts with a letter, "
            "a digit or '_'",
            field="stream",
        )
    return name


def _not_found(name: str) -> NotFound:
    return NotFound(f"there is no stream {name!r}; posting observations creates it")
