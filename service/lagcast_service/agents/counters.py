"""Counters as rates. Each counter's last sample is kept in the store, for every replica to see.

Rates are stored before the samples they came from are remembered, so a retry after any failure
finds either the old sample, and stores the same rates again, or rates that are already there.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from itertools import pairwise

import msgspec

from lagcast.store.memos import Memos, MemoValues
from lagcast_service.agents.readings import Tags
from lagcast_service.agents.remote_write import Sample

# Many small buckets keep a write's cost in step with its size; their cap bounds the store.
BUCKETS = 4096
BUCKET_SIZE = 512
WRONG_CLOCK_MS = 3_600_000

CounterBucket = dict[int, Sample]
_DECODER = msgspec.msgpack.Decoder(CounterBucket)


def counter_key(name: str, tags: Tags) -> int:
    return int.from_bytes(blake2b(msgspec.json.encode([name, tags]), digest_size=8).digest())


def rates(last: Sample | None, samples: list[Sample]) -> list[Sample]:
    """The increase per second up to each of the sorted samples. A fall is a restart from zero."""
    return [
        (time, (value - before if value >= before else value) * 1000 / (time - since))
        for (since, before), (time, value) in pairwise(_continued(last, samples))
    ]


def dips(last: Sample | None, samples: list[Sample]) -> bool:
    """Whether the sorted samples fall part of the way, as a gauge does and a restart does not."""
    values = [value for _, value in _continued(last, samples)]
    return any(before / 2 < value < before for before, value in pairwise(values))


def _continued(last: Sample | None, samples: list[Sample]) -> list[Sample]:
    return [last, *samples] if last is not None and last[0] < samples[0][0] else samples


class LastSamples:
    def __init__(self, memos: Memos) -> None:
        self._memos = memos

    def read(self, keys: Iterable[int]) -> CounterBucket:
        stored = self._memos.read(list({_bucket(key) for key in keys}))
        return {key: last for data in stored.values() for key, last in _decode(data).items()}

    def remember(self, samples: Mapping[int, Sample]) -> None:
        buckets: dict[str, CounterBucket] = defaultdict(dict)
        for key, sample in samples.items():
            buckets[_bucket(key)][key] = sample

        def merged(stored: MemoValues) -> MemoValues:
            return {name: _merge(_decode(stored[name]), new) for name, new in buckets.items()}

        self._memos.update(list(buckets), merged)


def _bucket(key: int) -> str:
    return f"counters-v1/{key % BUCKETS}"


def _decode(data: bytes | None) -> CounterBucket:
    return _DECODER.decode(data) if data else {}


def _merge(bucket: CounterBucket, new: CounterBucket) -> bytes:
    for key, sample in new.items():
        # A late retry leaves the newer sample, but one from a wrong clock must not stay for good.
        if key not in bucket or not 0 < bucket[key][0] - sample[0] <= WRONG_CLOCK_MS:
            bucket.pop(key, None)
            bucket[key] = sample
    return msgspec.msgpack.encode(dict(list(bucket.items())[-BUCKET_SIZE:]))
