"""JSON: an array of rows, or a row a line."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from lagcast.limits import MIB
from lagcast.reading.formats.cells import column_of, too_deep
from lagcast.reading.formats.source import Source
from lagcast.reading.formats.uniform_records import uniform_piece
from lagcast.reading.table import Piece, check_shape, row_numbers, shown
from lagcast_core.errors import InputError, LimitError

# Parsed JSON takes ten times its size and more, so larger input is split before it is parsed.
PARSED_AT_ONCE = 4 * MIB
ROWS_AT_ONCE = 100_000
_LEANER = 3  # times as much of it may be parsed at once where rows are uniform
_LAST_JOINT = re.compile(rb".*\}([ \t\r\n]*,[ \t\r\n]*)\{", re.DOTALL)  # between two rows


def array_pieces(source: Source) -> Iterator[tuple[Piece, float]]:
    text = source.head(PARSED_AT_ONCE + 1)
    if len(text) > PARSED_AT_ONCE:
        yield from _large_array_pieces(source)
        return
    text = text.removeprefix(codecs.BOM_UTF8)
    piece = uniform_piece(text, 0, lines=False)
    if piece is None:
        rows = _parse(text)
        if not isinstance(rows, list):
            raise InputError(f"expected a JSON array of rows, not {shown(rows)}")
        piece = _piece(rows, 0)
    yield piece, 1.0


def line_pieces(source: Source) -> Iterator[tuple[Piece, float]]:
    before = 0
    with source.open() as (stream, file):
        while block := stream.read(PARSED_AT_ONCE):
            rest = stream.readline(PARSED_AT_ONCE)
            if len(rest) == PARSED_AT_ONCE:
                raise _too_long()
            block = (block + rest).removeprefix(codecs.BOM_UTF8)
            piece = uniform_piece(block, before, lines=True)
            if piece is None:
                lines = [line for line in block.splitlines() if line.strip()]
                if before == 0 and lines and not lines[0].rstrip().endswith(b"}"):
                    lines = [block]  # one object, set over several lines
                piece = _parsed_piece(lines, before)
            yield piece, file.tell() / source.size
            before += len(piece.rows)


def _large_array_pieces(source: Source) -> Iterator[tuple[Piece, float]]:
    """Cut where a row seems to end. A cut inside one leaves no valid JSON, so it does no harm."""
    before, size = 0, _LEANER * PARSED_AT_ONCE
    with source.open() as (stream, file):
        text = stream.read(size).removeprefix(codecs.BOM_UTF8)
        while _rows_are_short(text):
            more = stream.read(size)
            if not more:
                block = text
            elif joint := _LAST_JOINT.match(text):
                block, text = text[: joint.start(1)] + b"]", b"[" + text[joint.end(1) :] + more
            else:
                break
            if (piece := uniform_piece(block, before, lines=False)) is None:
                break
            yield piece, file.tell() / source.size
            if not more:
                return
            before += len(piece.rows)
    yield from _irregular_pieces(source, before)


def _rows_are_short(text: bytes) -> bool:
    half = PARSED_AT_ONCE // 2
    return all(text.find(b"}", at, at + half) >= 0 for at in range(0, len(text) - half, half))


def _irregular_pieces(source: Source, before: int) -> Iterator[tuple[Piece, float]]:
    """Of a large array, after so many rows."""
    import duckdb

    config: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 1}
    query = "FROM read_json_objects(?, format='array', maximum_object_size=?, compression='none')"
    with source.path() as path, duckdb.connect(config=config) as database:
        size, done = path.stat().st_size, 0
        literal = "".join(f"[{c}]" if c in "*?[" else c for c in str(path.absolute()))
        try:
            result = database.execute(query, [literal, PARSED_AT_ONCE])
            rows = (row[0] or "null" for row in iter(result.fetchone, None))
            done = sum(map(len, islice(rows, before)))
            for texts in _groups(rows):
                block = "\n".join(texts).encode()
                piece = uniform_piece(block, before, lines=True) or _parsed_piece(texts, before)
                done, before = done + len(block), before + len(texts)
                yield piece, done / size
        except duckdb.Error as error:
            if "maximum_object_size" in str(error):
                raise _too_long() from error
            cause = str(error).splitlines()[0].replace(f' in file "{path.absolute()}"', "")
            raise InputError(f"the JSON is not valid: {cause.split('Error: ')[-1]}") from error
        if not _is_closed(path):  # DuckDB takes an array that is cut off after a comma
            raise InputError("the JSON is not valid: the array is never closed")


def _is_closed(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - PARSED_AT_ONCE, 0))
        return file.read().rstrip().endswith(b"]")


def _groups(texts: Iterable[str]) -> Iterator[list[str]]:
    group, size = [], 0
    for text in texts:
        if len(text) > PARSED_AT_ONCE:  # DuckDB lets a row pass its limit several times over
            raise _too_long()
        group.append(text)
        size += len(text)
        if size >= PARSED_AT_ONCE or len(group) == ROWS_AT_ONCE:
            yield group
            group, size = [], 0
    yield group


def _too_long() -> LimitError:
    return LimitError(
        f"a row of JSON is longer than {PARSED_AT_ONCE // MIB} MiB; send an array of flat rows"
    )


def _parse(text: bytes | str, row: int | None = None) -> Any:
    # NaN and Infinity are let through, so that the checks can name their row and field.
    try:
        return from_json(text, allow_inf_nan=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep(row) from error
        raise InputError(f"the JSON is not valid: {error}", row=row) from error


def _parsed_piece(texts: Sequence[bytes | str], before: int) -> Piece:
    return _piece([_parse(text, row) for row, text in enumerate(texts, before + 1)], before)


def _piece(rows: list[Any], before: int) -> Piece:
    numbers = row_numbers(before, len(rows))
    if set(map(type, rows)) - {dict}:
        index = next(i for i, row in enumerate(rows) if not isinstance(row, dict))
        cause = f"a row is an object with named fields, not {shown(rows[index])}"
        raise InputError(cause, row=before + index + 1)
    if len(rows) == 1 and all(isinstance(cell, list | dict) for cell in rows[0].values()):
        cause = 'send flat rows as the outermost array: [{"time": ..., "value": ...}, ...]'
        raise InputError(cause, row=before + 1, field=next(iter(rows[0]), None))
    columns = _columns(rows)
    arrays = [column_of(name, values, numbers) for name, values in columns.items()]
    return Piece.of(list(columns), arrays, numbers)


def _columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    names = {name: None for row in rows for name in row}
    check_shape(len(rows), len(names))
    columns: dict[str, list[Any]] = {name: [None] * len(rows) for name in names}
    for index, row in enumerate(rows):
        for name, value in row.items():
            columns[name][index] = value
    return columns
