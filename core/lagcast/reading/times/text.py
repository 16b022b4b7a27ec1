"""Times written as text."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.reading.options import DateOrder, option
from lagcast.reading.table import Column, flags
from lagcast.reading.times.dates import DATE_AND_CLOCK, ORDERS, RANGE_START, read_date
from lagcast.reading.times.span import FIRST_YEAR, LAST_YEAR, OUT_OF_RANGE
from lagcast_core.arrays import Bools, Ints
from lagcast_core.window.steps import DAY, SECOND

# 20240131T143000 and 20240131:1430
BASIC_CLOCKS = (
    (r"^(\d{8})[t _:-](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{8})[t _:-](\d\d)(\d\d)", r"\1 \2:\3"),
)
EXAMPLE = "write it like 2024-01-31T14:30:00Z"


@dataclass(frozen=True)
class WallTimes:
    """Wall-clock nanoseconds, and the offset from UTC in seconds where one is `stated`."""

    wall: Ints
    offset: Ints
    stated: Bools


def read_iso(texts: pa.Array) -> WallTimes | None:
    """The quick way, for ISO 8601 with the same offset throughout or with none."""
    first = texts[0].as_py()
    suffix = "Z" if first.endswith("Z") else first[-6:] if first[-6:-5] in ("+", "-") else ""
    if len(first) <= 10:
        suffix = ""
    with suppress(ValueError):
        kind = pa.timestamp("ns", "UTC" if suffix else None)
        datetime.fromisoformat(first)  # Arrow is slow to fail on every cell
        if suffix and pc.ends_with(texts, suffix).false_count:
            return None
        instants = texts.cast(kind).view(pa.int64()).to_numpy()
        offset = 0
        if len(suffix) > 1:
            if suffix[3] != ":":
                return None
            offset = int(suffix[:3]) * 3600 + int(suffix[0] + suffix[4:]) * 60
        count = len(texts)
        return WallTimes(
            instants + offset * SECOND, np.full(count, offset), np.full(count, bool(suffix))
        )
    return None


class TextReader:
    """Reads one column in any spelling, holding one order of day and month for the whole table."""

    def __init__(
        self,
        order: DateOrder | None,
        usual: DateOrder | None,  # settles what the table leaves open
        whole: Callable[[], Iterable[Column]],
    ) -> None:
        self._stated, self._usual, self._whole = order, usual, whole
        self._orders = [order] if order else list(ORDERS)
        self._surveyed = False
        self.assumed = False  # whether the usual order had to settle it

    @property
    def order(self) -> DateOrder | None:
        return self._orders[0] if len(self._orders) == 1 else None

    def read(self, column: Column) -> WallTimes:
        cells, codes = column.distinct()
        parts = _split(cells)

        def number(name: str) -> Ints:
            numbers: Ints = pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy()
            return numbers

        def is_(name: str, *texts: str) -> Bools:
            return flags(pc.is_in(parts.field(name), pa.array(texts)))

        days = self._days(column, parts.field("date"), codes)
        hour, minute, second = number("hour"), number("minute"), number("second")
        morning, evening = (is_("half", half) | is_("bare_half", half) for half in "ap")
        fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(parts.field("fraction"), 0, 9), 9, "0")
        wrong = (morning | evening) & (hour > 12) | (minute > 59) | (second > 60)
        hour = np.where(morning | evening, hour % 12 + 12 * evening, hour)
        seconds = 3600 * hour + 60 * minute + second
        column.refuse((wrong | (seconds > 86400))[codes], "{} has no such time of day")

        universal = is_("zone", "z", "utc", "gmt")
        stated = universal | ~is_("sign", "")
        column.refuse(
            ~(stated | is_("zone", ""))[codes],
            "{} names its zone by an abbreviation, and those are not unique; write an offset "
            "such as +01:00, or leave it out and set the stream's timezone",
        )
        hours, minutes = number("hours"), number("minutes")
        # In a column of 14:00-15:00, 15:00-16:00 and so on, these are ends and not offsets.
        lasting = (3600 * hours + 60 * minutes - seconds - 1) % 86400
        if (is_("sign", "-") & is_("second", "") & (lasting < 3600)).all():
            stated, hours, minutes = ~stated, 0 * hours, 0 * minutes
        column.refuse(((hours > 18) | (minutes > 59))[codes], "{} has no such offset from UTC")
        offset = np.where(is_("sign", "-"), -60, 60) * (60 * hours + minutes)
        wall = days * DAY + seconds * SECOND + fraction.cast(pa.int64()).to_numpy()
        return WallTimes(wall[codes], offset[codes], stated[codes])

    def _days(self, column: Column, dates: pa.Array, codes: Ints) -> Ints:
        """Days since 1970 for each of `dates`; `codes` leads from the column's cells to them."""
        encoded = pc.dictionary_encode(dates)
        positions = encoded.indices.to_numpy()
        texts = encoded.dictionary.to_pylist()

        def refuse(position: int, cause: str) -> None:
            column.refuse((positions == position)[codes], cause)

        readings = []
        for position, text in enumerate(texts):
            reading = self._read_date(text)
            if not reading:
                footer = text.startswith(("total", "sum", "grand", "average", "mean"))
                fix = "remove rows of totals" if footer else EXAMPLE
                refuse(position, f"{{}} is not a time; {fix}" if text else "the time is missing")
            if not self._narrow(reading):
                known = self._stated or " or ".join(self._orders)
                whose = "is set" if self._stated else "the other rows have"
                refuse(position, f"{{}} is not a date in the order that {whose} ({known})")
            readings.append(reading)
        if self._first_doubt(readings) is not None:
            self._survey()
            if self._usual in self._orders and len(self._orders) > 1:
                self._orders, self.assumed = [self._usual], True
        if (doubt := self._first_doubt(readings)) is not None:
            ways = " or ".join(f"{readings[doubt][order]:%d %B %Y}" for order in self._orders)
            fix = option("date_order", *self._orders)
            refuse(doubt, f"{{}} is ambiguous: it may be {ways}. Set {fix}")
        chosen = [reading[self._orders[0]] for reading in readings]
        for position, day in enumerate(chosen):
            if not FIRST_YEAR <= day.year <= LAST_YEAR:
                refuse(position, OUT_OF_RANGE)
        days = np.array([day.toordinal() for day in chosen]) - date(1970, 1, 1).toordinal()
        found: Ints = days[positions]
        return found

    def _read_date(self, text: str) -> dict[DateOrder, date]:
        reading = read_date(text)
        if self._stated is None and text.islower() and "dmy" in reading:
            return dict.fromkeys(ORDERS, reading["dmy"])  # a month in letters settles the order
        return reading

    def _narrow(self, reading: dict[DateOrder, date]) -> bool:
        fitting = [order for order in self._orders if order in reading]
        self._orders = fitting or self._orders
        return bool(fitting)

    def _first_doubt(self, readings: list[dict[DateOrder, date]]) -> int | None:
        ways = (len({reading[order] for order in self._orders}) for reading in readings)
        return next((position for position, count in enumerate(ways) if count > 1), None)

    def _survey(self) -> None:
        """A 13th of the month may be a million rows further on."""
        if self._surveyed:
            return
        self._surveyed = True
        for column in self._whole():
            if column.is_text:
                for text in _split(column.distinct()[0]).field("date").unique().to_pylist():
                    self._narrow(self._read_date(text))
            if len(self._orders) == 1:
                return


def _split(cells: pa.Array) -> pa.StructArray:
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null("")))
    if len(texts) and re.match(RANGE_START, texts[0].as_py()[:200]):
        texts = pc.replace_substring_regex(texts, RANGE_START, r"\1\2")
    for pattern, replacement in BASIC_CLOCKS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return pc.extract_regex(texts, f"(?s){DATE_AND_CLOCK}")
