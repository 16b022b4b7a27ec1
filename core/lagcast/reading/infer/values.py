"""Which columns hold readings, which name them, and which numbers are no quantities."""

import numpy as np

from lagcast.reading import names
from lagcast.reading.infer.draft import SchemaDraft
from lagcast.reading.infer.panel import ENOUGH
from lagcast.reading.names import words
from lagcast.reading.numbers import Spelling
from lagcast.reading.parser import Parser
from lagcast.reading.schema import Schema
from lagcast.reading.table import Column, Piece
from lagcast.reading.times.numeric import YEAR
from lagcast.reading.validity import says_only_validity, tells_validity
from lagcast_core.arrays import Floats

MOST_SUSPECTS = 100


def find_by_name(draft: SchemaDraft) -> None:
    """The column that names the variables, and one that by convention is the only value."""
    free = draft.free_names()

    def text(*wanted: str) -> str | None:
        name = free.find(*wanted)
        return name if name and not draft.numbers.is_numbers(draft.columns[name]) else None

    named = text("field") or text(*names.VARIABLE) or text("indicator", "indicator_name")
    if not draft.is_first:
        named = text(*names.VARIABLE)
    draft.variable = draft.variable or free.find("variable") or named
    if draft.variable and draft.parser.target.known_ahead and names.LABEL in free.all:
        draft.inputs.append(names.LABEL)
    if draft.only_values or draft.stored_series:
        return
    # An entity's `state` is a number or a word, and is not the region that it is in.
    state = free.find("state") if draft.names.find("entity_id") else None
    if state and draft.columns[state].is_text and Spelling(draft.columns[state]).numeric.any():
        draft.only_values = [state]
    elif observed := free.find("obs_value"):  # SDMX, whose other numbers describe it
        draft.only_values = [observed]


def find_codes(draft: SchemaDraft) -> None:
    """Set aside the ids, coordinates, parts of the time and flags that are numbers."""
    if not draft.events:
        draft.validity += [column.name for column in draft.free() if _marks_rows(draft, column)]
    if draft.only_values or draft.names_countries:
        return
    settled = {*draft.known.values, *draft.stored_series}
    doubtful = [name for name in draft.measured() if name not in settled]
    draft.codes.update(name for name in doubtful if _is_code(draft, draft.columns[name]))
    numbered_flags = [name for name in doubtful if name not in draft.codes and is_flag(draft, name)]
    if numbered_flags and len(numbered_flags) < len(draft.measured()):
        draft.codes.update(numbered_flags)


def find_attributes(draft: SchemaDraft) -> None:
    """Set aside numbers that describe a series, such as its height or its unit, or count its rows.

    They stand beside a column called `value`, or before the time while readings follow it.
    """
    # A program's rows have no order of columns, and its first batch may be a quiet one.
    sample = draft.sample
    if not (draft.is_first and sample.saved_by_hand and len(sample.rows) >= ENOUGH):
        return
    measured, order = draft.measured(), list(draft.columns)
    before = set(order[: order.index(draft.time[0])])
    suspects = [name for name in measured if name in before or name.endswith("ID")]
    if any(words(name)[-1] == "value" for name in measured):
        suspects = [name for name in measured if words(name)[-1] != "value"]
    if draft.only_values or not 0 < len(suspects) < len(measured):
        return
    ids, suspects = draft.ids, suspects[:MOST_SUSPECTS]
    panel = draft.panel([*ids, *suspects])
    if 2 * (series := panel.count(ids)) <= len(panel):
        draft.codes.update(name for name in suspects if panel.count([*ids, name]) == series)
        if order[0] in suspects and counts_rows(draft.numbers_of(order[0])):
            draft.codes.add(order[0])


def find_what_columns_are(draft: SchemaDraft) -> None:
    """Whether each column of values is a variable or a location. The first table decides."""
    if not draft.is_first:
        return
    if draft.variable and draft.location and not draft.stated.variable_column:
        if len(measured := draft.measured()) > 1:
            draft.codes.update(name for name in measured if draft.columns[name].is_empty)
        if len(draft.measured()) > 1 and not draft.columns[draft.variable].varies():
            draft.codes.add(draft.variable)
            draft.variable = None
    if not (draft.location or draft.variable or draft.columns_are):
        measured = [name for name in draft.measured() if not draft.columns[name].is_empty]
        is_log = draft.events and draft.describes_rows and bool(measured)
        if is_log or _measure_different_things(measured, draft.inputs):
            draft.columns_are = "variables"


def with_new_columns(schema: Schema, piece: Piece, parser: Parser) -> Schema:
    """Rows of JSON may bring a new variable at any point."""
    if schema.value_column or schema.count_rows:
        return schema
    if schema.variable_column and names.default_column(schema.values, piece.columns):
        return schema
    settled, events = {*schema.columns, *parser.target.known_ahead}, bool(parser.target.events)
    new = [
        name
        for name, column in piece.columns.items()
        if name not in settled
        and names.may_hold_values(name, events)
        and not names.is_id(name)
        and parser.numbers.is_numbers(column)
    ]
    return schema.model_copy(update={"values": schema.values + new}) if new else schema


def is_flag(draft: SchemaDraft, name: str) -> bool:
    """`quality`, `QN_9`, or `temp_flag` beside `temp`; but not `holiday_flag`."""
    if names.FLAG_WORDS.isdisjoint(own := words(name)):
        return False
    rest = {*own} - names.FLAG_WORDS - names.FLAG_FILLERS
    return rest <= draft.words


def _marks_rows(draft: SchemaDraft, column: Column) -> bool:
    """Under another name than a flag's, `valid` and `invalid` may be two series instead."""
    if is_flag(draft, column.name):
        return tells_validity(column)
    is_new = column.name not in draft.known.values
    return is_new and says_only_validity(column) and not draft.collides(draft.instants)


def counts_rows(values: Floats) -> bool:
    return bool((np.abs(np.diff(values)) == 1).all() and np.ptp(values) == len(values) - 1)


def _is_code(draft: SchemaDraft, column: Column) -> bool:
    """By name: an id, a coordinate, or the time once more."""
    name = words(column.name)
    north, east = {"lat", "latitude"}, {"lon", "lng", "longitude"}
    if north.isdisjoint(name) != east.isdisjoint(name):  # `lat` alone is a latency
        return bool(north & draft.words and east & draft.words)
    if draft.is_first and "".join(name) in names.CALENDAR_NUMBERS:
        return column.all_match(r"[0-3]?\d?\d")
    if name[-1] in names.TIME_WORDS:
        return column.all_match(rf"1\d{{9}}(\d{{3}})*|({YEAR})\.\d+")
    if name[-1] in ("no", "nr", "number") and len(name) > 1:
        return name[-2] in names.PLACE_WORDS | names.EVENT_WORDS
    if name[-1] in names.EVENT_WORDS:
        return len(column.cells) >= ENOUGH and counts_rows(draft.numbers_of(column.name))
    return name[-1] == "id" or (name[-1] in names.ID_WORDS and column.all_match(r"\d*"))


def _measure_different_things(measured: list[str], inputs: list[str]) -> bool:
    """As `units` and `price` do, but not `Bern` and `Rome`, or `Sales north` and `Sales south`."""
    measures = [names.MEASURE_WORDS.intersection(words(name)) for name in measured]
    if len(measured) + len(inputs) < 2 or (len(measured) > 1 and len(set(measures)) == 1):
        return False
    planned = any(measure & names.PLAN_WORDS for measure in measures)
    return planned or 2 * sum(map(bool, measures)) > len(measures)
