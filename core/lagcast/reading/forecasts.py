"""Someone else's forecast: any layout of observations, perhaps with origins and quantiles."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lagcast.limits import MAX_EDITIONS
from lagcast.reading.apply import DEFAULT_VARIABLE, apply
from lagcast.reading.formats import Content, open_table
from lagcast.reading.infer import infer, with_new_columns
from lagcast.reading.names import TIME, Names
from lagcast.reading.options import ReadOptions
from lagcast.reading.parser import Parser
from lagcast.reading.read import TidyTable
from lagcast.reading.schema import NO_SCHEMA, Schema, Target
from lagcast.reading.table import Piece, check_rows
from lagcast_core.errors import InputError, LimitError
from lagcast_core.observations import Observations

_ORIGIN = "origin", "cutoff"
_MEAN = "mean", "forecast", "plan", "prediction", "yhat"
_QUANTILE = re.compile(r"q(?!00$)\d\d(\.\d*[1-9])?")
# Of lagcast's own tables, so that one can be downloaded, changed and sent back.
_OTHERS = "until", "original", "actual", "simple", "basis", "source", "step"


class GivenForecast(NamedTuple):
    """In parts, each with its origin if it has one, and its `mean` and any quantiles by name."""

    by_origin: list[tuple[int | None, dict[str, Observations]]]
    notes: tuple[str, ...]


def read_forecast(
    source: Content, content_type: str | None, options: ReadOptions, target: Target
) -> GivenForecast:
    # A forecast of a log's counts has them as numbers.
    schemas = [schema.model_copy(update={"count_rows": False}) for schema in target.schemas]
    target, key = replace(target, events=False, schemas=schemas), tuple(options.time_column) or TIME
    with open_table(source, content_type, options, key, target.encoding) as opened:
        if (first := next((piece for piece in opened.pieces() if len(piece.rows)), None)) is None:
            raise InputError("the table has no rows")
        origin, numbers, options = _own_columns(first, options, target)
        table = TidyTable(opened, options, target, None)
        if table.first is None:
            raise InputError("the table has no row with a value")
        columns = Names(table.first.columns)
        known = target.schema_for(columns) or NO_SCHEMA
        options = known.complete(table.options, columns, target.known_ahead)
        parser = Parser(table.reread, options, known, target)
        origins = _OriginReader(origin, parser, options)
        # Forecasts from several origins repeat their times, which would confuse the inference.
        schema = infer(next(origins.split(table.first))[1], table.has_more, options, parser)
        parts, values = [], 0
        for piece in table.pieces():
            schema = with_new_columns(schema, piece, parser)
            for time, some in origins.split(piece):
                parts.append((time, _numbers(schema, some, parser, numbers)))
                check_rows(values := values + sum(map(len, parts[-1][1].values())), "values")
    return GivenForecast(parts, (*first.notes, *parser.notes))


def _own_columns(
    piece: Piece, options: ReadOptions, target: Target
) -> tuple[str | None, dict[str, str], ReadOptions]:
    """The origin's column, that of each number if they are named so, and options to match.

    A column that is one of the stream's series or ids keeps that role, as an airport `origin` does.
    """
    taken = {*target.series_names(), *options.key_columns, *options.ignore_column}
    taken.update(name for schema in target.schemas for name in schema.key_columns)
    free = Names(name for name in piece.columns if name not in taken)
    origin, mean = free.find(*_ORIGIN), None if options.value_column else free.find(*_MEAN)
    options = _ignoring(options, [origin] if origin else [])
    origin = origin if origin and not piece.columns[origin].is_empty else None
    numbers: dict[str, str] = {}
    if mean:
        quantiles = (
            n for n in free.all if _QUANTILE.fullmatch(n) and not piece.columns[n].is_empty
        )
        numbers = {"mean": mean} | {name: name for name in quantiles}
        options = _ignoring(options, free.present(_OTHERS))
        options = options.model_copy(update={"value_column": [mean]})
    return origin, numbers, options


def _ignoring(options: ReadOptions, names: list[str]) -> ReadOptions:
    return options.model_copy(update={"ignore_column": [*options.ignore_column, *names]})


class _OriginReader:
    def __init__(self, column: str | None, parser: Parser, options: ReadOptions) -> None:
        self._column, self._seen = column, set[int]()
        self._reader = parser.new_time_reader(options.model_copy(update={"time_column": [column]}))

    def split(self, piece: Piece) -> Iterator[tuple[int | None, Piece]]:
        if self._column is None:
            yield None, piece
            return
        times = self._reader.read_piece(piece).instants
        order = np.argsort(times, kind="stable")
        origins, starts = np.unique(times[order], return_index=True)
        self._seen.update(origins.tolist())
        if len(self._seen) > MAX_EDITIONS:
            raise LimitError(f"the table has more than {MAX_EDITIONS:,} origins", field="origin")
        for origin, rows in zip(origins.tolist(), np.split(order, starts[1:]), strict=True):
            yield origin, piece.take(rows)


def _numbers(
    schema: Schema, piece: Piece, parser: Parser, columns: dict[str, str]
) -> dict[str, Observations]:
    def read(schema: Schema) -> Observations:
        rows, held = apply(schema, piece, parser)[0], parser.repeated_hours.release()
        return rows if held is None else Observations.concat([rows, held])

    if not columns:
        return {"mean": read(schema)}
    found = {}
    for name, column in columns.items():
        # Read under one name, so that all are of the same series.
        own = {DEFAULT_VARIABLE: piece.with_columns([column]).columns[column]}
        piece = replace(piece, columns=piece.columns | own)
        stated = {"values": [DEFAULT_VARIABLE], "value_column": [DEFAULT_VARIABLE]}
        found[name] = read(schema.model_copy(update=stated))
    return found
