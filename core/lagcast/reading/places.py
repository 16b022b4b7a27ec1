"""The locations table and the edges table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from lagcast.limits import MAX_ID_LENGTH, MAX_ROWS
from lagcast.reading import names
from lagcast.reading.batch import Attributes
from lagcast.reading.coordinates import read_coordinates
from lagcast.reading.formats import Content, open_table
from lagcast.reading.ids import IdColumn, combine, read_ids
from lagcast.reading.infer.time import time_columns
from lagcast.reading.names import Names
from lagcast.reading.numbers import NumberReader, Spelling
from lagcast.reading.options import DEFAULTS, ReadOptions, option
from lagcast.reading.renaming import ColumnNames, new_names, with_column_names
from lagcast.reading.schema import NEW_STREAM, Target
from lagcast.reading.table import Column, Piece, as_text, listed, shown
from lagcast_core.errors import InputError, LimitError
from lagcast_core.holidays import is_region

Locations = Mapping[str, Mapping[str, object]]
DetailRole = Literal["location", "coordinate", "attribute"]
SOURCE = ("source", "from", "src", "source_id", "from_id")
TARGET = ("target", "to", "dst", "target_id", "to_id", "destination")


@dataclass(frozen=True)
class Details:
    """A locations table. A row's key is its cells in the columns `by`, joined as in an id."""

    by: list[str]
    rows: Attributes  # `latitude` and `longitude` are numbers, and all others are text
    roles: dict[str, DetailRole] = field(default_factory=dict)  # by column, as the table names it
    notes: tuple[str, ...] = ()


def read_details(
    source: Content,
    content_type: str | None = None,
    options: ReadOptions = DEFAULTS,
    target: Target = NEW_STREAM,
    locations: Locations | None = None,
) -> Details:
    """`locations` are the stream's, each with the attributes that it has so far."""
    attributes = set[str]().union(*(locations or {}).values())
    renaming, new_ids = ColumnNames(options, target, attributes), new_names(options, target)
    details = Details([], {})
    for given, numbers in _pieces(source, content_type, options, header_names(target)):
        piece = renaming.rename(given)
        columns = Names(piece.columns)
        stated = with_column_names(options, renaming.renamed).location_column
        keys = details.by or _keys(piece, stated, target, locations or {})
        piece = piece.with_columns(keys)
        numbers.not_values.update(keys)
        pair = [columns.find(*names.LATITUDE), columns.find(*names.LONGITUDE)]
        coordinates = [name for name in pair if name]
        if len(coordinates) == 1:
            raise InputError("latitude and longitude come together", field=coordinates[0])
        parts = [_ids(piece, name).renamed(new_ids) for name in keys]
        ids = parts[0] if len(parts) == 1 else combine(parts)
        for row, entry in enumerate(_entries(piece, keys, coordinates, numbers)):
            name = ids.names[ids.codes[row]]
            if len(keys) > 1:
                entry |= {
                    k: p.names[p.codes[row]]
                    for k, p in zip(keys, parts, strict=True)
                    if k not in coordinates
                }
            if details.rows.setdefault(name, entry) != entry:
                cause = f"{shown(name)} is listed twice, with different attributes"
                raise piece.columns[keys[0]].error(row, cause)
        roles: dict[str, DetailRole] = dict.fromkeys(coordinates, "coordinate")
        roles |= dict.fromkeys(keys, "location")
        own = {n: roles.get(renaming.renamed.get(n, n), "attribute") for n in given.columns}
        details = Details(keys, details.rows, details.roles | own, piece.notes)
    return details


def read_locations(source: Content) -> Attributes:
    """Each location's attributes, from a table that names the locations by their whole ids."""
    return read_details(source).rows


def header_names(target: Target) -> tuple[str, ...]:
    """By which to know the header row of a locations table."""
    return *names.LOCATION, *(name for known in target.schemas for name in known.location_column)


def describes_locations(piece: Piece, target: Target) -> bool:
    """Whether a table looks like a locations table, and not like one of values over time."""
    columns = Names(piece.columns)
    named = columns.present(header_names(target))
    named += [*names.location_columns(columns), *_last_resorts(columns)]
    dated = [name for name, column in piece.columns.items() if column.holds_dates]
    if not (time := time_columns(piece, columns, DEFAULTS) or dated):
        first = next(iter(piece.columns.values()))
        worded = first.is_text and not Spelling(first).is_numbers()
        return bool(named or worded or columns.find(*names.LATITUDE))
    # Such as each shop's opening date.
    dates = piece.columns[time[0]]
    if names.plain(dates.name) in names.TIME + names.PERIOD or not dates.varies():
        return False
    ids = [piece.columns[name] for name in named if names.plain(name) not in ("id", "name")]
    return any(c.is_label and len(c.distinct()[0]) == len(piece.rows) for c in ids)


def read_edges(
    source: Content, content_type: str | None = None, options: ReadOptions | None = None
) -> list[tuple[str, str, float]]:
    """(source, target, weight), the weight 1 where absent. The last of a repeated pair wins."""
    edges: dict[tuple[str, str], float] = {}
    for piece, numbers in _pieces(source, content_type, options or DEFAULTS, SOURCE):
        columns = Names(piece.columns)
        keys = [columns.require(columns.find(*usual) or usual[0]) for usual in (SOURCE, TARGET)]
        numbers.not_values.update(keys)
        sources, targets = (_ids(piece, name) for name in keys)
        weights = np.ones(len(piece.rows))
        if name := columns.find("weight"):
            weights = np.nan_to_num(numbers.read(piece.columns[name], piece), nan=1.0)
            piece.columns[name].refuse(weights < 0, "{} is negative; a weight is zero or more")
        for start, end, weight in zip(sources.codes, targets.codes, weights.tolist(), strict=True):
            edges[sources.names[start], targets.names[end]] = weight
    return [(*pair, weight) for pair, weight in edges.items()]


def _pieces(
    source: Content, content_type: str | None, options: ReadOptions, key: tuple[str, ...]
) -> Iterator[tuple[Piece, NumberReader]]:
    with open_table(source, content_type, options, key) as table:
        numbers, cells = NumberReader(options, table.pieces), 0
        for piece in table.pieces():
            cells += len(piece.rows) * len(piece.columns)
            if cells > MAX_ROWS:
                raise LimitError(f"the table has more than {MAX_ROWS:,} cells")
            if len(piece.rows):
                yield piece, numbers


def _keys(piece: Piece, stated: list[str], target: Target, locations: Locations) -> list[str]:
    """The id columns, in the order that the stream joins them in."""
    columns = Names(piece.columns)
    known = sorted((schema.location_column for schema in target.schemas), key=len, reverse=True)
    if keys := [columns.require(name) for name in stated]:
        return next((ids for ids in known if set(ids) == set(keys)), keys)
    if name := columns.find(*names.LOCATION):
        return [name]
    if keys := max((columns.present(ids) for ids in known), key=len, default=[]):
        return keys
    if keys := names.location_columns(columns):
        return keys
    # A table of regions, or of shops under another name, is known by its cells.
    held = {*locations, *(cell for row in locations.values() for cell in row.values())}
    for name, column in piece.columns.items():
        if column.is_label and not _is_coordinate(name):
            if 2 * len(held.intersection(_texts(column))) >= len(piece.rows):
                return [name]
    if keys := _last_resorts(columns)[:1]:
        return keys
    raise InputError(
        f"no location column was found: there are {listed([*columns.all])}. "
        f"Name one `location`, or set {option('location_column')}",
        field="location",
    )


def _last_resorts(columns: Names) -> list[str]:
    return [name for stem in names.LOCATION_LAST_RESORTS if (name := columns.find_id(stem))]


def _is_coordinate(name: str) -> bool:
    return names.plain(name) in names.LATITUDE + names.LONGITUDE


def _entries(
    piece: Piece, keys: list[str], coordinates: list[str], numbers: NumberReader
) -> Iterator[dict[str, str | float]]:
    """Each row's attributes."""
    points = read_coordinates(piece, coordinates, numbers)
    others = {n: _texts(c) for n, c in piece.columns.items() if n not in (*coordinates, *keys)}
    if regions := others.get("holidays"):
        unknown = np.array([bool(text) and not is_region(text) for text in regions])
        piece.columns["holidays"].refuse(unknown, "{} is no holiday region, such as DE or US-CA")
    for row in range(len(piece.rows)):
        yield {name: texts[row] for name, texts in others.items() if texts[row]} | points(row)


def _ids(piece: Piece, name: str) -> IdColumn:
    return read_ids(piece.columns[name], tidy=piece.saved_by_hand)


def _texts(column: Column) -> list[str]:
    if pa.types.is_nested(column.value_type):
        raise column.error(column.first_filled(), "an attribute is text or a number")
    cells, codes = column.distinct()
    if pa.types.is_temporal(cells.type):
        cells = cells.cast(pa.string())
    texts = [as_text(cell) for cell in cells.to_pylist()]
    too_long = np.array([len(text) > MAX_ID_LENGTH for text in texts])
    column.refuse(too_long[codes], f"an attribute has at most {MAX_ID_LENGTH} characters")
    return [texts[code] for code in codes]
