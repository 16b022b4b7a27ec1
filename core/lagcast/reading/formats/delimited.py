"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lagcast.limits import MIB
from lagcast.reading.formats.header import (
    SEARCHED_ROWS,
    column_names,
    find_header,
    sheet_piece,
)
from lagcast.reading.formats.source import Source
from lagcast.reading.names import unnamed
from lagcast.reading.options import ReadOptions, option
from lagcast.reading.table import (
    Piece,
    check_rows,
    check_shape,
    piece_rows,
    row_numbers,
    shown,
)
from lagcast_core.errors import InputError, LimitError

SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference
HEAD_SIZE = MIB // 4  # what is looked at to tell the encoding, the separator and the header
LONGEST_LINE = 4 * MIB
DECIMAL_COMMA = re.compile(r'"-?\d[\d.]*,\d\d?"')


@dataclass(frozen=True)
class Dialect:
    separator: str
    skipped: int  # lines up to and including the header
    names: list[str]


def delimited_pieces(
    source: Source, options: ReadOptions, key: tuple[str, ...]
) -> Iterator[tuple[Piece, float]]:
    encoding = options.encoding or _encoding(source)
    guessed = options.encoding is None and encoding == "cp1252"
    notes = (f"The text was read as Windows-1252; {option('encoding')} changes that.",) * guessed
    with source.open() as (stream, file):
        try:
            text = io.TextIOWrapper(stream, encoding)
        except (LookupError, ValueError) as error:
            raise InputError(f"{shown(encoding)} is not an encoding", field="encoding") from error
        try:
            lines = io.StringIO(_block(text, HEAD_SIZE).removeprefix("\ufeff")).readlines()
            dialect = _find_dialect(lines, key)
            size = min(6 * piece_rows(len(dialect.names)) * len(dialect.names), 16 * MIB)
            block, before = "".join(lines[dialect.skipped :]) + _block(text, size), 0
            while block:
                arrays = _parse_quickly(block, dialect) or _parse(block, text, dialect, before)
                rows = row_numbers(before, len(arrays[0]))
                piece = sheet_piece(dialect.names, [_trimmed(cells) for cells in arrays], rows)
                share = file.tell() / source.size
                points = dialect.separator == "," and not DECIMAL_COMMA.search(block)
                yield replace(piece, decimal_points=points, notes=notes), share
                block, before = _block(text, size), before + len(rows)
                if source.limited:
                    check_rows(before)  # empty ones too
        except UnicodeError as error:
            raise InputError(f"the text is not {encoding}. Set {option('encoding')}") from error


def _encoding(source: Source) -> str:
    from charset_normalizer import from_bytes

    sample = source.head(HEAD_SIZE)
    while len(sample) > HEAD_SIZE - 1000 and not sample[-1:].isascii():
        sample = sample[:-2]  # not in the middle of a character
    found = from_bytes(sample, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    for encoding in ENCODINGS:
        if any(encoding in match.could_be_from_charset for match in found):
            return encoding
    raise InputError(f"the input is not UTF-8 text. If it is text, set {option('encoding')}")


def _block(text: TextIO, size: int) -> str:
    """About `size` characters, in whole lines."""
    block, rest = text.read(size), text.readline(LONGEST_LINE)
    if len(rest) == LONGEST_LINE:
        raise LimitError(f"a line is longer than {LONGEST_LINE // MIB} MiB")
    return block + rest


def _find_dialect(lines: list[str], key: tuple[str, ...]) -> Dialect:
    """The separator under which there is a header as wide as the rows below it."""
    candidates = []
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, ends = [], []
        with suppress(csv.Error):
            for row in islice(filter(lambda row: any(map(str.strip, row)), reader), SEARCHED_ROWS):
                rows.append(row)
                ends.append(reader.line_num)
        if rows:
            index, named = find_header(rows, key)
            width = len(rows[index])
            fitting = sum(len(row) == width for row in rows[index:])
            score = (named, width > 1, 2 * fitting > len(rows) - index, width)
            candidates.append((score, separator, ends[index], rows[index]))
            if all(score):
                break
    if not candidates:
        raise InputError("no row of column names was found")
    (named, *_), separator, skipped, header = max(candidates, key=lambda candidate: candidate[0])
    if header[0].lstrip().startswith(("[{", "{")) or header == ["["]:
        raise InputError("this looks like JSON, which must be UTF-8 and must not be called CSV")
    if not (named or any(map(str.strip, lines[skipped:]))):
        raise InputError(f"{shown(lines[skipped - 1].strip())} is not a table of names and rows")
    check_shape(0, len(header))
    return Dialect(separator, skipped, column_names(header))


def _parse_quickly(block: str, dialect: Dialect) -> list[pa.Array] | None:
    """Arrow is ten times as fast, but lets an unclosed quote swallow rows without a word."""
    mostly_empty = max(map(block.count, "\r\n")) * len(dialect.names) > 2 * len(block)
    if '"' in block or mostly_empty:
        return None
    names = [str(position) for position in range(len(dialect.names))]
    data = block.encode()
    whole = pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            whole,
            pyarrow.csv.ParseOptions(delimiter=dialect.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _parse(block: str, rest: Iterable[str], dialect: Dialect, before: int) -> list[pa.Array]:
    """The block's rows, reading on in `rest` if a quoted field runs past its end."""
    lines, width = io.StringIO(block), len(dialect.names)
    reader = csv.reader(
        chain(lines, rest), delimiter=dialect.separator, skipinitialspace=True, strict=True
    )
    cells: list[str] = []
    try:
        for row in reader:
            if len(row) != width:
                check_shape(len(cells) // width + 1, width)
                row = _fitted(row, dialect, before + len(cells) // width + 1)
            cells += row
            if lines.tell() == len(block):
                break
    except csv.Error as error:
        cause = f"a quote is misplaced or never closed ({error})"
        raise InputError(cause, row=before + len(cells) // width + 1) from error
    return [pa.array(cells[position::width], pa.string()) for position in range(width)]


def _fitted(row: list[str], dialect: Dialect, number: int) -> list[str]:
    """Only empty cells may be too many, and only nameless ones too few."""
    width = len(dialect.names)
    if not any(map(str.strip, row)):
        return [""] * width
    absent = range(len(row), width)
    if any(map(str.strip, row[width:])) or any(dialect.names[at] != unnamed(at) for at in absent):
        line = shown(dialect.separator.join(row))
        raise InputError(
            f"{line} does not fit the header, with {len(row)} of {width} fields", row=number
        )
    return row[:width] + [""] * len(absent)


def _trimmed(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    empty = pc.equal(cells, "")
    return pc.if_else(empty, None, cells) if empty.true_count else cells
