"""A schema while it is being inferred."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from lagcast.reading import names
from lagcast.reading.infer.panel import ENOUGH, LabelledRows
from lagcast.reading.names import Names
from lagcast.reading.options import ReadOptions
from lagcast.reading.parser import Parser
from lagcast.reading.schema import NO_SCHEMA, Schema
from lagcast.reading.table import Column, Piece
from lagcast_core.arrays import Floats, Ints


class SchemaDraft:
    """It begins with the stated options. Each step of `infer` gives some free columns a role."""

    def __init__(self, sample: Piece, has_more: bool, options: ReadOptions, parser: Parser) -> None:
        self.sample, self.columns, self.has_more = sample, sample.columns, has_more
        self.stated, self.parser, self.numbers = options, parser, parser.numbers
        self.known, self.events = parser.known, bool(parser.target.events)
        self.is_first = parser.known is NO_SCHEMA  # of its kind in the stream

        def required(wanted: Iterable[str]) -> list[str]:
            return [self.names.require(name) for name in wanted]

        self.names = Names(sample.columns)
        self.time, self.location = required(options.time_column), required(options.location_column)
        self.variable = options.variable_column and self.names.require(options.variable_column)
        self.only_values = required(options.value_column)  # if any, no other column is a value
        self.validity = required(options.validity_column)
        self.ignored = required(options.ignore_column)
        self.coordinates: list[str] = []
        self.time_format, self.time_of_day = options.time_format, options.time_of_day
        self.columns_are = options.columns_are
        self.codes: set[str] = set()  # numbers that were found to be no quantities

        stated = {*self.keys, *self.ignored}
        self.inputs = [
            n for n in self.columns if n in parser.target.known_ahead and n not in stated
        ]
        stated.update(self.only_values, self.inputs, self.validity)
        self.unused_before = set(self.names.present(self.known.unused)) - stated

    @property
    def ids(self) -> list[str]:
        return self.location + ([self.variable] if self.variable else [])

    @property
    def keys(self) -> list[str]:
        return self.time + self.ids

    def free(self, but: Collection[str] = ()) -> list[Column]:
        """The columns that have no role yet."""
        taken = {*self.keys, *self.coordinates, *self.only_values, *self.inputs, *self.validity}
        taken.update(self.ignored, self.unused_before, but)
        return [column for name, column in self.columns.items() if name not in taken]

    def free_names(self) -> Names:
        return Names(column.name for column in self.free())

    def measured(self) -> list[str]:
        """The columns of readings, as far as the draft has come."""
        if self.stated.count_rows:
            return []
        if self.only_values:
            return [name for name in self.only_values if name not in self.inputs]
        free = self.free(but=self.codes)
        default = names.default_column([column.name for column in free], self.columns)
        if self.variable and default:
            return [default]
        return [
            column.name
            for column in free
            if column.name == default
            or (
                (self.names_countries or names.may_hold_values(column.name, self.events))
                and self.numbers.is_numbers(column)
            )
        ]

    def unused(self) -> list[Column]:
        """Those that get no role, without those that the user said to ignore."""
        used = {*self.keys, *self.measured(), *self.inputs, *self.validity, *self.ignored}
        used.update(self.coordinates if self.location else ())
        return [column for name, column in self.columns.items() if name not in used]

    @cached_property
    def names_countries(self) -> bool:
        """Among the two-letter codes of states or countries, ID is Idaho or Indonesia."""
        others = [name for name in self.columns if name not in self.time]
        return len(others) > 2 and all(len(n) == 2 and n.isalpha() and n.isupper() for n in others)

    @cached_property
    def words(self) -> set[str]:
        """Those in the names of all columns but flags."""
        every = map(names.words, self.columns)
        return {word for name in every if names.FLAG_WORDS.isdisjoint(name) for word in name}

    @cached_property
    def stored_series(self) -> set[str]:
        """The columns that the stream holds as series, if it has rows but no schema of its own."""
        if self.is_first or self.known.time_column:
            return set()
        return self.columns.keys() & self.parser.target.series_names()

    @property
    def time_options(self) -> ReadOptions:
        found = {"time_format": self.time_format, "time_of_day": self.time_of_day}
        return self.stated.model_copy(update=found | {"time_column": self.time})

    @cached_property
    def instants(self) -> Ints:
        """Each row's time. The time columns and their format must be settled."""
        return self.parser.times(self.sample, self.time_options).instants

    def numbers_of(self, name: str) -> Floats:
        return self.numbers.roughly(self.columns[name])

    def panel(self, labels: Iterable[str], values: Iterable[str] = ()) -> LabelledRows:
        return self.panel_of(self.sample, self.instants, labels, values)

    def panel_of(
        self, piece: Piece, time: Ints, labels: Iterable[str], values: Iterable[str]
    ) -> LabelledRows:
        piece = piece.with_columns([*labels, *values])
        numbers = [self.numbers.roughly(piece.columns[name]) for name in values]
        hashes = {name: piece.columns[name].hashes() for name in labels}
        return LabelledRows(time, hashes, numbers[0] if numbers else np.zeros(len(time)))

    def collides(self, time: Ints) -> bool:
        """Whether many rows share a time and their ids, going by the times of a few rows."""
        rows = np.flatnonzero(np.isin(time, time[:: len(time) // 4 + 1], kind="sort"))
        ids = {name: self.columns[name].take(rows).hashes() for name in self.ids}
        return (
            4 * LabelledRows(time[rows], ids).count(ids, by_time=True) <= 3 * len(rows)
            or len(time) == 1
        )

    def schema(self) -> Schema:
        measured, unused = self.measured(), self._lasting(self.unused())
        constants = self._constants(unused)
        found = {
            "time_column": self.time,
            "location_column": self.location,
            "variable_column": self.variable or None,
            "value_column": self.only_values,
            "validity_column": self.validity,
            "ignore_column": self.ignored,
            "time_format": self.time_format,
            "time_of_day": self.time_of_day,
            "columns_are": None if self.location else self.columns_are,
            "encoding": self.stated.encoding or self.sample.encoding,
            "values": measured + [name for name in self.inputs if name in self.known.values],
            "unused": [column.name for column in unused],
            "coordinates": self.coordinates if self.location else [],
            "counted": self.events and self.only_describes_events(measured),
            "constants": constants,
            "span": (int(self.instants.min()), int(self.instants.max())) if constants else (0, 0),
        }
        return NO_SCHEMA.model_copy(update=vars(self.stated) | found)

    def only_describes_events(self, measured: list[str]) -> bool:
        """Whether no column says how much happened, as a trip's duration and fare do not."""
        if self.only_values or self.variable or names.default_column(measured, self.columns):
            return False
        if not (self.location or self.describes_rows):  # a column for each location
            return False
        return not any(map(names.is_quantity, measured))

    @property
    def describes_rows(self) -> bool:
        """Whether other columns say what a row is, as in a log."""
        if self.is_first:
            return bool(self._lasting(self.unused()) or self.ignored)
        return bool(self.known.unused or self.known.ignore_column)

    def _lasting(self, unused: list[Column]) -> list[Column]:
        """Words in a few rows may yet turn out to be gaps among numbers, or ids."""
        if len(self.sample.rows) >= ENOUGH:
            return unused
        settled = {*self.codes, *self.unused_before, *self.coordinates}
        return [
            column
            for column in unused
            if not column.is_text
            or column.name in settled
            or names.ROW_COUNTER.fullmatch(column.name)
        ]

    def _constants(self, unused: list[Column]) -> dict[str, str]:
        ids = [self.columns[name] for name in self.ids]
        if len(self.sample.rows) < ENOUGH or not unused or any(c.varies() for c in ids):
            return {}
        return {
            column.name: column.first_text()
            for column in (*ids, *unused)
            if column.is_label
            and names.FLAG_WORDS.isdisjoint(names.words(column.name))
            and not (column.varies() or column.holds_dates)
        }
