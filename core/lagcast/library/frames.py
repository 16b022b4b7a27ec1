"""What a caller gives as a table, in a form that can be read."""

from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from lagcast.reading import Content
from lagcast.reading.formats.cells import column_of
from lagcast.reading.table import row_numbers

# The client's rules for an index and for rows, so that they mean what they would to a service.
from lagcast_client.uploads import Rows, as_frame, is_from, plain, whole

TableLike = Rows | str | PathLike[str]


def content_of(source: TableLike | bytes) -> Content:
    if isinstance(source, str | PathLike):
        return Path(source).expanduser()
    if isinstance(source, bytes):
        return source
    frame = as_frame(source)
    return whole(source).content if frame is None else _to_arrow(frame)


def _to_arrow(frame: Any) -> pa.Table:
    if not is_from(frame, "pandas"):
        return pa.table(frame)
    arrays = []
    for name, cells in frame.items():
        try:
            arrays.append(pa.array(cells, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # objects of several types
            arrays.append(column_of(name, [*map(plain, cells)], row_numbers(0, len(cells))))
    return pa.table(arrays, list(frame.columns))
