"""Turns bytes into observations: one set of checks and messages for every format.

A format gives a table's cells piece by piece. `infer` makes a `Schema` from the first piece, and
`apply` reads each piece by it.
"""

from lagcast.reading.batch import Attributes, Batch
from lagcast.reading.formats import Content
from lagcast.reading.memory import Layouts, Remembered, read_body
from lagcast.reading.options import ReadOptions
from lagcast.reading.places import read_edges, read_locations
from lagcast.reading.read import read_examples, read_file, read_time, read_whole
from lagcast.reading.schema import Labels, Role, Schema, Target, remember

__all__ = [
    "Attributes",
    "Batch",
    "Content",
    "Labels",
    "Layouts",
    "ReadOptions",
    "Remembered",
    "Role",
    "Schema",
    "Target",
    "read_body",
    "read_edges",
    "read_examples",
    "read_file",
    "read_locations",
    "read_time",
    "read_whole",
    "remember",
]
