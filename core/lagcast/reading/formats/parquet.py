"""Parquet, and Arrow tables in memory."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from lagcast.limits import MIB
from lagcast.reading.formats.source import Source, check_decompressed
from lagcast.reading.table import Piece, check_rows, check_shape, piece_rows, row_numbers
from lagcast.reading.times.zones import is_zone
from lagcast_core.errors import InputError


def parquet_pieces(source: Source) -> Iterator[tuple[Piece, float]]:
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
                arrays = [_plain(read.get(name, unread)) for name in schema.names]
                piece = Piece.of(schema.names, arrays, row_numbers(before, len(batch)))
                before += len(batch)
                yield piece, before / max(metadata.num_rows, 1)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"the Parquet data is damaged or cut short: {error}") from error


def arrow_pieces(table: pa.Table) -> Iterator[tuple[Piece, float]]:
    size = piece_rows(table.num_columns)
    for before in range(0, len(table), size):
        part = table.slice(before, size)
        arrays = [_plain(column.combine_chunks()) for column in part.columns]
        piece = Piece.of(table.column_names, arrays, row_numbers(before, len(part)))
        yield piece, (before + len(part)) / len(table)


def _plain(cells: pa.Array) -> pa.Array:
    """The same cells in a type that Arrow's functions can work on."""
    kind = cells.type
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


def _check_limits(metadata: "pa.parquet.FileMetaData") -> None:
    check_rows(metadata.num_rows)
    check_shape(metadata.num_rows, metadata.num_columns)
    groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
    check_decompressed(sum(group.total_byte_size for group in groups))
