"""Parquet, and Arrow tables in memory."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from lagcast.limits import MIB
from lagcast.reading.formats.source import ByteSource, check_decompressed
from lagcast.reading.table import (
    Piece,
    check_rows,
    check_shape,
    flags,
    piece_rows,
    row_numbers,
    shown,
)
from lagcast.reading.times.dates import MONTH_NUMBERS
from lagcast.reading.times.zones import is_zone
from lagcast_core.errors import InputError

# The frequencies of pandas periods, under their present and their older names.
PERIOD_MONTHS = {"Y": 12, "A": 12, "Q": 3, "M": 1}
PERIOD_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms"}
WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def parquet_pieces(source: ByteSource) -> Iterator[tuple[Piece, float]]:
    import pyarrow.parquet as pq

    with source.seekable() as file:
        try:
            metadata = pq.read_metadata(file)
            schema = metadata.schema.to_arrow_schema()
            check_shape(0, len(schema))
            if source.limited:
                _check_limits(metadata)
            # Text stays encoded, and lists stay unread: either can unpack to any size.
            flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
            reader = pq.ParquetFile(
                file, metadata=metadata, read_dictionary=flat, buffer_size=MIB, pre_buffer=False
            )
            before = 0
            for batch in reader.iter_batches(
                piece_rows(len(flat)), columns=flat, use_threads=False
            ):
                batch.validate(full=True)
                read = dict(zip(batch.schema.names, batch.columns, strict=True))
                unread = pa.nulls(len(batch), pa.list_(pa.null()))
                arrays = [_plain(read.get(field.name, unread), field) for field in schema]
                piece = Piece.of(schema.names, arrays, row_numbers(before, len(batch)))
                before += len(batch)
                yield piece, before / max(metadata.num_rows, 1)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"the Parquet data is damaged or cut short: {error}") from error


def arrow_pieces(table: pa.Table) -> Iterator[tuple[Piece, float]]:
    size = piece_rows(table.num_columns)
    for before in range(0, len(table), size):
        part = table.slice(before, size)
        arrays = list(map(_plain, map(pa.ChunkedArray.combine_chunks, part.columns), part.schema))
        piece = Piece.of(table.column_names, arrays, row_numbers(before, len(part)))
        yield piece, (before + len(part)) / len(table)


def _plain(cells: pa.Array, field: pa.Field | None = None) -> pa.Array:
    """The same cells in a type that Arrow's functions can work on."""
    kind = cells.type
    if field and (frequency := _period_frequency(field)):
        return _period_starts(getattr(cells, "storage", cells), frequency, field.name)
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(cells.indices, _plain(cells.dictionary), safe=False)
    if kind == pa.uuid():
        return pa.array([cell and str(cell) for cell in cells.to_pylist()], pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(cells.storage)
    if pa.types.is_timestamp(kind) and kind.tz and not is_zone(kind.tz):
        return cells.view(pa.timestamp(kind.unit, "UTC"))
    if kind in (pa.string_view(), pa.binary(), pa.large_binary()):
        with suppress(pa.ArrowInvalid):  # older programs store text as bytes
            return cells.cast(pa.string())
    return cells


def _period_frequency(field: pa.Field) -> str | None:
    """Of a column of pandas periods. Arrow knows their type only once pandas has told it."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        found = re.search(rb'"freq": *"([^"]*)"', metadata.get(b"ARROW:extension:metadata", b""))
        return found[1].decode(errors="replace") if found else "?"
    is_period = getattr(field.type, "extension_name", None) == "pandas.period"
    return str(field.type.freq) if is_period else None


def _period_starts(ordinals: pa.Array, frequency: str, name: str) -> pa.Array:
    """pandas counts periods from the one that holds 1970-01-01, and names a period by its end."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if ordinals.type != pa.int64():
        raise InputError("the periods are damaged", field=name)
    counts = ordinals.fill_null(0).to_numpy()
    if unit in PERIOD_MONTHS and (end or "DEC").lower() in MONTH_NUMBERS:
        months = counts * PERIOD_MONTHS[unit] + MONTH_NUMBERS[(end or "DEC").lower()] - 12
        starts = months.astype("datetime64[M]").astype("datetime64[s]")
    elif unit == "W" and end in WEEK_ENDS:
        starts = (7 * counts - 10 + WEEK_ENDS.index(end)).astype("datetime64[D]")
    elif unit in PERIOD_UNITS:
        starts = counts.astype(f"datetime64[{PERIOD_UNITS[unit]}]")
    else:
        raise InputError(f"periods of {shown(frequency)} are not read; save timestamps", field=name)
    finest = np.promote_types(starts.dtype, "datetime64[s]")
    return pa.array(starts.astype(finest), mask=flags(ordinals.is_null()))


def _check_limits(metadata: "pa.parquet.FileMetaData") -> None:
    check_rows(metadata.num_rows)
    check_shape(metadata.num_rows, metadata.num_columns)
    groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
    check_decompressed(sum(group.total_byte_size for group in groups))
