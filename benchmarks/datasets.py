"""Reads a data set as the server would."""

from lagcast.reading import ReadOptions, read_locations
from lagcast.settings import Settings
from lagcast.stream import MemoryStream
from lagcast_core.window.places import Places


def read_dataset(folder, name, **settings):
    """`NAME.parquet`, with `NAME.locations.csv` if it exists."""
    coordinates = folder / f"{name}.locations.csv"
    places = Places(read_locations(coordinates)) if coordinates.exists() else Places()
    return MemoryStream.read(
        folder / f"{name}.parquet", ReadOptions(), Settings.checked(settings), places
    )


def read_history(folder, name, **settings):
    """Its history and its horizon."""
    dataset = read_dataset(folder, name, **settings)
    window = dataset.window()
    return window.history(dataset.all_places()), window.horizon
