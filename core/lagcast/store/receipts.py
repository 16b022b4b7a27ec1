"""What a write is answered with, and the memory of answers that makes a retry harmless."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec
import numpy as np

from lagcast.serialising import to_json
from lagcast.store.change import Change
from lagcast.store.head import Head
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.sorted_ids import once_for_ids

REMEMBERED_KEYS = 100_000  # a stream; they fill a ring of slots, each naming its receipt


@dataclass(frozen=True)
class Receipt:
    accepted: int  # rows stored, those that replaced a reading included
    replaced: int
    too_old: int
    repeated: bool = False  # the idempotency key was known: these are the first answer's counts
    new_series: int = field(default=0, compare=False)
    upload: int | None = field(default=None, compare=False)  # by which it can be undone


class Checksums(NamedTuple):
    values: int  # of the times, the values and which ids there are
    ids: int  # of which row has which ids


class Remembered(msgspec.Struct, frozen=True):
    receipt: Receipt
    checksum: int
    era: int
    slot: int
    ids_checksum: int | None = None  # the first two releases had none


def receipt_key(idempotency_key: str) -> str:
    return "receipt/" + hashlib.blake2b(idempotency_key.encode(), digest_size=16).hexdigest()


def checksums(rows: Observations) -> Checksums:
    """They tell a retry from another request under the same key. The rows must be trimmed."""
    values = zlib.crc32(b"[%b,%b]" % (_spelled(rows.locations), _spelled(rows.variables)))
    values = zlib.crc32(np.ascontiguousarray(rows.time, "<i8").data, values)
    values = zlib.crc32(np.ascontiguousarray(rows.value, "<f8").data, values)
    ids = zlib.crc32(np.ascontiguousarray(rows.location, "<i4").data)
    return Checksums(values, zlib.crc32(np.ascontiguousarray(rows.variable, "<i4").data, ids))


@once_for_ids
def _spelled(ids: Sequence[str]) -> bytes:
    return to_json(sorted(ids))


def slot_keys(first: int, count: int) -> list[str]:
    return [f"slot/{number % REMEMBERED_KEYS}" for number in range(first, first + count)]


class Receipts:
    """The receipts that one commit looks up and adds."""

    def __init__(self, head: Head, stored: Mapping[str, bytes | None]) -> None:
        self._head = head
        self._known = {
            key: msgspec.json.decode(data, type=Remembered) for key, data in stored.items() if data
        }
        self._added: dict[str, Remembered] = {}
        # After a deletion the same file must load again. Events would then count twice, so their
        # keys hold until none is left.
        self._era = head.segments.emptied if head.events else head.retractions
        self.count = head.log.receipts

    def recall(self, key: str, sums: Checksums) -> Receipt | None:
        earlier = self._known.get(key)
        if earlier is None or earlier.era != self._era:
            return None
        if earlier.checksum != sums.values or earlier.ids_checksum not in (None, sums.ids):
            raise InputError("this key was already used for other rows", field="Idempotency-Key")
        return replace(earlier.receipt, repeated=True, new_series=0)

    def note_retraction(self) -> None:
        """In this same commit, whose own keys must still hold after it."""
        self._era += not self._head.events

    def remember(self, key: str, sums: Checksums, receipt: Receipt) -> None:
        slot = self._known[key].slot if key in self._known else self.count
        self.count += key not in self._known
        remembered = Remembered(receipt, sums.values, self._era, slot, sums.ids)
        self._known[key] = self._added[key] = remembered

    def store(self, change: Change) -> None:
        before = self._head.log.receipts
        if self.count > max(before, REMEMBERED_KEYS):
            displaced = change.stream.read_at(self._head, slot_keys(before, self.count - before))
            change.drop(key.decode() for key in displaced if key)
        for key, remembered in self._added.items():
            change.write_json(key, remembered)
            change.values[slot_keys(remembered.slot, 1)[0]] = key.encode()
