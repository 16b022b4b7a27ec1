"""Durable appends. Requests that arrive during a commit share the next one."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from typing import Any

import numpy as np
from msgspec.structs import replace

from lagcast_core.errors import InputError
from lagcast_core.observations import Clock, Observations
from lagcast_service.store import compaction
from lagcast_service.store.counting import Known, Run, series_in
from lagcast_service.store.errors import TooManySeries
from lagcast_service.store.head import Head
from lagcast_service.store.parts import Part, encode
from lagcast_service.store.races import retrying
from lagcast_service.store.receipts import Receipt, Receipts, checksum, receipt_key
from lagcast_service.store.stream import StoredStream

GROUP_REQUESTS = 64
GROUP_ROWS = 1 << 20

CLOCK_NAMES = {"steps": "step numbers", "utc": "dates"}


class Append:
    """One request, with all the work done that needs no lock."""

    def __init__(
        self, rows: Observations, key: str | None, cutoff: int | None, max_series: int | None
    ) -> None:
        self.key = receipt_key(key) if key else None
        rows = rows.trimmed()
        self.checksum = checksum(rows) if key else 0
        self.clock = rows.clock if len(rows) else None
        kept = rows if cutoff is None else rows.take(rows.time >= cutoff)
        self.rows = kept.ordered(keep_repeats=True)  # once here, and not in every reader
        self.too_old = len(rows) - len(self.rows)
        self.max_series = max_series
        self.encoded = encode(self.rows)
        self.series = series_in(self.rows)
        self.run = Run.of(self.rows) if len(self.rows) else None
        self.answer: Future[Receipt]

    def check_series(self, count: int) -> None:
        if self.max_series and count > self.max_series:
            raise TooManySeries(f"past the limit of {self.max_series:,} series in a stream")


class Appender:
    """One stream's writer in this process. Other processes are kept in line by compare-and-set."""

    def __init__(self, stream: StoredStream) -> None:
        self._turn = threading.Condition()
        self._stream = stream
        self._waiting: deque[Append] = deque()
        self._committing = False
        self._known: Known | None = None

    def append(self, request: Append) -> Receipt:
        request.answer = Future()
        self._waiting.append(request)
        while group := self._next_group(request):
            try:
                for member, outcome in zip(group, self._commit(group), strict=True):
                    if isinstance(outcome, Receipt):
                        member.answer.set_result(outcome)
                    else:
                        member.answer.set_exception(outcome)
            except BaseException as error:
                for member in group:
                    member.answer.set_exception(error)
            finally:
                with self._turn:
                    self._committing = False
                    self._turn.notify_all()
        return request.answer.result()

    def _next_group(self, request: Append) -> list[Append]:
        """What this thread is to commit; nothing once its own request has been answered."""
        with self._turn:
            self._turn.wait_for(lambda: request.answer.done() or not self._committing)
            if request.answer.done():
                return []
            self._committing = True
            group: list[Append] = []
            rows = 0
            while self._waiting and len(group) < GROUP_REQUESTS and rows < GROUP_ROWS:
                group.append(self._waiting.popleft())
                rows += len(group[-1].rows)
            return group

    def _commit(self, group: list[Append]) -> list[Receipt | InputError]:
        return retrying(self._stream, lambda head: self._try_commit(head, group))

    def _try_commit(self, head: Head, group: list[Append]) -> list[Receipt | InputError]:
        self._known = Known.at(self._stream, head, self._known)
        if compaction.log_is_long(head, len(self._known.series)):
            compaction.compact(self._stream, head)
            head = self._stream.head()
            self._known = Known.at(self._stream, head, self._known)
        keys = [request.key for request in group if request.key]
        receipts = Receipts(head, dict(zip(keys, self._stream.read(keys), strict=True)))
        draft = _Draft(self._stream, head, self._known, receipts)
        outcomes: list[Receipt | InputError] = []
        for request in group:
            try:
                outcomes.append(draft.add(request))
            except InputError as refusal:
                outcomes.append(refusal)
        draft.commit()
        self._known = draft.known
        return outcomes


class _Draft:
    """One commit in the making."""

    def __init__(self, stream: StoredStream, head: Head, known: Known, receipts: Receipts) -> None:
        self.stream, self.head, self.known, self.receipts = stream, head, known, receipts
        self.clock: Clock | None = head.clock
        self.batches: dict[int, Append] = {}
        self.added = 0

    def add(self, request: Append) -> Receipt:
        if request.key and (earlier := self.receipts.recall(request.key, request.checksum)):
            return earlier
        if self.clock and request.clock and request.clock != self.clock:
            raise InputError(
                f"the stream's times are {CLOCK_NAMES[self.clock]}, "
                f"but these are {CLOCK_NAMES[request.clock]}",
                field="time",
            )
        rows, run = request.rows, request.run
        if run is None:
            return Receipt(0, 0, request.too_old)
        known = self.known.plus(request.series, run)
        if len(known.series) > len(self.known.series):
            request.check_series(len(known.series))
        new = len(rows) if self.head.events else self.known.count_new(self.stream, rows, run)
        receipt = Receipt(len(rows), len(rows) - new, request.too_old)
        self.known, self.clock = known, rows.clock
        self.batches[known.sequence] = request
        self.added += new
        if request.key:
            self.receipts.remember(request.key, request.checksum, receipt)
        return receipt

    def commit(self) -> None:
        if not self.batches:
            return
        head, now = self.head, time.time()
        rows = sum(len(request.rows) for request in self.batches.values())
        changes: dict[str, Any] = {head.log_key(at): r.encoded for at, r in self.batches.items()}
        changes |= self.receipts.changes(self.stream)
        changes["log"] = replace(
            head.log,
            sequence=self.known.sequence,
            clock=self.clock,
            written=head.log.written + rows,
            added=head.log.added + self.added,
            receipts=self.receipts.count,
            written_at=now,
            burst=head.log.burst_at(now) + rows,
        )
        self.stream.commit(head, ["log", "segments"], changes)
        for at, request in self.batches.items():
            sequence = np.broadcast_to(np.int64(at), len(request.rows))
            self.stream.cache.put_part(head.log_key(at), Part(request.rows, sequence))
