"""The list of a stream's newest uploads, each with the rows that it displaced.

A row keeps the sequence number that brought it, so an upload's own rows need no copy. The list is
no document: it changes with every write, and a document's change makes other commits start again.
Whoever changes it must keep out appends, by a commit that changes `log`, `segments` or `config`
and that expects `log` to be unchanged.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from lagcast import limits
from lagcast.serialising import to_json
from lagcast.store.change import Change
from lagcast.store.documents import Erasure
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream
from lagcast.store.manifest import SegmentPiece
from lagcast.store.parts import Part, Selection, encode_piece
from lagcast_core.arrays import Bools

KEY = "uploads"
_PIECE_ROWS = 1 << 20


@dataclass(frozen=True)
class Sending:
    """How a write is to be listed: under a file's `name`, or as a further part of an `upload`.

    The stored rows that it is `replacing` go in the same commit.
    """

    name: str = ""
    upload: int | None = None
    replacing: Selection | None = None


class Upload(msgspec.Struct, frozen=True, omit_defaults=True):
    sequences: tuple[int, ...]  # of its requests; the first is its id
    made_at: float
    first: int  # a time, as is the next
    last: int
    rows: int
    replaced: int = 0
    new_series: int = 0
    name: str = ""
    replaces_period: bool = False
    receipts: tuple[str, ...] = ()  # their keys
    displaced: tuple[SegmentPiece, ...] = ()
    undone_until: int | None = None  # while it is being undone: up to which time it is

    @property
    def id(self) -> int:
        return self.sequences[0]

    @property
    def is_file(self) -> bool:
        return bool(self.name) or len(self.sequences) > 1

    def brought(self, part: Part) -> Bools:
        return np.isin(part.sequence, self.sequences)

    def followed_by(self, more: "Upload") -> "Upload":
        added = "sequences", "rows", "replaced", "new_series", "receipts", "displaced"
        return replace(
            self,
            **{name: getattr(self, name) + getattr(more, name) for name in added},
            first=min(self.first, more.first),
            last=max(self.last, more.last),
            replaces_period=self.replaces_period or more.replaces_period,
        )


_DECODER = msgspec.json.Decoder(list[Upload])


def decoded(stored: bytes | list[Upload] | None) -> list[Upload]:
    """Oldest first."""
    return _DECODER.decode(stored) if isinstance(stored, bytes) else stored or []


def listed(stream: StoredStream, head: Head) -> list[Upload]:
    return decoded(stream.read_at(head, [KEY])[0])


def put(change: Change, before: Sequence[Upload], after: Sequence[Upload]) -> None:
    change.drop(displaced_keys(before) - displaced_keys(after))
    change.write(KEY, list(after), to_json)


def displaced_keys(uploads: Sequence[Upload]) -> set[str]:
    return {piece.key for upload in uploads for piece in upload.displaced}


def newest(uploads: Sequence[Upload]) -> list[Upload]:
    """Files are counted apart, so that a live feed does not push them off the list."""
    kept, counts, rows = [], {True: 0, False: 0}, 0
    for upload in reversed(uploads):
        counts[is_file := upload.is_file] += 1
        if counts[is_file] <= limits.MAX_UPLOADS:
            rows += sum(piece.rows for piece in upload.displaced) if upload.displaced else 0
        if counts[is_file] <= limits.MAX_UPLOADS and rows <= limits.MAX_DISPLACED_ROWS:
            kept.append(upload)
        elif upload.undone_until is not None or upload is uploads[-1]:
            kept.append(upload)
    return kept[::-1]


def set_aside(change: Change, parts: Sequence[Part]) -> tuple[SegmentPiece, ...]:
    """Store displaced rows, which are in time order. Small parts share a piece."""
    if not parts:
        return ()
    pieces, whole = [], Part.concat(parts)
    for start in range(0, len(whole), _PIECE_ROWS):
        part = whole.take(slice(start, start + _PIECE_ROWS))
        key, time = f"displaced/{uuid.uuid4().hex}", part.rows.time
        change.write(key, Part(part.rows.trimmed(), part.sequence), encode_piece)
        pieces.append(
            SegmentPiece(key, int(time[0]), int(time[-1]), len(part), int(part.sequence.max()))
        )
    return tuple(pieces)


def displaced_by(change: Change, upload: Upload, times: Selection) -> Iterator[Part]:
    for piece in upload.displaced:
        if times.overlaps(piece.first, piece.last):
            yield change.stream.parts(change.head, [piece.key])[0].within(times)


def rewritten(
    change: Change, upload: Upload, times: Selection, edit: Callable[[Part], Part]
) -> Upload:
    """With what `edit` makes of its pieces of displaced rows that reach into these times."""
    pieces: list[SegmentPiece] = []
    for piece in upload.displaced:
        if times.overlaps(piece.first, piece.last):
            (before,) = change.stream.parts(change.head, [piece.key])
            if (after := edit(before)) is not before:
                pieces += set_aside(change, [after])
                continue
        pieces.append(piece)
    return replace(upload, displaced=tuple(pieces))


def erase(change: Change, erasure: Erasure) -> None:
    """No undoing brings back what was deleted. An upload whose times were all deleted leaves."""
    before, chosen = listed(change.stream, change.head), erasure.selection
    of_all = erasure.locations is None and erasure.variables is None
    times = Selection() if erasure.gone else Selection(start=chosen.start, stop=chosen.stop)
    after = [
        rewritten(change, upload, times, lambda part: part.where(~erasure.takes(part.rows)))
        for upload in before
        if not erasure.emptied
        and not (of_all and all(chosen.overlaps(end, end) for end in (upload.first, upload.last)))
    ]
    if after != before:
        put(change, before, after)
