"""Sums and means over live series, with quantiles of their own."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from lagcast.tables import distribution_columns, step_column
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError
from lagcast_service.streams.errors import Conflict
from lagcast_service.streams.view import View

Groups = dict[tuple[Any, str], Ints]  # (attribute value, variable) -> series


def live_groups(view: View, series: Ints, group_by: str | None) -> Groups:
    """The live ones of `series` by variable and attribute. Locations that lack it form a group."""
    history, series = view.history, series[view.live[series]]
    labels = _labels(view, group_by)
    if not len(series):
        raise Conflict("none of these series is live, and totals leave out those that fell silent")
    names = sorted(set(labels), key=lambda label: (label is None, label or ""))
    location, variable = history.ids.location[series], history.ids.variable[series]
    label = np.fromiter(map(dict(zip(names, count())).get, labels), np.int64, len(labels))
    codes = label[location] * len(history.variables) + variable
    order = np.argsort(codes, kind="stable")
    groups, starts = np.unique(codes[order], return_index=True)
    keys = (divmod(code, len(history.variables)) for code in groups.tolist())
    return {
        (names[name], history.variables[kind]): members
        for (name, kind), members in zip(keys, np.split(series[order], starts[1:]), strict=True)
    }


def _labels(view: View, group_by: str | None) -> list[str | None]:
    ids, places = view.history.locations, view.places.locations
    if group_by is None:
        return [None] * len(ids)
    if group_by == "location":
        return list(ids)
    values = [places.get(name, {}).get(group_by) for name in ids]
    if all(value is None for value in values):
        known = sorted({attribute for row in places.values() for attribute in row})
        hint = f"there are {', '.join(known[:10])}" if known else "PUT /locations gives them some"
        raise InputError(f"no location has the attribute {group_by!r}; {hint}", field="group_by")
    return [None if value is None else str(value) for value in values]


def total_table(
    view: View,
    groups: Groups,
    group_by: str | None,
    *,
    start: int,
    horizon: int,
    average: bool,
    over_steps: bool,
    quantiles: Iterable[float],
    above: float | None,
) -> pa.Table:
    outlook, origin = view.outlook, view.origin
    members = list(groups.values())
    total = outlook.total(horizon, members, average=average, over_steps=over_steps, start=start)
    ahead = np.array([start]) if over_steps else np.arange(start, horizon + 1)
    group = np.arange(len(members)).repeat(len(ahead))

    def times(steps_ahead: Any) -> pa.Array:
        return step_column(view.grid, origin + np.broadcast_to(steps_ahead, len(group)))

    columns = {
        "origin": times(0),
        "time": times(np.tile(ahead, len(members))),
        **({"until": times(horizon)} if over_steps else {}),
        "variable": pa.array([variable for _, variable in groups], pa.string()).take(group),
        "locations": np.array([len(series) for series in members])[group],
        **distribution_columns(total, quantiles, above),
        "simple": np.array([outlook.simple[series].any() for series in members])[group],
    }
    table = pa.table(columns)
    if group_by is None:
        return table
    labels = pa.array([label for label, _ in groups], pa.string()).take(group)
    name = "group" if group_by in columns else group_by
    return table.add_column(table.column_names.index("variable"), name, labels)
