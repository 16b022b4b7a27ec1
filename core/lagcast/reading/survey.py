"""What a table's values show about its columns, beyond what their names say.

A stream remembers the findings, as a later table may be too short to show them.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from lagcast.reading import names
from lagcast.reading.layout import Layout, has_clock, holds_clock, holds_dates, value_columns
from lagcast.reading.names import Names, plain, words
from lagcast.reading.numbers import NumberReader, Spelling
from lagcast.reading.options import ReadOptions, TimeOfDay
from lagcast.reading.series import ENOUGH, Sample, on_the_hour
from lagcast.reading.table import Column, Piece, piece_rows
from lagcast.reading.times.dates import MONTH_NUMBERS
from lagcast.reading.times.numeric import COMPACT, YEAR
from lagcast.reading.unpivot import HEADER
from lagcast_core.arrays import Floats, Ints

PART_OF_A_YEAR = rf"m\d\d|[qs]0?[1-4]|{'|'.join(MONTH_NUMBERS)}"
CLOCK_NUMBERS: dict[TimeOfDay, str] = {
    "hour": r"[01]?\d|2[0-4]",
    "hhmm": r"0|([01]?\d|2[0-4])?[0-5]?\d",
    "hhmmss": r"0|([01]?\d|2[0-4])?([0-5]?\d){1,2}",
}
PERIODS_A_DAY: dict[TimeOfDay, int] = {"hour": 24, "half_hour": 48, "quarter_hour": 96}

TimedPieces = Iterable[tuple[Piece, Ints]]


@dataclass
class Survey:
    """Amends `layout` and `options` from the first piece of a table."""

    piece: Piece
    layout: Layout
    options: ReadOptions
    numbers: NumberReader
    events: bool
    known_ahead: Collection[str]
    new: bool  # whether the stream has seen no such table
    dropped: set[str] = field(default_factory=set)  # numbers that were found to be no quantities

    def find_time(self) -> None:
        """Add the columns that make the time finer, and tell dates from plain numbers."""
        if not self.options.time_column:
            self.layout = replace(self.layout, time=self._day_and_time() or self._date_parts())
        first, *others = (self.piece.columns[name] for name in self.layout.time)
        if self.new and not (others or self.options.time_format) and first.all_match(COMPACT):
            # Unix time has looked like the 1800s since 2027, and steps may look like one year.
            steps = plain(first.name) in ("time", "step", "t", "week")
            if first.all_match(r"(19|20)\d{8}") or (
                first.all_match(r"\d{6}") and not (steps and np.ptp(self._values(first)) < 12)
            ):
                self._state(time_format="compact")

    def find_series(self, time: Ints, whole: TimedPieces | None) -> None:
        """Find the ids, and the numbers that are no quantities. `whole` if there are more rows."""
        self._find_values()
        if not (self.events or self.options.location_column or self.layout.all_values):
            self._find_ids(time, whole)
        if self.new and not self.options.value_column and len(time) >= ENOUGH:
            self._ignore(self._codes_of_events(time) if self.events else self._attributes(time))
        layout = self.layout
        if self.new and layout.variable and layout.location and not self.options.variable_column:
            self._ignore([name for name in self._measured() if self.piece.columns[name].is_empty])
            # With several columns of values, the columns are the variables.
            if len(self._measured()) > 1 and not self.piece.columns[layout.variable].varies():
                self._ignore([layout.variable])
                self.layout = replace(self.layout, variable=None)

    def is_log(self, time: Ints) -> bool:
        """Whether rows come at odd times, and are numbered like orders or jump about in value."""
        layout, measured = self.layout, self._measured()
        others = self._free(but=measured)
        numbered = any(words(c.name)[0] in names.EVENT_WORDS and c.varies() for c in others)
        readings = layout.variable or Names(measured).find(*names.READING) or on_the_hour(time)
        if not measured or (readings and not numbered):
            return False
        sample = self._sample(self.piece, time, layout.ids)
        sold = numbered or any(names.QUANTITY.fullmatch(plain(name)) for name in measured)
        ids = [] if sold and 2 * sample.count(layout.ids) > len(sample) else layout.ids
        if not sample.is_irregular(ids, ENOUGH if others else 3 * ENOUGH):
            return False
        columns = (self._values(self.piece.columns[name]) for name in measured[:ENOUGH])
        telling = [v for v in columns if len(np.unique(v[~np.isnan(v)])) > 1 and not _counts(v)]
        smooth = sum(sample.is_smooth(ids, values) for values in telling)
        return numbered or 2 * smooth < max(len(telling), 1)

    def _date_parts(self) -> list[str]:
        """A year, with its month, day and so on or with its quarter, week or day."""
        time = self.layout.time
        if not self.new or holds_dates(self.piece.columns[time[0]]):
            return time
        columns, parts = [*(self.piece.columns[name] for name in time), *self._free()], []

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
        return parts if len(parts) > len(time) else time

    def _day_and_time(self) -> list[str] | None:
        if len(self.layout.time) > 1:
            return None
        columns = [self.piece.columns[self.layout.time[0]], *self._free()]
        days = (c for c in columns if holds_dates(c) or _holds_compact_days(c))
        if len(columns) < 2 or (day := next(days, None)) is None:
            return None
        following = dict(pairwise(self.piece.columns)).get(day.name)
        for column in columns:
            named, form = names.TIME_OF_DAY.fullmatch(plain(column.name)), None
            if holds_clock(column):
                if not (named or "time" in words(column.name) or column.name == following):
                    continue
            elif not (named and self.new and (form := self._form_of_time(column))):
                continue
            if (column is columns[0] or self._collides(day.distinct()[1])) and not has_clock(day):
                self._state(time_of_day=self.options.time_of_day or form)
                return [day.name, column.name]
        return None

    def _form_of_time(self, column: Column) -> TimeOfDay | None:
        if {"period", "interval"}.isdisjoint(words(column.name)):
            return next((f for f, cells in CLOCK_NUMBERS.items() if column.all_match(cells)), None)
        last = self._values(column).max() if column.all_match(r"\d+") else 0
        return next((f for f, count in PERIODS_A_DAY.items() if abs(last / count - 1) < 0.05), None)

    def _find_values(self) -> None:
        layout, columns, stated = self.layout, self.piece.columns, self.options
        rest = Names(c.name for c in self._free() if c.is_text and not self.numbers.is_numbers(c))
        if self.new and not stated.variable_column and plain(layout.variable or "") != "variable":
            variable = (
                rest.find("field") or layout.variable or rest.find("indicator", "indicator_name")
            )
            self.layout = layout = replace(layout, variable=variable)
        if stated.value_column:
            return
        # An entity's `state` is a number or a word, and is not the region that it is in.
        entity, state = (Names(columns).find(name) for name in ("entity_id", "state"))
        if entity and state and columns[state].is_text and state not in stated.key_columns:
            if Spelling(columns[state]).numeric.any():
                self.layout = replace(layout, location=[n for n in layout.location if n != state])
                return self._state(value_column=[state])
        if observed := Names(columns).find("obs_value"):  # SDMX, whose other numbers describe it
            return self._state(value_column=[observed])
        if not layout.all_values:
            measured = self._measured()
            self._ignore([name for name in measured if self._is_code(columns[name])])
            flags = [name for name in self._measured() if self._is_flag(name)]
            self._ignore(flags if len(flags) < len(self._measured()) else [])

    def _is_code(self, column: Column) -> bool:
        """By name: an id, a coordinate, or the time once more."""
        name = words(column.name)
        north, east = {"lat", "latitude"}, {"lon", "lng", "longitude"}
        if north.isdisjoint(name) != east.isdisjoint(name):
            return bool(north & self._words and east & self._words)  # `lat` alone is a latency
        if name[-1] in names.TIME_WORDS:
            return column.all_match(rf"1\d{{9}}(\d{{3}})*|({YEAR})\.\d+")
        if name[-1] in ("no", "nr", "number") and len(name) > 1:
            return name[-2] in names.PLACE_WORDS | names.EVENT_WORDS
        if name[-1] in names.EVENT_WORDS:
            return len(column.cells) >= ENOUGH and _counts(self._values(column))
        return name[-1] == "id" or (name[-1] in names.ID_WORDS and column.all_match(r"\d*"))

    def _is_flag(self, name: str) -> bool:
        """`quality`, `QN_9`, or `temp_flag` beside `temp`; but not `holiday_flag`."""
        own = words(name)
        if names.FLAG_WORDS.isdisjoint(own):
            return False
        rest = {*own} - names.FLAG_WORDS - {"data", "row", "obs", "code", "level"}
        return rest <= self._words

    @cached_property
    def _words(self) -> set[str]:
        """Those in the names of all columns but flags."""
        every = map(words, self.piece.columns)
        return {word for name in every if names.FLAG_WORDS.isdisjoint(name) for word in name}

    def _find_ids(self, time: Ints, whole: TimedPieces | None) -> None:
        layout, measured = self.layout, self._measured()
        grid = layout.location if layout.location == layout.coordinates and self.new else []
        ids = [name for name in layout.ids if name not in grid]
        labels = [
            column
            for column in self._free(but=[*measured, *self.known_ahead])
            if column.is_label and not (holds_dates(column) or self._is_flag(column.name))
        ]
        named = [c.name for c in labels if self._names_place(c)]
        if HEADER in layout.time:
            named += [c.name for c in labels if not self.numbers.is_numbers(c)]
        named = [] if layout.location else named[:1]
        numbered: list[str] = []
        if len(measured) > 1 and (self.new or not ids) and self._collides(time):
            numbered = [n for n in measured[:100] if self.piece.columns[n].is_label]
        if not (labels or numbered or grid):
            return
        columns = [*layout.ids, *(c.name for c in labels), *numbered]
        sample = self._sample(self.piece, time, columns, measured[:1])
        if whole and labels:
            parts = (self._sample(piece, times, columns, measured[:1]) for piece, times in whole)
            sample = Sample.latest(parts, piece_rows(len(columns) + 2))
        one_time = sample.count([], by_time=True) == 1
        recurring = [c.name for c in labels if one_time or sample.count([c.name]) < len(sample)]
        # Columns of words are tried before numbers, and those that run throughout before others.
        recurring.sort(
            key=lambda name: (
                sample.fill([name]) <= 0.5,
                self.numbers.is_numbers(self.piece.columns[name]),
            )
        )
        numbered = [n for n in numbered if not one_time and sample.fill([n]) > 0.5]
        if numbered == measured:
            numbered = numbered[:-1]
        found: list[str] = []
        for start in ([], grid) if grid else ([],):
            more = sample.separating([*ids, *start], [*recurring, *numbered])
            if more and sample.is_panel([*ids, *start, *more]):
                found = [*start, *(name for name in self.piece.columns if name in more)]
                break
        found = found or sample.staggered(ids, recurring)
        if not found and grid and (len(sample) < ENOUGH or one_time or sample.fill(grid) > 0.1):
            found = grid
        found = found or named
        location = [name for name in layout.location if name not in grid] + found
        ignored = layout.ignored | set(() if location else grid)
        self.layout = replace(layout, location=location, ignored=ignored - set(found))

    def _collides(self, time: Ints) -> bool:
        """Whether rows share a time and their ids, going by the times of a few rows."""
        rows = np.flatnonzero(np.isin(time, time[:: len(time) // 4 + 1], kind="sort"))
        ids = {name: self.piece.columns[name].take(rows).hashes() for name in self.layout.ids}
        return (
            4 * Sample(time[rows], ids).count(ids, by_time=True) <= 3 * len(rows) or len(time) == 1
        )

    def _names_place(self, column: Column) -> bool:
        """`entity_id`; or `Station name`, with one name throughout."""
        *stem, last = (word.removesuffix("s") for word in words(column.name))
        if stem and last in (*names.ID_WORDS, "number", "name") and stem[-1] in names.PLACE_WORDS:
            return last == "id" or not column.varies()
        return last in names.PLACE_WORDS and "time" not in stem and not column.varies()

    def _attributes(self, time: Ints) -> list[str]:
        """Numbers that describe a series, such as its height or its unit, or count its rows.

        They stand beside a column called `value`, or before the time while readings follow it.
        """
        measured, order = self._measured(), list(self.piece.columns)
        before = set(order[: order.index(self.layout.time[0])])
        suspects = [name for name in measured if name in before or name.endswith("ID")]
        if any(words(name)[-1] == "value" for name in measured):
            suspects = [name for name in measured if words(name)[-1] != "value"]
        # A program's rows have no order of columns, and its first batch may be a quiet one.
        if not (self.piece.saved_by_hand and 0 < len(suspects) < len(measured)):
            return []
        ids = self.layout.ids
        sample = self._sample(self.piece, time, [*ids, *suspects[:100]])
        series = sample.count(ids)
        return [
            name
            for name in suspects[:100]
            if 2 * series <= len(sample)
            and (
                sample.count([*ids, name]) == series
                or (name == order[0] and _counts(self._values(self.piece.columns[name])))
            )
        ]

    def _codes_of_events(self, time: Ints) -> list[str]:
        """A log's whole numbers that rise from row to row, or have no order of frequency."""
        codes: list[str] = []
        ids = self.layout.ids
        if not (self._collides(time) or self._sample(self.piece, time, ids).is_irregular(ids, 1)):
            return codes
        for name in self._measured():
            last, values = words(name)[-1], self._values(self.piece.columns[name])
            values = values[~np.isnan(values)]
            amount = names.QUANTITY.fullmatch(plain(name)) or last in names.AMOUNT_WORDS
            plural = last.endswith("s") and not last.endswith(("ss", "us"))
            if amount or plural or name == self.layout.value or len(values) < ENOUGH:
                continue
            kinds = np.unique(values)
            rising = (np.diff(values) >= 0).all() and len(kinds) >= ENOUGH
            # Amounts grow rarer as they grow, and take most of the values on the way.
            thinning = np.mean(values > kinds[-1] - np.ptp(kinds) / 4) < 0.15
            gappy = len(kinds) < ENOUGH or np.median(np.diff(kinds)) > 1
            unordered = kinds[-1] > 24 and (
                not thinning or (gappy and 10 * len(kinds) < len(values))
            )
            named = last in names.PLACE_WORDS or last in names.CATEGORY_WORDS
            if not (values % 1).any() and (rising or unordered or named):
                codes.append(name)
        return codes

    def _free(self, but: Collection[str] = ()) -> list[Column]:
        """The columns that have no part yet and were not left out before the survey."""
        taken = {*self.layout.keys, *self.layout.coordinates, *self.options.value_column, *but}
        taken |= self.layout.ignored - self.dropped
        return [column for name, column in self.piece.columns.items() if name not in taken]

    def _measured(self) -> list[str]:
        found = value_columns(self.piece, self.layout, self.options, self.numbers, self.events)
        return [name for name in found if name not in self.known_ahead]

    def _values(self, column: Column) -> Floats:
        return self.numbers.roughly(column)

    def _sample(
        self, piece: Piece, time: Ints, labels: list[str], values: Iterable[str] = ()
    ) -> Sample:
        piece = piece.with_columns([*labels, *values])
        numbers = [self._values(piece.columns[name]) for name in values] or [np.zeros(len(time))]
        return Sample(time, {name: piece.columns[name].hashes() for name in labels}, numbers[0])

    def _ignore(self, found: list[str]) -> None:
        self.dropped.update(found)
        self.layout = replace(self.layout, ignored=self.layout.ignored | set(found))

    def _state(self, **found: object) -> None:
        self.options = self.options.model_copy(update=found)


def _counts(values: Floats) -> bool:
    return bool((np.abs(np.diff(values)) == 1).all() and np.ptp(values) == len(values) - 1)


def _holds_compact_days(column: Column) -> bool:
    return column.all_match(r"\d{8}") and column.all_match(COMPACT)
