"""Reads a data set as the server would."""

from lagcast_core.stream.places import Places
from lagcast_service.ingest import ReadOptions, read_locations
from lagcast_service.local.dataset import Dataset
from lagcast_service.settings import Settings


def read_history(folder, name):
    """The history of `NAME.parquet`, with `NAME.locations.csv` if it exists, and its horizon."""
    coordinates = folder / f"{name}.locations.csv"
    places = Places(read_locations(coordinates)) if coordinates.exists() else Places()
    window = Dataset.read(folder / f"{name}.parquet", ReadOptions(), Settings(), places).window()
    return window.history(places), window.horizon
