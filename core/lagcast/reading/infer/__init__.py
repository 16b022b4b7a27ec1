"""Inferring a table's schema from its first rows.

Stated options come first, then the stream's schema for such tables, then the columns' names, and
last their cells. What would be misread is refused.
"""

from lagcast.reading.infer import checks, ids, logs, time, values
from lagcast.reading.infer.draft import SchemaDraft
from lagcast.reading.infer.values import with_new_columns
from lagcast.reading.options import ReadOptions
from lagcast.reading.parser import Parser
from lagcast.reading.schema import Schema
from lagcast.reading.table import Piece

__all__ = ["infer", "with_new_columns"]


def infer(sample: Piece, has_more: bool, options: ReadOptions, parser: Parser) -> Schema:
    """`has_more` says whether the table goes on after the sample."""
    draft = SchemaDraft(sample, has_more, options, parser)
    time.find_by_name(draft)
    values.find_by_name(draft)
    ids.find_by_name(draft)
    time.find_other_parts(draft)
    time.find_format(draft)
    values.find_codes(draft)
    if draft.events:
        logs.find_location(draft)
        logs.find_codes(draft)
    else:
        ids.find_by_cells(draft)
        values.find_attributes(draft)
    values.find_what_columns_are(draft)
    checks.refuse_misreading(draft)
    logs.ask_about_events(draft)
    return draft.schema()
