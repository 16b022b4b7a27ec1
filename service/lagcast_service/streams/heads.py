"""The one read of the store that every request needs: has the stream changed?"""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from lagcast.store import Head, Store

_THREADS = 8


class Heads:
    """Requests that arrive together share a read, but never one that began before they came."""

    def __init__(self, store: Store, *, remote: bool) -> None:
        self._store = store
        self._pool = ThreadPoolExecutor(_THREADS, "heads") if remote else None
        self._waiting: dict[str, list[asyncio.Future[Head | None]]] = {}
        self._readers: set[asyncio.Task[None]] = set()

    def get(self, name: str) -> asyncio.Future[Head | None]:
        loop = asyncio.get_running_loop()
        if name not in self._waiting:
            self._waiting[name] = []
            reader = loop.create_task(self._read_while_asked(name))
            self._readers.add(reader)
            reader.add_done_callback(self._readers.discard)
        answer: asyncio.Future[Head | None] = loop.create_future()
        self._waiting[name].append(answer)
        return answer

    async def _read_while_asked(self, name: str) -> None:
        while answers := self._waiting[name]:
            self._waiting[name] = []
            try:
                head = await self._read(name)
            except Exception as error:
                for answer in answers:
                    if not answer.cancelled():
                        answer.set_exception(error)
            else:
                for answer in answers:
                    if not answer.cancelled():
                        answer.set_result(head)
        del self._waiting[name]

    async def _read(self, name: str) -> Head | None:
        if self._pool is None:  # a local read is quicker than the hand-over to a thread
            return self._store.head(name)
        return await asyncio.get_running_loop().run_in_executor(self._pool, self._store.head, name)
