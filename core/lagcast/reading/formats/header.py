"""Finding the table in a sheet or a CSV file: below any title, above any footnote."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from statistics import median_high

import numpy as np
import pyarrow as pa

from lagcast.limits import MAX_ID_LENGTH
from lagcast.reading.ids import tidied
from lagcast.reading.names import plain, unnamed
from lagcast.reading.table import Piece, flags, shown
from lagcast.reading.times.dates import looks_like_date
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError

SEARCHED_ROWS = 200
HEADER_ROWS = 4
NUMERAL = re.compile(r"\W*\d[\W\d]*")
REMARK = re.compile(
    r"(?si)[#*_©].*|.*[^\W\d]:.*|\D+ \D+ .*"
    r"|\(?\d[\d,]* (row|record|line)s?\b.*"  # as a database's shell counts them
    r"|(generated|exported|printed|downloaded|copyright|page|end of)\b.*"
)

TextRow = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    end: int  # the position of the first row below it
    notes: tuple[str, ...]


def find_header(rows: Sequence[TextRow], key: tuple[str, ...]) -> tuple[int, bool]:
    """The header's position, and whether it has one of the names in `key`."""
    wanted = set(map(plain, key))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    data = [*islice((at for at in reversed(range(len(rows))) if _holds_data(rows[at])), 20)]
    data = data or [*range(len(rows))[-20:]]
    usual = median_high([filled[at] for at in data if filled[at]] or [0])
    for index in sorted(range(len(rows)), key=lambda index: -filled[index]):
        row = rows[index]
        named = any(plain(cell[:MAX_ID_LENGTH]) in wanted for cell in (*row[:100], *row[-100:]))
        # A line such as `Date:, 2024-01-31` has the name but is a detail of the export.
        if named and 2 * filled[index] > usual and not any(map(looks_like_date, row[:100])):
            return index, True
    # The cell above a frame's index is empty.
    wide = (i for i, row in enumerate(rows) if filled[i] and filled[i] + (not row[0]) >= usual)
    return next(wide, 0), False


def read_header(rows: Sequence[TextRow], index: int) -> Header:
    """The names in row `index`. Rows of units or tickers below it belong to the header."""
    names, below = [tidied(cell.strip()) for cell in rows[index]], rows[index + 1 :]
    for name, cell in zip(names[:100], below[-1] if below else names, strict=False):
        if looks_like_date(name) and looks_like_date(cell):
            raise InputError(f"no row of column names was found above {shown(name)}; add one")
    first = next((at for at, row in enumerate(below[:HEADER_ROWS]) if _holds_data(row)), 0)
    if _holds_data(names) or not (first and any(map(NUMERAL.fullmatch, below[first]))):
        first = 0
    extra = [row for row in below[:first] if any(row)]
    if extra[1:] and not any(extra[-1][1:]):  # where pandas puts the name of the index
        names[0] = extra.pop()[0]
    for at, cell in enumerate(extra[0][: len(names)] if extra else ()):
        if at and cell.strip() and not names[at] and extra[0][at - 1].strip():
            names[at] = names[at - 1]  # a merged cell, over several columns
    for row in *extra, *rows[max(index - 1, 0) : index]:
        names = _told_apart(names, row)
    notes = (f"The row {shown(', '.join(row))} was read as part of the header." for row in extra)
    names = [name or unnamed(position) for position, name in enumerate(names)]
    return Header(names, index + 1 + first, tuple(notes))


def _holds_data(row: TextRow) -> bool:
    return any(NUMERAL.fullmatch(cell) or looks_like_date(cell) for cell in row[:100])


def _told_apart(names: list[str], row: TextRow) -> list[str]:
    """Repeated names, each with its cell of another row of the header, if that is enough."""
    cells = [cell.strip() for cell in row]
    parts: Iterable[str] = accumulate(cells, lambda left, cell: cell or left)  # merged cells
    counts = Counter(filter(None, names))
    longer = [f"{n} {part}" if counts[n] > 1 else n for n, part in zip(names, parts, strict=False)]
    return longer if len(set(longer) - {""}) == counts.total() else names


def sheet_piece(header: Header, arrays: Sequence[pa.Array], rows: Ints) -> Piece:
    """A piece without its empty rows and footnotes, and without empty columns that have no name."""
    names, notes = header.names, header.notes
    columns = {
        position: cells
        for position, cells in enumerate(arrays)
        if cells.null_count < len(cells) or names[position] != unnamed(position)
    }
    first, *others = list(columns.values()) or arrays
    if all(cells.null_count for cells in others):
        beyond = np.zeros(len(rows), bool)
        for cells in others:
            beyond |= flags(cells.is_valid())
        filled = beyond | flags(first.is_valid())
        if beyond.any():
            footer = np.flatnonzero(filled & (rows > rows[beyond][-1]))
            remark = str(first[footer[0]]) if len(footer) else ""
            if REMARK.fullmatch(remark) and not looks_like_date(remark):
                filled[footer] = False
                notes += (f"The footnotes from {shown(remark)} on were left out.",)
        mask = pa.array(filled)
        columns, rows = {key: cells.filter(mask) for key, cells in columns.items()}, rows[filled]
    piece = Piece.of([names[position] for position in columns], list(columns.values()), rows)
    return replace(piece, saved_by_hand=True, notes=notes)
