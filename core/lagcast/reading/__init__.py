"""Turns bytes into observations: one set of checks and messages for every format.

A format gives a table's cells piece by piece. `infer` makes a `Schema` from the first piece, and
`apply` reads each piece by it.
"""

from lagcast.reading.batch import Attributes, Batch
from lagcast.reading.formats import Content
from lagcast.reading.options import ReadOptions
from lagcast.reading.places import Details, read_details, read_edges, read_locations
from lagcast.reading.read import glance_at, read_file, read_time, read_whole
from lagcast.reading.schema import Labels, Role, Schema, Target, remember

__all__ = [
    "Attributes",
    "Batch",
    "Content",
    "Details",
    "Labels",
    "ReadOptions",
    "Role",
    "Schema",
    "Target",
    "glance_at",
    "read_details",
    "read_edges",
    "read_file",
    "read_locations",
    "read_time",
    "read_whole",
    "remember",
]
