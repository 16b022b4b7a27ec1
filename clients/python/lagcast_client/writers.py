"""Buffered writers for live feeds. Every row ends up stored, or handed back in an exception."""

import asyncio
import atexit
import logging
import threading
from collections import deque
from typing import Any, Self

import httpx

from lagcast_client import uploads
from lagcast_client.answers import Receipt
from lagcast_client.errors import Conflict, InvalidInput, ResponseError, TooLarge, Undelivered
from lagcast_client.exchange import Exchange, new_key
from lagcast_client.procedures import Awaiting, Blocking, Procedure, operation

BATCH_CELLS = 10_000
CAPACITY = 100_000
INTERVAL = 1.0

log = logging.getLogger("lagcast_client")


class _Buffer:
    def __init__(self, exchange: Exchange, interval: float, capacity: int) -> None:
        self.receipt = Receipt()
        self._exchange, self._interval, self._capacity = exchange, interval, capacity
        self._waiting: deque[dict[str, Any]] = deque()
        # A batch keeps its rows and key until it is answered, so sending it again is harmless.
        self._batch: list[dict[str, Any]] = []
        self._key = ""
        self._refused: deque[tuple[dict[str, Any], ResponseError]] = deque()
        self._admitting, self._sending = threading.Lock(), threading.Lock()
        self._closed = False

    @property
    def pending(self) -> int:
        """Rows written but not yet acknowledged."""
        return len(self._batch) + len(self._waiting)

    @operation
    def write(self, rows: uploads.Rows) -> Procedure[None]:
        """Queue one row or several. Waits for the server only while the buffer is full.

        Raises `Undelivered` with rows that found no room, or that the server has refused since
        the last call. All other rows stay queued.
        """
        new = list(uploads.records(rows))
        if self.pending + len(new) > self._capacity:
            try:
                yield from self._drain()
            except Exception as error:
                raise Undelivered(f"the writer's buffer is full: {error}", new) from error
        with self._admitting:
            if self._closed:
                raise Undelivered("the writer is closed", new)
            self._waiting.extend(new)
        self._hand_back()

    @operation
    def flush(self) -> Procedure[Receipt]:
        """Send everything now. If the server is away this raises, and the rows stay queued."""
        yield from self._drain()
        self._hand_back()
        return self.receipt

    @operation
    def close(self) -> Procedure[Receipt]:
        """Send everything and stop. Raises `Undelivered` with all rows not acknowledged."""
        with self._admitting:
            self._closed = True
        try:
            yield from self._drain()
        except Exception as error:
            rows = [*(row for row, _ in self._refused), *self._batch, *self._waiting]
            self._batch, self._waiting, self._refused = [], deque(), deque()
            raise Undelivered(f"{len(rows)} rows were not delivered: {error}", rows) from error
        finally:
            self._stop_background()
        self._hand_back()
        return self.receipt

    def _stop_background(self) -> None:
        raise NotImplementedError

    def _background(self) -> Procedure[None]:
        while not self._closed:
            yield self._interval
            if self._closed or self._sending.locked():
                continue
            try:
                yield from self._drain()
            except Exception as error:
                log.warning("keeping %d rows to send later: %s", self.pending, error)

    def _drain(self) -> Procedure[None]:
        # Polled, because blocking on the lock would stall an event loop.
        while not self._sending.acquire(blocking=False):
            yield 0.01
        try:
            # Rows that arrive meanwhile wait their turn, or a busy feed would never let go.
            due = len(self._waiting)
            while self._batch or due:
                if not self._batch:
                    self._key, cells = new_key(), 0
                    while due and cells < BATCH_CELLS:
                        self._batch.append(self._waiting.popleft())
                        due, cells = due - 1, cells + len(self._batch[-1])
                yield from self._send_batch()
        finally:
            self._sending.release()

    def _send_batch(self) -> Procedure[None]:
        body = uploads.json_body(self._batch)
        try:
            answer = yield from self._exchange.json(
                "POST", "/observations", body=body, key=self._key
            )
        except (InvalidInput, Conflict, TooLarge) as error:
            # Nothing was stored, so the rest can go again without the row at fault.
            row = error.row or 0
            at_fault = slice(row - 1, row) if 0 < row <= len(self._batch) else slice(None)
            self._refused.extend((refused, error) for refused in self._batch[at_fault])
            del self._batch[at_fault]
            self._key = new_key()
            log.warning("the server refused rows: %s", error)
            return
        receipt = Receipt.read(answer)
        if receipt.too_old:
            log.warning("%d values were older than the stream's retention", receipt.too_old)
        if unused := receipt.unused_columns - self.receipt.unused_columns:
            log.warning("the server does not use the columns %s", sorted(unused))
        self.receipt += receipt
        self._batch = []

    def _hand_back(self) -> None:
        with self._admitting:
            refused = [self._refused.popleft() for _ in range(len(self._refused))]
        if refused:
            first_row, cause = refused[0]
            message = f"the server refused {len(refused)} row(s), first {first_row}: {cause}"
            raise Undelivered(message, [row for row, _ in refused]) from cause


class Writer(_Buffer, Blocking):
    """Sends rows in batches from a thread. Safe to share between threads."""

    def __init__(
        self, http: httpx.Client, exchange: Exchange, interval: float, capacity: int
    ) -> None:
        super().__init__(exchange, interval, capacity)
        self._http = http
        threading.Thread(target=self._run, args=(self._background(),), daemon=True).start()
        atexit.register(self.close)

    def _stop_background(self) -> None:
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncWriter(_Buffer, Awaiting):
    """Sends rows in batches from an asyncio task."""

    def __init__(
        self, http: httpx.AsyncClient, exchange: Exchange, interval: float, capacity: int
    ) -> None:
        super().__init__(exchange, interval, capacity)
        self._http = http
        self._task = asyncio.create_task(self._serve())

    async def _serve(self) -> None:
        try:
            await self._run(self._background())
        finally:
            # The event loop is ending, and nobody closed the writer.
            if not self._closed:
                await self.close()

    def _stop_background(self) -> None:
        if self._task is not asyncio.current_task():
            self._task.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
