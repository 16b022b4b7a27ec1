"""Attaching a locations table by the columns that it has.

A table of shops describes every location of each shop, also those that come later. So it is stored
as it came, with the attributes that it goes `by`, and is joined to the locations on reading.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from lagcast.inspection.changes import NewName, near_matches, new_names
from lagcast.reading import Details
from lagcast.reading.ids import joined_id
from lagcast.reading.renaming import folded
from lagcast.reading.table import listed
from lagcast_client.frames import split_id

AttributeRows = Mapping[str, Mapping[str, Any]]  # location, or a row's key -> attribute -> value
PlacesDocument = dict[
    str, Any
]  # `locations` by id, and `details`, a list of tables with `by` and `rows`


class Attached(BaseModel, defer_build=True):
    rows: int
    by: list[str] = Field(description="The columns that name the locations.")
    locations: int = Field(description="The stream's locations that get attributes from it.")
    unmatched: int = Field(description="Rows that match none. They are kept, for later ones.")
    sites: int = Field(description="Those of them that are sites without a sensor.")
    new_names: list[NewName] = Field(description="Of the first of the unmatched rows.")
    notes: tuple[str, ...]


class Attachment(NamedTuple):
    table: Details
    attributes: list[str] | None  # that the rows are found by; None if by whole ids
    report: Attached

    def added_to(self, document: PlacesDocument, inferred: AttributeRows) -> PlacesDocument:
        """It replaces the table that names locations in the same way, and an empty one all."""
        tables: list[PlacesDocument] = document.get("details", []) if self.table.rows else []
        if self.attributes is not None:
            tables = [table for table in tables if not _same_names(table["by"], self.attributes)]
            return document | {
                "details": [*tables, {"by": self.attributes, "rows": self.table.rows}]
            }
        every = inferred, self.table.rows, *(table["rows"] for table in tables)
        known = _attribute_names(row for rows in every for row in rows.values())
        kept = [
            table
            for table in tables
            if _spelled_as(table["by"], known) and not _same_names(table["by"], self.table.by)
        ]
        rest = {name: part for name, part in document.items() if name != "details"}
        return rest | {"locations": self.table.rows} | ({"details": kept} if kept else {})


def with_details(document: PlacesDocument, inferred: AttributeRows) -> AttributeRows:
    """Each location's attributes: its own row wins over its shop's, and that over the inferred."""
    own: AttributeRows = document.get("locations", {})
    rows = _overlaid(inferred, own)
    for table in document.get("details", ()):
        found = table["rows"]
        if by := _spelled_as(table["by"], _attribute_names(rows.values())):
            keys = ((name, _key(row, by)) for name, row in rows.items())
            found = {name: table["rows"][key] for name, key in keys if key in table["rows"]}
        rows = _overlaid(_overlaid(rows, found), own)
    return rows


def attach(table: Details, locations: AttributeRows) -> Attachment:
    """To a stream with these locations."""
    by = _attributes_to_go_by(table, locations)
    keys = [*locations] if by is None else [_key(row, by) for row in locations.values()]
    present = set(filter(None, keys))
    # Until a stream has locations, nothing is amiss with a row that matches none.
    unmatched = [key for key in table.rows if key not in present] if locations else []
    names = _new_names(table, by or table.by, present) if unmatched else []
    # A row whose name looks like a slip is more likely meant for a location that has readings.
    slips = {new.name for new in names if new.similar}
    placed = (key for key in unmatched if table.rows[key].get("latitude") is not None)
    sites = {key for key in placed if by is None and slips.isdisjoint([key, *split_id(key)])}
    notes = [*table.notes]
    if idle := [key for key in unmatched if key not in sites]:
        notes += f"Rows that match no location of the stream: {listed(idle)}.", *near_matches(names)
    if sites:
        notes.append(
            f"Rows with coordinates and no readings: {listed(sorted(sites))}. Each is a site "
            "without a sensor, which is estimated when you name it as the location."
        )
    report = Attached(
        rows=len(table.rows),
        by=by or table.by,
        locations=sum(key in table.rows for key in keys),
        unmatched=len(unmatched),
        sites=len(sites),
        new_names=names,
        notes=tuple(notes),
    )
    return Attachment(table, by, report)


def _attributes_to_go_by(table: Details, locations: AttributeRows) -> list[str] | None:
    if not table.rows or table.by == ["location"] or not table.rows.keys().isdisjoint(locations):
        return None
    if not locations:  # whose columns will show what it is by
        return table.by
    names = _attribute_names(rows := locations.values())
    if by := _spelled_as(table.by, names):
        return by
    # A column under another name, such as Branch for Shop, is known by its cells.
    shared = {name: len({row.get(name) for row in rows} & table.rows.keys()) for name in names}
    best = max(sorted(shared), key=shared.__getitem__, default="")
    return [best] if 2 * shared.get(best, 0) >= len(table.rows) else None


def _new_names(table: Details, by: list[str], present: set[str]) -> list[NewName]:
    if len(by) == 1:
        return new_names(table.rows, present, by[0])

    def cells(keys: Iterable[str], at: int) -> set[str]:
        return {parts[at] for parts in map(split_id, keys) if len(parts) == len(by)}

    return [
        new
        for at, column in enumerate(by)
        for new in new_names(cells(table.rows, at), cells(present, at), column)
    ]


def _key(row: Mapping[str, Any], by: list[str]) -> str | None:
    if any(row.get(name) is None for name in by):
        return None
    cells = [str(row[name]) for name in by]
    return cells[0] if len(cells) == 1 else joined_id(cells)


def _attribute_names(rows: Iterable[Mapping[str, Any]]) -> set[str]:
    return set[str]().union(*rows)


def _spelled_as(names: list[str], known: Collection[str]) -> list[str] | None:
    """The known names that these are in some letter case, if all of them are."""
    spellings = {folded(name): name for name in known}
    found = [name if name in known else spellings.get(folded(name), "") for name in names]
    return found if all(found) else None


def _same_names(some: list[str], others: list[str]) -> bool:
    return {*map(folded, some)} == {*map(folded, others)}


def _overlaid(under: AttributeRows, over: AttributeRows) -> AttributeRows:
    if not (under and over):
        return under or over
    both = {name: {**under[name], **over[name]} for name in over.keys() & under.keys()}
    return {**over, **under, **both}
