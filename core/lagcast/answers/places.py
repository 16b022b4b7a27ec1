"""What a stream knows of its locations, and selecting and grouping them by it."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from lagcast_core.errors import InputError, NotFound
from lagcast_core.window.places import Places

_EDGE = pa.struct({"source": pa.string(), "target": pa.string(), "weight": pa.float64()})


def attribute_names(places: Places) -> list[str]:
    names = dict.fromkeys(name for row in places.locations.values() for name in row)
    return [name for name in names if name != "location"]


def locations_table(places: Places) -> pa.Table:
    rows = places.locations
    attributes = {
        name: [row.get(name) for row in rows.values()] for name in attribute_names(places)
    }
    return pa.table({"location": pa.array(list(rows), pa.string()), **attributes})


def edges_table(places: Places) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(list(map(tuple, places.edges)), _EDGE))


def labels(places: Places, attribute: str, ids: Sequence[str], field: str) -> list[str | None]:
    """As `Places.labels`. An attribute that no location has is an error."""
    found = places.labels(attribute, ids)
    is_id = attribute == "location" or attribute in places.id_columns
    if (
        not is_id
        and all(value is None for value in found)
        and attribute not in (known := attribute_names(places))
    ):
        known = sorted({*known, *places.id_columns} - {"location"})
        hint = (
            f"there are {', '.join(known[:10])}" if known else "a locations table gives them some"
        )
        raise InputError(f"no location has the attribute {attribute!r}; {hint}", field=field)
    return found


def matching(places: Places, where: Collection[str], among: Collection[str] = ()) -> set[str]:
    """Locations with one of the values given for each attribute. No `among` means all."""
    wanted: dict[str, set[str]] = {}
    for condition in where:
        attribute, colon, value = condition.partition(":")
        if not colon:
            cause = f"{condition[:60]!r} is not an attribute and a value, as region:north is"
            raise InputError(cause, field="where")
        wanted.setdefault(attribute, set()).add(value)
    named = (wanted.get(name, ()) for name in ("location", *places.id_columns))
    ids = list(among or set(places.locations).union(*named))
    for attribute, values in wanted.items():
        found = labels(places, attribute, ids, "where")
        ids = [name for name, value in zip(ids, found, strict=True) if value in values]
    return set(ids)


def chosen_locations(
    places: Places, locations: Collection[str], where: Collection[str]
) -> Collection[str] | None:
    """None stands for all. A condition that nothing meets is an error."""
    if not where:
        return locations or None
    if not (found := matching(places, where, locations)):
        raise NotFound(f"no location has {' and '.join(where)}", field="where")
    return found
