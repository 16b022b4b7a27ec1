"""The ways in: a request body, a file of any size, a table in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from lagcast import limits
from lagcast.reading.batch import Attributes, Batch, Labels
from lagcast.reading.convert import convert
from lagcast.reading.formats import Content, open_table
from lagcast.reading.live_feed import read_live_feed
from lagcast.reading.memory import Layouts, usual_encoding
from lagcast.reading.names import TIME
from lagcast.reading.options import DEFAULTS, ReadOptions
from lagcast.reading.plan import Target
from lagcast.reading.table import check_rows
from lagcast.reading.times.reader import read_times
from lagcast_core.errors import InputError, LimitError
from lagcast_core.observations import Clock, Observations
from lagcast_core.sorted_ids import SortedIds
from lagcast_core.window.collisions import check_not_events

NEW_STREAM = Target()


def read_body(
    body: bytes,
    content_type: str | None,
    options: ReadOptions | None = None,
    timezone: str = "UTC",
    events: bool | None = False,
    known_ahead: Collection[str] = (),
    layouts: Layouts = (),
    labels: Labels | None = None,
) -> Batch:
    """All of a request's rows or an `InputError`. The format and gzip are told from the bytes."""
    options = options or DEFAULTS
    batch = None if any(vars(options).values()) else read_live_feed(body, timezone, layouts)
    if batch is None or (labels and not labels.keys().isdisjoint(batch.observations.variables)):
        target = Target(timezone, events, known_ahead, layouts, labels or {})
        return read_whole(body, content_type, options, target)
    if events is None:
        check_not_events(batch.observations)
    return batch


def read_file(
    path: Path | str,
    options: ReadOptions = DEFAULTS,
    target: Target = NEW_STREAM,
    progress: Callable[[float], None] | None = None,
) -> Iterator[Batch]:
    """A file in bounded memory: the same file and options always give the same batches.

    `progress` hears which share of the file has been read, from 0 to 1.
    """
    empty = True
    for batch in _batches(Path(path), None, options, target, progress):
        if len(batch.observations):
            empty = False
            yield batch
    if empty:
        raise InputError("the file has no row with a value")
    if progress:
        progress(1.0)


def read_whole(
    source: Content,
    content_type: str | None,
    options: ReadOptions,
    target: Target,
    progress: Callable[[float], None] | None = None,
) -> Batch:
    batches = _batches(source, content_type, options, target, progress)
    parts = list(_within_limit(batches) if isinstance(source, bytes) else batches)
    attributes: Attributes = {}
    for part in reversed(parts):
        attributes |= part.attributes
    observations = Observations.concat([part.observations for part in parts])
    if target.events is None:
        check_not_events(observations)
    last = parts[-1] if parts else Batch(observations)
    return replace(last, observations=observations, attributes=attributes)


def read_examples(
    source: Content, content_type: str | None, options: ReadOptions
) -> dict[str, list[str]]:
    """Each column's first cells; no columns if not even those can be read."""
    with suppress(InputError), open_table(source, content_type, options, _key(options)) as table:
        for piece in table.pieces():
            return {name: column.examples() for name, column in piece.columns.items()}
    return {}


def _batches(
    source: Content,
    content_type: str | None,
    options: ReadOptions,
    target: Target,
    progress: Callable[[float], None] | None,
) -> Iterator[Batch]:
    usual = usual_encoding(target.layouts)
    with open_table(source, content_type, options, _key(options), usual) as table:
        yield from convert(table.pieces(progress), table.pieces, options, target)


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
        for names in batch.observations.locations, batch.observations.variables:
            ids.update(() if isinstance(names, SortedIds) else names)  # those are in memory anyway
        if len(ids) > limits.MAX_SERIES + 1:
            raise LimitError(f"the request is past the limit of {limits.MAX_SERIES:,} series")
        yield batch
