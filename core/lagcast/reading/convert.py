"""From the pieces of one table to observations."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

import numpy as np

from lagcast.reading import names as usual
from lagcast.reading.batch import Attributes, Batch, Role
from lagcast.reading.categories import InputReader
from lagcast.reading.ids import Ids, combine, id_fault, lookalikes, read_ids
from lagcast.reading.layout import input_columns, only_describe_events, value_columns
from lagcast.reading.memory import recall
from lagcast.reading.names import Names
from lagcast.reading.numbers import Spelling
from lagcast.reading.options import ReadOptions, option
from lagcast.reading.places import read_coordinates
from lagcast.reading.plan import NOTHING_KNOWN, Plan, Target
from lagcast.reading.series import Sample
from lagcast.reading.table import Column, Piece, Reread, listed, shown
from lagcast.reading.times.repeated_hour import RepeatedHours
from lagcast.reading.unpivot import HEADER, VALUE, Unpivot, find_unpivot
from lagcast_core.arrays import Bools, Floats
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.rules import EVERY

DEFAULT_LOCATION = "all"
DEFAULT_VARIABLE = "value"
LABEL = "label"  # the column beside `value` in which stored rows are given their text


def convert(
    pieces: Iterator[Piece], reread: Reread, options: ReadOptions, target: Target
) -> Iterator[Batch]:
    again: Reread = partial(_filled, reread)
    first, has_more, pieces = _peek(piece for piece in pieces if len(piece.rows))
    unpivot = None
    if first and target.layouts is not None:
        known = recall(target.layouts, Names([*first.columns, HEADER])) or NOTHING_KNOWN
        time = options.time_column or known.time_column
        unpivot = find_unpivot(first, options, time, 1 if HEADER in time else 2)
    if unpivot:
        first, has_more, pieces = _peek(unpivot.pieces(pieces))
        again = partial(_unpivoted, unpivot, again)
        stated = {"time_column": unpivot.time_column, "value_column": [VALUE]}
        options = options.model_copy(update=stated)
    if first is None:
        return iter(())
    plan = Plan(first, has_more, again, options, target)
    return Converter(plan, target, unpivot).batches(pieces)


def _peek(pieces: Iterator[Piece]) -> tuple[Piece | None, bool, Iterator[Piece]]:
    """The first piece, whether there are more, and all of them still."""
    start = list(islice(pieces, 2))
    return start[0] if start else None, len(start) > 1, chain(iter(start), pieces)


def _filled(reread: Reread) -> Iterator[Piece]:
    return (piece for piece in reread() if len(piece.rows))


def _unpivoted(unpivot: Unpivot, reread: Reread) -> Iterator[Piece]:
    return unpivot.pieces(reread())


class Converter:
    """Reads each piece of a table by one plan."""

    def __init__(self, plan: Plan, target: Target, unpivot: Unpivot | None) -> None:
        self._plan, self._unpivot = plan, unpivot
        self._layout, self._options, self._numbers = plan.layout, plan.options, plan.numbers
        self._events, self._known_ahead = bool(target.events), target.known_ahead
        self._inputs = InputReader(self._numbers, target.labels)
        self._repeated = RepeatedHours(target.timezone, self._events)
        self._notes = dict.fromkeys(plan.notes)
        self._lookalikes: dict[str, str] = {}
        self._roles: dict[str, Role] = {}

    def batches(self, pieces: Iterator[Piece]) -> Iterator[Batch]:
        yield from map(self._convert, pieces)
        if (held := self._repeated.release()) is not None:
            yield self._batch(held, {})

    def _batch(self, observations: Observations, attributes: Attributes) -> Batch:
        roles, found = self._roles, self._plan.remembered()
        if self._unpivot:
            roles = {name: role for name, role in roles.items() if name != VALUE}
            roles |= dict.fromkeys(self._unpivot.times, "value")
            found = found.model_copy(update={"value_column": []})
        unused = tuple(name for name, role in roles.items() if role == "unused")
        notes = (*self._notes, *self._numbers.notes, *self._lookalikes.values())
        if unused:
            fix = f" If numbers among them are quantities, set {option('value_column')}."
            fix *= self._plan.left_out_numbers
            notes = (
                f"These columns were not used: {listed(unused)}.{fix}",
                *notes,
            )
        zone, labels = self._plan.zone(), self._inputs.labels
        return Batch(observations, unused, notes, attributes, zone, found, roles, labels)

    def _note_roles(self, piece: Piece, values: list[str]) -> None:
        layout = self._layout
        parts: dict[Role, Iterable[str]] = {
            "unused": (name for name in piece.columns if name not in self._roles),
            "value": values,
            "known_ahead": (name for name in values if name in self._known_ahead),
            "coordinate": layout.keys,
            "variable": layout.ids,
            "location": layout.location,
            "time": layout.time,
        }
        # Each part takes its columns from those above it.
        self._roles = self._roles | {name: role for role in parts for name in parts[role]}

    def _convert(self, piece: Piece) -> Batch:
        layout = self._layout
        self._notes.update(dict.fromkeys(piece.notes))
        self._numbers.not_values.update(layout.time, layout.location, layout.ignored)
        piece = piece.with_columns(layout.keys)
        times = self._plan.times(piece)
        location, attributes = self._locations(piece)
        variable = None
        if layout.variable is not None:
            column = piece.columns[layout.variable]
            variable = read_ids(column, tidy=piece.saved_by_hand, default=DEFAULT_VARIABLE)

        names = value_columns(piece, layout, self._options, self._numbers, self._events)
        inputs = input_columns(piece, layout, self._options, self._known_ahead)
        names = [name for name in names if name not in inputs] + inputs
        self._note_roles(piece, names)
        labels, matrix = self._values(piece, names, location, variable)

        cells = np.flatnonzero(~np.isnan(matrix))
        rows = cells // len(labels)  # much quicker than divmod
        columns = cells - rows * len(labels)
        if location is None:
            named, labels = self._series_of_columns(names, labels, variable is not None)
            location = Ids.of(named, np.arange(len(named))).take(columns)
        else:
            location = location.take(rows)
        if variable is None:
            variable = Ids.of(labels, np.arange(len(labels))).take(columns)
        elif inputs:  # whose own column names them
            codes = len(variable.names) + columns
            is_input = np.isin(labels, inputs)[columns]
            codes = np.where(is_input, codes, variable.codes[rows])
            variable = Ids.of([*variable.names, *labels], codes).take(np.arange(len(rows)))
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
        one_series = own == [DEFAULT_VARIABLE] or (long and len(own) == 1)
        series = [
            (EVERY, label)
            if label in self._known_ahead
            else (DEFAULT_LOCATION if one_series else name, DEFAULT_VARIABLE)
            for name, label in zip([*names, DEFAULT_LOCATION], labels, strict=False)
        ]
        return [location for location, _ in series], [variable for _, variable in series]

    def _locations(self, piece: Piece) -> tuple[Ids | None, Attributes]:
        layout = self._layout
        if not layout.location:
            return None, {}
        columns = [piece.columns[name] for name in layout.location]
        # A country may have no province, but a sale has a shop.
        required = (
            usual.location_columns(Names(layout.location)) if columns[1:] else layout.location
        )
        parts = [
            read_ids(c, tidy=piece.saved_by_hand, default=None if c.name in required else "")
            for c in columns
        ]
        location = parts[0] if len(parts) == 1 else combine(parts)
        if len(parts) == 1 and not layout.coordinates:
            return location, {}
        attributes: Attributes = {}
        first_rows = location.first_rows()
        for name, row in zip(location.names, first_rows, strict=True):
            if fault := id_fault(name if name.strip("/") else ""):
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

    def _values(
        self, piece: Piece, names: list[str], location: Ids | None, variable: Ids | None
    ) -> tuple[list[str], Floats]:
        """A label and a column of values for each value column."""
        layout = self._layout
        default = None if layout.value in self._known_ahead else layout.value
        labels = [DEFAULT_VARIABLE if name == default else name for name in names]
        for label in labels:
            if fault := id_fault(label):
                raise InputError(f"the column {shown(label)} cannot name a series: {fault}")
        inputs = [name for name in names if name in self._known_ahead]
        columns = [
            self._read_readings(piece.columns[name], piece, variable)
            for name in names
            if name not in inputs
        ]
        if inputs:
            has_reading = np.any([np.zeros(len(piece.rows), bool), *np.isfinite(columns)], axis=0)
            # Beside rows for all locations, a location's empty cell only leaves those in force.
            has_reading &= not (location and EVERY in location.names)
            columns += [self._inputs.read(n, piece.columns[n], piece, has_reading) for n in inputs]
        if layout.variable is not None and layout.location and len(names) - len(inputs) > 1:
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

    def _read_readings(self, column: Column, piece: Piece, variable: Ids | None) -> Floats:
        """Where a column names the variables, some rows may be inputs, and those may be text."""
        inputs = [n for n in variable.names if n in self._known_ahead] if variable else []
        if variable is None or not inputs:
            return self._read_numbers(column, piece)
        of_input = np.isin(variable.names, inputs)[variable.codes]
        values = np.full(len(of_input), np.nan)
        if not of_input.all():
            values[~of_input] = self._read_numbers(column.without(of_input), piece)[~of_input]
        for name in inputs:
            rows = np.flatnonzero(variable.codes == variable.names.index(name))
            cells = column.take(rows)
            if LABEL in piece.columns and not piece.columns[LABEL].take(rows).is_empty:
                cells = piece.columns[LABEL].take(rows)
                self._roles[LABEL] = "known_ahead"
            values[rows] = self._inputs.read(name, cells, piece, np.zeros(len(rows), bool))
        return values

    def _read_numbers(self, column: Column, piece: Piece) -> Floats:
        """Where all kinds of series share one column, those of words (on, off) are left out."""
        try:
            return self._numbers.read(column, piece)
        except InputError:
            if not (column.is_text and usual.plain(column.name) in usual.READING):
                raise
            ids, spelling = self._layout.ids, Spelling(column)
            labels = {name: piece.columns[name].hashes() for name in ids}
            series = Sample(piece.rows, labels).groups(ids)
            numbers = np.bincount(series, spelling.numeric[spelling.codes])
            wordy = ((numbers == 0) & (np.bincount(series, spelling.words()) > 1))[series]
            if not (wordy.any() and numbers.any()):
                raise
        example = column.show(int((wordy & spelling.words()).argmax()))
        self._notes[f"Series of words, such as {example}, were left out."] = None
        return self._numbers.read(column.without(wordy), piece)

    def _only_inputs(self, names: list[str], columns: list[Floats], count: int) -> Bools:
        """The rows that give a value known ahead and no other, and so are not events."""
        inputs, others = np.zeros(count, bool), np.zeros(count, bool)
        for name, values in zip(names, columns, strict=True):
            given = inputs if name in self._known_ahead else others
            given |= ~np.isnan(values)
        return inputs & ~others
