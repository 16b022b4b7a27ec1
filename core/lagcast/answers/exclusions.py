"""Exclusions: from the rows of a table to what is stored, and back."""

import hashlib
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from lagcast.answers.groups import table_with_attributes
from lagcast.answers.places import attribute_names
from lagcast.answers.queries import SeriesQuery, end_of
from lagcast.answers.view import View
from lagcast.reading.exclusions import ExclusionRow
from lagcast.reading.names import Names
from lagcast.reading.table import listed, shown
from lagcast.tables import time_column
from lagcast_core.errors import InputError
from lagcast_core.history import Ids
from lagcast_core.window.exclusions import excluded_series
from lagcast_core.window.grid import Grid
from lagcast_core.window.places import Exclusion, Places


def checked_exclusions(
    rows: Sequence[ExclusionRow], view: View, places: Places, locations: Collection[str]
) -> list[Exclusion]:
    """`places` and `locations` are all that have rows. One that would be for none is a mistake."""
    known = Names(["location", "variable", *places.id_columns, *attribute_names(places)])
    exclusions = [_exclusion(row, view, known) for row in rows]
    names = tuple(sorted(locations))
    ids = Ids(names, ("",), np.arange(len(names)), np.zeros(len(names), int))
    anywhere = [Exclusion("", 0, 0, exclusion.where) for exclusion in exclusions]
    for row, exclusion, series in zip(
        rows, exclusions, excluded_series(anywhere, places, ids), strict=True
    ):
        if not len(series):
            said = " and ".join(f"the {name} {shown(value)}" for name, value in exclusion.where)
            raise InputError(f"no series has {said}", row=row.row, field=exclusion.where[0][0])
    return exclusions


def _exclusion(row: ExclusionRow, view: View, known: Names) -> Exclusion:
    grid, where = view.grid, {}
    if row.clock != grid.clock:
        kind = "step numbers" if grid.clock == "steps" else "dates"
        raise InputError(f"the stream's times are {kind}", row=row.row, field="from")
    if row.first >= (end := end_of(row.last, row.last_written, grid.clock, grid.timezone)):
        raise InputError("it is later than 'to'", row=row.row, field="from")
    for column, cell in row.cells.items():
        if (name := known.get(column)) is None:
            cause = f"beside from, to and note, a column may be one of {listed([*known.all])}"
            raise InputError(cause, row=row.row, field=column)
        where["location" if name in view.places.id_columns else name] = cell
    if (variable := where.pop("variable", None)) not in (None, *view.ids.variables):
        cause = f"{shown(variable)} is not forecast; there are {listed(view.ids.variables)}"
        raise InputError(cause, row=row.row, field="variable")
    # Every step that it touches, from the first one's label up to that of the one after.
    first = grid.index_of(row.first)
    last = max(first, grid.index_of(end - 1 - grid.slack))
    said = (
        grid.time_of(first),
        grid.time_of(last + 1),
        (*sorted(where.items()),),
        variable,
        row.note,
    )
    return Exclusion(hashlib.blake2b(repr(said).encode(), digest_size=6).hexdigest(), *said)


def exclusions(view: View, query: SeriesQuery) -> pa.Table:
    """All of them, or those that are for any of the chosen series."""
    every = list(view.places.exclusions)
    if query.location or query.variable or query.where:
        chosen, ids = view.select(query), view.ids
        ids = ids._replace(location=ids.location[chosen], variable=ids.variable[chosen])
        own = excluded_series(every, view.places, ids)
        every = [exclusion for exclusion, series in zip(every, own, strict=True) if len(series)]
    return _table(every, view.grid)


def _table(every: Sequence[Exclusion], grid: Grid) -> pa.Table:
    times = np.array([(exclusion.start, exclusion.stop) for exclusion in every], np.int64)
    first = grid.index(times.ravel()[::2])
    last = np.maximum(first, grid.first_from(times.ravel()[1::2]) - 1)
    where = [dict(exclusion.where) for exclusion in every]
    names = dict.fromkeys(["location", *(name for conditions in where for name in conditions)])
    return table_with_attributes(
        {
            "id": pa.array([exclusion.id for exclusion in every], pa.string()),
            "from": time_column(grid.times(first), grid.clock, grid.timezone),
            "to": time_column(grid.times(last), grid.clock, grid.timezone),
        },
        {name: pa.array([one.get(name) for one in where], pa.string()) for name in names},
        {
            "variable": pa.array([exclusion.variable for exclusion in every], pa.string()),
            "note": pa.array([exclusion.note for exclusion in every], pa.string()),
        },
    )
