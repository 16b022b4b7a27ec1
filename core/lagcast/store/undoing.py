"""Undoing an upload, in commits of bounded size. Running it again finishes it."""

from dataclasses import dataclass

from msgspec.structs import replace

from lagcast.store import erasing, models, uploads
from lagcast.store.change import Change
from lagcast.store.compaction import Edit, compact
from lagcast.store.contents import ERASURES, PAST
from lagcast.store.deletion import REWRITE_ROWS
from lagcast.store.displacing import are_among
from lagcast.store.documents import Erasure
from lagcast.store.errors import Superseded
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream
from lagcast.store.manifest import Segment
from lagcast.store.parts import Part, Selection, reading_hashes
from lagcast.store.races import retrying
from lagcast.store.spans import series_lost
from lagcast.store.uploads import Upload
from lagcast_core.errors import Conflict, NotFound


@dataclass
class Undone:
    deleted: int = 0  # the upload's rows that were still stored
    restored: int = 0  # the rows that it had displaced
    series: int = 0  # that are left without rows


def undo(stream: StoredStream, upload: int) -> Undone:
    undone = Undone()
    erasing.finish(stream)  # so that no deleted row comes back
    while not retrying(stream, lambda head: _commit_some(stream, head, upload, undone)):
        pass
    erasing.finish(stream)
    stream.backend.purge()
    return undone


def _commit_some(stream: StoredStream, head: Head, number: int, undone: Undone) -> bool:
    """Whether that finished the job."""
    listed = uploads.listed(stream, head)
    upload = _undoable(listed, number)
    if head.log_keys():
        compact(stream, head)
        if (head := stream.head()).log_keys() or uploads.listed(stream, head) != listed:
            raise Superseded
    edit, start = Edit(stream, head), upload.first
    start = start if upload.undone_until is None else upload.undone_until + 1
    segments, deleted, restored, reached = _rewrite(edit, upload, start)

    change, spans, gone = edit.change, edit.spans(), []
    if finished := reached >= upload.last:
        before, spans = spans, edit.spans_in(segments) if segments else None
        gone = series_lost(before, spans) if before and spans else []
        erasure = Erasure([], None, None, None, gone, emptied=not segments)
        change.put(ERASURES, [*change.get(ERASURES), erasure])
        change.drop(upload.receipts)  # so that the same file can be sent again
        _drop_forecasts(change, upload)
        after = [_without(change, other, upload) for other in listed if other is not upload]
    else:
        after = [replace(u, undone_until=reached) if u is upload else u for u in listed]
        spans = edit.spans_in(segments) if segments and not spans else spans
    uploads.put(change, listed, after)
    models.withdraw(change)
    change.allow_when_full()
    edit.stage(
        segments,
        spans if segments else None,
        removed=head.segments.removed + deleted - restored,
        retractions=head.segments.retractions + 1,
        emptied=head.segments.emptied + (not segments),
    )
    change.commit("segments", "attempt", "log")
    undone.deleted, undone.restored = undone.deleted + deleted, undone.restored + restored
    undone.series = len(gone)
    return finished


def _undoable(listed: list[Upload], number: int) -> Upload:
    at = next((at for at, upload in enumerate(listed) if upload.id == number), None)
    if at is None:
        cause = f"there is no upload {number}; it was undone already, or is no longer of the newest"
        raise NotFound(cause, field="id")
    upload = listed[at]
    # What a period held is not known reading by reading, so it cannot be handed on.
    for later in reversed(listed[at + 1 :]) if upload.displaced else ():
        overlaps = later.first <= upload.last and upload.first <= later.last
        if overlaps and (later.replaces_period or upload.replaces_period):
            cause = f"the later upload {later.id} is for the same period; undo that one first"
            raise Conflict(cause, field="id")
    return upload


def _rewrite(edit: Edit, upload: Upload, start: int) -> tuple[list[Segment], int, int, int]:
    """From the time `start` on: the segments, rows deleted and restored, and the time reached."""
    old, segments = list(edit.manifest.segments), list[Segment]()
    deleted = restored = rewritten = 0
    reached = start - 1
    # Displaced rows between two segments go to the earlier one.
    stops = [*(segment.first for segment in old[1:]), upload.last + 1]
    for at, stop in enumerate(stops):
        pieces, times = old[at].pieces if old else (), Selection(None, None, reached + 1, stop)
        if stop <= reached + 1 or reached >= upload.last or rewritten >= REWRITE_ROWS:
            segments += old[at : at + 1]
            continue
        back = list(uploads.displaced_by(edit.change, upload, times))
        held = [edit.settle(edit.load(pieces))] if pieces else []
        others = [part.where(~upload.brought(part)) for part in held]
        gone, reached = sum(map(len, held)) - sum(map(len, others)), min(stop - 1, upload.last)
        rewritten += sum(map(len, [*held, *back]))
        if not gone and not any(back):
            segments += old[at : at + 1]
            continue
        # A reading that has been replaced again since stays as it is now.
        after = edit.settle([*back, *others])
        deleted, restored = deleted + gone, restored + len(after) - sum(map(len, others))
        segments += edit.replace(pieces, after)
    return segments, deleted, restored, reached


def _without(change: Change, other: Upload, undone: Upload) -> Upload:
    """Where it displaced the undone upload's rows, it has now displaced what that one had."""

    def edit(part: Part) -> Part:
        if not (theirs := undone.brought(part)).any():
            return part
        hashes, time = reading_hashes(part.rows.take(theirs)), part.rows.time
        times = Selection(start=int(time[0]), stop=int(time[-1]) + 1)
        earlier = uploads.displaced_by(change, undone, times)
        handed_on = [some.where(are_among(some, hashes)) for some in earlier]
        return Part.concat([part.take(~theirs), *handed_on]).by_time()

    if not any(piece.sequence >= undone.id for piece in other.displaced):
        return other
    return uploads.rewritten(
        change, other, Selection(None, None, undone.first, undone.last + 1), edit
    )


def _drop_forecasts(change: Change, upload: Upload) -> None:
    """The past forecasts that set out from the upload's rows."""
    kept = [
        one
        for one in change.get(PAST)
        if one.revision[-1:] < (upload.id,) or not upload.first <= one.origin <= upload.last
    ]
    change.put_tables(PAST, kept, {})
