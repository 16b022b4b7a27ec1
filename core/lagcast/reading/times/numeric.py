"""Times that are plain numbers: step numbers, Unix time and spreadsheet serials."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.reading.names import WEEK_WORDS, words
from lagcast.reading.options import TimeFormat, option
from lagcast.reading.table import Column, matches
from lagcast.reading.times.span import EARLIEST, LATEST, NANOSECONDS, OUT_OF_RANGE
from lagcast_core.arrays import Floats, Ints
from lagcast_core.observations import Clock
from lagcast_core.window.steps import SECOND

NUMBER = r"\s*-?\d+(\.\d*)?([eE]\+?\d+)?\s*"
UNIX_FROM = 10**9
SERIAL_1970 = 25_569
YEAR = r"1[7-9]\d\d|2[01]\d\d"
# A month, and as much as is given of day, hour, minute and second.
COMPACT = r"(1[89]|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-4])([0-5]\d){0,2})?)?"
COMPACT_WEEK = r"(19|20)\d\d(0[1-9]|[1-4]\d|5[0-3])"


def holds_compact_weeks(column: Column) -> bool:
    """Whether it has the likes of 202431, under a name that says that they are weeks."""
    return not WEEK_WORDS.isdisjoint(words(column.name)) and column.all_match(COMPACT_WEEK)


class Numbers:
    """A column as whole parts, exact to 64 bits, and fractions."""

    def __init__(self, column: Column) -> None:
        self.column = column
        cells = column.decoded().cells
        if column.is_text:
            column.refuse(~matches(cells, NUMBER), "{} is not a number, as the other times are")
            cells = pc.utf8_trim_whitespace(cells)
        elif pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.string())
        rough = cells.cast(pa.float64(), safe=False).to_numpy()
        column.refuse(np.isnan(rough), "the time is missing")
        column.refuse(np.abs(rough) > 9e18, OUT_OF_RANGE)
        self.fraction: Floats = rough - np.floor(rough)
        self.whole: Ints = np.floor(rough).astype(np.int64)
        if pa.types.is_integer(cells.type) or (
            not pa.types.is_floating(cells.type) and matches(cells, r"-?\d+").all()
        ):
            self.whole = cells.cast(pa.int64()).to_numpy()

    def compact_dates(self, *, stated: bool) -> Column | None:
        """20240131 and 202401311430 as text with separators, if the whole column is like that."""
        digits = len(first := str(self.whole[0]))
        if not (stated or re.fullmatch(COMPACT, first)):
            return None
        texts = pa.array(self.whole).cast(pa.string())
        if stated and holds_compact_weeks(self.column):
            weeks = pc.replace_substring_regex(texts, r"^(\d{4})", r"\1-W")
            return replace(self.column, cells=weeks)
        wrong = ~matches(texts, COMPACT) | (self.fraction != 0)
        if stated:
            self.column.refuse(wrong, "{} is not a date like 20240131 or 2024013114")
        # Step numbers can look like months, and a few Unix times of the 2030s like hours.
        elif wrong.any() or digits == 6 or (digits == 10 and len(texts.unique()) < 32):
            return None
        padded = pc.utf8_rpad(pc.replace_substring_regex(texts, r"^\d{6}$", r"\001"), 14, "0")
        spelled = pc.replace_substring_regex(padded, r"(\d{8})(..)(..)(..)", r"\1 \2:\3:\4")
        return replace(self.column, cells=spelled)

    def serial_wall_time(self) -> Ints:
        days = self.whole - SERIAL_1970
        self.column.refuse(np.abs(days) > 100_000, OUT_OF_RANGE)
        return (days * 86_400 + np.rint(self.fraction * 86_400).astype(np.int64)) * SECOND

    def steps_or_unix(self, spelling: TimeFormat | None) -> tuple[Clock, Ints]:
        column, whole = self.column, self.whole
        if spelling is None:
            column.refuse(
                (whole >= UNIX_FROM) != (whole[0] >= UNIX_FROM),
                "{} and the first row's time are not of one kind: numbers from 1e9 up are Unix "
                f"time, and smaller ones are steps. If both are one, set {option('time_format')}",
            )
        if spelling == "steps" or (spelling is None and whole[0] < UNIX_FROM):
            fix = option("time_format", "excel")
            cause = "{} is not a whole step number"
            if not re.fullmatch(YEAR, str(whole[0])):
                cause += f". If it is a spreadsheet's date, set {fix}"
            column.refuse(self.fraction != 0, cause)
            column.refuse(np.abs(whole) >= UNIX_FROM, "{} is too large for a step number")
            return "steps", whole
        if spelling is None:
            unit = 1000 ** (3 - np.searchsorted([10**11, 10**14, 10**17], whole, side="right"))
        else:
            unit = np.full(len(whole), NANOSECONDS[spelling.removeprefix("unix_")])
        column.refuse((whole > LATEST // unit) | (whole < EARLIEST // unit), OUT_OF_RANGE)
        # A float near 1.7e9 seconds is exact to the microsecond at best.
        return "utc", whole * unit + np.rint(self.fraction * unit / 1000).astype(np.int64) * 1000
