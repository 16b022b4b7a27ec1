"""Rows of totals, which reports put above, below or among the rows that they add up."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from lagcast.reading import names
from lagcast.reading.table import Column, Piece, matches, shown
from lagcast.reading.times.dates import looks_like_date
from lagcast.reading.times.numeric import YEAR
from lagcast_core.arrays import Bools

TOTAL = r"(.* )?(sub-?)?(totals?|sum|summe|gesamt|insgesamt|ergebnis|average|mean)([ :].*)?"
LABEL_COLUMNS = 3  # where the word may stand


def without_totals(piece: Piece) -> Piece:
    """Without the rows that say "Total" and have no time. Only the piece's ends are searched."""
    if len(piece.rows) < 3:
        return piece
    for column in [*piece.columns.values()][:LABEL_COLUMNS]:
        ends = (column.cells[at].as_py() for at in (0, 1, -2, -1)) if column.is_text else ()
        if not any(re.fullmatch(TOTAL, text.lower()) for text in ends if text):
            continue
        totals = matches(pc.utf8_lower(column.decoded().cells), TOTAL)
        if not totals.all() and (totals := _timeless(piece, column, totals)).any():
            note = f"The row {shown(column.cells[int(totals.argmax())].as_py())} has no time, "
            note += "so it was left out as a total."
            return replace(piece.take(np.flatnonzero(~totals)), notes=(*piece.notes, note))
    return piece


def _timeless(piece: Piece, labels: Column, totals: Bools) -> Bools:
    """Those of the rows that lack the time which the other rows have."""
    usual = np.flatnonzero(~totals)[:1]
    for column in piece.columns.values():
        if column.take(usual).holds_dates:
            timeless = totals.copy()
            cells = column.cells.filter(totals).to_pylist()
            timeless[totals] = [cell is None or not looks_like_date(str(cell)) for cell in cells]
            return timeless
    numbers_times = names.plain(labels.name) in (*names.TIME, *names.PERIOD)
    is_time = labels.take(usual).all_match(r"\d+" if numbers_times else YEAR)
    return totals & is_time
