"""Taking rows out of the segments, in commits of bounded size. Running it again finishes it."""

from collections.abc import Callable
from dataclasses import dataclass

from lagcast_service.store.compaction import Edit, compact
from lagcast_service.store.head import Head
from lagcast_service.store.manifest import Segment
from lagcast_service.store.parts import Part, Selection
from lagcast_service.store.races import retrying
from lagcast_service.store.spans import spans_without
from lagcast_service.store.stream import StoredStream

REWRITE_ROWS = 1 << 21  # in one commit


def retract(stream: StoredStream, selection: Selection) -> int:
    return _Rewrite(stream, selection).run()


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

    def run(self) -> int:
        retrying(self.stream, lambda head: compact(self.stream, head))
        while not retrying(self.stream, self._commit_some):
            pass
        return self.removed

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
        if edit.changes or (finished and self.removed):
            spans = edit.spans()[0] if segments else None
            retracted = removed > 0 and self.expiry_basis is None
            expired = head.segments.expired
            if self.expiry_basis and self.doomed:
                expired = max(time for time in (expired, self.doomed.stop) if time is not None)
            edit.commit(
                segments,
                spans_without(spans, self.doomed) if spans and self.doomed and finished else spans,
                removed=head.segments.removed + removed,
                retractions=head.retractions + retracted,
                expired=expired,
                emptied=head.segments.emptied + (retracted and not segments),
            )
        self.removed, self.done_until = self.removed + removed, reached
        return finished
