"""A whole stream as one zip file, whose members are its stored keys."""

import os
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lagcast.store import attributes, uploads
from lagcast.store.contents import CONTENTS
from lagcast.store.documents import Tables
from lagcast.store.errors import Outdated, StoreUnavailable, Superseded, UnknownStream
from lagcast.store.head import HEAD_KEYS, Head
from lagcast.store.keys import StoredStream
from lagcast.store.manifest import Manifest
from lagcast.store.models import MODEL_KEY
from lagcast.store.receipts import REMEMBERED_KEYS, Remembered, slot_keys
from lagcast.zips import damage_as_bad_zip
from lagcast_core.errors import InputError

INDEX = "lagcast.json"
RECEIPTS = "receipts"
# The keys outside the head whose values change, and so are read at the same instant as it.
CHANGING = [*(document.name for document in CONTENTS), MODEL_KEY, uploads.KEY, *attributes.KEYS]
KEYS_AT_ONCE = 1000
BYTES_AT_ONCE = 32 << 20


class _Index(msgspec.Struct):
    stream: str
    head: dict[str, bytes | None]


def export_stream(stream: StoredStream, path: Path) -> Head:
    """Write the stream as it was at one instant. Writers need not stop."""
    partial = path.with_name(f"{path.name}.partial")  # so that a failure spoils no older export
    try:
        with partial.open("wb") as file:
            while True:
                # Begun again, so that the file has nothing of what was deleted meanwhile.
                with suppress(Outdated), zipfile.ZipFile(file, "w") as archive:
                    head = _write(stream, archive)
                    break
                file.seek(0)
                file.truncate()
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return head


def _write(stream: StoredStream, archive: zipfile.ZipFile) -> Head:
    first = stream.head()
    copied: set[str] = set()
    while True:
        head, values = stream.head_with(CHANGING)
        changing = {key: data for key, data in zip(CHANGING, values, strict=True) if data}
        if head.incarnation != first.incarnation:
            raise UnknownStream("the stream was deleted during the export")
        if head.retractions != first.retractions:
            raise Outdated("rows were deleted during the export")
        try:
            # The log goes first, as compaction takes it soonest. Parts never change, so a
            # further round copies only what is new.
            log = stream.read_all(head, head.log_keys())
            for key in _lasting_keys(head, stream.manifest(head), changing):
                if key not in copied:
                    archive.writestr(key, stream.read_all(head, [key])[0])
                    copied.add(key)
            break
        except Superseded:
            stream.head_after(head)
    for key, data in [*changing.items(), *zip(head.log_keys(), log, strict=True)]:
        archive.writestr(key, data)
    archive.writestr(RECEIPTS, msgspec.msgpack.encode(_receipts(stream, head)))
    if stream.head().epoch != first.epoch:
        raise Outdated("the store failed over during the export")
    stored = {key: head.stored[key] for key in HEAD_KEYS}
    archive.writestr(INDEX, msgspec.json.encode(_Index(stream.name, stored)))
    return head


def archived_name(path: Path) -> str:
    with _opened(path) as (_, index, _):
        return index.stream


def import_stream(stream: StoredStream, path: Path) -> Head:
    """Make a new stream from an export. It appears whole, with the last commit, or not at all."""
    with _opened(path) as (read, index, members):
        old = Head.decode({key: index.head[key] for key in HEAD_KEYS})
        config = msgspec.json.encode(replace(old.config, incarnation=uuid.uuid4().hex))
        head = Head.decode({**old.stored, "config": config})
        key = old.segments.manifest
        manifest = msgspec.json.decode(read(key), type=Manifest) if key else Manifest()
        changing = {key: read(key) for key in CHANGING if key in members}
        keys = {member: member for member in _lasting_keys(old, manifest, changing)}
        keys |= zip(old.log_keys(), head.log_keys(), strict=True)
        receipts = msgspec.msgpack.decode(read(RECEIPTS), type=dict[str, bytes])
        try:
            changes: dict[str, bytes | None] = {}
            size = 0
            for member, key in keys.items():
                changes[key] = data = read(member)
                size += len(data)
                if size > BYTES_AT_ONCE:
                    _stage(stream, changes)
                    changes, size = {}, 0
            _stage(stream, {**changes, **changing, **receipts, **head.stored})
        except BaseException:
            with suppress(StoreUnavailable, InputError):
                _stage(stream, dict.fromkeys(keys.values()))
            raise
    return stream.head()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Callable[[str], bytes], _Index, set[str]]]:
    """Reading a member checks its CRC, so a damaged file is noticed here too."""

    def read(member: str) -> bytes:
        with damage_as_bad_zip():
            return archive.read(member)

    try:
        with path.open("rb") as file:
            with damage_as_bad_zip():
                archive = zipfile.ZipFile(file)
                for member in archive.infolist():  # which compares its name with the directory's
                    archive.open(member).close()
            yield read, msgspec.json.decode(read(INDEX), type=_Index), set(archive.namelist())
    except (zipfile.BadZipFile, KeyError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a whole lagcast export: {error}") from error


def _stage(stream: StoredStream, changes: dict[str, bytes | None]) -> None:
    if not stream.backend.commit(stream.name, {"config": None}, changes):
        raise InputError(f"stream {stream.name!r} exists already: delete it or choose another name")


def _lasting_keys(head: Head, manifest: Manifest, changing: Mapping[str, bytes]) -> list[str]:
    """Those outside the log whose values never change."""
    lists = filter(None, [head.segments.manifest, manifest.spans])
    model = head.model.parts if head.model else ()
    tables = [
        content.key_of(entry)
        for content in CONTENTS
        if isinstance(content, Tables) and content.name in changing
        for entry in content.decode(changing[content.name])
    ]
    displaced = sorted(uploads.displaced_keys(uploads.decoded(changing.get(uploads.KEY))))
    return [*lists, *(piece.key for piece in manifest.pieces()), *model, *tables, *displaced]


def _receipts(stream: StoredStream, head: Head) -> dict[str, bytes]:
    """The remembered idempotency keys, but none for a write later than `head`."""
    slots = _read_many(stream, slot_keys(0, min(head.log.receipts, REMEMBERED_KEYS)))
    found = _read_many(stream, [key.decode() for key in slots.values()])
    kept = {
        key: data
        for key, data in found.items()
        if msgspec.json.decode(data, type=Remembered).slot < head.log.receipts
    }
    return kept | {slot: key for slot, key in slots.items() if key.decode() in kept}


def _read_many(stream: StoredStream, keys: Iterable[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    rest = iter(keys)
    while some := list(islice(rest, KEYS_AT_ONCE)):
        found |= {key: data for key, data in zip(some, stream.read(some), strict=True) if data}
    return found
