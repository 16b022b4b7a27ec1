"""Columns that play no part in a table of readings, and whether it makes sense without them."""

import pyarrow as pa

from lagcast.reading.options import option
from lagcast.reading.table import Column, listed
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError


def check_unused(has_values: bool, unused: list[Column], keys: list[Ints]) -> None:
    """`keys` are each row's time and ids, which must tell most rows apart."""
    texts = [column for column in unused if column.is_text]
    if not has_values:
        counting = "If each row is an event, such as a trip, set the stream's kind to events"
        if len(unused) == 1:
            index = unused[0].first_filled()
            cause = f"{unused[0].show(index)} is not a number, and no other column holds values"
            raise unused[0].error(index, f"{cause}. {counting}")
        others = f" among {listed([column.name for column in unused])}" if unused else ""
        raise InputError(f"no column of numbers was found{others}. {counting}", field="value")
    if not texts:
        return
    distinct = _count_distinct(keys)
    if 4 * distinct > 3 * len(keys[0]):
        return
    for column in texts:
        if _count_distinct([*keys, column.distinct()[1]]) >= 1.3 * distinct:
            raise InputError(
                "many rows differ only in this column and would replace each other. Add it "
                f"to {option('location_column')} or set {option('variable_column')}; if each "
                "row is an event, set the stream's kind to events",
                field=column.name,
            )


def _count_distinct(keys: list[Ints]) -> int:
    table = pa.table(keys, names=[str(position) for position in range(len(keys))])
    return len(table.group_by(table.column_names, use_threads=False).aggregate([]))
