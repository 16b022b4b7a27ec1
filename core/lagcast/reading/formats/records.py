"""JSON: an array of rows, or a row a line.

Rows that all have the keys of the first, as a program's do, are decoded straight into records.
Any others go through a general parser, which also words the errors.
"""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from lagcast.limits import MIB
from lagcast.reading.formats.cells import column_of, too_deep
from lagcast.reading.formats.source import ByteSource
from lagcast.reading.table import FLAT, Piece, check_shape, row_numbers, shown
from lagcast_core.errors import InputError, LimitError

# Parsed JSON takes ten times its size and more, so larger input is cut between rows first.
PARSED_AT_ONCE = 4 * MIB
MOST_FIELDS = 64  # of a record
FIELD_TYPES: dict[type, Any] = {str: str | None, bool: bool | None}
NUMBER: Any = int | float | None
_NEXT_ROW = re.compile(rb"[ \t\r\n]*+,(?![ \t\r\n]*+\])")


def array_pieces(source: ByteSource) -> Iterator[tuple[Piece, float]]:
    before = 0
    with source.open() as (stream, file):
        text = stream.read(PARSED_AT_ONCE).removeprefix(codecs.BOM_UTF8)
        while following := stream.read(PARSED_AT_ONCE // 64):
            # The last brace usually ends a row. If it does not, the cut leaves no valid JSON.
            end = text.rfind(b"}") + 1
            if (piece := _uniform_piece(text[:end] + b"]", before)) is None:
                if not (end := _end_of_last_row(text)):
                    raise _too_long()
                piece = _piece(_parse(text[:end] + b"]"), before)
            yield piece, file.tell() / source.size
            before += len(piece.rows)
            text = text[end:] + following
            text += stream.read(max(PARSED_AT_ONCE - len(text), 0))
            if not (comma := _NEXT_ROW.match(text)):
                if _parse(b"[0" + text + stream.read(PARSED_AT_ONCE)) != [0]:  # only ] may be left
                    raise _too_long()
                return
            text = b"[" + text[comma.end() :]
        yield _uniform_piece(text, before) or _piece(_parse(text), before), 1.0


def line_pieces(source: ByteSource) -> Iterator[tuple[Piece, float]]:
    before = 0
    with source.open() as (stream, file):
        while block := stream.read(PARSED_AT_ONCE):
            rest = stream.readline(PARSED_AT_ONCE)
            if len(rest) == PARSED_AT_ONCE:
                raise _too_long()
            block = (block + rest).removeprefix(codecs.BOM_UTF8)
            if (piece := _uniform_piece(block, before, lines=True)) is None:
                lines = [line for line in block.splitlines() if line.strip()]
                if before == 0 and lines and not lines[0].rstrip().endswith(b"}"):
                    lines = [block]  # one object, set over several lines
                piece = _piece(
                    [_parse(line, n) for n, line in enumerate(lines, before + 1)], before
                )
            yield piece, file.tell() / source.size
            before += len(piece.rows)


def _uniform_piece(text: bytes, before: int, *, lines: bool = False) -> Piece | None:
    """None unless every row has the first row's keys, and values of the same types."""
    try:
        first = msgspec.json.decode(text[text.index(b"{") : text.index(b"}") + 1])
        if not 0 < len(first) <= MOST_FIELDS:
            return None
        types = [FIELD_TYPES.get(type(value), NUMBER) for value in first.values()]
        decoder = _decoder(tuple(zip(first, types, strict=True)), lines)
        rows = decoder.decode_lines(text) if lines else decoder.decode(text)
        arrays = [
            pa.array(list(map(attrgetter(f"f{at}"), rows)), pa.string() if text_type else None)
            for at, text_type in enumerate(isinstance(value, str) for value in first.values())
        ]
    except (ValueError, OverflowError, RecursionError, msgspec.DecodeError):
        return None
    return Piece.of(list(first), arrays, row_numbers(before, len(rows)))


@lru_cache(maxsize=64)
def _decoder(fields: tuple[tuple[str, Any], ...], lines: bool) -> msgspec.json.Decoder[Any]:
    # A key need not be a valid name in Python.
    named = [(f"f{at}", kind, msgspec.field(name=key)) for at, (key, kind) in enumerate(fields)]
    row: Any = msgspec.defstruct("Row", named, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(row if lines else list[row])


def _end_of_last_row(text: bytes) -> int:
    """The position after the last brace that closes an outermost object, or 0."""
    unescaped = np.frombuffer(text.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
    quotes = np.flatnonzero(unescaped == ord('"'))
    braces = np.flatnonzero((unescaped == ord("{")) | (unescaped == ord("}")))
    braces = braces[quotes.searchsorted(braces) % 2 == 0]
    depth = np.where(unescaped[braces] == ord("{"), 1, -1).cumsum()
    return int(braces[depth == 0].max(initial=-1)) + 1


def _too_long() -> LimitError:
    return LimitError(
        f"a row of JSON is longer than {PARSED_AT_ONCE // MIB} MiB; send an array of flat rows"
    )


def _parse(text: bytes, row: int | None = None) -> Any:
    # NaN and Infinity are let through, so that the checks can name their row and field.
    try:
        return from_json(text, allow_inf_nan=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep(row) from error
        raise InputError(f"the JSON is not valid: {error}", row=row) from error


def _piece(rows: Any, before: int) -> Piece:
    if not isinstance(rows, list):
        raise InputError(f"expected a JSON array of rows, not {shown(rows)}")
    if set(map(type, rows)) - {dict}:
        index = next(i for i, row in enumerate(rows) if not isinstance(row, dict))
        cause = f"a row is an object with named fields, not {shown(rows[index])}"
        raise InputError(cause, row=before + index + 1)
    if len(rows) == 1 and all(isinstance(cell, list | dict) for cell in rows[0].values()):
        raise InputError(FLAT, row=before + 1, field=next(iter(rows[0]), None))
    names = dict.fromkeys(chain.from_iterable(rows))
    check_shape(len(rows), len(names))
    columns: dict[str, list[Any]] = {name: [None] * len(rows) for name in names}
    for index, row in enumerate(rows):
        for name, value in row.items():
            columns[name][index] = value
    numbers = row_numbers(before, len(rows))
    arrays = [column_of(name, values, numbers) for name, values in columns.items()]
    return Piece.of(list(columns), arrays, numbers)
