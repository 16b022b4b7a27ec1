"""The series that each total adds up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.answers.places import attribute_names, labels
from lagcast.answers.view import View
from lagcast.tables import id_columns
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import Conflict
from lagcast_core.history import Ids
from lagcast_core.observations import positions
from lagcast_core.window.places import Places


@dataclass(frozen=True)
class Groups:
    """Their members stand group by group. Only those that are `forecast` have a future."""

    ids: Ids  # of the members, in this order
    series: Ints  # each one's in the view, or -1 if it has left the window
    forecast: Bools
    group: Ints
    attributes: dict[str, pa.Array]  # a value for each group
    columns: dict[str, pa.Array]  # likewise

    @classmethod
    def singly(cls, view: View, series: Ints) -> Self:
        everyone, own = np.ones(len(series), bool), np.arange(len(series))
        return cls(_some(view.ids, series), series, everyone, own, {}, id_columns(view.ids, series))

    @classmethod
    def by(cls, view: View, series: Ints, attributes: Sequence[str], others: Ids | None) -> Self:
        """And by variable. Locations that lack an attribute form a group.

        `others` may name series that are no longer in the window, whose past counts too.
        """
        series = for_totals(view, series)
        ids = _some(view.ids, series)
        if others is not None:
            ids = _joined(ids, _some(others, others.among(view.ids) < 0))
            series = np.pad(series, (0, len(ids.location) - len(series)), constant_values=-1)

        names, keys = attribute_values(view.places, ids, attributes, "group_by")
        keys.append(ids.variable)
        order = np.lexsort(keys[::-1])
        begins = np.diff(np.stack(keys)[:, order], prepend=-1).any(0)
        firsts, group = order[begins], begins.cumsum() - 1
        live = (view.live[series] & (series >= 0))[order]
        columns = {
            "variable": pa.array(ids.variables, pa.string()).take(ids.variable[firsts]),
            "locations": pa.array(np.bincount(group[live], minlength=len(firsts))),
        }
        named = {name: values.take(firsts) for name, values in names.items()}
        return cls(_some(ids, order), series[order], live, group, named, columns)

    @property
    def sizes(self) -> Ints:
        """How many members of each are forecast."""
        return np.bincount(self.group[self.forecast], minlength=self.group[-1] + 1)

    def some(self, groups: slice) -> "Groups":
        """Those alone, without their columns."""
        members = slice(*self.group.searchsorted([groups.start, groups.stop]))
        own = self.series[members], self.forecast[members], self.group[members] - groups.start
        return Groups(_some(self.ids, members), *own, {}, {})

    def add_up(self, each: Floats | Bools) -> Floats:
        """Along the last axis, which has the members."""
        return np.add.reduceat(each, np.flatnonzero(np.diff(self.group, prepend=-1)), -1, float)


def for_totals(view: View, series: Ints) -> Ints:
    series = series[are_parts(view.ids.variable[series], view.subtotals[series])]
    if not view.live[series].any():
        raise Conflict("none of these series is live, and totals leave out those that fell silent")
    return series


def are_parts(variable: Ints, subtotal: Bools) -> Bools:
    """A series that is itself a total is left out, unless its variable has no other here."""
    return ~subtotal | ~np.isin(variable, variable[~subtotal])


def attribute_values(
    places: Places, ids: Ids, attributes: Sequence[str], field: str
) -> tuple[dict[str, pa.Array], list[Ints]]:
    """Each series' value of each attribute, and its rank among those values."""
    values, ranks = {}, []
    for attribute in dict.fromkeys(attributes):
        if attribute != "variable" or attribute in attribute_names(places):
            found = pa.array(labels(places, attribute, ids.locations, field), pa.string())
            values[attribute] = found.take(ids.location)
            ranks.append(_ranks(found)[ids.location])
    return values, ranks


def table_with_attributes(
    before: Mapping[str, Any], attributes: Mapping[str, pa.Array], after: Mapping[str, Any]
) -> pa.Table:
    """An attribute that is named like one of the other columns is called `group`."""
    columns = dict(before)
    for name, values in attributes.items():
        while name in columns or name in after:
            name = "group" if "group" not in columns else f"{name}_"
        columns[name] = values
    return pa.table(columns | dict(after))


def _some(ids: Ids, series: Ints | Bools | slice) -> Ids:
    return ids._replace(location=ids.location[series], variable=ids.variable[series])


def _joined(ids: Ids, more: Ids) -> Ids:
    """With those of `more` whose variable it has."""
    variable = positions(more.variables, ids.variables)[more.variable]
    if not (known := variable >= 0).any():
        return ids
    location = np.append(ids.location, len(ids.locations) + more.location[known])
    variable = np.append(ids.variable, variable[known])
    return Ids((*ids.locations, *more.locations), ids.variables, location, variable)


def _ranks(texts: pa.Array) -> Ints:
    """Null comes last."""
    return np.asarray(pc.rank(texts, tiebreaker="dense").to_numpy(), np.int64)
