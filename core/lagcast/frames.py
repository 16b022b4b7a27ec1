"""The caller's pandas, polars or Arrow frame as an Arrow table, and tables as frames again."""

from typing import Any, Literal

import pyarrow as pa

from lagcast.reading.formats.cells import column_of
from lagcast.reading.table import row_numbers

Library = Literal["pandas", "polars", "pyarrow"]


def to_arrow(frame: Any) -> tuple[pa.Table, Library]:
    # The client's rule for an index, so that a frame means here what it would mean to a server.
    from lagcast_client.uploads import as_frame, is_from, plain

    if (flat := as_frame(frame)) is None:
        kind = type(frame).__name__
        raise TypeError(f"expected a path or a pandas, polars or Arrow frame, but got {kind}")
    if not is_from(flat, "pandas"):
        return pa.table(flat), "polars" if is_from(flat, "polars") else "pyarrow"
    arrays = []
    for name, cells in flat.items():
        try:
            arrays.append(pa.array(cells, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # objects of several types
            arrays.append(column_of(name, [*map(plain, cells)], row_numbers(0, len(cells))))
    return pa.table(arrays, list(flat.columns)), "pandas"


def from_arrow(table: pa.Table, library: Library) -> Any:
    if library == "polars":
        import polars

        return polars.from_arrow(table)
    return table.to_pandas() if library == "pandas" else table
