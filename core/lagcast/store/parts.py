"""A part: immutable rows with the sequence numbers that brought them, and its stored form."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lagcast.serialising import columns_to_msgpack, to_msgpack
from lagcast.store.errors import UnreadableStore
from lagcast.store.head import ROWS_FORMAT, Formatted, check_format
from lagcast_core.arrays import Bools, Ints
from lagcast_core.observations import Clock, Observations, rising_order
from lagcast_core.sorted_ids import MANY_IDS, SortedIds, once_for_ids, recent_ids, sorted_ids

# How a large Zstandard frame begins. A byte later come the four of its unpacked size.
_SIZED_FRAME = bytes.fromhex("28b52ffd80")


@dataclass(frozen=True)
class Part:
    """Rows of the same time and series stand in the order they were sent."""

    rows: Observations
    sequence: Ints
    settled: bool = False  # it is known that no reading stands in it twice

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def concat(cls, parts: Sequence["Part"]) -> "Part":
        if len(parts) == 1:
            return parts[0]
        rows = Observations.concat([part.rows for part in parts])
        return cls(rows, np.concatenate([part.sequence for part in parts]))

    def take(self, index: Ints | Bools | slice) -> "Part":
        return Part(self.rows.take(index), self.sequence[index], self.settled)

    def within(self, times: "Selection") -> "Part":
        """Its rows must be in time order."""
        time = self.rows.time
        start = 0 if times.start is None else time.searchsorted(times.start)
        stop = len(time) if times.stop is None else time.searchsorted(times.stop)
        return self if stop - start == len(time) else self.take(slice(start, stop))

    def where(self, keep: Bools) -> "Part":
        return self if keep.all() else self.take(keep)

    def by_time(self) -> "Part":
        time = self.rows.time
        in_order = (time[1:] >= time[:-1]).all()
        return self if in_order else self.take(np.argsort(time, kind="stable"))

    def by_series(self) -> "Part":
        """Trimmed, and within each time in the order that a window wants."""
        part = Part(rows := self.rows.trimmed(), self.sequence)
        return part if rows.rises() else part.take(rising_order(rows.time, rows.series))

    def last_sent(self) -> "Part":
        """Without the readings that a later one replaced."""
        if (
            self.settled
            or self.rows.rises()
            or len(distinct(reading_hashes(self.rows))) == len(self)
        ):
            return self
        return self.take(np.sort(self.rows.survivors()))


@dataclass(frozen=True)
class Selection:
    """Rows by id and by the half-open time range [start, stop). None is no restriction."""

    locations: Collection[str] | None = None
    variables: Collection[str] | None = None
    start: int | None = None
    stop: int | None = None

    def overlaps(self, first: int, last: int) -> bool:
        return (self.start is None or last >= self.start) and (
            self.stop is None or first < self.stop
        )

    def matches(self, rows: Observations) -> Bools:
        return rows.matches(**vars(self))


def series_hashes(rows: Observations) -> Ints:
    """A 64-bit hash of each row's series, valid in this process only."""
    variables = _hashes(rows.variables) * 0x2545F4914F6CDD1D
    return _hashes(rows.locations)[rows.location] + variables[rows.variable]


@once_for_ids
def _hashes(ids: Sequence[str]) -> Ints:
    return np.fromiter(map(hash, ids), np.int64, len(ids))


def reading_hashes(rows: Observations) -> Ints:
    """The same for (time, location, variable). A collision is as likely as 1 in 2^64."""
    return series_hashes(rows) + rows.time * 0x5851F42D4C957F2D


def distinct(numbers: Ints) -> Ints:
    """`np.unique` by sorting, which is several times faster than its hashing on random numbers."""
    ordered = np.sort(numbers)
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return ordered[first]


class _Stored(msgspec.Struct):
    format: int
    clock: Clock
    locations: msgspec.Raw  # sorted, as are
    variables: msgspec.Raw
    time_gaps: memoryview
    location: memoryview
    variable: memoryview
    value: memoryview
    sequence: memoryview  # empty in the log, where the key tells it


@once_for_ids
def _packed(ids: Sequence[str]) -> bytes:
    return bytes(to_msgpack(ids))


def _unpacked(raw: msgspec.Raw) -> SortedIds:
    data = bytes(raw)
    for ids in recent_ids() if len(data) > MANY_IDS else ():
        if len(ids) < len(data) and _packed(ids) == data:
            return sorted_ids(ids)
    return sorted_ids(msgspec.msgpack.decode(data, type=list[str]))


def _column(values: NDArray[Any], kind: str) -> memoryview:
    return np.ascontiguousarray(values, kind).view(np.uint8).data


@contextmanager
def _zstd_memory() -> Iterator[None]:
    """Arrow's codec raises the same error for damaged data and when memory runs out."""
    try:
        yield
    except OSError as error:
        if "memory" in str(error):
            raise MemoryError from error
        raise UnreadableStore(f"a part of the stream is damaged: {error}") from error


def batch(rows: Observations, sequence: int = 0, *, settled: bool = False) -> Part:
    """Rows that all have one sequence number."""
    return Part(rows, np.broadcast_to(np.int64(sequence), len(rows)), settled)


def encode(rows: Observations, sequence: Ints | None = None) -> bytes:
    rows = rows.trimmed()
    gaps = rows.time.astype("<i8")
    gaps[1:] -= rows.time[:-1]
    stored = _Stored(
        ROWS_FORMAT,
        rows.clock,
        msgspec.Raw(_packed(rows.locations)),
        msgspec.Raw(_packed(rows.variables)),
        _column(gaps, "<i8"),
        _column(rows.location, "<i4"),
        _column(rows.variable, "<i4"),
        _column(rows.value, "<f8"),
        _column(gaps[:0] if sequence is None else sequence, "<i8"),
    )
    with _zstd_memory():
        return bytes(pa.Codec("zstd", 1).compress(columns_to_msgpack(stored), asbytes=True))


def encode_piece(part: Part) -> bytes:
    return encode(part.rows, part.sequence)


def decode(data: bytes, sequence: int = 0) -> Part:
    with _zstd_memory():
        if data.startswith(_SIZED_FRAME):  # spares a growing buffer its copies
            unpacked = pa.decompress(data, int.from_bytes(data[6:10], "little"), "zstd")
        else:
            unpacked = pa.CompressedInputStream(pa.BufferReader(data), "zstd").read_buffer()
    check_format(msgspec.msgpack.decode(unpacked, type=Formatted).format, ROWS_FORMAT)
    stored = msgspec.msgpack.decode(unpacked, type=_Stored)
    rows = Observations(
        stored.clock,
        # Copied, as they lie at any offset and numpy is slow on what is not aligned.
        np.frombuffer(stored.time_gaps, "<i8").copy().cumsum(),
        np.frombuffer(stored.location, "<i4").copy(),
        np.frombuffer(stored.variable, "<i4").copy(),
        np.frombuffer(stored.value, "<f8").copy(),
        _unpacked(stored.locations),
        _unpacked(stored.variables),
    )
    if stored.sequence:
        return Part(rows, np.frombuffer(stored.sequence, "<i8").copy())
    return batch(rows, sequence)
