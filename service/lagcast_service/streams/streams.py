"""The streams as the routes see them. Blocking work is handed to threads here."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from lagcast import limits
from lagcast.store import Head, Outdated, Store
from lagcast.stream.stream import TRIES
from lagcast_core.cache import CACHE, Section
from lagcast_core.errors import InputError, NotFound
from lagcast_service.streams.fairness import FairPool, TooHeavy
from lagcast_service.streams.heads import Heads
from lagcast_service.streams.memory import release_freed
from lagcast_service.streams.serving import ServedStream
from lagcast_service.streams.view import ServedView

T = TypeVar("T")

_NAME = re.compile(limits.STREAM_NAME_PATTERN)


class Streams:
    def __init__(self, store: Store, *, remote: bool, idle_seconds: float) -> None:
        self.store, self._idle_seconds = store, idle_seconds
        self.in_memory: Section[ServedStream] = Section(costly=True)
        self._in_use: WeakValueDictionary[str, ServedStream] = WeakValueDictionary()
        self._heads = Heads(store, remote=remote)
        # A window has one user at a time, so only what is quick runs beside it.
        self._readers = FairPool("read", 8, 1, cells=2_000)
        self._longer_readers = FairPool("longer-read", 4, 2, cells=250_000)
        self._heavy_readers = FairPool("heavy-read", 3, 2)
        # Small writes mostly wait for the disk, together. Any other may take much memory.
        self._small_writers = FairPool("small-write", 32, 16)
        self._writers = FairPool("write", 2, 1)

    def __getitem__(self, name: str) -> ServedStream:
        """For the event loop. The stream's own methods block, so they belong in a thread."""
        if (stream := self._in_use.get(name)) is None:
            stream = self._in_use[name] = ServedStream(self.store, _checked(name), self.in_memory)
        return stream

    def find(self, name: str) -> asyncio.Future[Head | None]:
        return self._heads.get(_checked(name))

    async def head(self, name: str) -> Head:
        if head := await self.find(name):
            return head
        raise _not_found(name)

    def current_view(self, name: str, head: Head) -> ServedView | None:
        """The view at this head, if it is in memory. Nothing slow may be asked of it here."""
        stream = self.in_memory.get(name)
        return stream.view_at(head) if stream else None

    async def read(self, name: str, work: Callable[[ServedView], T]) -> T:
        """Run `work` in a thread, in the pool for the size that it says to `expect`."""
        try:
            return await self.inspect(name, lambda stream: stream.ask(work))
        except TooHeavy as heavy:
            cells = heavy.cells
        if cells <= self._longer_readers.cells:
            with suppress(TooHeavy):
                return await self._beside_the_stream(self._longer_readers, name, work)
        return await self.study(name, work)

    async def study(self, name: str, work: Callable[[ServedView], T]) -> T:
        """As `read`, for work that may be slow at any size."""
        return await self._beside_the_stream(self._heavy_readers, name, work)

    async def compute(self, name: str, work: Callable[[], T]) -> T:
        """Run a read that needs no window."""
        return await self._heavy_readers.run(name, work)

    async def _beside_the_stream(
        self, pool: FairPool, name: str, work: Callable[[ServedView], T]
    ) -> T:
        """The stream may move on meanwhile. Waiting for a turn keeps no old view in memory."""

        async def attempt() -> T:
            view = await self.inspect(name, ServedStream.view)
            return await pool.run_in_turn(partial(work, view))

        async with pool.turns[name]:
            for _ in range(TRIES - 1):
                with suppress(Outdated):
                    return await attempt()
            return await attempt()

    async def inspect(self, name: str, work: Callable[[ServedStream], T]) -> T:
        """Run `work` in a thread, in its turn among those that use the stream's window."""
        if name not in self.in_memory:
            await self.head(name)
        return await self._readers.run(name, partial(work, self[name]))

    async def change(self, name: str, work: Callable[[], T], *, small: bool = False) -> T:
        """Run the work of a write: reading a body, or changing the store."""
        return await (self._small_writers if small else self._writers).run(_checked(name), work)

    async def delete(self, name: str) -> None:
        """Also one that this release cannot read."""
        if not await self.change(name, partial(self.store.delete, name)):
            raise _not_found(name)
        self.in_memory.discard(name)

    async def evict_idle_forever(self) -> None:
        while True:
            await asyncio.sleep(min(self._idle_seconds, 10))
            freed = CACHE.expire(self._idle_seconds)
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
