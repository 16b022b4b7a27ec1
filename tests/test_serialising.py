import msgspec
import pytest

from lagcast.serialising import columns_to_msgpack


class Columns(msgspec.Struct):
    name: str
    ids: msgspec.Raw
    values: memoryview


@pytest.mark.parametrize("size", [0, 255, 65_535, 65_536, 300_001])
def test_columns_are_the_bytes_that_msgspec_would_write(size):
    ids = msgspec.Raw(msgspec.msgpack.encode(["é"]))
    columns = Columns("a", ids, memoryview(bytes(n % 251 for n in range(size))))
    assert bytes(columns_to_msgpack(columns)) == msgspec.msgpack.encode(columns)
