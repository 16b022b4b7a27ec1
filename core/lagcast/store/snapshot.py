"""Reading a stream's rows, one segment at a time."""

from collections.abc import Iterator
from dataclasses import replace

from lagcast.store.contents import ENDS, NEW_ENDS
from lagcast.store.errors import Outdated, Superseded, UnknownStream
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream
from lagcast.store.manifest import Manifest
from lagcast.store.parts import Part, Selection
from lagcast.store.spans import spans_of
from lagcast_core.cancellation import checkpoint
from lagcast_core.observations import Observations


class Snapshot:
    """The rows as of `head`, in chunks of rising, disjoint time, each reading once.

    It holds no lock. If compaction moves the rows meanwhile it follows them, and may then also
    show readings newer than `head`; never newer events, which would be counted twice.
    It follows a deletion too, unless it is `strict`: then that raises `Outdated`.
    """

    def __init__(self, stream: StoredStream, head: Head, *, strict: bool = False) -> None:
        self.head, self._strict = head, strict
        self._stream = stream
        self._layout = head

    def extent(self) -> tuple[int, int] | None:
        """The first and last time."""
        while True:
            try:
                segments = self._stream.manifest(self._layout).segments
                spans = self._stream.log_spans(self._layout)
                break
            except Superseded:
                self._follow()
        times = [segments[0].first, segments[-1].last] if segments else []
        times += [time for span in spans for time in span]
        return (min(times), max(times)) if times else None

    def ids(self) -> tuple[set[str], set[str]]:
        """The locations and the variables that have rows."""
        tables = self._spans_and_log()
        lists = {id(rows.locations): rows.locations for rows in tables}  # a fleet's are all one
        return set().union(*lists.values()), set().union(*(rows.variables for rows in tables))

    def spans(self) -> Observations:
        """Each series' first row and then each one's last, without their values."""
        return spans_of(Observations.concat(self._spans_and_log())).trimmed()

    def ends(self) -> list[Observations]:
        """The tables of end markers, as of the head or later."""
        return [self._stream.document(self.head, table) for table in (ENDS, NEW_ENDS)]

    def read(self, start: int | None = None, stop: int | None = None) -> Iterator[Observations]:
        """The rows with start <= time < stop."""
        return (part.rows for part in self.read_parts(start, stop))

    def read_parts(self, start: int | None = None, stop: int | None = None) -> Iterator[Part]:
        """The same, with the sequence number that brought each."""
        return self._following(Selection(start=start, stop=stop), after=0)

    def since(self, sequence: int) -> Iterator[Observations]:
        """The rows that later batches brought, also once those are compacted."""
        return (part.rows for part in self._following(Selection(), after=sequence))

    def _spans_and_log(self) -> list[Observations]:
        while True:
            try:
                spans = self._stream.manifest(layout := self._layout).spans
                compacted = self._stream.parts(layout, [spans] if spans else [])
                return [part.rows for part in [*compacted, *self._stream.log(layout)]]
            except Superseded:
                self._follow()

    def _following(self, times: Selection, after: int) -> Iterator[Part]:
        while True:
            try:
                for part in self._chunks(times, after):
                    yield part
                    times = replace(times, start=int(part.rows.time[-1]) + 1)
                return
            except Superseded:
                self._follow()

    def _chunks(self, times: Selection, after: int) -> Iterator[Part]:
        layout = self._layout

        def wanted(parts: list[Part]) -> list[Part]:
            kept = []
            for part in parts:
                part = part.within(times)
                if after:
                    part = part.where(part.sequence > after)
                if self.head.events and layout is not self.head:
                    part = part.where(part.sequence <= self.head.sequence)
                if len(part):
                    kept.append(part)
            return kept

        log = wanted(self._stream.log(layout, after, times))
        compacted = after < layout.segments.sequence
        manifest = self._stream.manifest(layout).around(times) if compacted else Manifest()
        for pieces, logged in manifest.place(log):
            checkpoint()
            keys = [p.key for p in pieces if p.sequence > after and times.overlaps(p.first, p.last)]
            parts = wanted(self._stream.parts(layout, keys)) + ([logged] if logged else [])
            if parts:
                chunk = Part.concat(parts).by_time()
                settled = self.head.events or (len(parts) == 1 and not logged)
                yield chunk if settled else chunk.last_sent()

    def _follow(self) -> None:
        self._layout = self._stream.head_after(self._layout)
        if self._layout.incarnation != self.head.incarnation:
            raise UnknownStream("the stream was deleted while it was being read")
        if self._layout.epoch != self.head.epoch:
            raise Outdated("the store failed over while the stream was being read")
        if self._strict and self._layout.retractions != self.head.retractions:
            raise Outdated("rows were deleted while the stream was being read")
