"""Which column of a table plays which part, going by the options and the columns' names."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lagcast.reading import names
from lagcast.reading.memory import Remembered
from lagcast.reading.names import Names, plain, words
from lagcast.reading.numbers import NumberReader
from lagcast.reading.options import ReadOptions, option
from lagcast.reading.table import Column, Piece, listed
from lagcast.reading.times.dates import looks_like_clock, looks_like_date
from lagcast.reading.times.numeric import COMPACT, YEAR
from lagcast.reading.times.reader import TimeReader
from lagcast_core.errors import InputError


@dataclass(frozen=True)
class Layout:
    time: list[str]  # the parts of one time, such as a date and a clock time
    location: list[str]  # none: each value column is a location
    variable: str | None  # None: each value column is a variable
    coordinates: list[str]  # latitude and longitude, or neither
    value: str | None  # the column that is called `value` or stands for it
    all_values: bool  # whatever their names
    ignored: frozenset[str]
    described: bool = False  # whether other columns say what a row is, as in a log

    @property
    def ids(self) -> list[str]:
        return self.location + ([] if self.variable is None else [self.variable])

    @property
    def keys(self) -> list[str]:
        return [*self.time, *self.ids, *(self.location and self.coordinates)]


def find_layout(
    piece: Piece,
    options: ReadOptions,
    known: Remembered,
    numbers: NumberReader,
    events: bool,
    inputs: Collection[str],
) -> Layout:
    """`known` is how such a table was read before. A table may add to its time and its ids."""
    everything = Names(piece.columns)
    time = [everything.require(name) for name in options.time_column]
    location = [everything.require(name) for name in options.location_column]
    values = [everything.require(name) for name in options.value_column]
    variable = everything.require(options.variable_column) if options.variable_column else None
    ignored = {everything.require(name) for name in options.ignore_column}
    ignored |= set(everything.present(known.unused)) - {*time, *location, *values, variable}

    def free() -> Names:
        taken = {*time, *location, *values, variable, *ignored, *inputs}
        return Names(name for name in piece.columns if name not in taken)

    def if_text(name: str | None) -> str | None:
        return None if name is None or numbers.is_numbers(piece.columns[name]) else name

    def at_least(before: list[str], found: list[str]) -> list[str]:
        before = free().present(before)
        return found if set(found) > set(before) else before

    time = time or at_least(known.time_column, find_time(piece, free(), options))
    if not time:
        dated = [name for name in free().all if holds_dates(piece.columns[name])]
        cause = f"no time column was found among {listed([*free().all]) or 'the columns'}"
        cause = f"several columns hold times: {listed(dated)}" if dated else cause
        raise InputError(f"{cause}. Name one `time`, or set {option('time_column')}", field="time")
    location = location or at_least(known.location_column, names.location_columns(free()))
    variable = variable or free().find("variable") or if_text(free().find(*names.VARIABLE))
    rest = free()
    # Among the codes of states or countries, ID is Idaho or Indonesia.
    codes = len(rest.all) > 2 and all(re.fullmatch("[A-Z]{2}", name) for name in rest.all)
    if not (location or codes):
        # A column of numbers called `north` or `city` may itself be a location.
        found = (rest.find_id(stem) for stem in names.LOCATION_LAST_RESORTS)
        ids = (name for name in found if name and (_is_id(name) or if_text(name)))
        location = [name for name in ids if _names_series(piece, name, time)][:1]
    rest = Names([*rest.all, *location])
    pair = [name for name in (rest.find(*names.LATITUDE), rest.find(*names.LONGITUDE)) if name]
    pair = pair if len(pair) == 2 else []
    if not (location or events):
        location = pair  # a grid, whose cells have no other name
    candidates = Names(values) if values else free()
    value = candidates.find("value") or (None if everything.find("x") else candidates.find("y"))
    return Layout(time, location, variable, pair, value, codes and not location, frozenset(ignored))


def value_columns(
    piece: Piece, layout: Layout, options: ReadOptions, numbers: NumberReader, events: bool
) -> list[str]:
    """Chosen for each piece anew, since rows of JSON may bring a new variable at any point."""
    if options.count_rows:
        return []
    if options.value_column:
        return Names(piece.columns).present(options.value_column)
    if layout.variable is not None and layout.value in piece.columns:
        return [str(layout.value)]
    others = {*layout.keys, *layout.ignored}
    if events:  # whose values are summed
        others |= {name for name in piece.columns if names.COORDINATE.fullmatch(plain(name))}
    return [
        name
        for name, column in piece.columns.items()
        if name not in others
        and (
            name == layout.value or (_may_hold_values(name, layout) and numbers.is_numbers(column))
        )
    ]


def input_columns(
    piece: Piece, layout: Layout, options: ReadOptions, known_ahead: Collection[str]
) -> list[str]:
    """The columns that the stream names as known ahead, whatever they hold."""
    taken = {*layout.keys, *options.ignore_column}
    return [name for name in piece.columns if name in known_ahead and name not in taken]


def only_describe_events(values: list[str], layout: Layout, options: ReadOptions) -> bool:
    """Whether no column says how much happened, as a trip's duration and fare do not."""
    if options.value_column or layout.variable or layout.value in values:
        return False
    if not (layout.location or layout.described):  # a column for each location
        return False
    return not any(names.QUANTITY.fullmatch(plain(name)) for name in values)


def _may_hold_values(name: str, layout: Layout) -> bool:
    if layout.all_values:
        return True
    counts_rows = names.ROW_COUNTER.fullmatch(name) or not name.strip()
    is_id = _is_id(name) and (layout.location or layout.value)
    return not (counts_rows or is_id or plain(name) in names.CALENDAR)


def _is_id(name: str) -> bool:
    return plain(name) == "id" or plain(name).endswith("_id")


def _names_series(piece: Piece, name: str, time: list[str]) -> bool:
    """A bare `id` that differs in every row of a long table numbers the rows."""
    nested = any(pa.types.is_nested(piece.columns[key].value_type) for key in (name, time[-1]))
    if plain(name) != "id" or len(piece.rows) < 3 or nested:
        return True
    ids, times = (len(piece.columns[key].distinct()[0]) for key in (name, time[-1]))
    return ids < len(piece.rows) or times == 1


def find_time(piece: Piece, free: Names, options: ReadOptions) -> list[str]:
    """Empty if no column holds the times, or if it is unclear which."""
    date, clock = free.find("date", "datum", "fecha", "day"), free.find("time", "zeit", "uhrzeit")
    if date and clock and holds_clock(piece.columns[clock]):
        return [date, clock]
    if name := free.find(*names.TIME):
        hour = free.find("hour")
        if name == date and hour and not has_clock(piece.columns[name]):
            return [name, hour]
        return [name]
    parts: list[str] = []
    while len(parts) < 6 and (part := free.find(names.CALENDAR[len(parts)])):
        parts.append(part)
    columns = [piece.columns[name] for name in free.all]
    dated = [column for column in columns if holds_dates(column)]
    if len(parts) > 1 and not dated:
        return parts
    # One date throughout may be that of the export.
    if varying := [column for column in dated if column.varies()]:
        return [varying[0].name] if _go_together(varying, options) else []
    period = free.find(*names.PERIOD) or next((c.name for c in columns if _numbers_time(c)), None)
    if period and (not dated or piece.columns[period].varies()):
        return [period]
    return [column.name for column in dated[:1]]


def _go_together(columns: list[Column], options: ReadOptions) -> bool:
    """As a start and an end do, or the same time in two zones."""
    if len(columns) == 1:
        return True
    filled = np.flatnonzero(np.all([c.cells.is_valid().to_numpy(False) for c in columns], axis=0))
    if not len(filled):
        return False
    rows = filled[:: len(filled) // 1000 + 1]
    first, *others = (
        TimeReader(options, "UTC", lambda: iter(()), ReadOptions(date_order="dmy"))
        .read([column.take(rows)])
        .instants.astype(float)
        for column in columns
    )
    return all(np.median(np.abs(other - first)) <= np.ptp(first) for other in others)


def _numbers_time(column: Column) -> bool:
    """Whether it holds 20240131 or, under a name that speaks of time, 2024 or Unix time."""
    if names.TIME_WORDS.isdisjoint(words(column.name)):
        return column.all_match(r"\d{8,}") and column.all_match(COMPACT)
    return column.all_match(rf"({YEAR}|{COMPACT}|\d{{10,}})(\.\d+)?|[a-z]{{3}}-\d\d")


def holds_dates(column: Column) -> bool:
    if column.is_text:
        return looks_like_date(column.first_text())
    return bool(pa.types.is_timestamp(column.value_type) or pa.types.is_date(column.value_type))


def holds_clock(column: Column) -> bool:
    if column.is_text:
        return looks_like_clock(column.first_text())
    return bool(pa.types.is_time(column.value_type))


def has_clock(column: Column) -> bool:
    if not (column.is_text or holds_dates(column)):
        return False
    texts = column.distinct()[0].cast(pa.string()).drop_null().to_pylist()
    return any(":" in text and "00:00:00" not in text for text in texts)
