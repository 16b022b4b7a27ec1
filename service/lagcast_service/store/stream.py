"""One stream's keys in a backend, decoded."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from cachetools import TTLCache

from lagcast.serialising import to_json
from lagcast_core.arrays import Ints
from lagcast_core.sorted_ids import recent_ids
from lagcast_service.store import parts
from lagcast_service.store.backend import Backend
from lagcast_service.store.errors import Superseded, UnknownStream, UnreadableStore
from lagcast_service.store.head import HEAD_KEYS, Head
from lagcast_service.store.manifest import Manifest, Piece
from lagcast_service.store.parts import Part, Selection

CACHE_BYTES = 48 << 20
IDLE_SECONDS = 300
_ALWAYS = Selection()


class Cache:
    """Decoded values of keys that are written once and never reused."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: TTLCache[str, tuple[Any, int]] = TTLCache(
            CACHE_BYTES, IDLE_SECONDS, getsizeof=lambda entry: entry[1]
        )

    def get(self, key: str) -> Any:
        with self._lock:
            return self._entries.get(key, (None, 0))[0]

    def put(self, key: str, value: Any, size: int) -> None:
        if size <= CACHE_BYTES // 3:
            with self._lock:
                self._entries[key] = value, size

    def put_part(self, key: str, part: Part) -> None:
        shared = any(part.rows.locations is ids for ids in recent_ids())
        ids = len(part.rows.locations) * (not shared) + len(part.rows.variables)
        self.put(key, part, 1000 + 32 * len(part) + 70 * ids)

    def discard(self, keys: Iterable[str]) -> None:
        with self._lock:
            for key in keys:
                for derived in "", "marks/", "span/":
                    self._entries.pop(derived + key, None)

    def expire(self) -> None:
        with self._lock:
            self._entries.expire()


class StoredStream:
    """Reads raise `Superseded` for a key that compaction took away, commits for a lost race."""

    def __init__(self, backend: Backend, cache: Cache, name: str) -> None:
        self.backend, self.cache, self.name = backend, cache, name
        self.pause_note: bytes | None = None  # the one that this object left; see `races.py`

    def read(self, keys: Sequence[str]) -> list[bytes | None]:
        return self.backend.read(self.name, keys) if keys else []

    def head_with(self, keys: Sequence[str]) -> tuple[Head, list[bytes | None]]:
        """The head, and other keys as they were at the same instant."""
        values = self.read([*HEAD_KEYS, *keys])
        if values[0] is None:
            raise UnknownStream
        return Head.decode(dict(zip(HEAD_KEYS, values, strict=False))), values[len(HEAD_KEYS) :]

    def head(self) -> Head:
        return self.head_with([])[0]

    def commit(
        self,
        head: Head,
        unchanged: Sequence[str],
        changes: Mapping[str, Any],
        holding: Mapping[str, bytes] | None = None,
    ) -> None:
        """Write bytes as they are, None as a deletion and anything else as JSON.

        Keys outside the head that must be unchanged too are in `holding`, with their values.
        """
        encoded = {
            key: value if value is None or isinstance(value, bytes) else to_json(value)
            for key, value in changes.items()
        }
        expect = {key: head.stored[key] for key in ("config", *unchanged)}
        if not self.backend.commit(self.name, {**expect, **(holding or {})}, encoded):
            raise Superseded
        self.cache.discard(key for key, value in changes.items() if value is None)

    def head_after(self, superseded: Head) -> Head:
        head = self.head()
        if head.stored == superseded.stored:
            raise UnreadableStore(f"stream {self.name!r} is damaged: a part of it is missing")
        return head

    def manifest(self, head: Head) -> Manifest:
        key = head.segments.manifest
        if key is None:
            return Manifest()
        manifest: Manifest | None = self.cache.get(key)
        if manifest is None:
            (data,) = self.read_all([key])
            manifest = msgspec.json.decode(data, type=Manifest)
            self.cache.put(key, manifest, 4 * len(data))
        return manifest

    def log(self, head: Head, after: int = 0, times: Selection = _ALWAYS) -> list[Part]:
        """The batches past `after`, without those that are known to lie outside these times."""
        keys = head.log_keys(after)
        numbered = {
            key: sequence
            for sequence, key in enumerate(keys, head.sequence - len(keys) + 1)
            if times == _ALWAYS or times.overlaps(*self._span(key, sequence))
        }
        return self._parts(list(numbered), list(numbered.values()))

    def log_spans(self, head: Head) -> list[tuple[int, int]]:
        """The first and last time of each batch."""
        keys = enumerate(head.log_keys(), head.segments.sequence + 1)
        return [self._span(key, sequence) for sequence, key in keys]

    def parts(self, keys: Sequence[str]) -> list[Part]:
        return self._parts(keys, [0] * len(keys))

    def marks(self, piece: Piece) -> Ints:
        """The sorted marks of a piece's readings."""
        marks: Ints | None = self.cache.get(f"marks/{piece.key}")
        if marks is None:
            (data,) = self.read_all([piece.key])
            marks = parts.distinct(parts.reading_marks(parts.decode(data).rows))
            self.cache.put(f"marks/{piece.key}", marks, 500 + marks.nbytes)
        return marks

    def read_all(self, keys: Sequence[str]) -> list[bytes]:
        values = [value for value in self.read(keys) if value is not None]
        if len(values) < len(keys):
            raise Superseded
        return values

    def _span(self, key: str, sequence: int) -> tuple[int, int]:
        """Kept apart from the batch, which may be too large to keep."""
        span: tuple[int, int] | None = self.cache.get(f"span/{key}")
        if span is None:
            time = self._parts([key], [sequence])[0].rows.time
            self.cache.put(f"span/{key}", span := (int(time.min()), int(time.max())), 500)
        return span

    def _parts(self, keys: Sequence[str], sequences: Sequence[int]) -> list[Part]:
        found = [self.cache.get(key) for key in keys]
        missing = [at for at, part in enumerate(found) if part is None]
        for at, data in zip(missing, self.read_all([keys[at] for at in missing]), strict=True):
            found[at] = parts.decode(data, sequences[at])
            self.cache.put_part(keys[at], found[at])
        return found
