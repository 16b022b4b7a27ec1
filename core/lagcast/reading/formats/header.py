"""Finding the table in a sheet or a CSV file, below any title and without its empty rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from lagcast.reading.ids import tidied
from lagcast.reading.names import plain, unnamed
from lagcast.reading.table import Piece, flags, shown
from lagcast.reading.times.dates import looks_like_date
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError

SEARCHED_ROWS = 200


def find_header(rows: Sequence[Sequence[str]], key: tuple[str, ...]) -> tuple[int, bool]:
    """The header's position, and whether it has one of the names in `key`."""
    wanted = set(map(plain, key))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    counts = sorted(count for count in filled[-20:] if count) or [0]
    usual = counts[len(counts) // 2]
    for index in sorted(range(len(rows)), key=lambda index: -filled[index]):
        row = rows[index]
        named = any(plain(cell) in wanted for cell in (*row[:100], *row[-100:]))
        # A line such as `Date:, 2024-01-31` has the name but is a detail of the export.
        if named and 2 * filled[index] > usual and not any(map(looks_like_date, row[:100])):
            return index, True
    # The cell above a frame's index is empty.
    wide = (i for i, row in enumerate(rows) if filled[i] and filled[i] + (not row[0]) >= usual)
    return next(wide, 0), False


def column_names(header: Sequence[str]) -> list[str]:
    dates = [cell for cell in header[:100] if looks_like_date(cell)]
    if len(dates) > 2:
        raise InputError(
            f"the header has dates such as {shown(dates[0])} as column names; "
            "times belong in one column, a row for each"
        )
    if dates:
        raise InputError(f"no row of column names was found above {shown(dates[0])}; add one")
    return [tidied(cell.strip()) or unnamed(position) for position, cell in enumerate(header)]


def sheet_piece(names: Sequence[str], arrays: Sequence[pa.Array], rows: Ints) -> Piece:
    """A piece without its empty rows, and without empty columns that have no name."""
    columns = {
        position: cells
        for position, cells in enumerate(arrays)
        if cells.null_count < len(cells) or names[position] != unnamed(position)
    }
    if all(cells.null_count for cells in columns.values()):
        filled = np.zeros(len(rows), bool)
        for cells in columns.values():
            filled |= flags(cells.is_valid())
        mask = pa.array(filled)
        columns, rows = {key: cells.filter(mask) for key, cells in columns.items()}, rows[filled]
    piece = Piece.of([names[position] for position in columns], list(columns.values()), rows)
    return replace(piece, saved_by_hand=True)
