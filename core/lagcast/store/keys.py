"""One stream's keys in a backend, decoded."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from lagcast.store import parts
from lagcast.store.backend import EPOCH, Backend
from lagcast.store.documents import Document, Entry, Tables
from lagcast.store.errors import Outdated, Superseded, UnknownStream, UnreadableStore
from lagcast.store.head import FORMAT, HEAD_KEYS, Head
from lagcast.store.manifest import Manifest, SegmentPiece
from lagcast.store.parts import Part, Selection
from lagcast_core.arrays import Ints
from lagcast_core.cache import Section
from lagcast_core.sorted_ids import recent_ids

T = TypeVar("T")

_ROWS_BYTES = 64 << 20  # most rows are read once, to build a window
_DECODED_SIZE = 8  # times that of the JSON
_ALWAYS = Selection()


class Decoded:
    """What one store has in the cache. No key is ever reused for another value."""

    def __init__(self) -> None:
        self.rows: Section[Any] = Section(most_bytes=_ROWS_BYTES)
        self.other: Section[Any] = Section()


class StoredStream:
    """Reads raise `Superseded` for a key that compaction took away, commits for a lost race.

    `upgrade` is given a head of an older format, and brings the stream to the present one.
    """

    def __init__(
        self,
        backend: Backend,
        cache: Decoded,
        name: str,
        upgrade: Callable[["StoredStream", Head], None] | None = None,
    ) -> None:
        self.backend, self.cache, self.name, self._upgrade = backend, cache, name, upgrade
        self.pause_note: bytes | None = None  # the one that this object left; see `races.py`

    def read(self, keys: Sequence[str]) -> list[Any]:
        return self.backend.read(self.name, keys) if keys else []

    def read_at(self, head: Head, keys: Sequence[str]) -> list[Any]:
        """From the server that gave the head: during a failover, two may take turns to answer."""
        if not (keys and head.epoch):
            return self.read(keys)
        *values, epoch = self.read([*keys, EPOCH])
        if epoch != head.stored[EPOCH]:
            raise Outdated("the store failed over while the stream was being read")
        return values

    def read_all(self, head: Head, keys: Sequence[str]) -> list[Any]:
        values = [value for value in self.read_at(head, keys) if value is not None]
        if len(values) < len(keys):
            raise Superseded
        return values

    def encoded(self, value: T | bytes, encode: Callable[[T], bytes]) -> T | bytes:
        """As the backend takes it."""
        return value if self.backend.holds_objects or isinstance(value, bytes) else encode(value)

    def head_with(self, keys: Sequence[str], *, or_new: bool = False) -> tuple[Head, list[Any]]:
        """The head, and other keys as they were at the same instant."""
        names = *HEAD_KEYS, EPOCH
        while True:
            values = self.read([*names, *keys])
            stored, others = dict(zip(names, values, strict=False)), values[len(names) :]
            if stored["config"] is None:
                if not or_new:
                    raise UnknownStream
                return Head.new(stored), others
            head = Head.decode(stored)
            if head.config.format == FORMAT or self._upgrade is None:
                return head, others
            self._upgrade(self, head)

    def head(self) -> Head:
        return self.head_with([])[0]

    def head_after(self, superseded: Head) -> Head:
        head = self.head()
        if head.stored == superseded.stored:
            raise UnreadableStore(f"stream {self.name!r} is damaged: a part of it is missing")
        return head

    def commit(
        self,
        head: Head,
        unchanged: Sequence[str],
        changes: Mapping[str, Any],
        holding: Mapping[str, bytes] | None = None,
    ) -> None:
        """Store encoded values, or delete a key for None, if those keys of the head are unchanged.

        Keys outside the head that must be unchanged too are in `holding`, with their values.
        Without changes, it makes sure that what the head showed has become durable.
        """
        keys = (EPOCH, "config", *unchanged) if changes else (EPOCH,)
        expect = {key: head.stored[key] for key in keys}
        if not self.backend.commit(self.name, {**expect, **(holding or {})}, changes):
            raise Superseded
        for key, value in changes.items():
            if value is None:
                for kind in "part", "hashes", "span":
                    self.cache.rows.discard((kind, head.epoch, key))

    def document(self, head: Head, document: Document[T]) -> T:
        """As of the head, or later. Nobody may change it."""
        if (version := head.config.versions.get(document.name)) is None:
            return document.default
        key, state = (self.name, document.name), (head.history, version)
        if (kept := self.cache.other.get(key)) is None or kept[0] != state:
            (data,) = self.read_at(head, [document.name])
            if not isinstance(data, bytes):
                return document.default if data is None else data
            kept = state, document.decode(data)
            self.cache.other.put(key, kept, _DECODED_SIZE * len(data))
        value: T = kept[1]
        return value

    def table(self, tables: Tables[Any], entry: Entry) -> Any:
        """None if it has been deleted since it was listed."""
        (data,) = self.read([tables.key_of(entry)])
        return tables.decode_table(data) if isinstance(data, bytes) else data

    def manifest(self, head: Head) -> Manifest:
        key = head.segments.manifest
        if key is None:
            return Manifest()
        manifest: Manifest | None = self.cache.rows.get(_cached("part", head, key))
        if manifest is None:
            (data,) = self.read_all(head, [key])
            manifest = msgspec.json.decode(data, type=Manifest)
            self.cache.rows.put(_cached("part", head, key), manifest, 4 * len(data))
        return manifest

    def log(self, head: Head, after: int = 0, times: Selection = _ALWAYS) -> list[Part]:
        """The batches past `after`, without those that are known to lie outside these times."""
        keys = head.log_keys(after)
        numbered = {
            key: sequence
            for sequence, key in enumerate(keys, head.sequence - len(keys) + 1)
            if times == _ALWAYS or times.overlaps(*self._span(head, key, sequence))
        }
        return self._parts(head, list(numbered), list(numbered.values()))

    def log_spans(self, head: Head) -> list[tuple[int, int]]:
        """The first and last time of each batch."""
        keys = enumerate(head.log_keys(), head.segments.sequence + 1)
        return [self._span(head, key, sequence) for sequence, key in keys]

    def parts(self, head: Head, keys: Sequence[str]) -> list[Part]:
        return self._parts(head, keys, [0] * len(keys))

    def hashes(self, head: Head, piece: SegmentPiece) -> Ints:
        """The sorted hashes of a piece's readings."""
        hashes: Ints | None = self.cache.rows.get(key := _cached("hashes", head, piece.key))
        if hashes is None:
            (data,) = self.read_all(head, [piece.key])
            part = parts.decode(data) if isinstance(data, bytes) else data
            hashes = parts.distinct(parts.reading_hashes(part.rows))
            self.cache.rows.put(key, hashes, hashes.nbytes)
        return hashes

    def keep_part(self, head: Head, key: str, part: Part) -> None:
        if not self.backend.holds_objects:
            shared = any(part.rows.locations is ids for ids in recent_ids())
            ids = len(part.rows.locations) * (not shared) + len(part.rows.variables)
            self.cache.rows.put(_cached("part", head, key), part, 1000 + 32 * len(part) + 70 * ids)

    def _span(self, head: Head, key: str, sequence: int) -> tuple[int, int]:
        """Kept apart from the batch, which may be too large to keep."""
        span: tuple[int, int] | None = self.cache.rows.get(_cached("span", head, key))
        if span is None:
            time = self._parts(head, [key], [sequence])[0].rows.time
            self.cache.rows.put(
                _cached("span", head, key), span := (int(time[0]), int(time[-1])), 0
            )
        return span

    def _parts(self, head: Head, keys: Sequence[str], sequences: Sequence[int]) -> list[Part]:
        if self.backend.holds_objects:
            return self.read_all(head, keys)
        found: list[Any] = [self.cache.rows.get(_cached("part", head, key)) for key in keys]
        missing = [at for at, part in enumerate(found) if part is None]
        for at, data in zip(
            missing, self.read_all(head, [keys[at] for at in missing]), strict=True
        ):
            part = parts.decode(data, sequences[at])
            # The first release logged batches in the order they were sent.
            found[at] = part.by_time() if sequences[at] else part
            self.keep_part(head, keys[at], found[at])
        return found


def _cached(kind: str, head: Head, key: str) -> Hashable:
    """After a rollback, a sequence number is given to another batch."""
    return kind, head.epoch, key
