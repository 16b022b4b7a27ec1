"""Turns bytes into observations: one set of checks and messages for every format."""

from lagcast.reading.batch import Attributes, Batch, Labels, Role
from lagcast.reading.formats import Content
from lagcast.reading.memory import Layouts, Remembered, remember
from lagcast.reading.options import ReadOptions
from lagcast.reading.places import read_edges, read_locations
from lagcast.reading.plan import Target
from lagcast.reading.read import read_body, read_examples, read_file, read_time, read_whole

__all__ = [
    "Attributes",
    "Batch",
    "Content",
    "Labels",
    "Layouts",
    "ReadOptions",
    "Remembered",
    "Role",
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
