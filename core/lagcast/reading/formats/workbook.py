"""xlsx workbooks."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import IO, Any, BinaryIO
from xml.parsers import expat

from lagcast.reading.formats.cells import column_of
from lagcast.reading.formats.header import (
    NUMERAL,
    SEARCHED_ROWS,
    find_header,
    read_header,
    sheet_piece,
)
from lagcast.reading.formats.source import ByteSource, check_decompressed
from lagcast.reading.options import ReadOptions, option
from lagcast.reading.table import (
    Piece,
    as_text,
    check_shape,
    listed,
    piece_rows,
    row_numbers,
    shown,
)
from lagcast.reading.times.dates import looks_like_date
from lagcast.zips import damage_as_bad_zip
from lagcast_core.errors import InputError

NOTES = re.compile(r"(?i)\W*(read\W?me|notes?|about|info|cover|contents|metadata|change\W?log)\W*")


class SeveralSheets(InputError):
    def __init__(self, sheets: list[str]) -> None:
        super().__init__(f"the sheets {listed(sheets)} all hold data. Set {option('sheet')}")
        self.sheets = tuple(sheets)


def workbook_pieces(
    source: ByteSource, options: ReadOptions, key: tuple[str, ...]
) -> Iterator[tuple[Piece, float]]:
    from python_calamine import CalamineError, CalamineWorkbook

    with source.seekable() as file:
        try:
            _check_size(file, source.limited)
            file.seek(0)
            workbook = CalamineWorkbook.from_filelike(file)
            if options.sheet is not None and options.sheet not in workbook.sheet_names:
                cause = f"no sheet is named {shown(options.sheet)}"
                raise InputError(f"{cause}; there are {listed(workbook.sheet_names)}")
            sheets = tuple(workbook.sheet_names)
            names = [*sheets] if options.sheet is None else [options.sheet]
            name, rows, index = _find_table(workbook, names, key)
        except (CalamineError, zipfile.BadZipFile, expat.ExpatError) as error:
            raise InputError(f"the workbook is damaged or cut short: {error}") from error
    header = read_header(_texts(rows[: index + SEARCHED_ROWS]), index)
    if len(names) > 1:
        header = replace(header, notes=(f"Only the sheet {shown(name)} was read.", *header.notes))
    size, body = piece_rows(len(header.names)), rows[header.end :]
    for before in range(0, len(body), size):
        part = body[before : before + size]
        numbers = row_numbers(before, len(part))
        arrays = [
            column_of(column, [_cell(row[position]) for row in part], numbers)
            for position, column in enumerate(header.names)
        ]
        piece = replace(sheet_piece(header, arrays, numbers), decimal_points=False, sheets=sheets)
        yield piece, (before + len(part)) / len(body)


def _texts(rows: list[list[Any]]) -> list[list[str]]:
    return [[as_text(_cell(cell)) for cell in row] for row in rows]


def _cell(value: Any) -> Any:
    if isinstance(value, timedelta):  # as the time of day 24:00 is stored
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return (value.strip() or None) if isinstance(value, str) else value


def _find_table(
    workbook: Any, names: list[str], key: tuple[str, ...]
) -> tuple[str, list[list[Any]], int]:
    """The one sheet with the table: its name, its rows, and the position of its header."""
    headers: dict[tuple[bool, ...], dict[str, int]] = {}
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if top := _texts(sheet.to_python(nrows=SEARCHED_ROWS)):
            position, named = find_header(top, key)
            headers.setdefault(_merit(top[position:], named), {})[name] = position
    if not headers:
        raise InputError("the workbook is empty")
    tables = headers[max(headers)]
    tables = {name: at for name, at in tables.items() if not NOTES.fullmatch(name)} or tables
    if len(tables) > 1:
        raise SeveralSheets([*tables])
    name, position = tables.popitem()
    last_read = (
        sheet if sheet.name == name else workbook.get_sheet_by_name(name, load_merged_cells=False)
    )
    return name, last_read.to_python(), position


def _merit(rows: list[list[str]], named: bool) -> tuple[bool, ...]:
    """Whether a sheet is a table at all, whether it has times, and whether numbers with them."""
    wide = [row for row in rows if sum(map(bool, row)) > 1]
    numbered = [row for row in wide[1:] if any(map(NUMERAL.fullmatch, row[:100]))]
    dated = [row for row in wide[1:] if any(map(looks_like_date, row[:100]))]
    # Notes have a heading and a text in each row, and one of them may be the date of the export.
    timed = named or 2 * len(dated) >= len(wide) > 2
    return len(wide) > 1, timed, timed and 2 * len(numbered) >= len(wide)


def _check_size(file: BinaryIO, limited: bool) -> None:
    with damage_as_bad_zip():
        archive = zipfile.ZipFile(file)
    with archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("the input is a zip archive but not an xlsx workbook; unpack it first")
        if limited:
            check_decompressed(sum(member.file_size for member in archive.infolist()))
        with damage_as_bad_zip():
            if damaged := archive.testzip():  # also finds a member larger than it claims
                raise zipfile.BadZipFile(damaged)
        for name in archive.namelist():
            if name.endswith(".xml"):
                with archive.open(name) as member:
                    check_shape(*_extent(member))


def _extent(sheet: IO[bytes]) -> tuple[int, int]:
    """Rows and columns up to the last value. The reader allocates them all, however empty."""
    row = column = height = width = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, height, width
        tag = tag.rpartition(":")[2]
        if tag in ("v", "is"):
            height, width = max(height, row), max(width, column)
        elif tag in ("row", "c"):
            row, column = (row + 1, 0) if tag == "row" else (row, column + 1)
            if place := re.fullmatch(r"([A-Z]{0,9})(\d{1,12})", attributes.get("r", "").upper()):
                row, column = int(place[2]), 0
                for letter in place[1]:
                    column = 26 * column + ord(letter) - ord("A") + 1

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(sheet)
    return height, width
