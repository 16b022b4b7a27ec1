"""Find a window's series by the names of their locations and variables."""

from bisect import bisect_left
from collections.abc import Collection

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError
from lagcast_core.history import Ids


def select_series(
    ids: Ids, locations: Collection[str] | None, variables: Collection[str] | None
) -> Ints:
    """The numbers of the series with these names, rising. No names means all."""
    if locations:
        # Series are sorted by location, so each location's are one range.
        codes = _codes_of(locations, ids.locations, "location")
        edges = ids.location.searchsorted([edge for at in codes for edge in (at, at + 1)]).tolist()
        chosen = np.concatenate(list(map(np.arange, edges[::2], edges[1::2])))
    else:
        chosen = np.arange(len(ids.location))
    if variables:
        codes = _codes_of(variables, ids.variables, "variable")
        if len(codes) < len(ids.variables):
            wanted = np.zeros(len(ids.variables), bool)
            wanted[codes] = True
            chosen = chosen[wanted[ids.variable[chosen]]]
    return chosen


def _codes_of(wanted: Collection[str], names: tuple[str, ...], field: str) -> list[int]:
    """The positions of the wanted names among the sorted `names`. An unknown one is refused."""
    found = {name: bisect_left(names, name) for name in wanted}
    for name, at in found.items():
        if at == len(names) or names[at] != name:
            some = ", ".join(map(repr, names[:5])) + (", ..." if len(names) > 5 else "")
            raise InputError(f"no {field} {name!r} is forecast; there are {some}", field=field)
    return sorted(found.values())
