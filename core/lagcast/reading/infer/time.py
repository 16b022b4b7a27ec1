"""Which columns hold the time, and what their numbers mean."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa

from lagcast.reading import names
from lagcast.reading.infer.draft import SchemaDraft
from lagcast.reading.names import Names, plain, words
from lagcast.reading.options import ReadOptions, TimeOfDay, option
from lagcast.reading.table import FLAT, Column, Piece, listed
from lagcast.reading.times.dates import MONTH_NUMBERS
from lagcast.reading.times.numeric import COMPACT, SERIAL_1970, YEAR, holds_compact_weeks
from lagcast.reading.times.reader import TimeReader
from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError

PART_OF_A_YEAR = rf"m\d\d|[qs]0?[1-4]|{'|'.join(MONTH_NUMBERS)}"
CLOCK_NUMBERS: dict[TimeOfDay, str] = {
    "hour": r"[01]?\d|2[0-4]",
    "hhmm": r"0|([01]?\d|2[0-4])?[0-5]?\d",
    "hhmmss": r"0|([01]?\d|2[0-4])?([0-5]?\d){1,2}",
}
PERIODS_A_DAY: dict[TimeOfDay, int] = {"hour": 24, "half_hour": 48, "quarter_hour": 96}
SERIAL = r"[2-6]\d{4}(\.\d+)?"  # a spreadsheet's days, from 1954 to 2091
SERIAL_COLUMNS = 3  # the first, in which those are looked for


def find_by_name(draft: SchemaDraft) -> None:
    """A later table may have more parts of a time than the first had, but not fewer."""
    if draft.time:
        return
    free = draft.free_names()
    before = free.present(draft.known.time_column)
    found = time_columns(draft.sample, free, draft.stated)
    draft.time = found if set(found) > set(before) else before
    if not draft.time:
        draft.time = [name for name in [*free.all][:SERIAL_COLUMNS] if _holds_serials(draft, name)]
        del draft.time[1:]
    if draft.time:
        return
    for name in (name for name in free.all if pa.types.is_nested(draft.columns[name].value_type)):
        raise InputError(f"no time column was found, and this one is nested; {FLAT}", field=name)
    fix = f"Name one `time`, or set {option('time_column')}"
    if dated := [name for name in free.all if draft.columns[name].holds_dates]:
        raise InputError(f"several columns hold times: {listed(dated)}. {fix}", field="time")
    among = listed([*free.all]) or "the columns"
    raise InputError(f"no time column was found among {among}. {fix}", field="time")


def time_columns(piece: Piece, free: Names, options: ReadOptions) -> list[str]:
    """Empty if no column holds the times, or if it is unclear which."""
    date, clock = free.find("date", "datum", "fecha", "day"), free.find("time", "zeit", "uhrzeit")
    if date and clock and piece.columns[clock].holds_clock:
        return [date, clock]
    if name := free.find(*names.TIME):
        hour = free.find("hour")
        if name == date and hour and not piece.columns[name].has_clock():
            return [name, hour]
        return [name]
    parts: list[str] = []
    while len(parts) < 6 and (part := free.find(names.CALENDAR[len(parts)])):
        parts.append(part)
    columns = [piece.columns[name] for name in free.all]
    dated = [column for column in columns if column.holds_dates]
    if len(parts) > 1 and not dated:
        return parts
    # One date throughout may be that of the export.
    if varying := [column for column in dated if column.varies()]:
        return [varying[0].name] if _go_together(varying, options) else []
    period = free.find(*names.PERIOD) or next((c.name for c in columns if _numbers_time(c)), None)
    if period and (not dated or piece.columns[period].varies()):
        return [period]
    return [column.name for column in dated[:1]]


def find_other_parts(draft: SchemaDraft) -> None:
    """Add the columns that make the time finer."""
    if not draft.stated.time_column:
        draft.time = _day_and_time(draft) or _date_parts(draft)


def find_format(draft: SchemaDraft) -> None:
    """Tell dates that are plain numbers from step numbers."""
    if draft.time_format or len(draft.time) > 1:
        return
    column = draft.columns[draft.time[0]]
    name = plain(column.name)
    if draft.is_first and holds_compact_weeks(column):
        draft.time_format = "compact"
    elif draft.is_first and column.all_match(COMPACT):
        # Unix time has looked like the 1800s since 2027, and steps may look like one year.
        steps = name in ("time", "step", "t") and np.ptp(draft.numbers_of(column.name)) < 12
        if column.all_match(r"(19|20)\d{8}") or (column.all_match(r"\d{6}") and not steps):
            draft.time_format = "compact"
    # A program may count its steps from anywhere, but not under a name such as `month`.
    by_program = not draft.sample.saved_by_hand and name in ("time", "timestamp", "ts", "ds")
    doubtful = name == "date" or (draft.is_first and not by_program and name not in ("step", "t"))
    if doubtful and column.all_match(SERIAL):
        if not _are_months(draft.numbers_of(column.name)):
            fix = option("time_format", "excel", "steps")
            raise column.error(0, f"{column.show(0)} may be a spreadsheet's date. Set {fix}")
        draft.time_format = "excel"


def _holds_serials(draft: SchemaDraft, name: str) -> bool:
    """Under any name, if they rise in steps as even as those of months."""
    if not draft.columns[name].all_match(SERIAL):
        return False
    steps = np.diff(np.unique(draft.numbers_of(name)))
    return len(steps) > 1 and bool(np.median(steps) <= 366 and np.ptp(steps) <= 3)


def _are_months(serials: Floats) -> bool:
    """Whether as a spreadsheet's dates they are all the first, or all the last, of a month."""
    if len(distinct := np.unique(serials)) < 3 or (distinct % 1).any():
        return False
    days = (distinct.astype(int) - SERIAL_1970).astype("datetime64[D]")
    return any((day == day.astype("datetime64[M]")).all() for day in (days, days + 1))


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
    if holds_compact_weeks(column):
        return True
    if names.TIME_WORDS.isdisjoint(words(column.name)):
        return column.all_match(r"\d{8,}") and column.all_match(COMPACT)
    return column.all_match(rf"({YEAR}|{COMPACT}|\d{{10,}})(\.\d+)?|{SERIAL}|[a-z]{{3}}-\d\d")


def _day_and_time(draft: SchemaDraft) -> list[str] | None:
    """A column of days, and one that tells apart the rows of a day."""
    columns = [draft.columns[draft.time[0]], *draft.free()]
    if len(draft.time) > 1 or len(columns) < 2:
        return None
    if (day := next((c for c in columns if c.holds_dates or _holds_days(c)), None)) is None:
        return None
    following = dict(pairwise(draft.columns)).get(day.name)
    for column in columns:
        named, form = names.TIME_OF_DAY.fullmatch(plain(column.name)), None
        if column.holds_clock:
            if not (named or "time" in words(column.name) or column.name == following):
                continue
        elif not (named and draft.is_first and (form := _form_of_time(draft, column))):
            continue
        if (column is columns[0] or draft.collides(day.distinct()[1])) and not day.has_clock():
            draft.time_of_day = draft.time_of_day or form
            return [day.name, column.name]
    return None


def _holds_days(column: Column) -> bool:
    return column.all_match(r"\d{8}") and column.all_match(COMPACT)


def _form_of_time(draft: SchemaDraft, column: Column) -> TimeOfDay | None:
    if {"period", "interval"}.isdisjoint(words(column.name)):
        return next((f for f, cells in CLOCK_NUMBERS.items() if column.all_match(cells)), None)
    last = draft.numbers_of(column.name).max() if column.all_match(r"\d+") else 0
    return next((f for f, count in PERIODS_A_DAY.items() if abs(last / count - 1) < 0.05), None)


def _date_parts(draft: SchemaDraft) -> list[str]:
    """A year, with its month, day and so on or with its quarter, week or day."""
    if not draft.is_first or draft.columns[draft.time[0]].holds_dates:
        return draft.time
    columns, parts = [*(draft.columns[name] for name in draft.time), *draft.free()], []

    def add(name: str, cells: str) -> bool:
        named = (c for c in columns if re.fullmatch(name, plain(c.name)))
        found = [c.name for c in named if c.name not in parts and c.all_match(cells)][:1]
        parts.extend(found)
        return bool(found)

    year, month, day, hour, minute = names.DATE_PARTS
    if add(year, YEAR):
        monthly = add(month, r"0?\d|1[0-2]") or add(".*", PART_OF_A_YEAR)
        if add(day if monthly else "doy|day_of_year", r"\d+"):
            if add(hour, r"\d\d?"):
                add(minute, r"\d\d?")
        elif not (monthly or add("quarter|qtr", "[1-4]")):
            add("week", r"[0-4]?\d|5[0-3]")
    return parts if len(parts) > len(draft.time) else draft.time
