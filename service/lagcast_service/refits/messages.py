"""What a worker and its fitting process say to each other, over the latter's standard streams."""

import struct

import msgspec

from lagcast.kept import Kept

LENGTH = struct.Struct("<Q")


class Job(msgspec.Struct):
    store_url: str
    stream: str
    head: dict[str, bytes | None]


class Outcome(msgspec.Struct):
    model: bytes | None = None  # None without an error: too little history
    past: list[tuple[Kept, bytes]] = []  # the forecasts to keep, as Parquet
    past_budget: int = 0
    grid: str = ""
    retention_floor: int | None = None
    error: str | None = None
    cpu_seconds: float = 0.0


def frame(message: Job | Outcome) -> bytearray:
    data = bytearray(LENGTH.size)
    msgspec.msgpack.Encoder().encode_into(message, data, LENGTH.size)
    LENGTH.pack_into(data, 0, len(data) - LENGTH.size)
    return data
