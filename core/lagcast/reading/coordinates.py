"""Latitude and longitude, beside readings or in a locations table."""

from collections.abc import Callable

import numpy as np

from lagcast.reading.numbers import NumberReader
from lagcast.reading.table import Piece


def read_coordinates(
    piece: Piece, pair: list[str], numbers: NumberReader
) -> Callable[[int], dict[str, str | float]]:
    """Check a latitude and a longitude column, and give a row's as attributes."""
    if not pair:
        return lambda row: {}
    north, east = (piece.columns[name] for name in pair)
    latitude, longitude = numbers.read(north, piece), numbers.read(east, piece)
    north.refuse(np.abs(latitude) > 90, "{} is not a latitude between -90 and 90")
    east.refuse(np.abs(longitude - 90) > 270, "{} is not a longitude between -180 and 360")
    known = ~np.isnan(latitude + longitude)
    return lambda row: (
        {"latitude": float(latitude[row]), "longitude": float(longitude[row])} if known[row] else {}
    )
