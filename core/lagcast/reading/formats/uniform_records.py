"""The quick way through JSON whose rows all look like the first, as a program's do."""

from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa

from lagcast.reading.table import Piece, row_numbers

MOST_FIELDS, _FEW_FIELDS = 64, 4
TEXT: Any = str | None
NUMBER: Any = int | float | None


def uniform_piece(text: bytes, before: int, *, lines: bool) -> Piece | None:
    """None unless every row fits; the general reader then reads it, or says what is wrong."""
    try:
        first = msgspec.json.decode(text[text.index(b"{") : text.index(b"}") + 1])
        fields = tuple((name, isinstance(value, str)) for name, value in first.items())
        if not 0 < len(fields) <= MOST_FIELDS:
            return None
        # Nearly empty rows would each take the room of a full one.
        if len(fields) > _FEW_FIELDS and text.count(b"{") * len(fields) > len(text):
            return None
        decoder = _decoder(fields, lines)
        rows = decoder.decode_lines(text) if lines else decoder.decode(text)
        arrays = [
            pa.array(list(map(attrgetter(f"f{at}"), rows)), pa.string() if is_text else None)
            for at, (_, is_text) in enumerate(fields)
        ]
    except (ValueError, OverflowError, RecursionError, msgspec.DecodeError):
        return None
    return Piece.of(list(first), arrays, row_numbers(before, len(rows)))


@lru_cache(maxsize=64)
def _decoder(fields: tuple[tuple[str, bool], ...], lines: bool) -> msgspec.json.Decoder[Any]:
    row: Any = msgspec.defstruct(
        "Row",
        [
            (f"f{at}", TEXT if text else NUMBER, msgspec.field(name=name))
            for at, (name, text) in enumerate(fields)
        ],
        forbid_unknown_fields=True,
        gc=False,
    )
    return msgspec.json.Decoder(row if lines else list[row])
