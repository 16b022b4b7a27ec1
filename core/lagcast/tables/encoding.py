"""Any table as a JSON array of flat rows, as CSV, as Parquet or as an Excel workbook."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any, Literal

import msgspec
import pyarrow as pa

from lagcast.serialising import to_json
from lagcast.tables.formulas import escape_formulas
from lagcast.tables.times import spell_times
from lagcast.tables.workbook import workbook

Format = Literal["json", "csv", "parquet", "xlsx"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

_TEXT_ROWS = 1 << 11  # few, since other threads wait while a part is encoded
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def encode(table: pa.Table, format: Format) -> bytes:
    return b"".join(encode_chunks([table], format))


def encode_chunks(tables: Iterable[pa.Table], format: Format) -> Iterator[bytes]:
    """One document from tables of the same columns, of which there must be at least one."""
    return {"json": _json, "csv": _csv, "parquet": _parquet, "xlsx": _xlsx}[format](iter(tables))


def _json(tables: Iterator[pa.Table]) -> Iterator[bytes]:
    opening = b"["
    for part in _parts(tables):
        yield opening + json_rows(tuple(part.column_names), map(json_cells, part.columns))
        opening = b","
    yield b"]" if opening == b"," else b"[]"


def json_cells(column: pa.Array) -> list[Any]:
    cells: list[Any] = _spelled(column).to_pylist()
    return cells


def json_table(table: pa.Table) -> list[dict[str, Any]]:
    """Its rows as JSON has them."""
    rows: list[dict[str, Any]] = msgspec.json.decode(encode(table, "json"))
    return rows


def json_rows(names: tuple[str, ...], columns: Iterable[Iterable[Any]]) -> bytes:
    """Objects with commas between them. NaN and infinity become null."""
    return to_json(list(map(_row_maker(names), *columns)))[1:-1]


@lru_cache(maxsize=64)
def _row_maker(names: tuple[str, ...]) -> Callable[..., object]:
    """A struct is made and encoded several times faster than a dict, but cannot have any name."""
    fields = {f"f{at}": name for at, name in enumerate(names)}
    with suppress(ValueError):
        return msgspec.defstruct("Row", list(fields), rename=fields, gc=False)
    return lambda *cells: dict(zip(names, cells, strict=True))


def _csv(tables: Iterator[pa.Table]) -> Iterator[bytes]:
    first = next(tables)
    yield _csv_rows([pa.array([name]) for name in first.column_names])
    for part in _parts(chain([first], tables)):
        yield _csv_rows(part.columns)


def _csv_rows(columns: list[pa.Array]) -> bytes:
    from pyarrow import csv

    cells, quoting = [], "none"
    for column in map(_spelled, columns):
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            coded = column.dictionary_encode()
            texts = [*map(escape_formulas, coded.dictionary.to_pylist())]
            quoting = "needed" if any(map(_NEEDS_QUOTES.search, texts)) else quoting
            column = pa.array(texts, pa.string()).take(coded.indices)
        cells.append(column)
    sink = io.BytesIO()
    options = csv.WriteOptions(include_header=False, quoting_style=quoting)
    csv.write_csv(pa.table(cells, names=[""] * len(cells)), sink, options)
    return sink.getvalue()


class _Outbox(io.RawIOBase):
    """A file whose bytes can be taken away as they are written."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def write(self, data: "bytes") -> int:  # type: ignore[override]
        self.parts.append(bytes(data))
        return len(data)

    def writable(self) -> bool:
        return True

    def take(self) -> bytes:
        data, self.parts = b"".join(self.parts), []
        return data


def _parquet(tables: Iterator[pa.Table]) -> Iterator[bytes]:
    from pyarrow.parquet import ParquetWriter

    first, outbox = next(tables), _Outbox()
    repetitive = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with ParquetWriter(outbox, first.schema, use_dictionary=repetitive) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            yield outbox.take()
    yield outbox.take()


def _xlsx(tables: Iterator[pa.Table]) -> Iterator[bytes]:
    yield workbook(tables)


def _parts(tables: Iterable[pa.Table]) -> Iterator[pa.RecordBatch]:
    return (part for table in tables for part in table.to_batches(_TEXT_ROWS) if len(part))


def _spelled(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if not pa.types.is_timestamp(column.type):
        return column
    coded = column.view(pa.int64()).dictionary_encode()
    texts = spell_times(coded.dictionary.to_numpy(), column.type.tz)
    return pa.array(texts, pa.string()).take(coded.indices)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows as columns of text: the first flush left, the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )
