"""The ways in: a request body, a file of any size, a table in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from lagcast import limits
from lagcast.reading.batch import Attributes, Batch
from lagcast.reading.convert import Converter
from lagcast.reading.formats import open_table
from lagcast.reading.formats.parquet import arrow_pieces
from lagcast.reading.live_feed import read_live_feed
from lagcast.reading.names import TIME
from lagcast.reading.options import DEFAULTS, ReadOptions
from lagcast.reading.table import Piece, check_rows
from lagcast.reading.times.reader import read_times
from lagcast_core.errors import InputError, LimitError
from lagcast_core.observations import Clock, Observations


def read_body(
    body: bytes,
    content_type: str | None,
    options: ReadOptions | None = None,
    timezone: str = "UTC",
    events: bool = False,
    known_ahead: Collection[str] = (),
) -> Batch:
    """All of a request's rows or an `InputError`. The format and gzip are told from the bytes."""
    options = options or DEFAULTS
    if not any(vars(options).values()) and (batch := read_live_feed(body, timezone)):
        return batch
    with open_table(body, content_type, options, _key(options)) as table:
        converter = Converter(options, timezone, events, known_ahead, table.pieces)
        return _joined(_within_limit(converter.batches(table.pieces())))


def read_file(
    path: Path | str,
    options: ReadOptions | None = None,
    timezone: str = "UTC",
    events: bool = False,
    progress: Callable[[float], None] | None = None,
    known_ahead: Collection[str] = (),
) -> Iterator[Batch]:
    """A file in bounded memory: the same file and options always give the same batches.

    `progress` hears which share of the file has been read, from 0 to 1.
    """
    options = options or DEFAULTS
    empty = True
    with open_table(Path(path), None, options, _key(options)) as table:
        converter = Converter(options, timezone, events, known_ahead, table.pieces)
        for batch in converter.batches(table.pieces(progress)):
            if len(batch.observations):
                empty = False
                yield batch
    if empty:
        raise InputError("the file has no row with a value")
    if progress:
        progress(1.0)


def read_arrow(
    table: pa.Table,
    options: ReadOptions | None = None,
    timezone: str = "UTC",
    events: bool = False,
    known_ahead: Collection[str] = (),
) -> Batch:
    def pieces() -> Iterator[Piece]:
        return arrow_pieces(table)

    converter = Converter(options or DEFAULTS, timezone, events, known_ahead, pieces)
    return _joined(converter.batches(pieces()))


def read_time(text: str, timezone: str, field: str) -> tuple[Clock, int]:
    """One time, such as a query's `from`. In a repeated hour it is the first."""
    try:
        times, _ = read_times(pa.array([text], pa.string()), timezone)
    except InputError as error:
        raise InputError(error.cause, field=field) from error
    return times.clock, int(times.instants[0])


def _key(options: ReadOptions) -> tuple[str, ...]:
    return tuple(options.time_column) or TIME


def _within_limit(batches: Iterable[Batch]) -> Iterator[Batch]:
    values = 0
    ids: set[str] = set()
    for batch in batches:
        values += len(batch.observations)
        check_rows(values, "values")
        ids.update(batch.observations.locations, batch.observations.variables)
        if len(ids) > limits.MAX_SERIES + 1:
            raise LimitError(f"the request is past the limit of {limits.MAX_SERIES:,} series")
        yield batch


def _joined(batches: Iterable[Batch]) -> Batch:
    parts = list(batches)
    if len(parts) < 2:
        return parts[0] if parts else Batch(Observations.empty())
    attributes: Attributes = {}
    for part in reversed(parts):
        attributes |= part.attributes
    observations = Observations.concat([part.observations for part in parts])
    return replace(parts[-1], observations=observations, attributes=attributes)
