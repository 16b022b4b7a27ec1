"""A column that says whether a reading is valid. Meters write 0 where it is not."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from lagcast.reading.names import FLAG_FILLERS, FLAG_WORDS, VALIDITY_WORDS, words
from lagcast.reading.options import option
from lagcast.reading.parser import Parser
from lagcast.reading.schema import Schema
from lagcast.reading.table import Column, Piece, as_text, listed
from lagcast_core.arrays import Bools

VALID = {"valid", "ok", "good", "gültig", "valide", "válido", "valido", "measured", "actual"}
INVALID = {
    *("invalid", "not valid", "bad", "missing", "no data", "nodata", "erroneous", "faulty"),
    *("ungültig", "fehlt", "invalide", "inválido", "invalido"),
}
# Under `status` these may be the state of a machine or an order, whose reading is true.
INVALID_IF_OF_QUALITY = {"error", "err", "fail", "failed", "fault", "rejected", "suspect"}
FALSE, TRUE = {"false", "no", "n", "0"}, {"true", "yes", "y", "1"}
WITH_A_CAUSE = r"(invalid|bad)[\W_].*"  # as `Bad_CommFailure`
# Under `validity`, networks of stations also write letters, or codes whose sign tells.
VALID_CODE, INVALID_CODE = r"v|[1-9]", r"i|-\d+"


def invalid_cells(column: Column) -> Bools:
    name, wanted = set(words(column.name)), set(INVALID)
    if name & FLAG_WORDS - {"status"}:
        wanted |= INVALID_IF_OF_QUALITY
    pattern = WITH_A_CAUSE
    if "invalid" in name:
        wanted |= TRUE
    elif name & VALIDITY_WORDS or not name & FLAG_WORDS:
        wanted, pattern = wanted | FALSE, f"{pattern}|{INVALID_CODE}"
    if not column.is_label:
        return np.zeros(len(column.cells), bool)
    marks = [text in wanted or bool(re.fullmatch(pattern, text)) for text in _texts(column)]
    return np.array(marks)[column.distinct()[1]]


def tells_validity(column: Column) -> bool:
    """Of a column that is named like a flag."""
    if column.is_label and not VALIDITY_WORDS.isdisjoint(name := words(column.name)):
        coded = "validity" in name and column.all_match(f"{VALID_CODE}|{INVALID_CODE}")
        if coded or {*_texts(column)} <= {"", *FALSE, *TRUE}:
            return True
    return column.is_text and bool(
        VALID.intersection(_texts(column)) or invalid_cells(column).any()
    )


def says_only_validity(column: Column) -> bool:
    """Whether its cells leave no doubt, whatever its name."""
    return column.is_text and column.all_match("(in)?valid|(un)?gültig")


def without_invalid(schema: Schema, piece: Piece, parser: Parser) -> Piece:
    """With the readings emptied that are marked invalid."""
    marks = {
        n: invalid_cells(piece.columns[n]) for n in schema.validity_column if n in piece.columns
    }
    if not (marks := {name: invalid for name, invalid in marks.items() if invalid.any()}):
        return piece
    # `temp_status` is about `temp` alone, and `status` about all.
    by_subject: dict[frozenset[str], Bools] = {}
    for name, invalid in marks.items():
        by_subject[_subject(name)] = by_subject.get(_subject(name), invalid) | invalid
    named: defaultdict[str, set[str]] = defaultdict(set)
    for name in piece.columns.keys() - schema.validity_column:
        for word in _subject(name):
            named[word].add(name)
    columns, values = dict(piece.columns), piece.columns.keys() & schema.values
    for subject, invalid in by_subject.items():
        about = set.intersection(*(named[word] for word in subject)) if subject else set()
        for name in about & values if about else values:
            columns[name] = columns[name].without(invalid)
    name, invalid = next(iter(marks.items()))
    mark = f"{name!r} is {piece.columns[name].show(int(invalid.argmax()))}"
    fix = option("ignore_column", listed([*marks]))
    parser.note(f"Readings where {mark} were left out. To keep them, set {fix}.", "validity")
    return replace(piece, columns=columns)


def _subject(name: str) -> frozenset[str]:
    """The words and numbers in a name, which tell `meter 1 status` from `meter 2 status`."""
    return frozenset([*words(name), *re.findall(r"\d+", name)]) - FLAG_WORDS - FLAG_FILLERS


def _texts(column: Column) -> list[str]:
    return [as_text(cell).strip().casefold() for cell in column.distinct()[0].to_pylist()]
