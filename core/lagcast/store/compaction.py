"""Moving the log into segments, in one atomic commit."""

import uuid
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from lagcast.store.change import Change
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream
from lagcast.store.manifest import Manifest, Segment, SegmentPiece
from lagcast.store.parts import Part, batch, decode, distinct, encode, encode_piece
from lagcast.store.spans import spans_of
from lagcast_core.observations import Observations

LOG_BATCHES = 256
LOG_ROWS = 1 << 18
LOG_ROWS_A_SERIES = 4  # if that is more, as a compaction also costs something for every series
SEGMENT_ROWS = 1 << 16  # as cut; a segment may double before it is cut again
SEGMENT_PIECES = 16


def log_is_long(head: Head, series: int) -> bool:
    return (
        head.sequence - head.segments.sequence >= LOG_BATCHES
        or head.log.written - head.segments.written >= max(LOG_ROWS, LOG_ROWS_A_SERIES * series)
    )


def compact(stream: StoredStream, head: Head) -> None:
    """Empty the log as of `head` into the segments. Others may append meanwhile.

    Rows join their segment as a new piece, and a segment is merged only once it has doubled or has
    many pieces. So rows that arrive in any order are rewritten only a few times each.
    """
    log = stream.log(head)
    if not log:
        return
    edit = Edit(stream, head)
    logged = Part.concat(log).by_series()
    allowance = 4 * max(len(logged), LOG_ROWS)  # segments that fill together take turns
    segments: list[Segment] = []
    for pieces, new in edit.manifest.place([logged]):
        if new is None:
            segments.append(Segment(pieces))
        elif not pieces or _starts_a_segment(pieces, new):
            segments += [Segment(pieces)] * bool(pieces) + edit.cut(edit.settle([new]))
        elif allowance > 0 and _is_untidy(pieces, new):
            allowance -= Segment(pieces).rows
            segments += edit.replace(pieces, edit.settle([*edit.load(pieces), new]))
        else:
            segments.append(Segment((*pieces, edit.write(edit.settle([new])))))
    edit.change.drop(head.log_keys())
    spans = spans_of(Observations.concat([*filter(None, [edit.spans()]), spans_of(logged.rows)]))
    edit.commit(segments, spans, sequence=head.sequence, written=head.log.written)


def _starts_a_segment(pieces: tuple[SegmentPiece, ...], new: Part) -> bool:
    old = Segment(pieces)
    return old.rows >= SEGMENT_ROWS // 2 and bool(new.rows.time[0] > old.last)


def _is_untidy(pieces: tuple[SegmentPiece, ...], new: Part) -> bool:
    doubled = Segment(pieces).rows + len(new) > 2 * max(SEGMENT_ROWS, pieces[0].rows)
    return doubled or len(pieces) >= SEGMENT_PIECES


class Edit:
    """A new manifest in the making."""

    def __init__(self, stream: StoredStream, head: Head, change: Change | None = None) -> None:
        self.stream, self.head = stream, head
        self.manifest = stream.manifest(head)
        self.change = change or Change(stream, head)

    def load(self, pieces: Sequence[SegmentPiece]) -> list[Part]:
        """Also those that it has written."""
        written = self.change.values
        keys = [piece.key for piece in pieces if piece.key not in written]
        found = written | dict(zip(keys, self.stream.parts(self.head, keys), strict=True))
        values = (found[piece.key] for piece in pieces)
        return [decode(value) if isinstance(value, bytes) else value for value in values]

    def spans(self) -> Observations | None:
        key = self.manifest.spans
        return self.stream.parts(self.head, [key])[0].rows if key else None

    def spans_in(self, segments: Sequence[Segment]) -> Observations:
        """Found afresh, by reading all their rows."""
        spans = Observations.empty()
        for segment in segments:
            found = [part.rows for part in self.load(segment.pieces)]
            spans = spans_of(Observations.concat([spans, *found]))
        return spans

    def settle(self, parts: Sequence[Part]) -> Part:
        merged = Part.concat(parts).by_time()
        return merged if self.head.events else merged.last_sent()

    def write(self, part: Part) -> SegmentPiece:
        key = _new_key("piece")
        self.change.write(key, Part(part.rows.trimmed(), part.sequence), encode_piece)
        time = part.rows.time
        return SegmentPiece(key, int(time[0]), int(time[-1]), len(part), int(part.sequence.max()))

    def cut(self, part: Part) -> list[Segment]:
        """Segments of about equal size. The rows of one instant stay together."""
        time = part.rows.time
        count = max(1, round(len(part) / SEGMENT_ROWS))
        starts = distinct(np.searchsorted(time, time[np.arange(count) * len(part) // count]))
        bounds = pairwise([*starts, len(part)])
        return [Segment((self.write(part.take(slice(a, b))),)) for a, b in bounds]

    def replace(self, pieces: Sequence[SegmentPiece], part: Part) -> list[Segment]:
        self.change.drop(piece.key for piece in pieces)
        return self.cut(part) if part else []

    def commit(
        self,
        segments: list[Segment],
        spans: Observations | None,
        *unchanged: str,
        **counts: int | None,
    ) -> None:
        self.stage(segments, spans, **counts)
        self.change.commit("segments", *unchanged)

    def stage(
        self, segments: list[Segment], spans: Observations | None, **counts: int | None
    ) -> None:
        """For a commit that expects `segments` to be unchanged."""
        change, key = self.change, None
        change.drop(filter(None, [self.head.segments.manifest, self.manifest.spans]))
        if spans:
            key, spans_key = _new_key("manifest"), _new_key("spans")
            change.write_json(key, Manifest(tuple(segments), spans_key))
            change.write(spans_key, batch(spans.trimmed()), lambda part: encode(part.rows))
        change.write_json("segments", replace(self.head.segments, manifest=key, **counts))


def _new_key(kind: str) -> str:
    return f"{kind}/{uuid.uuid4().hex}"
