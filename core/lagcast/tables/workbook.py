"""A table as an Excel workbook: real dates, numbers shown to a sensible precision, and ids as text.

A number keeps all the digits that a workbook holds. Only its display is rounded.
"""

import io
import re
from collections.abc import Iterable
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.limits import MAX_WORKBOOK_CELLS, MAX_WORKBOOK_ROWS
from lagcast.tables.times import spell_times
from lagcast_core.cancellation import checkpoint
from lagcast_core.errors import LimitError
from lagcast_core.window.steps import DAY, MINUTE, SECOND
from lagcast_core.window.zones import to_wall

_SERIAL_OF_1970 = 25_569  # a workbook counts days
_FIRST_SERIAL = 61  # 1 March 1900: it has no earlier years, and takes that one for a leap year
_TIME_FORMATS = {
    DAY: "yyyy-mm-dd",
    MINUTE: "yyyy-mm-dd hh:mm",
    SECOND: "yyyy-mm-dd hh:mm:ss",
    1: "yyyy-mm-dd hh:mm:ss.000",
}
_SHARES = re.compile(r"p_(above|below|crossing)|(.*_)?(wape|bias|coverage|skill)")
_STEP_NUMBERS = re.compile(r"origin|time|until|from|to|last_time|time_q.*")
_WIDEST = 50  # characters
_ROWS_AT_ONCE = 1 << 11


class _Column(NamedTuple):
    cells: pa.ChunkedArray | pa.Array  # text, numbers or booleans
    number_format: str
    width: int


def workbook(tables: Iterable[pa.Table]) -> bytes:
    """One sheet, from tables of the same columns."""
    from xlsxwriter import Workbook

    table, file = _joined(tables), io.BytesIO()
    columns = [*map(_column, table.column_names, table.columns)]
    with TemporaryDirectory() as folder:
        book = Workbook(file, {"constant_memory": True, "tmpdir": folder})
        sheet, bold, writers = book.add_worksheet("lagcast"), book.add_format({"bold": True}), []
        for at, (name, column) in enumerate(zip(table.column_names, columns, strict=True)):
            width = min(max(len(name) + 4, column.width + 2), _WIDEST)
            sheet.set_column(at, at, width, book.add_format({"num_format": column.number_format}))
            sheet.write_string(0, at, name, bold)
            # The general `write` would take some texts for formulas or links.
            by_type = {pa.string(): sheet.write_string, pa.bool_(): sheet.write_boolean}
            writers.append(by_type.get(column.cells.type, sheet.write_number))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), len(columns) - 1)
        for start in range(0, len(table), _ROWS_AT_ONCE):
            checkpoint()
            some = (column.cells.slice(start, _ROWS_AT_ONCE).to_pylist() for column in columns)
            for row, cells in enumerate(zip(*some, strict=True), start + 1):
                for at, cell in enumerate(cells):
                    if cell is not None:
                        writers[at](row, at, cell)
        book.close()
    return file.getvalue()


def _joined(tables: Iterable[pa.Table]) -> pa.Table:
    parts, rows = [], 0
    for table in tables:
        parts.append(table)
        rows += len(table)
        if rows > MAX_WORKBOOK_ROWS or rows * table.num_columns > MAX_WORKBOOK_CELLS:
            raise LimitError(
                f"a workbook may have {MAX_WORKBOOK_ROWS:,} rows and {MAX_WORKBOOK_CELLS:,} "
                "cells; ask for fewer series or steps, or for CSV or Parquet"
            )
    return pa.concat_tables(parts)


def _column(name: str, cells: pa.ChunkedArray) -> _Column:
    kind = cells.type
    if pa.types.is_timestamp(kind):
        return _times(cells.combine_chunks())
    if pa.types.is_boolean(kind):
        return _Column(cells, "General", 5)
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return _texts(cells.cast(pa.string()))
    cells = cells.cast(pa.float64(), safe=False)
    cells = pc.if_else(pc.is_finite(cells), cells, None)
    if _SHARES.fullmatch(name):
        return _Column(cells, "0.0%", 7)
    values = cells.drop_null().to_numpy()
    number_format = "0" if _STEP_NUMBERS.fullmatch(name) else _number_format(values)
    largest = f"{np.abs(values).max(initial=0):,.0f}"
    return _Column(cells, number_format, min(len(largest), 20) + len(number_format))


def _texts(cells: Any) -> _Column:
    return _Column(cells, "@", pc.max(pc.utf8_length(cells)).as_py() or 0)


def _times(cells: pa.Array) -> _Column:
    """On the clock of their zone, as a workbook has no zones."""
    zone, empty = cells.type.tz, cells.is_null().to_numpy(zero_copy_only=False)
    times = cells.view(pa.int64()).fill_null(0).to_numpy()
    wall = to_wall(zone, times)
    serials = wall // DAY + _SERIAL_OF_1970 + wall % DAY / DAY
    if (serials < _FIRST_SERIAL).any():
        return _texts(pa.array(spell_times(times, zone), pa.string(), mask=empty))
    spelling = next(text for unit, text in _TIME_FORMATS.items() if not (wall[~empty] % unit).any())
    return _Column(pa.array(serials, mask=empty), spelling, len(spelling))


def _number_format(values: Any) -> str:
    """One for a whole column, so that its digits line up. Its typical value gets three or more."""
    if not len(sizes := np.abs(values[values != 0])):
        return "0"
    typical = np.quantile(sizes, 0.5, method="lower")
    if not 1e-4 <= typical < 1e15:
        return "0.00E+00"
    decimals = 0 if (values % 1 == 0).all() else max(0, 2 - int(np.floor(np.log10(typical))))
    return "#,##0" + ("." + "0" * decimals) * bool(decimals)
