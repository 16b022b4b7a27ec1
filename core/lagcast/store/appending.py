"""Durable appends. Requests that arrive during a commit share the next one."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from msgspec.structs import replace

from lagcast.store import compaction, displacing, uploads
from lagcast.store.change import Change
from lagcast.store.counting import ReadingIndex, Run, series_in
from lagcast.store.errors import Outdated, Superseded, TooManySeries
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream
from lagcast.store.parts import Part, batch, encode
from lagcast.store.races import retrying
from lagcast.store.receipts import Checksums, Receipt, Receipts, checksums, receipt_key
from lagcast.store.uploads import Sending, Upload
from lagcast_core.errors import InputError
from lagcast_core.observations import Clock, Observations

GROUP_REQUESTS = 64
GROUP_ROWS = 1 << 20

CLOCK_NAMES = {"steps": "step numbers", "utc": "dates"}


def check_same_clock(stream: Clock | None, rows: Clock | None) -> None:
    if stream and rows and rows != stream:
        cause = f"the stream's times are {CLOCK_NAMES[stream]}, but these are {CLOCK_NAMES[rows]}"
        raise InputError(cause, field="time")


class Append:
    """One request, with all the work done that needs no lock."""

    def __init__(
        self,
        stream: StoredStream,
        rows: Observations,
        key: str | None,
        cutoff: int | None,
        max_series: int | None,
        also: Callable[[Change, Observations], None] | None,
        sending: Sending | None = None,
    ) -> None:
        self.key = receipt_key(key) if key else None
        rows = rows.trimmed()
        self.checksums = checksums(rows) if key else Checksums(0, 0)
        self.clock = rows.clock if len(rows) else None
        kept = rows if cutoff is None else rows.take(rows.time >= cutoff)
        self.rows = kept.ordered(keep_repeats=True)  # once here, and not in every reader
        self.too_old = len(rows) - len(self.rows)
        self.max_series, self.also, self.sending = max_series, also, sending
        self.replacing = sending.replacing if sending and len(self.rows) else None
        self.settled = self.rows.rises()
        self.series = series_in(self.rows)
        self.run = Run.of(batch(self.rows, settled=self.settled)) if len(self.rows) else None
        self.encoded = None
        if self.run and not stream.backend.holds_objects:
            self.encoded = encode(self.rows)
            self.run.hashes()  # so that the run does not keep the rows in memory
        self.answer: Future[Receipt]


class Appender:
    """One stream's writer in this process. Other processes are kept in line by compare-and-set."""

    def __init__(self, stream: StoredStream) -> None:
        self._turn = threading.Condition()
        self.stream = stream
        self._waiting: deque[Append] = deque()
        self._committing = False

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
                # One that replaces a period has a commit to itself.
                if group and (group[0].replacing or self._waiting[0].replacing):
                    break
                group.append(self._waiting.popleft())
                rows += len(group[-1].rows)
            return group

    def _commit(self, group: list[Append]) -> list[Receipt | Exception]:
        return retrying(self.stream, lambda head: self._try_commit(head, group), or_new=True)

    def _try_commit(self, head: Head, group: list[Append]) -> list[Receipt | Exception]:
        stream = self.stream
        known = self._known_at(head)
        if group[0].replacing or compaction.log_is_long(head, len(known.series)):
            compaction.compact(stream, head)
            known = self._known_at(head := stream.head_with([], or_new=True)[0])
        if group[0].replacing and head.log_keys():
            raise Superseded
        keys = [request.key for request in group if request.key]
        keys += [uploads.KEY] * any(request.sending for request in group)
        stored = dict(zip(keys, stream.read_at(head, keys), strict=True))
        listed = uploads.decoded(stored.pop(uploads.KEY, None))
        draft = _Draft(Change(stream, head), known, Receipts(head, stored), listed)
        outcomes: list[Receipt | Exception] = []
        for request in group:
            try:
                outcomes.append(draft.add(request))
            except (InputError, Outdated) as refusal:
                outcomes.append(refusal)
        if any(isinstance(outcome, Receipt) for outcome in outcomes):
            draft.commit()
            self._remember(draft.known)
        return outcomes

    def _known_at(self, head: Head) -> ReadingIndex:
        known = ReadingIndex.at(
            self.stream, head, self.stream.cache.other.get(("known", self.stream.name))
        )
        self._remember(known)
        return known

    def _remember(self, known: ReadingIndex) -> None:
        self.stream.cache.other.put(("known", self.stream.name), known, known.size)


class _Draft:
    """The requests that share one commit. One that is refused leaves no trace in it."""

    def __init__(
        self, change: Change, known: ReadingIndex, receipts: Receipts, listed: list[Upload]
    ) -> None:
        self.change, self.known, self.receipts = change, known, receipts
        self.clock: Clock | None = change.head.clock
        self.batches: dict[int, Append] = {}
        self.added = 0
        self.listed, self.has_uploads = listed, False

    def add(self, request: Append) -> Receipt:
        if request.key and (earlier := self.receipts.recall(request.key, request.checksums)):
            return earlier
        check_same_clock(self.clock, request.clock)
        rows, run, change = request.rows, request.run, self.change
        known = self.known.plus(request.series, run) if run else self.known
        if request.max_series and len(known.series) > max(
            len(self.known.series), request.max_series
        ):
            raise TooManySeries(f"past the limit of {request.max_series:,} series in a stream")
        change, continued = change.fork(), self._continued_by(request)
        if request.also:
            request.also(change, rows)
        displaced = []
        if request.replacing:
            own = continued.sequences if continued else ()
            displaced = displacing.clear_period(change, request.replacing, own)
        self.change = change
        if run is None:
            return Receipt(0, 0, request.too_old)
        new = len(rows)
        if not change.config.events:
            new = self.known.count_new(change.stream, change.head, rows, run)
        if displaced:
            self.receipts.note_retraction()
            new += 0 if change.config.events else displacing.count_among(displaced, run.hashes())
        replaced = len(rows) - new + sum(map(len, displaced))
        added, upload = len(known.series) - len(self.known.series), None
        if request.sending:
            if replaced and not request.replacing:
                pending = [batch(earlier.rows, at) for at, earlier in self.batches.items()]
                displaced = displacing.replaced_readings(change, rows, pending)
            counts = len(rows), replaced, added
            upload = self._list(request, continued, known.sequence, counts, displaced)
        receipt = Receipt(len(rows), replaced, request.too_old, new_series=added, upload=upload)
        self.known, self.clock, change.has_rows = known, rows.clock, True
        self.batches[known.sequence] = request
        self.added += new
        if request.key:
            self.receipts.remember(request.key, request.checksums, receipt)
        return receipt

    def _continued_by(self, request: Append) -> Upload | None:
        """None also if that upload has left the list, so that a new one begins."""
        wanted = request.sending and request.sending.upload
        going_on = (one for one in self.listed if one.id == wanted and one.undone_until is None)
        return next(going_on, None) if wanted else None

    def _list(
        self,
        request: Append,
        continued: Upload | None,
        sequence: int,
        counts: tuple[int, int, int],
        displaced: list[Part],
    ) -> int:
        """As an upload or as more of one. Gives its id."""
        if continued:
            displaced = [part.where(~continued.brought(part)) for part in displaced]
        times = [request.rows.time, *(part.rows.time for part in displaced if len(part))]
        upload = Upload(
            (sequence,),
            round(time.time()),
            min(int(some[0]) for some in times),
            max(int(some[-1]) for some in times),
            *counts,
            name=request.sending.name if request.sending else "",
            replaces_period=request.replacing is not None,
            receipts=(request.key,) if request.key else (),
            displaced=uploads.set_aside(self.change, displaced),
        )
        upload = continued.followed_by(upload) if continued else upload
        self.listed = [*(one for one in self.listed if one is not continued), upload]
        self.has_uploads = True
        return upload.id

    def commit(self) -> None:
        """Also with nothing new: a repeated answer must wait until the first write is durable."""
        change, head, now = self.change, self.change.head, time.time()
        parts = {at: batch(r.rows, at, settled=r.settled) for at, r in self.batches.items()}
        for at, request in self.batches.items():
            change.values[head.log_key(at)] = request.encoded or parts[at]
        if rows := sum(map(len, parts.values())):
            self.receipts.store(change)
            if self.has_uploads:
                uploads.put(change, self.listed, uploads.newest(self.listed))
            log = replace(
                head.log,
                sequence=self.known.sequence,
                clock=self.clock,
                written=head.log.written + rows,
                added=head.log.added + self.added,
                receipts=self.receipts.count,
                written_at=now,
                burst=head.log.burst_at(now) + rows,
            )
            change.write_json("log", log)
        change.commit("log", "segments")
        for at, part in parts.items():
            change.stream.keep_part(head, head.log_key(at), part)
