"""Rows and data frames, turned into request bodies of bounded size."""

import importlib.util
import io
import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol

PARQUET = "application/vnd.apache.parquet"
ANY_FORMAT = "application/octet-stream"  # the service tells it from the bytes
CHUNK_CELLS = 500_000


class Frame(Protocol):
    """A pandas, polars or Arrow frame, or a pandas Series."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Row = Mapping[str, Any]
Rows = Row | Iterable[Row] | Frame


class Body(NamedTuple):
    content: bytes
    content_type: str


def json_body(document: object) -> Body:
    return Body(json.dumps(document, default=plain).encode(), "application/json")


def whole(rows: Rows | str | PathLike[str]) -> Body:
    """The rows, or a file, as a single body."""
    if isinstance(rows, str | PathLike):
        return Body(Path(rows).expanduser().read_bytes(), ANY_FORMAT)
    return next((body for body, _ in chunks(rows, sys.maxsize)), json_body([]))


def chunks(rows: Rows, cells: int) -> Iterator[tuple[Body, int]]:
    """Bodies of about `cells` table cells, each with its number of rows."""
    frame = as_frame(rows)
    # Parquet is exact and fast; pandas writes it only with pyarrow's help.
    if frame is not None and (not is_from(frame, "pandas") or importlib.util.find_spec("pyarrow")):
        size = max(1, cells // max(1, frame.shape[1]))
        for start in range(0, frame.shape[0], size):
            part = frame[start : start + size]
            yield _frame_body(part), len(part)
        return
    batch, filled = [], 0
    for row in records(rows):
        batch.append(row)
        filled += len(row)
        if filled >= cells:
            yield json_body(batch), len(batch)
            batch, filled = [], 0
    if batch:
        yield json_body(batch), len(batch)


def records(rows: Any) -> Iterator[dict[str, Any]]:
    """Copies of the rows, holding only what JSON can carry."""
    if is_from(rows, "pyarrow", "Table"):
        rows = rows.to_pylist()
    elif (frame := as_frame(rows)) is not None:
        rows = frame.iter_rows(named=True) if is_from(frame, "polars") else frame.to_dict("records")
    for row in [rows] if isinstance(rows, Mapping) else rows:
        if not isinstance(row, Mapping):
            raise TypeError(
                f"expected dicts of column: value, or a data frame, but got {type(row).__name__}"
            )
        yield {str(column): plain(value) for column, value in row.items()}


def plain(value: Any) -> Any:
    """A cell or parameter as JSON spells it. NaN and NaT mean not observed."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        if math.isfinite(value):
            return float(value)
        # JSON has no infinity; as text, the server refuses it and names the row.
        return None if math.isnan(value) else str(value)
    if isinstance(value, date):
        return value.isoformat() if value == value else None
    if hasattr(value, "dtype"):
        return str(value) if value.dtype.kind == "M" else plain(value.item())
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    raise TypeError(f"cannot send {value!r}: expected text, a number or a time")


def is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def as_pairs(value: Any) -> Any:
    """A mapping, such as that of `rename`, as a list of OLD=NEW. Anything else stays."""
    return [f"{old}={new}" for old, new in value.items()] if isinstance(value, Mapping) else value


def spelled(query: Mapping[str, Any]) -> dict[str, list[Any]]:
    given = {name: as_pairs(value) for name, value in query.items() if value is not None}
    lists = {name: [*map(plain, v if is_many(v) else [v])] for name, v in given.items()}
    for name, values in lists.items():
        if not values:
            # Sent as it is, an empty filter would select (or delete) everything.
            raise ValueError(f"{name} is empty; pass None to leave it out")
    return lists


def is_from(value: object, library: str, kind: str = "DataFrame") -> bool:
    # Whoever holds a frame has imported its library, so the client never has to.
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def as_frame(rows: Any) -> Any:
    """A frame with everything in columns, of types that Arrow has; or None for other input."""
    if is_from(rows, "polars", "LazyFrame"):
        rows = rows.collect()
    if is_from(rows, "polars"):
        wide = [name for name, dtype in rows.schema.items() if str(dtype).endswith("Int128")]
        return rows.cast(dict.fromkeys(wide, sys.modules["polars"].String)) if wide else rows
    if is_from(rows, "pyarrow", "Table"):
        return rows
    if is_from(rows, "pandas", "Series"):
        rows = rows.to_frame("value" if rows.name is None else rows.name)
    if not is_from(rows, "pandas"):
        return None
    if rows.columns.nlevels > 1:
        raise ValueError("the frame has several levels of columns; stack() all but one into rows")
    pandas = sys.modules["pandas"]
    rows = rows.rename_axis(_index_names(rows.index))
    levels = [name for name in rows.index.names if name is not None and name not in rows.columns]
    frame = (rows.reset_index(levels) if levels else rows).reset_index(drop=True)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pandas.PeriodDtype):
            frame[name] = frame[name].dt.to_timestamp()
        elif isinstance(dtype, pandas.SparseDtype):
            frame[name] = frame[name].sparse.to_dense()
    return frame.rename(columns=str)


def _index_names(index: Any) -> list[Any]:
    """Names for the levels of a pandas index. One that only numbers the rows keeps None."""
    levels = getattr(index, "levels", [index])
    timed = [_holds_times(level) for level in levels]
    names = list(index.names)
    for at, level in enumerate(levels):
        if names[at] is None and timed[at] and "time" not in names:
            names[at] = "time"
        elif names[at] is None and (any(timed) or level.dtype.kind not in "iuf"):
            names[at] = f"level_{at}"
    return names


def _holds_times(level: Any) -> bool:
    return any(isinstance(cell, date) or is_from(cell, "pandas", "Period") for cell in level[:10])


def _frame_body(frame: Any) -> Body:
    file = io.BytesIO()
    if is_from(frame, "polars"):
        frame.write_parquet(file)
    elif is_from(frame, "pyarrow", "Table"):
        importlib.import_module("pyarrow.parquet").write_table(frame, file)
    else:
        try:
            frame.to_parquet(file, engine="pyarrow", index=False)
        except (TypeError, ValueError, OverflowError):  # a column of objects may mix types
            return json_body(list(records(frame)))
    return Body(file.getvalue(), PARQUET)
