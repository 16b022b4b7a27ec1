"""Taking rows out of the segments, in commits of bounded size. Running it again finishes it."""

from collections.abc import Callable
from dataclasses import dataclass

from lagcast.store import erasing, models
from lagcast.store.compaction import Edit, compact
from lagcast.store.contents import ERASURES
from lagcast.store.documents import Erasure
from lagcast.store.errors import Outdated
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream
from lagcast.store.manifest import Segment
from lagcast.store.parts import Part, Selection
from lagcast.store.races import retrying
from lagcast.store.spans import series_lost, spans_without
from lagcast_core.observations import Observations

REWRITE_ROWS = 1 << 21  # in one commit


def retract(stream: StoredStream, selection: Selection) -> int:
    removed = _Rewrite(stream, selection).run()
    stream.backend.purge()
    return removed


def expire(stream: StoredStream, cutoff: int, basis: Head) -> int:
    """Unlike after a retraction, windows and models carry on: they have left these rows behind."""
    return _Rewrite(stream, Selection(stop=cutoff), expiry_basis=basis).run()


def drop_replaced(stream: StoredStream, events: bool) -> None:
    """Keep only the last row sent for each reading, so that a change of kind revives none."""
    _Rewrite(stream, None, lambda segment: events or len(segment.pieces) > 1).run()


@dataclass
class _Rewrite:
    stream: StoredStream
    doomed: Selection | None  # None: the rows that a later one replaces
    concerns: Callable[[Segment], bool] = lambda _: True
    expiry_basis: Head | None = None
    removed: int = 0
    done_until: int | None = None
    epoch: str = ""

    def run(self) -> int:
        retrying(self.stream, self._compact)
        while not retrying(self.stream, self._commit_some):
            pass
        erasing.finish(self.stream)
        return self.removed

    def _compact(self, head: Head) -> None:
        self.epoch = head.epoch
        compact(self.stream, head)

    def _is_to_do(self, segment: Segment) -> bool:
        return (
            (self.done_until is None or segment.last > self.done_until)
            and (self.doomed is None or self.doomed.overlaps(segment.first, segment.last))
            and self.concerns(segment)
        )

    def _survivors(self, part: Part) -> Part:
        return part.where(~self.doomed.matches(part.rows)) if self.doomed else part.last_sent()

    def _commit_some(self, head: Head) -> bool:
        """Whether that finished the job."""
        if head.epoch != self.epoch:
            raise Outdated("the store failed over during the deletion")
        if self.expiry_basis and not head.only_grew_from(self.expiry_basis):
            return True
        edit = Edit(self.stream, head)
        segments: list[Segment] = []
        removed, rewritten, reached, finished = 0, 0, self.done_until, True
        for segment in edit.manifest.segments:
            if not self._is_to_do(segment):
                segments.append(segment)
            elif rewritten >= REWRITE_ROWS:
                segments.append(segment)
                finished = False
            else:
                before = edit.settle(edit.load(segment.pieces))
                after = self._survivors(before)
                removed += len(before) - len(after)
                rewritten += segment.rows
                reached = segment.last
                same = len(after) == segment.rows
                segments += [segment] if same else edit.replace(segment.pieces, after)
        self._commit(edit, segments, removed, finished)
        self.removed, self.done_until = self.removed + removed, reached
        return finished

    def _commit(self, edit: Edit, segments: list[Segment], removed: int, finished: bool) -> None:
        change, before, doomed = edit.change, edit.head.segments, self.doomed
        spans = old_spans = edit.spans()
        if doomed and finished:
            spans = self._spans_after(edit, segments, doomed) if segments else None
            gone = series_lost(old_spans, spans) if old_spans and spans else []
            ids = (None if i is None else sorted(i) for i in (doomed.locations, doomed.variables))
            what = next(ids), next(ids), doomed.start, doomed.stop
            erasure = Erasure(*what, gone, not segments, self.expiry_basis is not None)
            change.put(ERASURES, [*change.get(ERASURES), erasure])
        retracted, expired = removed > 0 and self.expiry_basis is None, before.expired
        if retracted:
            models.withdraw(change)
        elif self.expiry_basis and doomed:
            expired = max(time for time in (expired, doomed.stop) if time is not None)
        if change.values:
            change.allow_when_full()
            edit.commit(
                segments,
                spans if segments else None,
                "attempt",
                removed=before.removed + removed,
                retractions=before.retractions + retracted,
                expired=expired,
                emptied=before.emptied + (retracted and not segments),
            )

    def _spans_after(
        self, edit: Edit, segments: list[Segment], doomed: Selection
    ) -> Observations | None:
        """Without the series that have no rows left."""
        if (before := edit.spans()) is None:
            return None
        spans = spans_without(before, doomed)
        # `retention` leaves each series' last row. Another range may take one end of a span,
        # and only the rows can tell whether anything lay between it and the other.
        if self.expiry_basis is None and doomed.matches(spans).any():
            return edit.spans_in(segments)
        return spans
