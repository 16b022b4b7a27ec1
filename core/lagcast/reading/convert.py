"""From the pieces of one table to observations."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from lagcast.reading.batch import Attributes, Batch
from lagcast.reading.ids import Ids, combine, id_fault, lookalikes, read_ids
from lagcast.reading.layout import Layout, find_layout, only_describe_events, value_columns
from lagcast.reading.numbers import NumberReader
from lagcast.reading.options import ReadOptions, option
from lagcast.reading.places import read_coordinates
from lagcast.reading.table import Column, Piece, Reread, listed, shown
from lagcast.reading.times.reader import TimeReader
from lagcast.reading.times.repeated_hour import RepeatedHours
from lagcast.reading.unused import check_unused
from lagcast_core.arrays import Bools, Floats
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.rules import EVERY

DEFAULT_LOCATION = "all"
DEFAULT_VARIABLE = "value"


class Converter:
    """Holds what must stay the same from one piece of a table to the next."""

    def __init__(
        self,
        options: ReadOptions,
        timezone: str,
        events: bool,
        known_ahead: Collection[str],
        reread: Reread,
    ) -> None:
        self._options, self._events, self._known_ahead = options, events, known_ahead
        self._numbers = NumberReader(options.decimal, reread)
        self._times = TimeReader(options, timezone, reread)
        self._repeated = RepeatedHours(timezone, events)
        self._layout: Layout | None = None
        self._unused: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self._lookalikes: dict[str, str] = {}

    def batches(self, pieces: Iterator[Piece]) -> Iterator[Batch]:
        for piece in pieces:
            self._notes.update(dict.fromkeys(piece.notes))
            if len(piece.rows):
                yield self._convert(piece)
        if (held := self._repeated.release()) is not None:
            yield self._batch(held, {})

    def _batch(self, observations: Observations, attributes: Attributes) -> Batch:
        unused = tuple(self._unused)
        notes = (*self._notes, *self._numbers.notes, *self._lookalikes.values())
        if unused:
            notes = (f"These columns were not used: {listed(unused)}.", *notes)
        return Batch(observations, unused, notes, attributes, self._times.zone())

    def _convert(self, piece: Piece) -> Batch:
        first = self._layout is None
        layout = self._layout or find_layout(piece, self._options, self._numbers, self._events)
        self._layout = layout
        self._numbers.not_values.update(layout.time, layout.location)
        piece = _with_columns(piece, layout.keys)
        times = self._times.read([piece.columns[name] for name in layout.time])
        location, attributes = self._locations(piece, layout)
        variable = None
        if layout.variable is not None:
            column = piece.columns[layout.variable]
            variable = read_ids(column, tidy=piece.saved_by_hand, default=DEFAULT_VARIABLE)

        names = value_columns(piece, layout, self._options, self._numbers, self._events)
        used = {*layout.keys, *names}
        unused = [column for name, column in piece.columns.items() if name not in used]
        self._unused.update(dict.fromkeys(column.name for column in unused))
        if first and not self._events:
            keys = [ids.codes for ids in (location, variable) if ids is not None]
            check_unused(bool(names) or self._options.count_rows, unused, [times.instants, *keys])
        labels, matrix = self._values(piece, layout, names)

        cells = np.flatnonzero(~np.isnan(matrix))
        rows, columns = np.divmod(cells, len(labels))
        if location is None:
            named, labels = self._series_of_columns(names, labels, variable is not None)
            location = Ids.of(named, np.arange(len(named))).take(columns)
        else:
            location = location.take(rows)
        if variable is None:
            variable = Ids.of(labels, np.arange(len(labels))).take(columns)
        else:
            variable = variable.take(rows)
        for kind, ids in ("locations", location), ("variables", variable):
            if pair := lookalikes(ids.names):
                note = f"The {kind} {pair[0]!a} and {pair[1]!a} look alike, but are kept apart."
                self._lookalikes.setdefault(kind, note)
        observations = Observations(
            times.clock,
            times.instants[rows],
            location.codes,
            variable.codes,
            matrix.ravel()[cells],
            location.names,
            variable.names,
        )
        return self._batch(self._repeated.hold(observations, times, rows), attributes)

    def _series_of_columns(
        self, names: list[str], labels: list[str], long: bool
    ) -> tuple[list[str], list[str]]:
        """In a table without locations, the location and the variable of each value column."""
        own = [label for label in labels if label not in self._known_ahead]
        one_series = own == [DEFAULT_VARIABLE] or (long and len(labels) == 1)
        series = [
            (EVERY, label)
            if label in self._known_ahead
            else (DEFAULT_LOCATION if one_series else name, DEFAULT_VARIABLE)
            for name, label in zip([*names, DEFAULT_LOCATION], labels, strict=False)
        ]
        return [location for location, _ in series], [variable for _, variable in series]

    def _locations(self, piece: Piece, layout: Layout) -> tuple[Ids | None, Attributes]:
        if not layout.location:
            return None, {}
        columns = [piece.columns[name] for name in layout.location]
        parts = [read_ids(column, tidy=piece.saved_by_hand) for column in columns]
        location = parts[0] if len(parts) == 1 else combine(parts)
        if len(parts) == 1 and not layout.coordinates:
            return location, {}
        attributes: Attributes = {}
        first_rows = location.first_rows()
        for name, row in zip(location.names, first_rows, strict=True):
            if fault := id_fault(name):
                raise columns[0].error(row, fault)
            attributes[name] = {
                column.name: part.names[part.codes[row]]
                for column, part in zip(columns, parts, strict=True)
                if len(parts) > 1 and column.name not in layout.coordinates
            }
        if layout.coordinates:
            points = read_coordinates(piece, layout.coordinates, self._numbers)
            for name, row in zip(location.names, first_rows, strict=True):
                attributes[name] |= points(row)
        return location, attributes

    def _values(self, piece: Piece, layout: Layout, names: list[str]) -> tuple[list[str], Floats]:
        """A label and a column of values for each value column."""
        default = None if layout.value in self._known_ahead else layout.value
        labels = [DEFAULT_VARIABLE if name == default else name for name in names]
        for label in labels:
            if fault := id_fault(label):
                raise InputError(f"the column {shown(label)} cannot name a series: {fault}")
        columns = [self._numbers.read(piece.columns[name], piece) for name in names]
        if layout.variable is not None and layout.location and len(names) > 1:
            raise InputError(
                f"with a {layout.variable!r} column one column holds the values, but "
                f"{listed(names)} all could. Set {option('value_column')}"
            )
        if self._events or self._options.count_rows:
            valueless = ~self._only_inputs(names, columns, len(piece.rows))
            if not only_describe_events(names, layout, self._options):
                for values in columns:
                    valueless &= np.isnan(values)
            if valueless.any():
                if DEFAULT_VARIABLE not in labels and not (layout.variable and len(labels) == 1):
                    labels.append(DEFAULT_VARIABLE)
                    columns.append(np.full(len(valueless), np.nan))
                count = labels.index(DEFAULT_VARIABLE) if len(labels) > 1 else 0
                columns[count] = np.where(valueless, 1.0, columns[count])
        if not columns:
            return [DEFAULT_VARIABLE], np.full((len(piece.rows), 1), np.nan)
        return labels, np.stack(columns, axis=1)

    def _only_inputs(self, names: list[str], columns: list[Floats], count: int) -> Bools:
        """The rows that give a value known ahead and no other, and so are not events."""
        inputs, others = np.zeros(count, bool), np.zeros(count, bool)
        for name, values in zip(names, columns, strict=True):
            given = inputs if name in self._known_ahead else others
            given |= ~np.isnan(values)
        return inputs & ~others


def _with_columns(piece: Piece, names: list[str]) -> Piece:
    """A key that no JSON row of this piece has is null in all of them."""
    absent = {
        name: Column(name, pa.nulls(len(piece.rows)), piece.rows)
        for name in names
        if name not in piece.columns
    }
    return replace(piece, columns=piece.columns | absent) if absent else piece
