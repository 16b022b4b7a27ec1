"""Keeping models current: each worker looks for streams that are due, claims one and fits it."""

import asyncio
import logging
import time
import uuid
from asyncio import to_thread
from collections import deque
from contextlib import suppress
from typing import Self

from lagcast.store import Head, Store, StoreUnavailable, UnknownStream, UnreadableStore
from lagcast.stream.fitting import Fitted
from lagcast_core.cache import CACHE
from lagcast_service.backends import is_shared
from lagcast_service.refits.coordinator import LEASE_SECONDS, Coordinator, LocalCoordinator
from lagcast_service.refits.messages import FitResult, Job
from lagcast_service.refits.processes import IDLE_SECONDS, FittingProcesses
from lagcast_service.refits.schedule import due_streams, needs_refit
from lagcast_service.streams.serving import ServedStream

CONCURRENCY = 2  # so that one slow stream leaves room for the others
SWEEP_SECONDS = 0.5
NO_WORKER_SECONDS = 15
POLL_SECONDS = 0.1
RENEW_SECONDS = LEASE_SECONDS / 5

logger = logging.getLogger(__name__)


class Refits:
    """`async with Refits(store, url)`. With SQLite this process is also the worker."""

    def __init__(
        self, store: Store, url: str, *, work: bool = False, concurrency: int = CONCURRENCY
    ) -> None:
        self._store, self._url, self._coordinator = store, url, _coordinator_of(store, url)
        self._works = work or not is_shared(url)
        self._concurrency, self._id = concurrency, uuid.uuid4().hex
        self._processes = FittingProcesses()
        self._running: set[str] = set()
        self._due: deque[str] = deque()
        self._next_sweep = self._next_renewal = 0.0
        self._wake = asyncio.Event()

    async def __aenter__(self) -> Self:
        if self._works:
            self._work = asyncio.create_task(self._work_forever())
        elif not await to_thread(self._coordinator.workers):
            logger.warning("no worker is running: start `lagcast worker` to get fitted models")
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._works:
            self._work.cancel()
            await self._processes.close()
            await asyncio.wait([self._work])

    async def refit_now(self, name: str) -> Head:
        """The head once a refit of all present data has ended; `attempt` says how.

        A model that is already current stays. Raises TimeoutError when no worker is running.
        """
        stream = self._store.stream(name)
        head = start = await to_thread(stream.head)
        worker_seen = time.monotonic()
        while needs_refit(head) and not _has_ended(head, start):
            # Asked again and again, as the refit under way may be of older data.
            await to_thread(self._coordinator.ask, name)
            self._wake.set()
            if await to_thread(self._coordinator.workers):
                worker_seen = time.monotonic()
            elif time.monotonic() - worker_seen > NO_WORKER_SECONDS:
                raise TimeoutError("no worker is running: start `lagcast worker`")
            await asyncio.sleep(POLL_SECONDS)
            head = await to_thread(stream.head)
            if head.incarnation != start.incarnation:
                raise UnknownStream("the stream was deleted during the refit")
            if head.history != start.history:  # a failover may have taken back what it waits for
                start = head
        return head

    async def _work_forever(self) -> None:
        pause = POLL_SECONDS if is_shared(self._url) else SWEEP_SECONDS
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._free_idle_memory())
            while True:
                self._wake.clear()
                try:
                    while name := await to_thread(self._claim_next, set(self._running)):
                        self._running.add(name)
                        tasks.create_task(self._refit(name))
                except Exception as error:
                    unexpected = not isinstance(error, StoreUnavailable)
                    facts = {"error": str(error)}
                    logger.warning("cannot look for due refits", extra=facts, exc_info=unexpected)
                    await asyncio.sleep(1)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), pause)

    def _claim_next(self, running: set[str]) -> str | None:
        """A stream that was asked for, or else one that is due."""
        coordinator = self._coordinator
        if (now := time.monotonic()) >= self._next_renewal:
            coordinator.renew(self._id, running)
            self._next_renewal = now + RENEW_SECONDS
        if len(running) >= self._concurrency:
            return None
        for name in coordinator.asked():
            if name not in running and coordinator.claim(self._id, name):
                return name
        if now >= self._next_sweep:
            workers = max(coordinator.workers(), 1)
            self._due = deque(due_streams(self._store.heads(), time.time(), workers))
            # With thousands of streams, looking must not become the workers' main work.
            rest = min(10 * (time.monotonic() - now), 30)
            self._next_sweep = now + max(SWEEP_SECONDS, rest * workers)
        while self._due:
            name = self._due.popleft()
            if name not in running and self._is_due(name) and coordinator.claim(self._id, name):
                return name
        return None

    def _is_due(self, name: str) -> bool:
        """Still, as another worker may have refitted it since the sweep."""
        with suppress(UnreadableStore):
            head = self._store.head(name)
            return head is not None and bool(due_streams({name: head}, time.time(), 1))
        return False

    async def _refit(self, name: str) -> None:
        try:
            head = await to_thread(self._store.head, name)
            if head and needs_refit(head):
                started = time.monotonic()
                if outcome := await self._processes.fit(Job(self._url, name, dict(head.stored))):
                    await to_thread(self._publish, name, head, outcome, time.monotonic() - started)
        except Exception as error:
            unexpected = not isinstance(error, StoreUnavailable | UnknownStream | UnreadableStore)
            facts = {"stream": name, "error": str(error)}
            logger.warning("refit not stored", extra=facts, exc_info=unexpected)
            await asyncio.sleep(1)  # or it would be fitted again at once
        finally:
            with suppress(StoreUnavailable):
                await to_thread(self._coordinator.release, self._id, name)
            self._running.discard(name)
            self._wake.set()

    def _publish(self, name: str, head: Head, outcome: FitResult, seconds: float) -> None:
        stream, fitted = ServedStream(self._store, name), outcome.fitted
        facts = {"stream": name, "sequence": head.sequence, "seconds": round(seconds, 3)}
        cost = seconds, outcome.cpu_seconds
        try:
            stored = stream.publish(head, fitted, cost)
        except StoreUnavailable as error:
            fitted = Fitted(error=fitted.error or f"the model could not be stored: {error}")
            stored = stream.publish(head, fitted, cost)
        if stored and fitted.error:
            logger.error("refit failed", extra=facts | {"error": fitted.error})
        elif stored and fitted.model:
            logger.info("refitted", extra=facts)

    async def _free_idle_memory(self) -> None:
        while True:
            await asyncio.sleep(60)
            await self._processes.stop_idle()
            if is_shared(self._url):  # an API process has its own time for this
                CACHE.expire(IDLE_SECONDS)


def _coordinator_of(store: Store, url: str) -> Coordinator:
    if not is_shared(url):
        return LocalCoordinator()
    from lagcast_service.backends.redis import RedisBackend
    from lagcast_service.refits.redis_coordinator import RedisCoordinator

    assert isinstance(store.backend, RedisBackend)
    return RedisCoordinator(store.backend)


def _has_ended(head: Head, start: Head) -> bool:
    attempt = head.attempt
    return attempt is not None and attempt != start.attempt and attempt.revision >= start.revision
