"""The locations table and the edges table."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from lagcast.limits import MAX_ID_LENGTH, MAX_ROWS
from lagcast.reading import names
from lagcast.reading.batch import Attributes
from lagcast.reading.coordinates import read_coordinates
from lagcast.reading.formats import Content, open_table
from lagcast.reading.ids import Ids, combine, read_ids
from lagcast.reading.names import Names
from lagcast.reading.numbers import NumberReader
from lagcast.reading.options import DEFAULTS, ReadOptions, option
from lagcast.reading.table import Column, Piece, as_text, listed, shown
from lagcast_core.errors import InputError, LimitError
from lagcast_core.holidays import is_region

SOURCE = ("source", "from", "src", "source_id", "from_id")
TARGET = ("target", "to", "dst", "target_id", "to_id", "destination")


def read_locations(
    source: Content, content_type: str | None = None, options: ReadOptions | None = None
) -> Attributes:
    """Each location's attributes: `latitude` and `longitude` as numbers, the others as text."""
    options = options or DEFAULTS
    table: Attributes = {}
    for piece, numbers in _pieces(source, content_type, options, names.LOCATION):
        columns = Names(piece.columns)
        keys = [columns.require(name) for name in options.location_column]
        keys = keys or names.location_columns(columns) or _fallback_id(columns)
        numbers.not_values.update(keys)
        parts = [_ids(piece, name) for name in keys]
        ids = parts[0] if len(parts) == 1 else combine(parts)
        pair = [columns.find(*names.LATITUDE), columns.find(*names.LONGITUDE)]
        coordinates = [name for name in pair if name]
        if len(coordinates) == 1:
            raise InputError("latitude and longitude come together", field=coordinates[0])
        points = read_coordinates(piece, coordinates, numbers)
        others = {
            name: _texts(column)
            for name, column in piece.columns.items()
            if name not in coordinates and [name] != keys
        }
        if regions := others.get("holidays"):
            unknown = np.array([bool(text) and not is_region(text) for text in regions])
            piece.columns["holidays"].refuse(
                unknown, "{} is no holiday region, such as DE or US-CA"
            )
        for row, code in enumerate(ids.codes):
            attributes = {name: texts[row] for name, texts in others.items() if texts[row]}
            entry = attributes | points(row)
            if table.setdefault(ids.names[code], entry) != entry:
                cause = f"{shown(ids.names[code])} is listed twice, with different attributes"
                raise piece.columns[keys[0]].error(row, cause)
    return table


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


def _fallback_id(columns: Names) -> list[str]:
    for stem in names.LOCATION_LAST_RESORTS:
        if name := columns.find_id(stem):
            return [name]
    raise InputError(
        f"no location column was found: there are {listed([*columns.all])}. "
        f"Name one `location`, or set {option('location_column')}",
        field="location",
    )


def _ids(piece: Piece, name: str) -> Ids:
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
