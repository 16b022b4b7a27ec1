"""A column that says whether a reading is valid. Meters write 0 where it is not."""

from dataclasses import replace

import numpy as np

from lagcast.reading.names import FLAG_WORDS, VALIDITY_WORDS, words
from lagcast.reading.options import option
from lagcast.reading.parser import Parser
from lagcast.reading.schema import Schema
from lagcast.reading.table import Column, Piece, as_text
from lagcast_core.arrays import Bools

VALID = {"valid", "ok", "good", "gültig", "valide", "válido", "valido", "measured", "actual"}
INVALID = {
    *("invalid", "not valid", "bad", "missing", "no data", "nodata", "erroneous", "faulty"),
    *("ungültig", "fehlt", "invalide", "inválido", "invalido"),
}
# Under `status` these may be the state of a machine or an order, whose reading is true.
INVALID_IF_OF_QUALITY = {"error", "err", "fail", "failed", "fault", "rejected", "suspect"}
FALSE = {"false", "no", "n", "0"}


def invalid_cells(column: Column) -> Bools:
    name, wanted = set(words(column.name)), set(INVALID)
    if name & (FLAG_WORDS | VALIDITY_WORDS) - {"status"}:
        wanted |= INVALID_IF_OF_QUALITY
    if name & VALIDITY_WORDS or not name & FLAG_WORDS:
        wanted |= FALSE
    if not column.is_label:
        return np.zeros(len(column.cells), bool)
    return np.array([text in wanted for text in _texts(column)])[column.distinct()[1]]


def tells_validity(column: Column) -> bool:
    """Of a column that is named like a flag."""
    named = not VALIDITY_WORDS.isdisjoint(words(column.name))
    if named and column.is_label and {*_texts(column)} <= FALSE | {"", "true", "yes", "y", "1"}:
        return True
    return column.is_text and bool(
        VALID.intersection(_texts(column)) or invalid_cells(column).any()
    )


def without_invalid(schema: Schema, piece: Piece, parser: Parser) -> Piece:
    """With the readings emptied that are marked invalid."""
    for name in schema.validity_column:
        if name not in piece.columns or not (invalid := invalid_cells(piece.columns[name])).any():
            continue
        # `temp_status` is about `temp` alone, and `status` about all.
        subject = set(words(name)) - FLAG_WORDS - VALIDITY_WORDS
        about = [other for other in piece.columns if subject and subject <= {*words(other)}]
        chosen = {*schema.values}.intersection(about if len(about) > 1 else piece.columns)
        emptied = {value: piece.columns[value].without(invalid) for value in chosen}
        piece = replace(piece, columns=piece.columns | emptied)
        mark = piece.columns[name].show(int(invalid.argmax()))
        fix = option("ignore_column", repr(name))
        note = f"Readings where {name!r} is {mark} were left out. To keep them, set {fix}."
        parser.note(note, f"validity of {name}")
    return piece


def _texts(column: Column) -> list[str]:
    return [as_text(cell).strip().casefold() for cell in column.distinct()[0].to_pylist()]
