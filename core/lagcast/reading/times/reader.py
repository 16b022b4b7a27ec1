"""The time column of one table, whatever its type."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.reading.names import PARTS_OF_A_YEAR, plain
from lagcast.reading.options import DEFAULTS, ReadOptions, TimeOfDay
from lagcast.reading.table import Column, Piece, Reread, row_numbers
from lagcast.reading.times.numeric import NUMBER, Numbers
from lagcast.reading.times.span import EARLIEST, LATEST, NANOSECONDS, OUT_OF_RANGE
from lagcast.reading.times.text import TextReader, WallTimes, read_iso
from lagcast.reading.times.zones import OffsetsSeen, local_instants
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError
from lagcast_core.observations import Clock
from lagcast_core.window.steps import DAY, HOUR, SECOND

PERIOD_LENGTHS: dict[TimeOfDay | None, int] = {"half_hour": HOUR // 2, "quarter_hour": HOUR // 4}
CLOCK_RESPELLINGS = (
    (r"^(\d\d?(?::\d\d)?) ?- ?\d\d?(?::\d\d)?$", r"\1"),  # a range, and not an offset
    (r"^(\d\d?)\.?(\d\d)\.?(\d\d)$", r"\1:\2:\3"),
    (r"^(\d\d?)\.?(\d\d)$", r"\1:\2"),
    (r"^(\d\d?)$", r"\1:00"),
)


@dataclass(frozen=True)
class Times:
    """Where the clocks change, a local time may have two instants or none.

    `instants` then has the first, and `shift` how much later the second is: negative if none.
    """

    column: Column
    clock: Clock
    instants: Ints
    shift: Ints | None = None


class TimeReader:
    def __init__(
        self, options: ReadOptions, timezone: str, reread: Reread, usual: ReadOptions = DEFAULTS
    ) -> None:
        self._format, self._timezone, self._reread = options.time_format, timezone, reread
        self._time_of_day = options.time_of_day
        self.text = TextReader(options.date_order, usual.date_order, self._whole_column)
        self._parts = options.time_column
        self._clock: Clock | None = None
        self._offsets = OffsetsSeen()
        self._named_zone: str | None = None

    def zone(self) -> str | None:
        return self._named_zone or self._offsets.zone()

    def read_piece(self, piece: Piece) -> Times:
        columns = piece.with_columns(self._parts).columns
        return self.read([columns[name] for name in self._parts])

    def read(self, parts: list[Column]) -> Times:
        for part in parts:
            part.refuse_nulls("the time is missing")
        times = self._read(_joined(parts, self._time_of_day))
        if len(parts) == 2 and (length := PERIOD_LENGTHS.get(self._time_of_day)):
            # Counted in elapsed time, so that a day on which the clocks change has more or fewer.
            period = Numbers(parts[1]).whole
            parts[1].refuse((period < 1) | (period * length > 25 * HOUR), "{} is no part of a day")
            times = replace(times, instants=times.instants + (period - 1) * length)
        if self._clock not in (None, times.clock):
            raise times.column.error(0, "step numbers and dates cannot be mixed")
        self._clock = times.clock
        return times

    def _whole_column(self) -> Iterator[Column]:
        for piece in self._reread():
            if set(self._parts) <= set(piece.columns):
                yield _joined([piece.columns[name] for name in self._parts], self._time_of_day)

    def _read(self, column: Column) -> Times:
        kind = column.value_type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return self._typed(column.decoded())
        if column.is_numeric or (column.is_text and re.fullmatch(NUMBER, str(column.cells[0]))):
            numbers = Numbers(column)
            if self._format == "excel":
                return self._local(column, numbers.serial_wall_time())
            stated = self._format == "compact"
            if (stated or not self._format) and (dates := numbers.compact_dates(stated=stated)):
                return self._written(column, self.text.read(dates))
            return Times(column, *numbers.steps_or_unix(self._format))
        if not column.is_text:
            raise column.error(0, f"{column.show(0)} is not a time")
        if pa.types.is_dictionary(column.cells.type):
            cells, codes = column.distinct()
            if iso := read_iso(cells):
                iso = WallTimes(iso.wall[codes], iso.offset[codes], iso.stated[codes])
        else:
            iso = read_iso(column.cells)
        return self._written(column, iso or self.text.read(column))

    def _typed(self, column: Column) -> Times:
        cells = column.cells
        if pa.types.is_date(cells.type):
            cells = cells.cast(pa.timestamp("ms"), safe=False)
        unit = NANOSECONDS[cells.type.unit]
        counts = cells.view(pa.int64()).to_numpy()
        _check_range(column, counts, unit)
        if cells.type.tz is None:
            return self._local(column, counts * unit)
        if cells.type.tz not in ("UTC", "+00:00", "Etc/UTC"):
            self._named_zone = cells.type.tz
        return Times(column, "utc", counts * unit)

    def _written(self, column: Column, written: WallTimes) -> Times:
        wall, stated = written.wall, written.stated
        _check_range(column, wall)
        if not stated.any():
            return self._local(column, wall)
        instants = wall - written.offset * SECOND
        if written.offset.any():
            self._offsets.add(instants[stated], written.offset[stated])
        if stated.all():
            return Times(column, "utc", instants)
        local = self._local(column, wall)
        shift = None if local.shift is None else np.where(stated, 0, local.shift)
        return Times(column, "utc", np.where(stated, instants, local.instants), shift)

    def _local(self, column: Column, wall: Ints) -> Times:
        if self._timezone == "UTC":
            return Times(column, "utc", wall)
        first, second = local_instants(wall, self._timezone)
        # A date means the start of its day, even where the clocks change at midnight.
        if (first == second).all() or not (wall % DAY).any():
            return Times(column, "utc", first)
        return Times(column, "utc", first, second - first)


def read_times(cells: pa.Array, timezone: str) -> tuple[Times, str | None]:
    """Times that stand alone, and the zone that they were written in."""
    reader = TimeReader(DEFAULTS, timezone, lambda: iter(()))
    return reader.read([Column("time", cells, row_numbers(0, len(cells)))]), reader.zone()


def _check_range(column: Column, counts: Ints, unit: int = 1) -> None:
    low, high = EARLIEST // unit, LATEST // unit
    if counts.min() < low or counts.max() > high:
        cause = OUT_OF_RANGE if column.is_text else OUT_OF_RANGE.replace("{}", "this")
        column.refuse((counts < low) | (counts > high), cause)


def _joined(parts: list[Column], time_of_day: TimeOfDay | None) -> Column:
    """One text column from a date and a time of day, or from year, month, day and so on."""
    if len(parts) == 1:
        return parts[0]
    try:
        texts = [part.decoded().cells.cast(pa.string()) for part in parts]
    except pa.ArrowException as error:
        raise InputError("these columns are not parts of a time", field=parts[0].name) from error
    if re.fullmatch(r"\d\d(\d\d)?", str(texts[0][0])):
        letter = PARTS_OF_A_YEAR.get(plain(parts[1].name), "")
        texts[1] = pc.replace_substring_regex(texts[1], r"^\d", rf"{letter}\0")
        count = 2 if letter else 3
        day, clock = pc.binary_join_element_wise(*texts[:count], "-"), texts[count:]
    else:
        day, clock = pc.replace_substring_regex(texts[0], r"[ T]00:00:00[.0]*Z?$", ""), texts[1:]
    if clock and time_of_day not in PERIOD_LENGTHS:
        clock[1:] = [pc.utf8_lpad(text, 2, "0") for text in clock[1:]]
        of_day = pc.binary_join_element_wise(*clock, ":")
        if time_of_day:
            of_day = pc.utf8_lpad(of_day, 2 if time_of_day == "hour" else len(time_of_day), "0")
        for pattern, replacement in CLOCK_RESPELLINGS:
            of_day = pc.replace_substring_regex(of_day, pattern, replacement)
        day = pc.binary_join_element_wise(day, of_day, " ")
    return replace(parts[0], cells=day)
