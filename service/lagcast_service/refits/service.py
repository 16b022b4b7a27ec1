"""Refits as pydocket tasks: a perpetual sweep finds the streams that are due, a task fits each.

What is due is always read from the store, so a task that is lost or run twice does no harm.
"""

import asyncio
import logging
import time
import uuid
from asyncio import to_thread
from collections import deque
from contextlib import AsyncExitStack
from datetime import timedelta
from typing import Self

from docket import Disposition, Docket, Perpetual, Worker
from redis.exceptions import NoPermissionError, RedisClusterException, RedisError

from lagcast_core.errors import InputError
from lagcast_service.refits.messages import Job, Outcome
from lagcast_service.refits.pace import due_streams, needs_refit
from lagcast_service.refits.processes import FittingProcesses
from lagcast_service.store import (
    Head,
    Store,
    StoreUnavailable,
    UnknownStream,
    UnreadableStore,
    is_shared,
)
from lagcast_service.store.past import NewPast

CONCURRENCY = 2  # so that one slow stream leaves room for the others
SWEEP_SECONDS = 0.5
REDELIVERY_SECONDS = 10  # after a worker's last sign of life
NO_WORKER_SECONDS = 15
POLL_SECONDS = 0.1

logger = logging.getLogger(__name__)

_EVERY_SWEEP = Perpetual(every=timedelta(seconds=SWEEP_SECONDS), automatic=True)


class Refits:
    """`async with Refits(store, url)`. With SQLite this process is also the worker."""

    def __init__(
        self, store: Store, url: str, *, work: bool = False, concurrency: int = CONCURRENCY
    ) -> None:
        self._store, self._url = store, url
        self._works = work or not is_shared(url)
        self._concurrency = concurrency
        self._processes = FittingProcesses()
        self._due: deque[str] = deque()
        self._next_look = 0.0
        engine = url if is_shared(url) else f"memory://{uuid.uuid4().hex}"
        self._docket = Docket("lagcast:refits", engine, execution_ttl=timedelta(0))
        self._docket.register(self.refit)
        self._docket.register(self.sweep)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._docket)
            await self._check_rights()
            if self._works:
                work = asyncio.create_task(self._work())
                stack.push_async_callback(asyncio.wait, [work])
                stack.callback(work.cancel)
                stack.push_async_callback(self._processes.close)
            elif not await self._docket.workers():
                logger.warning("no worker is running: start `lagcast worker` to get fitted models")
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def refit_now(self, name: str) -> Head:
        """The head once a refit of all present data has ended; `attempt` says how.

        A model that is already current stays. Raises TimeoutError when no worker is running.
        """
        stream = self._store.stream(name)
        head = start = await to_thread(stream.head)
        worker_seen = time.monotonic()
        while needs_refit(head) and not _has_ended(head, start):
            try:
                # Asked again and again, as the engine ignores it while an older refit runs.
                await self._schedule(name)
                if await self._docket.workers():
                    worker_seen = time.monotonic()
            except (RedisError, RedisClusterException) as error:
                raise StoreUnavailable(f"Redis store: {error}") from error
            if not self._works and time.monotonic() - worker_seen > NO_WORKER_SECONDS:
                raise TimeoutError("no worker is running: start `lagcast worker`")
            await asyncio.sleep(POLL_SECONDS)
            head = await to_thread(stream.head)
            if head.incarnation != start.incarnation:
                raise UnknownStream("the stream was deleted during the refit")
        return head

    async def sweep(self, perpetual: Perpetual = _EVERY_SWEEP) -> None:
        """Queue a few due refits, and come back behind them, so that one asked for waits little."""
        workers = max(len(await self._docket.workers()), 1)
        if (started := time.monotonic()) >= self._next_look:
            try:
                heads = await to_thread(self._store.heads)
            except StoreUnavailable as error:
                logger.warning("cannot look for due refits", extra={"error": str(error)})
                return
            self._due = deque(await to_thread(due_streams, heads, time.time(), workers))
            # With thousands of streams, looking must not become the main work.
            self._next_look = started + min(
                max(SWEEP_SECONDS, 10 * (time.monotonic() - started)), 30
            )
        queued = 0
        while self._due and queued < workers * self._concurrency:
            queued += await self._schedule(self._due.popleft())
        rest = 0 if self._due else max(self._next_look - time.monotonic(), 0)
        perpetual.after(timedelta(seconds=rest))

    async def refit(self, name: str) -> None:
        try:
            head = await to_thread(self._store.head, name)
            if head is None or not needs_refit(head):
                return
            started = time.monotonic()
            outcome = await self._processes.fit(Job(self._url, name, dict(head.stored)))
            if outcome:
                await to_thread(self._conclude, name, head, outcome, time.monotonic() - started)
        except (StoreUnavailable, UnknownStream, UnreadableStore) as error:
            logger.warning("refit not stored", extra={"stream": name, "error": str(error)})

    async def _schedule(self, name: str) -> bool:
        """False if its refit is queued or running already."""
        execution = await self._docket.add(self.refit, key=f"refit:{name}")(name)
        return execution.disposition == Disposition.SCHEDULED

    async def _check_rights(self) -> None:
        try:
            await self._docket.cancel("no such task")  # which announces it on a channel
        except NoPermissionError as error:
            raise InputError(
                f"refits need a Redis user with the right to use channels (&*): {error}"
            ) from None

    def _conclude(self, name: str, head: Head, outcome: Outcome, seconds: float) -> None:
        store, cost = self._store, (seconds, outcome.cpu_seconds)
        facts = {"stream": name, "sequence": head.sequence, "seconds": round(seconds, 3)}
        if outcome.retention_floor is not None:
            store.expire(name, outcome.retention_floor, head)
        if outcome.error is None:
            try:
                past = NewPast(outcome.past, outcome.past_budget) if outcome.model else None
                if store.publish(name, head, outcome.model, outcome.grid, cost, past) and past:
                    logger.info("refitted", extra=facts)
                return
            except StoreUnavailable as error:
                outcome.error = f"the model could not be stored: {error}"
        if store.record_failure(name, head, outcome.error, cost):
            logger.error("refit failed", extra=facts | {"error": outcome.error})

    async def _work(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._free_idle_memory())
            while True:
                try:
                    async with Worker(
                        self._docket,
                        concurrency=self._concurrency,
                        redelivery_timeout=timedelta(seconds=REDELIVERY_SECONDS),
                        reconnection_delay=timedelta(seconds=1),
                    ) as worker:
                        await worker.run_forever()
                except Exception:
                    logger.exception("the task engine stopped and will be started again")
                task = asyncio.current_task()
                if task and task.cancelling():
                    raise asyncio.CancelledError
                await asyncio.sleep(1)

    async def _free_idle_memory(self) -> None:
        while True:
            await asyncio.sleep(60)
            await self._processes.stop_idle()
            self._store.evict_idle()


def _has_ended(head: Head, start: Head) -> bool:
    attempt = head.attempt
    return attempt is not None and attempt != start.attempt and attempt.revision >= start.revision
