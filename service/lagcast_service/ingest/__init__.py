"""Turns bytes into observations: one set of checks and messages for every format."""

from lagcast_service.ingest.batch import Attributes, Batch
from lagcast_service.ingest.options import ReadOptions
from lagcast_service.ingest.places import read_edges, read_locations
from lagcast_service.ingest.read import read_arrow, read_body, read_file, read_time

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
