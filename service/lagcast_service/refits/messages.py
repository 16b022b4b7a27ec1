"""What a worker and its fitting process say to each other, over the latter's standard streams."""

import msgspec

from lagcast.stream.fitting import Fitted
from lagcast_service.refits import LENGTH


class Job(msgspec.Struct):
    store_url: str
    stream: str
    head: dict[str, bytes | None]


class FitResult(msgspec.Struct):
    fitted: Fitted
    cpu_seconds: float = 0.0


def frame(message: Job | FitResult) -> bytearray:
    data = bytearray(LENGTH.size)
    msgspec.msgpack.Encoder().encode_into(message, data, LENGTH.size)
    LENGTH.pack_into(data, 0, len(data) - LENGTH.size)
    return data
