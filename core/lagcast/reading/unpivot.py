"""Tables whose column names are times: dates, years, months or times of day."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.limits import MAX_COLUMNS
from lagcast.reading.infer.panel import ENOUGH
from lagcast.reading.infer.time import time_columns
from lagcast.reading.names import HEADER, TIME, Names, plain
from lagcast.reading.options import ReadOptions
from lagcast.reading.schema import NO_SCHEMA, Target
from lagcast.reading.table import Column, Piece, flags, piece_rows
from lagcast.reading.times.dates import MONTH_NUMBERS, looks_like_clock, looks_like_date
from lagcast.reading.times.numeric import COMPACT, YEAR

VALUE = "value"
MOST_LABELS = 100
SPELLINGS = {
    "year": rf"[xy]?({YEAR})(?: ?[\[(].*)?",
    "date": rf"({COMPACT}|[a-z]{{3}}-\d\d)",
    "step": r"(?:d|day|w|wk|week|month|period)[ _]?(\d+)",
    "month": rf"(q[1-4]|{'|'.join(MONTH_NUMBERS)})",
    "number": r"(?:h|he|hr|hour|)[ _]?([0-3]?\d)",
}
TOTAL = "(grand )?totals?"
FOOTNOTE_LETTERS = r"^([\d.,-]+|:) +[bcdefnprsuz]+$"  # 12.3 p is provisional


@dataclass(frozen=True)
class Unpivot:
    times: dict[str, str]  # column -> its time
    time_column: list[str]  # of the long table

    def pieces(self, wide: Iterable[Piece]) -> Iterator[Piece]:
        """A row for each cell that holds something."""
        for piece in wide:
            timed = [column for name, column in piece.columns.items() if name in self.times]
            labels = [column for name, column in piece.columns.items() if name not in self.times]
            if not timed:
                continue
            cells = _stacked(timed)
            times = pa.array([self.times[column.name] for column in timed])
            encoded = [_encoded(column) for column in labels]
            height = len(piece.rows)
            filled = flags(cells.is_valid()).reshape(len(timed), height).T
            for end in (0, height - 1) if height > 1 and labels else ():
                if labels[0].take(np.array([end])).all_match(TOTAL):
                    filled[end] = False
                    piece = replace(piece, notes=(*piece.notes, "The row of totals was left out."))
            rows, columns = np.nonzero(filled)
            size = piece_rows(len(labels) + 2)
            for start in range(0, len(rows), size):
                row, column = rows[start : start + size], columns[start : start + size]
                arrays = [label.take(row) for label in encoded]
                arrays += [times.take(column), cells.take(column * height + row)]
                names = [*(label.name for label in labels), HEADER, VALUE]
                long = Piece.of(names, arrays, piece.rows[row])
                yield replace(piece, columns=long.columns, rows=long.rows)


def find_unpivot(piece: Piece, options: ReadOptions, target: Target) -> Unpivot | None:
    known = target.schema_for(Names([*piece.columns, HEADER])) or NO_SCHEMA
    time = options.time_column or known.time_column
    if time and HEADER not in time:
        return None
    least = 1 if time else 2  # columns that must be times
    everything = Names(piece.columns)
    wanted = set(everything.present(options.value_column)) or piece.columns
    ignored = set(everything.present(options.ignore_column))
    kinds: dict[str, dict[str, str]] = {}
    for name in piece.columns:
        if name in wanted and name not in ignored and (found := _as_time(name)):
            kinds.setdefault(found[0], {})[name] = found[1]
    if not kinds or VALUE in piece.columns:
        return None
    kind, times = max(kinds.items(), key=lambda entry: len(entry[1]))
    if len(piece.columns) - len(times) > MOST_LABELS:
        return None
    if known is not NO_SCHEMA and not time and times.keys() & target.series_names():
        return None
    others = time_columns(
        piece, Names(name for name in piece.columns if name not in times), options
    )
    if kind == "number" and len(times) == 31 and len(others) == 2:  # the days of a month
        return (
            Unpivot(times, [*others, HEADER]) if piece.columns[others[0]].all_match(YEAR) else None
        )
    partner = piece.columns[others[0]] if len(others) == 1 else None
    # Beside a column of times, 2001 or 200101 may be a station, and a date a contract's.
    outnumbered = sum(map(looks_like_date, times)) > 2 and plain("".join(others)) not in TIME
    enough = kind != "step" or least == 1 or len(times) >= ENOUGH  # D1 and D2 may be diodes
    if kind in ("year", "date", "step") and enough and (not others or outnumbered):
        return Unpivot(times, [HEADER])
    if partner is None or len(times) < least:
        return None
    if kind == "year" and partner.is_text and partner.all_match(SPELLINGS["month"]):
        return Unpivot(times, [HEADER, partner.name])
    if kind == "month" and partner.all_match(YEAR):
        return Unpivot(times, [partner.name, HEADER])
    hours = (
        kind == "number" and len(times) in (24, 25) and max(map(int, times.values())) <= len(times)
    )
    if (kind == "clock" or hours) and partner.holds_dates and not partner.has_clock():
        last = next(reversed(times))
        if len(times) > 1 and not times[last].strip("0:"):
            times[last] = "24:00"
        return Unpivot(times, [partner.name, HEADER])
    return None


@lru_cache(maxsize=MAX_COLUMNS)
def _as_time(name: str) -> tuple[str, str] | None:
    """What kind of time the name is, and how a column of times would spell it."""
    for kind, spelling in SPELLINGS.items():
        if found := re.fullmatch(spelling, name.lower()):
            return kind, found[1]
    if looks_like_date(name):
        return "date", name
    return ("clock", name) if looks_like_clock(name) else None


def _stacked(columns: list[Column]) -> pa.Array:
    for column in columns:
        if not (column.is_label or column.is_empty):
            column.refuse(flags(column.cells.is_valid()), "{} is not a number")
    typed = all(column.is_numeric or column.is_empty for column in columns)
    kind = pa.float64() if typed else pa.string()
    cells = pa.concat_arrays(
        [
            pa.nulls(len(c.cells), kind) if c.is_empty else c.decoded().cells.cast(kind, safe=False)
            for c in columns
        ]
    )
    return cells if typed else pc.replace_substring_regex(cells, FOOTNOTE_LETTERS, r"\1")


def _encoded(column: Column) -> pa.Array:
    """A label is repeated for every time, so text is stored once."""
    return column.cells.dictionary_encode() if column.is_text else column.cells
