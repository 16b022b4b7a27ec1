"""The ways in: a request body, a file of any size, a table in memory."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from lagcast import limits
from lagcast.reading.apply import apply
from lagcast.reading.batch import Attributes, Batch
from lagcast.reading.formats import Content, open_table
from lagcast.reading.formats.detect import TableReader
from lagcast.reading.formats.workbook import SeveralSheets
from lagcast.reading.infer import infer, with_new_columns
from lagcast.reading.live_feed import read_live_feed
from lagcast.reading.names import LABEL, TIME, Names
from lagcast.reading.options import DEFAULTS, ReadOptions, option
from lagcast.reading.parser import Parser
from lagcast.reading.places import describes_locations
from lagcast.reading.renaming import ColumnNames, with_column_names
from lagcast.reading.schema import NEW_STREAM, NO_SCHEMA, Role, Schema, Target
from lagcast.reading.table import Piece, check_rows, listed
from lagcast.reading.times.reader import read_times
from lagcast.reading.totals import without_totals
from lagcast.reading.unpivot import VALUE, find_unpivot
from lagcast_core.errors import InputError, LimitError
from lagcast_core.observations import Clock, Observations
from lagcast_core.sorted_ids import SortedIds
from lagcast_core.window.collisions import check_not_events

OnProgress = Callable[[float], None] | None  # hears which share has been read, from 0 to 1


def read_whole(
    source: Content,
    content_type: str | None = None,
    options: ReadOptions = DEFAULTS,
    target: Target = NEW_STREAM,
    progress: OnProgress = None,
) -> Batch:
    """All rows or an `InputError`. The format and gzip are told from the bytes."""
    batch = None
    if isinstance(source, bytes) and not any(vars(options).values()):
        batch = read_live_feed(source, target)
    if batch is None:
        batches = _batches(source, content_type, options, target, progress)
        batch = _joined(list(_within_limit(batches) if isinstance(source, bytes) else batches))
    if target.events is None:
        check_not_events(batch.observations)
    return batch


def read_file(
    path: Path | str,
    options: ReadOptions = DEFAULTS,
    target: Target = NEW_STREAM,
    progress: OnProgress = None,
) -> Iterator[Batch]:
    """A file in bounded memory: the same file and options always give the same batches."""
    empty = True
    for batch in _batches(Path(path), None, options, target, progress):
        if len(batch.observations):
            empty = False
            yield batch
    if empty:
        raise InputError("the file has no row with a value")
    if progress:
        progress(1.0)


class Glance(NamedTuple):
    """What can be told of a table even if it would be refused."""

    examples: dict[str, list[str]]  # each column's first cells
    sheets: tuple[str, ...] = ()
    describes_locations: bool = False


def glance_at(
    source: Content,
    content_type: str | None,
    options: ReadOptions,
    target: Target,
    key: tuple[str, ...] = (),
) -> Glance:
    """`key` are names by which to know the header row, if not those of a time."""
    try:
        key = key or _key(options)
        with open_table(source, content_type, options, key, target.encoding) as table:
            if (piece := next(table.pieces(), None)) is None:
                return Glance({})
    except InputError as error:
        return Glance({}, error.sheets if isinstance(error, SeveralSheets) else ())
    examples = {name: c.examples() for name, c in without_totals(piece).columns.items()}
    with suppress(InputError):
        if len(piece.rows) and examples and not find_unpivot(piece, options, target):
            return Glance(examples, piece.sheets, describes_locations(piece, target))
    return Glance(examples, piece.sheets)


def read_time(text: str, timezone: str, field: str) -> tuple[Clock, int]:
    """One time, such as a query's `from`. In a repeated hour it is the first."""
    try:
        times, _ = read_times(pa.array([text], pa.string()), timezone)
    except InputError as error:
        raise InputError(error.cause, field=field) from error
    return times.clock, int(times.instants[0])


def _batches(
    source: Content,
    content_type: str | None,
    options: ReadOptions,
    target: Target,
    progress: OnProgress,
) -> Iterator[Batch]:
    with open_table(source, content_type, options, _key(options), target.encoding) as opened:
        table = TidyTable(opened, options, target, progress)
        if table.first is None:
            return
        columns = Names(table.first.columns)
        known = target.schema_for(columns) or NO_SCHEMA
        options = known.complete(table.options, columns, target.known_ahead)
        parser = Parser(table.reread, options, known, target)
        schema = infer(table.first, table.has_more, options, parser)
        for at, piece in enumerate(table.pieces()):
            schema = with_new_columns(schema, piece, parser) if at else schema
            for note in piece.notes:
                parser.note(note)
            yield _batch(*apply(schema, piece, parser), schema, table, parser)
        if (held := parser.repeated_hours.release()) is not None:
            yield _batch(held, {}, schema, table, parser)


class TidyTable:
    """A table with its columns named as in the stream, no totals, and its times in rows."""

    def __init__(
        self, table: TableReader, options: ReadOptions, target: Target, progress: OnProgress
    ) -> None:
        self._table, self._names = table, ColumnNames(options, target)
        self.columns: dict[str, None] = {}  # as the table names them, so far
        self._peek(self._tidied(table.pieces(progress)))
        self.options = with_column_names(options, self.renamed)
        self.unpivot = find_unpivot(self.first, self.options, target) if self.first else None
        if self.unpivot:
            self._peek(self.unpivot.pieces(self.pieces()))
            stated = {"time_column": self.unpivot.time_column, "value_column": [VALUE]}
            self.options = self.options.model_copy(update=stated)

    @property
    def renamed(self) -> dict[str, str]:
        return self._names.renamed

    def pieces(self) -> Iterator[Piece]:
        """Once only. It goes on from the pieces that were looked at."""
        return self._pieces

    def reread(self) -> Iterator[Piece]:
        pieces = self._tidied(self._table.pieces())
        return self.unpivot.pieces(pieces) if self.unpivot else pieces

    def _tidied(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            if len(piece.rows):
                self.columns |= dict.fromkeys(piece.columns)
                yield without_totals(self._names.rename(piece))

    def _peek(self, pieces: Iterator[Piece]) -> None:
        start = list(islice(pieces, 2))
        self.first, self.has_more = start[0] if start else None, len(start) > 1
        self._pieces = chain(iter(start), pieces)


def _batch(
    rows: Observations, attributes: Attributes, schema: Schema, table: TidyTable, parser: Parser
) -> Batch:
    """With what the table has shown so far."""
    names = {name: table.renamed.get(name, name) for name in table.columns}
    inputs = {*parser.target.known_ahead, *[LABEL] * bool(parser.inputs.labels)}
    found = schema.roles([*names.values(), *schema.time_column], inputs)
    if table.unpivot:
        found |= dict.fromkeys(table.unpivot.times, "value")
        schema = schema.model_copy(update={"value_column": []})
    found |= {name: "unused" for name in schema.values if parser.numbers.holds_words(name)}
    roles: dict[str, Role] = {name: found.pop(new) for name, new in names.items() if new in found}
    notes = tuple(parser.notes)
    for name, known in parser.target.labels.items():
        if new := parser.inputs.labels.get(name, ())[len(known) :]:
            notes += (f"The input {name!r} has never been {listed(new)} before.",)
    if unused := [name for name, role in roles.items() if role == "unused"]:
        note = f"These columns were not used: {listed(unused)}."
        numbers = any(parser.numbers.holds_numbers(names[name]) for name in unused)
        if numbers and not (schema.variable_column or table.unpivot):
            note += f" To read one as values, list all value columns in {option('value_column')}."
        notes = (note, *notes)
    times = parser.time_reader
    assert times is not None
    settled = {"date_order": times.text.order, "decimal": parser.numbers.mark}
    return Batch(
        rows,
        notes,
        attributes,
        times.zone(),
        schema.model_copy(update=settled),
        roles | found,
        dict(table.renamed),
        parser.inputs.labels,
        times.text.assumed,
    )


def _joined(parts: list[Batch]) -> Batch:
    attributes: Attributes = {}
    for part in reversed(parts):
        attributes |= part.attributes
    observations = Observations.concat([part.observations for part in parts])
    last = parts[-1] if parts else Batch(observations)
    return replace(last, observations=observations, attributes=attributes)


def _key(options: ReadOptions) -> tuple[str, ...]:
    return tuple(options.time_column) or TIME


def _within_limit(batches: Iterable[Batch]) -> Iterator[Batch]:
    values = 0
    ids: set[str] = set()
    for batch in batches:
        values += len(batch.observations)
        check_rows(values, "values")
        for names in batch.observations.locations, batch.observations.variables:
            ids.update(() if isinstance(names, SortedIds) else names)  # those are in memory anyway
        if len(ids) > limits.MAX_SERIES + 1:
            raise LimitError(f"the request is past the limit of {limits.MAX_SERIES:,} series")
        yield batch
