"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from statistics import median_high
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lagcast.limits import MIB
from lagcast.reading.formats.header import (
    REMARK,
    SEARCHED_ROWS,
    Header,
    find_header,
    read_header,
    sheet_piece,
)
from lagcast.reading.formats.source import ByteSource
from lagcast.reading.names import unnamed
from lagcast.reading.options import ReadOptions, option
from lagcast.reading.table import Piece, check_rows, check_shape, piece_rows, row_numbers, shown
from lagcast_core.errors import InputError, LimitError

SEPARATORS = ",;\t| "
# A few names are too little to tell more of them apart.
ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp1251",
    "cp932",
    "gb18030",
    "cp949",
]
HEAD_SIZE = MIB // 4  # what is looked at to tell the encoding, the separator and the header
LONGEST_LINE = 4 * MIB
DECIMAL_COMMA = re.compile(r'"-?\d[\d.]*,\d\d?"')


@dataclass(frozen=True)
class Dialect:
    separator: str
    skipped: int  # lines up to and including the header
    header: Header
    fields: int  # the fewest that a row may have
    again: list[str]  # how the header's lines begin, which files that were joined have again

    @property
    def width(self) -> int:
        return len(self.header.names)


def delimited_pieces(
    source: ByteSource, options: ReadOptions, key: tuple[str, ...], usual_encoding: str | None
) -> Iterator[tuple[Piece, float]]:
    """`usual_encoding` is that of the stream's earlier files that were not Unicode."""
    encoding = _encoding_of(source.head(HEAD_SIZE))
    guessed = None if options.encoding or "utf" in encoding.lower() else usual_encoding or encoding
    encoding = options.encoding or guessed or encoding
    notes = (f"The text was read as {guessed}; {option('encoding')} changes that.",) * bool(guessed)
    with source.open() as (stream, file):
        try:
            text = io.TextIOWrapper(stream, encoding)
        except (LookupError, ValueError) as error:
            raise InputError(f"{shown(encoding)} is not an encoding", field="encoding") from error
        try:
            lines = io.StringIO(_block(text, HEAD_SIZE).removeprefix("\ufeff")).readlines()
            dialect = _find_dialect(lines, key)
            size = min(6 * piece_rows(dialect.width) * dialect.width, 16 * MIB)
            block, before = "".join(lines[dialect.skipped :]) + _block(text, size), 0
            while block:
                block = _without_headers(block, dialect.again)
                arrays = _parse_quickly(block, dialect) or _parse(block, text, dialect, before)
                rows = row_numbers(before, len(arrays[0]))
                piece = sheet_piece(dialect.header, [_trimmed(cells) for cells in arrays], rows)
                share = file.tell() / source.size
                points = dialect.separator == "," and not (
                    '"' in block and DECIMAL_COMMA.search(block)
                )
                yield (
                    replace(
                        piece, decimal_points=points, encoding=guessed, notes=notes + piece.notes
                    ),
                    share,
                )
                block, before = _block(text, size), before + len(rows)
                if source.limited:
                    check_rows(before)  # empty ones too
        except UnicodeError as error:
            raise InputError(f"the text is not {encoding}. Set {option('encoding')}") from error


def _encoding_of(head: bytes) -> str:
    if head.isascii() and b"\0" not in head:
        return "utf-8"
    import chardet  # slow to import

    found = chardet.detect(head, max_bytes=HEAD_SIZE, include_encodings=ENCODINGS)
    if found["encoding"] is None and b"\0" in head:
        raise InputError("the input is not a table: it is neither text, Parquet nor xlsx")
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")


def _block(text: TextIO, size: int) -> str:
    """About `size` characters, in whole lines."""
    block, rest = text.read(size), text.readline(LONGEST_LINE)
    if len(rest) == LONGEST_LINE:
        raise LimitError(f"a line is longer than {LONGEST_LINE // MIB} MiB")
    return block + rest


def _find_dialect(lines: list[str], key: tuple[str, ...]) -> Dialect:
    """The separator under which there is a header as wide as the rows below it."""
    candidates: list[tuple[tuple[int, ...], str, list[list[str]], list[int], int]] = []
    for separator in SEPARATORS:
        if separator == " " and any(score[1] for score, *_ in candidates):
            break
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, ends = [], []
        with suppress(csv.Error):
            for row in islice(filter(lambda row: any(map(str.strip, row)), reader), SEARCHED_ROWS):
                rows.append(row)
                ends.append(reader.line_num)
        if rows:
            index, named = find_header(rows, key)
            width = len(rows[index])
            named &= width > 1 or not set(rows[index][0]) & set(SEPARATORS.strip(" "))
            fitting = [len(row) == width for row in rows[index:] if not _is_footnote(row)]
            score = (named, width > 1, 2 * sum(fitting) > len(fitting), separator == "\t", width)
            candidates.append((score, separator, rows, ends, index))
            if all(score[:3]):
                break
    if not candidates:
        raise InputError("no row of column names was found")
    best, separator, rows, ends, index = max(candidates, key=lambda candidate: candidate[0])
    if rows[index][0].lstrip().startswith(("[{", "{")) or rows[index] == ["["]:
        raise InputError("this looks like JSON, which must be UTF-8 and must not be called CSV")
    line = lines[ends[index] - 1].rstrip("\n")
    if not (best[0] or any(map(str.strip, lines[ends[index] :]))):
        raise InputError(f"{shown(line.strip())} is not a table of names and rows")
    check_shape(0, len(rows[index]))
    header = read_header(rows, index)
    # Nameless fields may be left off, and so may those that most rows leave off.
    fields = max((at + 1 for at, n in enumerate(header.names) if n != unnamed(at)), default=0)
    if widths := [len(row) for row in rows[header.end :]]:
        fields = min(fields, max(median_high(widths), 2))
    annotations = [row[0] + separator for row in rows[:index] if row[0][:1] == "#" and row[1:]]
    return Dialect(separator, ends[header.end - 1], header, fields, [f"{line}\n", *annotations[:8]])


def _without_headers(block: str, starts: list[str]) -> str:
    for start in starts:
        if start in block:
            rest = "" if start.endswith("\n") else ".*\n"
            block = re.sub(f"(?m)^{re.escape(start)}{rest}", "\n", block)
    return block


def _parse_quickly(block: str, dialect: Dialect) -> list[pa.Array] | None:
    """Arrow is ten times as fast, but lets an unclosed quote swallow rows without a word."""
    mostly_empty = block.count("\n") * dialect.width > 2 * len(block)
    data = block.encode()
    if mostly_empty or dialect.separator == " " or not _well_quoted(data, dialect.separator):
        return None
    names = [str(position) for position in range(dialect.width)]
    whole = pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            whole,
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _well_quoted(data: bytes, separator: str) -> bool:
    """Whether each quote opens a field, closes one, or is one of a doubled pair within one."""
    if b'"' not in data:
        return True
    text = np.frombuffer(b"\n%b\n" % data, np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    outside = np.append(text[quotes[::2] - 1], text[quotes[1::2] + 1])
    return len(quotes) % 2 == 0 and not outside.tobytes().translate(
        None, f'{separator}\n"'.encode()
    )


def _parse(block: str, rest: Iterable[str], dialect: Dialect, before: int) -> list[pa.Array]:
    """The block's rows, reading on in `rest` if a quoted field runs past its end."""
    lines, width = io.StringIO(block), dialect.width
    reader = csv.reader(
        chain(lines, rest), delimiter=dialect.separator, skipinitialspace=True, strict=True
    )
    cells: list[str] = []
    in_footer = False
    try:
        for row in reader:
            # Below an empty line or a footnote, a sentence may hold a separator.
            if in_footer and 1 < len(row) != width and REMARK.fullmatch(row[0]):
                row = [dialect.separator.join(row)]
            in_footer = not any(row) or _is_footnote(row)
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
    """Only empty cells may be too many."""
    width = dialect.width
    if not any(map(str.strip, row)):
        return [""] * width
    if any(map(str.strip, row[width:])) or (len(row) < dialect.fields and not _is_footnote(row)):
        line = shown(dialect.separator.join(row))
        raise InputError(
            f"{line} does not fit the header, with {len(row)} of {width} fields", row=number
        )
    return row[:width] + [""] * (width - len(row))


def _is_footnote(row: list[str]) -> bool:
    return REMARK.fullmatch(row[0]) is not None and not any(row[1:])


def _trimmed(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    empty = pc.equal(cells, "")
    return pc.if_else(empty, None, cells) if empty.true_count else cells
