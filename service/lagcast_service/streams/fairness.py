"""Threads and memory that all streams share, and of which none may take all."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from threading import Event
from typing import TypeVar
from weakref import WeakValueDictionary

from lagcast_core.cancellation import Cancelled, cancelled_by

T = TypeVar("T")

_most_cells: ContextVar[float] = ContextVar("most_cells", default=float("inf"))


class Overloaded(Exception):
    """Too much work is waiting; the same request can succeed later."""


class TooHeavy(Exception):
    """The work belongs in another pool, where it is begun again."""

    def __init__(self, cells: int) -> None:
        self.cells = cells


def expect(cells: int) -> None:
    """Say, before doing it, for how many series x steps a read is going to work."""
    if cells > _most_cells.get():
        raise TooHeavy(cells)


class StreamSemaphores:
    """`async with turns[stream]` lets in `share` at a time for each stream."""

    def __init__(self, share: int) -> None:
        self._share = share
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def __getitem__(self, stream: str) -> asyncio.Semaphore:
        return self._turns.setdefault(stream, asyncio.Semaphore(self._share))


class FairPool:
    """Threads for work of one size, of which a stream gets at most `share`."""

    def __init__(self, name: str, threads: int, share: int, cells: float = float("inf")) -> None:
        self.cells, self.turns = cells, StreamSemaphores(share)
        self._threads = ThreadPoolExecutor(threads, name)

    async def run(self, stream: str, work: Callable[[], T]) -> T:
        async with self.turns[stream]:
            return await self.run_in_turn(work)

    async def run_in_turn(self, work: Callable[[], T]) -> T:
        """If the caller is cancelled, so is `work` at its next checkpoint, and that is awaited."""
        stop = Event()

        def run() -> T:
            _most_cells.set(self.cells)
            with cancelled_by(stop):
                return work()

        try:
            future = self._threads.submit(run)
        except RuntimeError as error:  # no thread could be started
            raise MemoryError from error
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            stop.set()
            if not future.cancel():
                with suppress(Exception, Cancelled):
                    await asyncio.wrap_future(future)
            raise


class FairQuota:
    """An amount of which each taker may hold as much as is left for the others."""

    def __init__(self, total: int) -> None:
        self._free = total
        self._held: Counter[Hashable] = Counter()

    def take(self, taker: Hashable, amount: int) -> None:
        if self._held[taker] + amount > self._free - amount:
            raise Overloaded("the service has too much work waiting")
        self._held[taker] += amount
        self._free -= amount

    def give_back(self, taker: Hashable, amount: int) -> None:
        self._held[taker] -= amount
        self._free += amount
        if not self._held[taker]:
            del self._held[taker]
