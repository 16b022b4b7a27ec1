"""The attributes that came with rows, such as a pod's labels, in buckets by location.

A fleet may have had a hundred times the locations that it has now. A write or a window reads only
the buckets of its own locations.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any
from zlib import crc32

import msgspec

from lagcast.serialising import to_json
from lagcast.store.change import Change
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream

BUCKETS = 4096
KEYS = tuple(f"attributes/{number}" for number in range(BUCKETS))

AttributeRow = dict[str, Any]  # attribute -> value
AttributeBucket = dict[
    str, tuple[int, AttributeRow]
]  # location -> its place in the order of arrival, and its row

_DECODER = msgspec.json.Decoder(AttributeBucket)
_HASH_BYTES = 80
_SPARE_HASHES = 50_000


def of(stream: StoredStream, head: Head, locations: Iterable[str]) -> dict[str, AttributeRow]:
    """Of those that have any."""
    by_key = _by_key(stream, locations) if head.config.located else {}
    buckets = map(_decoded, stream.read_at(head, list(by_key)))
    return {
        location: bucket[location][1]
        for wanted, bucket in zip(by_key.values(), buckets, strict=True)
        for location in wanted
        if location in bucket
    }


def every(stream: StoredStream, head: Head) -> dict[str, AttributeRow]:
    """Of all locations that have rows, in the order they came."""
    buckets = map(_decoded, stream.read_at(head, KEYS if head.config.located else ()))
    entries = [entry for bucket in buckets for entry in bucket.items()]
    return {location: row for location, (_, row) in sorted(entries, key=lambda entry: entry[1][0])}


def learn(change: Change, attributes: Mapping[str, AttributeRow]) -> None:
    """The first value seen stays, so that a location does not change its group or position."""
    hashes = _stored_hashes(change, len(attributes))
    unsure = [n for n, row in attributes.items() if not hashes or hash((n, *row)) not in hashes]
    if not unsure:
        return
    by_key, config = _by_key(change.stream, unsure), change.config
    order = dict(zip(unsure, range(config.located, config.located + len(unsure)), strict=True))
    added = extended = False
    for key, bucket in _buckets(change, by_key).items():
        changed: AttributeBucket = {}
        for location in by_key[key]:
            given = attributes[location]
            if (entry := bucket.get(location)) is None:
                changed[location] = order[location], given
            elif not given.keys() <= entry[1].keys():
                changed[location], extended = (entry[0], given | entry[1]), True
            elif key not in change.values:
                hashes.add(hash((location, *given)))
        if changed:
            change.write(key, bucket | changed, to_json)
            added = True
    change.stream.cache.other.put(_hashes_key(change), hashes, _HASH_BYTES * len(hashes))
    if added:
        change.configure(
            located=config.located + len(unsure),
            attributes_revised=config.attributes_revised + extended,
            places_version=config.places_version + 1,
        )


def forget(change: Change, locations: Collection[str]) -> None:
    by_key, config = (
        _by_key(change.stream, locations) if change.config.located else {},
        change.config,
    )
    for key, bucket in _buckets(change, by_key).items():
        leaving = set(by_key[key])
        if len(kept := {n: e for n, e in bucket.items() if n not in leaving}) < len(bucket):
            change.write(key, kept, to_json)
            change.configure(attributes_revised=config.attributes_revised + 1)


def _stored_hashes(change: Change, count: int) -> set[int]:
    """Hashes of locations with the names of attributes that they were found to have stored.

    They spare a steady feed the reading of any bucket. Those of long ago are not kept for ever.
    """
    hashes: set[int] | None = change.stream.cache.other.get(_hashes_key(change))
    return hashes if hashes and len(hashes) <= _SPARE_HASHES + 100 * count else set()


def _hashes_key(change: Change) -> tuple[object, ...]:
    return "attributes", change.head.history, change.config.attributes_revised


def _buckets(change: Change, keys: Collection[str]) -> dict[str, AttributeBucket]:
    unread = [key for key in keys if key not in change.values] if change.head.config.located else []
    stored = (
        dict(zip(unread, change.stream.read_at(change.head, unread), strict=True)) | change.values
    )
    return {key: _decoded(stored.get(key)) for key in keys}


def _by_key(stream: StoredStream, locations: Iterable[str]) -> dict[str, list[str]]:
    if stream.backend.holds_objects:  # which are not decoded, so one bucket is quickest
        return {KEYS[0]: list(locations)}
    by_key = defaultdict(list)
    for location in locations:
        by_key[KEYS[crc32(location.encode()) % BUCKETS]].append(location)
    return by_key


def _decoded(stored: AttributeBucket | bytes | None) -> AttributeBucket:
    return _DECODER.decode(stored) if isinstance(stored, bytes) else stored or {}
