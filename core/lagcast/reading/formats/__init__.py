"""File formats. Each gives a table's cells piece by piece and leaves their meaning open."""

from lagcast.reading.formats.detect import Content, open_table

__all__ = ["Content", "open_table"]
