"""Logs, in which each row is an event such as a trip or a sale."""

import numpy as np

from lagcast.reading import names
from lagcast.reading.infer.draft import SchemaDraft
from lagcast.reading.infer.panel import ENOUGH, on_the_hour
from lagcast.reading.infer.values import counts_rows
from lagcast.reading.names import Names, words
from lagcast.reading.options import option
from lagcast.reading.table import Column, flags
from lagcast_core.arrays import Floats
from lagcast_core.window.collisions import ProbablyEvents


def if_events(draft: SchemaDraft) -> str:
    """Advice, unless the stream has rows, and so its kind."""
    advice = f"If each row is an event, such as a trip or a sale, set {option('kind', 'events')}"
    return "" if draft.parser.target.schemas else advice


def ask_about_events(draft: SchemaDraft) -> None:
    """Refuse what looks like a log, unless the stream's kind is known."""
    if draft.parser.target.events is not None or draft.stated.count_rows:
        return
    if _is_log(draft):
        sign = "the rows come at irregular times"
    elif numbered := next(filter(_numbers_events, draft.columns.values()), None):
        sign = f"{numbered.name!r} numbers the rows"
    else:
        return
    cause = f"{sign}, as in a log. {if_events(draft)}; if each is a measurement, set it to readings"
    raise ProbablyEvents(cause, field="kind")


def find_location(draft: SchemaDraft) -> None:
    """The first column that is named for a place or an item, and is filled in every row."""
    if not draft.is_first or draft.stated.location_column:
        return
    # An export of orders has the order's place on its first line only, and its number as `Name`.
    if draft.location and all(_is_usual_id(draft.columns[name]) for name in draft.location):
        return
    for column in draft.free():
        if _names_place_or_item(column) and not column.cells.null_count and _is_usual_id(column):
            draft.codes.update(draft.location)
            draft.location = [column.name]
            return


def find_codes(draft: SchemaDraft) -> None:
    """Set aside the numbers that make no sense added up."""
    if not draft.is_first or draft.only_values or len(draft.sample.rows) < ENOUGH:
        return
    ids = draft.ids
    if not (draft.collides(draft.instants) or draft.panel(ids).is_irregular(ids, 1)):
        return
    measured = draft.measured()
    default = names.default_column(measured, draft.columns)
    draft.codes.update(n for n in measured if n != default and _is_code(n, draft.numbers_of(n)))
    if quantities := [name for name in measured if names.is_quantity(name)]:
        draft.codes.update(name for name in measured if names.is_unit_price(name))
        of_orders = {name for name in measured if _is_of_whole_order(draft, name)}
        if not of_orders.issuperset(quantities):  # they would all go to the order's first item
            draft.codes.update(of_orders)


def _is_log(draft: SchemaDraft) -> bool:
    """Whether rows come at odd times, and are numbered like orders or jump about in value."""
    measured = draft.measured()
    others = draft.free(but=measured)
    numbered = any(words(c.name)[0] in names.EVENT_WORDS and c.varies() for c in others)
    readings = draft.variable or Names(measured).find(*names.READING) or on_the_hour(draft.instants)
    if not measured or (readings and not numbered):
        return False
    panel = draft.panel(draft.ids)
    sold = numbered or any(map(names.is_quantity, measured))
    ids = [] if sold and 2 * panel.count(draft.ids) > len(panel) else draft.ids
    if not panel.is_irregular(ids, ENOUGH if others else 3 * ENOUGH):
        return False
    columns = map(draft.numbers_of, measured[:ENOUGH])
    telling = [v for v in columns if len(np.unique(v[~np.isnan(v)])) > 1 and not counts_rows(v)]
    smooth = sum(panel.is_smooth(ids, values) for values in telling)
    return numbered or 2 * smooth < max(len(telling), 1)


def _numbers_events(column: Column) -> bool:
    """As `Order ID` does, of which each has a few rows. Their times may be plain dates."""
    *stem, last = words(column.name)
    if not (stem and stem[-1] in names.EVENT_WORDS and last in ("id", "no", "nr", "number")):
        return False
    count = len(column.distinct()[0]) if column.is_label else 0
    return count >= ENOUGH and ENOUGH * count >= len(column.cells)


def _names_place_or_item(column: Column) -> bool:
    name = words(column.name)
    if len(name) > 1 and name[-1] in (*names.ID_WORDS, "name", "number", "no"):
        name = name[:-1]
    named = name[-1] in names.PLACE_WORDS | names.LOG_PLACE_WORDS and "time" not in name
    return named and column.is_label and not column.all_match(r".*\d\.\d+")


def _is_usual_id(column: Column) -> bool:
    """Whether most rows have one, and it is not the number of an order."""
    if not column.is_label or (rows := len(column.cells)) < 3 * ENOUGH:
        return True
    numbers_orders = words(column.name) in (("name",), ("id",))
    numbers_orders &= 4 * len(column.distinct()[0]) > rows
    return 5 * column.cells.null_count < rows and not numbers_orders


def _is_of_whole_order(draft: SchemaDraft, name: str) -> bool:
    """Whether it is empty on just those rows that go on at the time of the row above."""
    empty = flags(draft.columns[name].cells.is_null())
    continued = np.append(False, np.diff(draft.instants) == 0)
    return bool(empty.any() and (empty == continued).mean() > 0.95 and continued[empty].all())


def _is_code(name: str, values: Floats) -> bool:
    """Whole numbers that rise from row to row, or whose frequencies have no order."""
    last, values = words(name)[-1], values[~np.isnan(values)]
    amount = names.is_quantity(name) or last in names.AMOUNT_WORDS
    plural = last.endswith("s") and not last.endswith(("ss", "us"))
    if amount or plural or len(values) < ENOUGH or (values % 1).any():
        return False
    kinds = np.unique(values)
    rising = (np.diff(values) >= 0).all() and len(kinds) >= ENOUGH
    # Amounts grow rarer as they grow, and take most of the values on the way.
    thinning = np.mean(values > kinds[-1] - np.ptp(kinds) / 4) < 0.15
    gappy = len(kinds) < ENOUGH or np.median(np.diff(kinds)) > 1
    unordered = kinds[-1] > 24 and (not thinning or (gappy and 10 * len(kinds) < len(values)))
    return bool(rising or unordered or last in names.PLACE_WORDS | names.CATEGORY_WORDS)
