"""Which column of a table plays which part."""

import re
from dataclasses import dataclass

import pyarrow as pa

from lagcast.reading import names
from lagcast.reading.names import Names, plain
from lagcast.reading.numbers import NumberReader
from lagcast.reading.options import ReadOptions, option
from lagcast.reading.table import Column, Piece, listed
from lagcast.reading.times.dates import looks_like_clock, looks_like_date
from lagcast_core.errors import InputError


@dataclass(frozen=True)
class Layout:
    time: list[str]  # the parts of one time, such as a date and a clock time
    location: list[str]  # none: each value column is a location
    variable: str | None  # None: each value column is a variable
    coordinates: list[str]  # latitude and longitude, or neither
    value: str | None  # the column that is called `value` or stands for it
    all_values: bool  # whatever their names

    @property
    def keys(self) -> list[str]:
        variable = [] if self.variable is None else [self.variable]
        return [*self.time, *self.location, *variable, *(self.location and self.coordinates)]


def find_layout(piece: Piece, options: ReadOptions, numbers: NumberReader, events: bool) -> Layout:
    everything = Names(piece.columns)
    time = [everything.require(name) for name in options.time_column]
    location = [everything.require(name) for name in options.location_column]
    values = [everything.require(name) for name in options.value_column]
    variable = everything.require(options.variable_column) if options.variable_column else None

    def free() -> Names:
        taken = {*time, *location, *values, variable}
        return Names(name for name in piece.columns if name not in taken)

    def if_text(name: str | None) -> str | None:
        return None if name is None or numbers.is_numbers(piece.columns[name]) else name

    time = time or _time_columns(piece, free())
    location = location or names.location_columns(free())
    variable = variable or free().find("variable") or if_text(free().find(*names.VARIABLE))
    rest = free()
    # Among the codes of states or countries, ID is Idaho or Indonesia.
    codes = len(rest.all) > 2 and all(re.fullmatch("[A-Z]{2}", name) for name in rest.all)
    if not (location or codes):
        # A column of numbers called `north` or `city` may itself be a location.
        found = (rest.find_id(stem) for stem in names.LOCATION_LAST_RESORTS)
        ids = (name for name in found if name and (_is_id(name) or if_text(name)))
        location = [name for name in ids if _names_series(piece, name, time)][:1]
    pair = [name for name in (rest.find(*names.LATITUDE), rest.find(*names.LONGITUDE)) if name]
    pair = pair if len(pair) == 2 else []
    if not (location or events):
        location = pair  # a grid, whose cells have no other name
    candidates = Names(values) if values else rest
    value = candidates.find("value") or (None if everything.find("x") else candidates.find("y"))
    return Layout(time, location, variable, pair, value, codes and not location)


def value_columns(
    piece: Piece, layout: Layout, options: ReadOptions, numbers: NumberReader, events: bool
) -> list[str]:
    """Chosen for each piece anew, since rows of JSON may bring a new variable at any point."""
    if options.count_rows:
        return []
    if options.value_column:
        present = Names(piece.columns)
        found = (
            name if name in piece.columns else present.find(plain(name))
            for name in options.value_column
        )
        return list(dict.fromkeys(name for name in found if name is not None))
    if layout.variable is not None and layout.value in piece.columns:
        return [str(layout.value)]
    keys = layout.keys
    if events:  # whose values are summed
        keys += [name for name in piece.columns if names.COORDINATE.fullmatch(plain(name))]
    return [
        name
        for name, column in piece.columns.items()
        if name not in keys
        and (
            name == layout.value or (_may_hold_values(name, layout) and numbers.is_numbers(column))
        )
    ]


def only_describe_events(values: list[str], layout: Layout, options: ReadOptions) -> bool:
    """Whether no column says how much happened, as a trip's duration and fare do not."""
    if options.value_column or layout.variable or layout.value in values or not layout.location:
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


def _time_columns(piece: Piece, free: Names) -> list[str]:
    date, clock = free.find("date", "datum", "fecha", "day"), free.find("time", "zeit", "uhrzeit")
    if date and clock and _holds(piece.columns[clock], clock=True):
        return [date, clock]
    if name := free.find(*names.TIME):
        hour = free.find("hour")
        if name == date and hour and not _has_clock(piece.columns[name]):
            return [name, hour]
        return [name]
    parts: list[str] = []
    while len(parts) < 6 and (part := free.find(names.CALENDAR[len(parts)])):
        parts.append(part)
    dated = [name for name in free.all if _holds(piece.columns[name])]
    if len(parts) > 1 and not dated:
        return parts
    if len(dated) == 1:
        return dated
    if name := free.find(*names.PERIOD):
        return [name]
    if dated:
        cause = f"several columns hold times: {listed(dated)}"
    else:
        cause = f"no time column was found among {listed(free.all) or 'the columns'}"
    raise InputError(f"{cause}. Name one `time`, or set {option('time_column')}", field="time")


def _holds(column: Column, *, clock: bool = False) -> bool:
    """Whether the column holds dates or, with `clock`, times of day."""
    kind = column.value_type
    if column.is_text:
        text = column.cells[column.first_filled()].as_py() or ""
        return looks_like_clock(text) if clock else looks_like_date(text)
    if clock:
        return bool(pa.types.is_time(kind))
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _has_clock(column: Column) -> bool:
    texts = column.distinct()[0].cast(pa.string()).drop_null().to_pylist()
    return any(":" in text and "00:00:00" not in text for text in texts)
