"""Columns from Python values, for the formats whose every cell has a type of its own."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from lagcast.limits import MAX_NESTING
from lagcast.reading.table import as_text
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError, LimitError


def column_of(name: str, values: Sequence[Any], rows: Ints) -> pa.Array:
    """Typed if the cells agree, and otherwise text, which every reader of columns understands."""
    with suppress(pa.ArrowTypeError):
        return pa.array(values, pa.string())
    types = set(map(type, values)) - {type(None)}
    if types <= {list, dict}:
        _check_nesting(values)
        return pa.array([None if value is None else [] for value in values], pa.list_(pa.null()))
    if types & {list, dict}:
        index = next(i for i, value in enumerate(values) if isinstance(value, list | dict))
        cause = "a list or an object stands where other rows have a plain value"
        raise InputError(cause, row=int(rows[index]), field=name)
    if types == {bool}:
        return pa.array(values, pa.bool_())
    if types <= {int, float}:
        # Integers that the type cannot hold exactly go by way of text.
        with suppress(OverflowError, pa.ArrowInvalid):
            return pa.array(values, pa.float64() if float in types else pa.int64())
    return pa.array([_spelled(value) or None for value in values], pa.string())


def _spelled(value: object) -> str:
    text = as_text(value)
    # A true 1.234 must not be mistaken for a thousand and more, as typed text could be.
    return f"{text}0" if isinstance(value, float) and text[-4:-3] == "." else text


def too_deep(row: int | None = None) -> LimitError:
    return LimitError(f"the JSON is nested more than {MAX_NESTING} levels deep", row=row)


def _check_nesting(level: Sequence[Any]) -> None:
    for _ in range(MAX_NESTING - 2):  # the array and the row are two levels
        inside = (item.values() if isinstance(item, dict) else item or () for item in level)
        level = [item for items in inside for item in items if isinstance(item, list | dict)]
    if level:
        raise too_deep()
