"""msgspec's `encode` crashes the process when its output cannot grow. These raise MemoryError."""

from typing import Any

import msgspec
import numpy as np

Json = dict[str, Any]

_FIXMAP, _BIN_32, _LEAST_BIN_32 = 0x80, b"\xc6", 1 << 16  # of the MessagePack format


def to_json(value: object) -> bytes:
    msgspec.json.Encoder().encode_into(value, buffer := bytearray())
    return bytes(buffer)


def to_msgpack(value: object) -> bytearray:
    msgspec.msgpack.Encoder().encode_into(value, buffer := bytearray())
    return buffer


def columns_to_msgpack(columns: msgspec.Struct) -> memoryview:
    """The same of a struct of under 16 fields, some of which are long memoryviews of bytes.

    numpy copies those, as it lets other threads run meanwhile and msgspec does not.
    """
    fields = msgspec.structs.asdict(columns)
    parts: list[bytes | bytearray | memoryview] = [bytes([_FIXMAP + len(fields)])]
    for name, value in fields.items():
        if isinstance(value, memoryview) and len(value) >= _LEAST_BIN_32:
            parts += to_msgpack(name), _BIN_32 + len(value).to_bytes(4), value
        else:
            parts += to_msgpack(name), to_msgpack(value)
    return np.concatenate([np.frombuffer(part, np.uint8) for part in parts]).data
