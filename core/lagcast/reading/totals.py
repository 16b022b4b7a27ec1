"""Rows of totals, which reports put above, below or among the rows that they add up."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from lagcast.reading import names
from lagcast.reading.numbers import Spelling
from lagcast.reading.table import Column, Piece, flags, matches, shown
from lagcast.reading.times.dates import looks_like_date
from lagcast.reading.times.numeric import YEAR
from lagcast_core.arrays import Bools

SUMS = (
    r"(sub-?)?total[es]?|totaal|sum|suma|somme|(gesamt)?(summe|ergebnis)|(ins)?gesamt|overall"
    r"|итого|всего|合計|合计|总计"
)
STATISTICS = r"average|avg|mean|median|min(imum)?|max(imum)?|count|std\.?( ?dev)?|stdev"
TOTAL = rf"(.* )?({SUMS}|{STATISTICS})([ :].*)?"
ROUNDING = 1e-3  # by which a total may differ from the sum of the rows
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
    return _without_bare_total(piece)


def _without_bare_total(piece: Piece) -> Piece:
    """A first or last row may have no word at all, and be known by being the sum of the others."""
    first, *others = piece.columns.values()
    if not (piece.saved_by_hand and first.cells.null_count == 1 and first.holds_dates):
        return piece
    timed = flags(first.cells.is_valid())
    if timed[0] and timed[-1]:
        return piece
    for spelling in (Spelling(column) for column in others if column.is_label):
        values = spelling.values(spelling.mark() or ".")
        total, parts = values[~timed][0], values[timed]
        if np.count_nonzero(parts > 0) > 2 and abs(np.nansum(parts) - total) <= ROUNDING * total:
            note = "A row without a time is the sum of the others, so it was left out as a total."
            return replace(piece.take(np.flatnonzero(timed)), notes=(*piece.notes, note))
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
