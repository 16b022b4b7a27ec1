"""Turns bytes into observations: one set of checks and messages for every format."""

from lagcast.reading.batch import Attributes, Batch
from lagcast.reading.options import ReadOptions
from lagcast.reading.places import read_edges, read_locations
from lagcast.reading.read import read_arrow, read_body, read_file, read_time

__all__ = [
    "Attributes",
    "Batch",
    "ReadOptions",
    "read_arrow",
    "read_body",
    "read_edges",
    "read_file",
    "read_locations",
    "read_time",
]
