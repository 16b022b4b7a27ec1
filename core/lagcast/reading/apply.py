"""From a piece of a table to observations, by a schema."""

from typing import NamedTuple

import numpy as np

from lagcast.reading import names
from lagcast.reading.batch import Attributes
from lagcast.reading.coordinates import read_coordinates
from lagcast.reading.ids import IdColumn, combine, id_fault, lookalikes, read_ids
from lagcast.reading.names import Names
from lagcast.reading.numbers import Spelling
from lagcast.reading.options import option
from lagcast.reading.parser import Parser
from lagcast.reading.schema import Schema
from lagcast.reading.table import Column, Piece, listed, shown
from lagcast.reading.validity import without_invalid
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.rules import EVERY

DEFAULT_LOCATION = "all"
DEFAULT_VARIABLE = "value"


class ValueColumn(NamedTuple):
    """A value for each row, NaN where it has none. An id of None is the one in that row."""

    location: str | None
    variable: str | None
    values: Floats


def apply(schema: Schema, piece: Piece, parser: Parser) -> tuple[Observations, Attributes]:
    """Readings in an hour that the clocks repeat stay with the parser until the table ends."""
    times = parser.times(piece, schema)
    parser.numbers.not_values.update(schema.key_columns, schema.ignore_column, schema.unused)
    piece = piece.with_columns([*schema.key_columns, *schema.coordinates])
    location, attributes = _locations(schema, piece, parser)
    variable = None
    if schema.variable_column:
        column = piece.columns[schema.variable_column]
        variable = read_ids(column, tidy=piece.saved_by_hand, default=DEFAULT_VARIABLE)
        variable = variable.renamed(parser.new_ids)

    readings = _readings(schema, without_invalid(schema, piece, parser), parser, location, variable)
    inputs = _inputs(schema, piece, parser, location, readings)
    columns = [*readings, *inputs]
    if parser.target.events or schema.count_rows:
        columns.append(_counts(schema, _any_value(readings, piece), _any_value(inputs, piece)))

    rows, positions, values = _filled_cells(columns)
    location = _ids_of_cells([c.location for c in columns], location, rows, positions)
    variable = _ids_of_cells([c.variable for c in columns], variable, rows, positions)
    for kind, ids in ("locations", location), ("variables", variable):
        if pair := lookalikes(ids.names):
            note = f"The {kind} {pair[0]!a} and {pair[1]!a} look alike, but are kept apart."
            parser.note(note, kind)
    observations = Observations(
        times.clock,
        times.instants[rows],
        location.codes,
        variable.codes,
        values,
        location.names,
        variable.names,
    )
    return parser.repeated_hours.hold(observations, times, rows), attributes


def _locations(schema: Schema, piece: Piece, parser: Parser) -> tuple[IdColumn | None, Attributes]:
    keys, coordinates = schema.location_column, schema.coordinates
    if not keys:
        return None, {}
    # A country may have no province, but a sale has a shop.
    required = names.location_columns(Names(keys)) if keys[1:] else keys
    parts = {
        name: read_ids(
            piece.columns[name], tidy=piece.saved_by_hand, default=None if name in required else ""
        ).renamed(parser.new_ids)
        for name in keys
    }
    location = parts[keys[0]] if len(keys) == 1 else combine([*parts.values()])
    if len(keys) == 1 and not coordinates:
        return location, {}
    points = read_coordinates(piece, coordinates, parser.numbers)
    described = {name: ids for name, ids in parts.items() if keys[1:] and name not in coordinates}
    attributes: Attributes = {}
    for name, row in zip(location.names, location.first_rows(), strict=True):
        if fault := id_fault(name if name.strip("/") else ""):
            raise piece.columns[keys[0]].error(row, fault)
        attributes[name] = {key: ids.names[ids.codes[row]] for key, ids in described.items()}
        attributes[name] |= points(row)
    return location, attributes


def _readings(
    schema: Schema,
    piece: Piece,
    parser: Parser,
    location: IdColumn | None,
    variable: IdColumn | None,
) -> list[ValueColumn]:
    default = names.default_column(schema.values, piece.columns)
    stated = {default, *schema.value_column}
    columns = [
        piece.columns[name]
        for name in schema.values
        if name in piece.columns
        and name not in parser.target.known_ahead
        # A column that was empty so far may turn out to be text.
        and (name in stated or parser.numbers.is_numbers(piece.columns[name]))
    ]
    if location and variable and len(columns) > 1:
        raise InputError(
            f"with a {schema.variable_column!r} column one column holds the values, but "
            f"{listed([column.name for column in columns])} all could. Set {option('value_column')}"
        )
    one_series = len(columns) == 1 and (variable or columns[0].name == default)
    by_location = not (location or one_series or schema.columns_are == "variables")
    readings = []
    for column in columns:
        if fault := id_fault(column.name):
            raise InputError(f"the column {shown(column.name)} cannot name a series: {fault}")
        own = DEFAULT_VARIABLE if by_location or column.name == default else column.name
        readings.append(
            ValueColumn(
                None if location else column.name if by_location else DEFAULT_LOCATION,
                None if variable else own,
                _read_column(column, piece, parser, location, variable),
            )
        )
    return readings


def _read_column(
    column: Column,
    piece: Piece,
    parser: Parser,
    location: IdColumn | None,
    variable: IdColumn | None,
) -> Floats:
    """Where another column names the variables, some rows may be inputs, and those may be text."""
    inputs = [n for n in variable.names if n in parser.target.known_ahead] if variable else []
    if variable is None or not inputs:
        return _read_numbers(column, piece, parser, [location, variable])
    of_input = np.isin(variable.names, inputs)[variable.codes]
    values = np.full(len(of_input), np.nan)
    if not of_input.all():
        others = _read_numbers(column.without(of_input), piece, parser, [location, variable])
        values[~of_input] = others[~of_input]
    for name in inputs:
        rows = np.flatnonzero(variable.codes == variable.names.index(name))
        cells = column.take(rows)
        if names.LABEL in piece.columns and not piece.columns[names.LABEL].take(rows).is_empty:
            cells = piece.columns[names.LABEL].take(rows)
        values[rows] = parser.inputs.read(name, cells, piece, np.zeros(len(rows), bool))
    return values


def _read_numbers(
    column: Column, piece: Piece, parser: Parser, ids: list[IdColumn | None]
) -> Floats:
    """Where all kinds of series share one column, those of words (on, off) are left out."""
    try:
        return parser.numbers.read(column, piece)
    except InputError:
        if not (column.is_text and names.plain(column.name) in names.READING and any(ids)):
            raise
        series, spelling = combine([*filter(None, ids)]).codes, Spelling(column)
        numbers = np.bincount(series, spelling.numeric[spelling.codes])
        wordy = ((numbers == 0) & (np.bincount(series, spelling.words()) > 1))[series]
        if not (wordy.any() and numbers.any()):
            raise
    example = column.show(int((wordy & spelling.words()).argmax()))
    parser.note(f"Series of words, such as {example}, were left out.", "words")
    return parser.numbers.read(column.without(wordy), piece)


def _inputs(
    schema: Schema, piece: Piece, parser: Parser, ids: IdColumn | None, readings: list[ValueColumn]
) -> list[ValueColumn]:
    wanted = {*parser.target.known_ahead}.difference(schema.key_columns, schema.ignore_column)
    if wanted.isdisjoint(piece.columns):
        return []
    # Beside rows for all locations, a location's empty cell only leaves those in force.
    has_reading = _any_value(readings, piece) & (ids is None or EVERY not in ids.names)
    inputs = []
    for name in filter(wanted.__contains__, piece.columns):
        # One that the stream first held as a reading stays at that reading's location.
        was_reading = schema.columns_are == "variables" and name in schema.values
        location = None if schema.location_column else DEFAULT_LOCATION if was_reading else EVERY
        values = parser.inputs.read(name, piece.columns[name], piece, has_reading)
        inputs.append(ValueColumn(location, name, values))
    return inputs


def _counts(schema: Schema, has_reading: Bools, has_input: Bools) -> ValueColumn:
    """An event with no amount counts 1. A row that gives only inputs is a plan, and no event."""
    counted = (has_reading & schema.counted) | ~(has_reading | has_input) | schema.count_rows
    return ValueColumn(
        None if schema.location_column else DEFAULT_LOCATION,
        None if schema.variable_column else DEFAULT_VARIABLE,
        np.where(counted, 1.0, np.nan),
    )


def _any_value(columns: list[ValueColumn], piece: Piece) -> Bools:
    found = np.zeros(len(piece.rows), bool)
    for column in columns:
        found |= ~np.isnan(column.values)
    return found


def _filled_cells(columns: list[ValueColumn]) -> tuple[Ints, Ints, Floats]:
    """The row, the column and the value of each, row by row."""
    if len(columns) == 1:  # as in the long layout, where the general way takes twice the memory
        rows = np.flatnonzero(~np.isnan(columns[0].values))
        return rows, np.broadcast_to(np.int64(0), len(rows)), columns[0].values[rows]
    matrix = np.stack([column.values for column in columns], 1) if columns else np.empty((0, 1))
    cells = np.flatnonzero(~np.isnan(matrix))
    rows = cells // matrix.shape[1]  # much quicker than divmod
    return rows, cells - rows * matrix.shape[1], matrix.ravel()[cells]


def _ids_of_cells(
    own: list[str | None], by_row: IdColumn | None, rows: Ints, columns: Ints
) -> IdColumn:
    """Each cell has its column's `own` id, or else its row's."""
    if by_row and not any(own):
        return by_row.take(rows)
    by_column = IdColumn.of([name or "" for name in own], np.arange(len(own)))
    if by_row is None or all(own):
        return by_column.take(columns)
    has_own = np.array([name is not None for name in own])[columns]
    codes = np.where(has_own, len(by_row.names) + by_column.codes[columns], by_row.codes[rows])
    return IdColumn.of([*by_row.names, *by_column.names], codes).take(np.arange(len(rows)))
