"""msgspec's `encode` crashes the process when its output cannot grow. These raise MemoryError."""

import msgspec


def to_json(value: object) -> bytes:
    msgspec.json.Encoder().encode_into(value, buffer := bytearray())
    return bytes(buffer)


def to_msgpack(value: object) -> bytearray:
    msgspec.msgpack.Encoder().encode_into(value, buffer := bytearray())
    return buffer
