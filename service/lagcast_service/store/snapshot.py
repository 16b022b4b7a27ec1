"""Reading a stream's rows, one segment at a time."""

from collections.abc import Iterator
from dataclasses import replace

from lagcast_core.cancellation import checkpoint
from lagcast_core.observations import Observations
from lagcast_service.store import ends
from lagcast_service.store.errors import Superseded, UnknownStream
from lagcast_service.store.head import Head
from lagcast_service.store.manifest import Manifest
from lagcast_service.store.parts import Part, Selection
from lagcast_service.store.stream import StoredStream


class Snapshot:
    """The rows as of `head`, in chunks of rising, disjoint time, each reading once.

    It holds no lock. If compaction moves the rows meanwhile it follows them, and may then also
    show readings newer than `head`; never newer events, which would be counted twice.
    """

    def __init__(self, stream: StoredStream, head: Head) -> None:
        self.head = head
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

    def ends(self) -> Observations:
        """The end markers, as they are now."""
        return ends.load(self._stream)

    def read(self, start: int | None = None, stop: int | None = None) -> Iterator[Observations]:
        """The rows with start <= time < stop."""
        return self._following(Selection(start=start, stop=stop), after=0)

    def since(self, sequence: int) -> Iterator[Observations]:
        """The rows that later batches brought, also once those are compacted."""
        return self._following(Selection(), after=sequence)

    def _following(self, times: Selection, after: int) -> Iterator[Observations]:
        while True:
            try:
                for rows in self._chunks(times, after):
                    yield rows
                    times = replace(times, start=int(rows.time[-1]) + 1)
                return
            except Superseded:
                self._follow()

    def _chunks(self, times: Selection, after: int) -> Iterator[Observations]:
        layout = self._layout

        def wanted(parts: list[Part]) -> list[Part]:
            kept = []
            for part in parts:
                keep = times.matches(part.rows) & (part.sequence > after)
                if self.head.events:
                    keep &= part.sequence <= self.head.sequence
                if keep.any():
                    kept.append(part.where(keep))
            return kept

        log = wanted(self._stream.log(layout, after, times))
        compacted = after < layout.segments.sequence
        manifest = self._stream.manifest(layout).around(times) if compacted else Manifest()
        for pieces, logged in manifest.place(log):
            checkpoint()
            keys = [p.key for p in pieces if p.sequence > after and times.overlaps(p.first, p.last)]
            parts = wanted(self._stream.parts(keys)) + ([logged] if logged else [])
            if parts:
                chunk = Part.concat(parts).by_time()
                settled = self.head.events or (len(parts) == 1 and not logged)
                yield (chunk if settled else chunk.last_sent()).rows

    def _follow(self) -> None:
        self._layout = self._stream.head_after(self._layout)
        if self._layout.incarnation != self.head.incarnation:
            raise UnknownStream("the stream was deleted while it was being read")
