"""The exclusions table: `from, to, note`, and perhaps `location`, attributes and `variable`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lagcast.limits import MAX_EXCLUSIONS, MAX_GROUP_BY, MAX_NOTE_LENGTH
from lagcast.reading.formats import Content, open_table
from lagcast.reading.names import Names
from lagcast.reading.options import ReadOptions
from lagcast.reading.schema import NO_SCHEMA, Target
from lagcast.reading.table import Column, Piece, as_text, listed
from lagcast.reading.times.reader import TimeReader
from lagcast_core.errors import InputError, LimitError
from lagcast_core.observations import Clock
from lagcast_core.window.dates import are_dates

_FROM = "from", "start", "first", "date", "time"
_TO = "to", "end", "until", "last"
_NOTE = "note", "reason", "comment"


class ExclusionRow(NamedTuple):
    row: int
    clock: Clock
    first: int
    last: int
    last_written: str  # which tells how long it lasts
    note: str
    cells: dict[str, str]  # the others that are filled, by column


def read_exclusions(
    source: Content, content_type: str | None, options: ReadOptions, target: Target
) -> list[ExclusionRow]:
    found: list[ExclusionRow] = []
    with open_table(source, content_type, options, _FROM, target.encoding) as table:
        usual = target.schemas[0] if target.schemas else NO_SCHEMA
        for piece in table.pieces():
            if len(found) + len(piece.rows) > MAX_EXCLUSIONS:
                raise LimitError(f"a stream may have {MAX_EXCLUSIONS:,} exclusions")
            if len(piece.rows):
                found += _rows(piece, options, usual, target.timezone)
    return found


def _rows(
    piece: Piece, options: ReadOptions, usual: ReadOptions, zone: str
) -> Iterator[ExclusionRow]:
    names = Names(piece.columns)
    if (start := names.find(*_FROM)) is None:
        raise InputError(
            f"no column is named 'from'; there are {listed([*names.all])}", field="from"
        )
    end, note = names.find(*_TO), names.find(*_NOTE)
    others = [name for name in piece.columns if name not in (start, end, note, "id")]
    if len(others) > MAX_GROUP_BY:
        raise LimitError(f"the table may have {MAX_GROUP_BY} columns beside from, to and note")

    def times(column: Column) -> tuple[Clock, list[int]]:
        reader = TimeReader(options, zone, lambda: iter(()), usual)
        read = reader.read([column])
        return read.clock, read.instants.tolist()

    # A row without an end is for its one day or step.
    (clock, firsts), written = times(piece.columns[start]), _texts(piece, start)
    lasts = np.array(firsts)
    ends = _texts(piece, end)
    if end and len(given := np.flatnonzero(ends)):
        own_clock, lasts[given] = times(piece.columns[end].take(given))
        if own_clock != clock:
            raise InputError("step numbers and dates cannot be mixed", field=end)
    written = [text or otherwise for text, otherwise in zip(ends, written, strict=True)]
    # A frame or a workbook holds a date as its midnight.
    if not piece.columns[start].is_text and are_dates(np.append(firsts, lasts), zone).all():
        written = [text[:10] for text in written]
    notes, cells = _texts(piece, note), {name: _texts(piece, name) for name in others}
    for at, row in enumerate(piece.rows.tolist()):
        if len(notes[at]) > MAX_NOTE_LENGTH:
            raise InputError(
                f"a note has at most {MAX_NOTE_LENGTH:,} characters", row=row, field=note
            )
        filled = {name: texts[at] for name, texts in cells.items() if texts[at]}
        yield ExclusionRow(row, clock, firsts[at], int(lasts[at]), written[at], notes[at], filled)


def _texts(piece: Piece, name: str | None) -> list[str]:
    if name is None:
        return [""] * len(piece.rows)
    texts = map(as_text, piece.columns[name].decoded().cells.to_pylist())
    return [text.strip() if piece.saved_by_hand else text for text in texts]
