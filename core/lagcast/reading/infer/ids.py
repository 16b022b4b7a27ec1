"""Which columns name the location."""

import pyarrow as pa

from lagcast.reading import names
from lagcast.reading.infer.draft import SchemaDraft
from lagcast.reading.infer.panel import ENOUGH, LabelledRows
from lagcast.reading.infer.values import is_flag
from lagcast.reading.names import Names, plain, words
from lagcast.reading.table import Column, piece_rows

MOST_NUMBERED = 100  # columns of numbers that are tried as ids


def find_by_name(draft: SchemaDraft) -> None:
    """A later table may have more id columns than the first had, but not fewer."""
    free = draft.free_names()
    if not draft.location:
        before, found = free.present(draft.known.location_column), names.location_columns(free)
        draft.location = found if set(found) > set(before) else before
    if not (draft.location or draft.names_countries):
        found_ids = (free.find_id(stem) for stem in names.LOCATION_LAST_RESORTS)
        draft.location = [name for name in found_ids if name and _names_series(draft, name)][:1]
    rest = Names([*free.all, *draft.location])
    pair = [name for name in (rest.find(*names.LATITUDE), rest.find(*names.LONGITUDE)) if name]
    draft.coordinates = pair if len(pair) == 2 else []


def find_by_cells(draft: SchemaDraft) -> None:
    """Add the columns that tell apart rows of one time, or series that report side by side."""
    if draft.stated.location_column or (draft.names_countries and not draft.location):
        return
    grid = [] if draft.location else draft.coordinates  # whose cells have no other name
    if grid and not draft.is_first:
        draft.location, grid = grid, []
    measured = draft.measured()
    labels = [
        column
        for column in draft.free(but=measured)
        if column.is_label and not (column.holds_dates or is_flag(draft, column.name))
    ]
    numbered: list[str] = []
    if len(measured) > 1 and (draft.is_first or not draft.ids) and draft.collides(draft.instants):
        tried = (name for name in measured[:MOST_NUMBERED] if not names.is_quantity(name))
        numbered = [name for name in tried if draft.columns[name].is_label]
    if labels or numbered or grid:
        found = _separating(draft, [column.name for column in labels], numbered, grid)
        draft.location = draft.location + (found or _named(draft, labels))


def _separating(
    draft: SchemaDraft, labels: list[str], numbered: list[str], grid: list[str]
) -> list[str]:
    ids, measured = draft.ids, draft.measured()
    columns = [*ids, *grid, *labels, *numbered]
    panel = draft.panel(columns, measured[:1])
    if draft.has_more and labels:
        reader = draft.parser.new_time_reader(draft.time_options)
        parts = (
            draft.panel_of(piece, reader.read_piece(piece).instants, columns, measured[:1])
            for piece in draft.parser.reread()
        )
        panel = LabelledRows.latest(parts, piece_rows(len(columns) + 2))
    one_time = panel.count([], by_time=True) == 1
    recurring = [name for name in labels if one_time or panel.count([name]) < len(panel)]
    # Columns that run throughout are tried before others, and those of words before numbers.
    recurring.sort(
        key=lambda n: (panel.fill([n]) <= 0.5, draft.numbers.is_numbers(draft.columns[n]))
    )
    numbered = [name for name in numbered if not one_time and panel.fill([name]) > 0.5]
    if numbered == measured:
        numbered = numbered[:-1]
    for start in ([], grid) if grid else ([],):
        more = panel.separating([*ids, *start], [*recurring, *numbered])
        if more and panel.is_complete([*ids, *start, *more]):
            return [*start, *(name for name in draft.columns if name in more)]
    if found := panel.staggered(ids, recurring):
        return found
    return grid if grid and (len(panel) < ENOUGH or one_time or panel.fill(grid) > 0.1) else []


def _named(draft: SchemaDraft, labels: list[Column]) -> list[str]:
    """For a table whose rows do not collide: a column that names its one place."""
    if draft.location or draft.stored_series:
        return []
    named = [column for column in labels if _names_place(column)]
    if names.HEADER in draft.time:
        named += [column for column in labels if not draft.numbers.is_numbers(column)]
    return [column.name for column in named[:1]]


def _names_place(column: Column) -> bool:
    """`entity_id`; or `Station name`, with one name throughout."""
    *stem, last = (word.removesuffix("s") for word in words(column.name))
    if stem and last in (*names.ID_WORDS, "number", "name") and stem[-1] in names.PLACE_WORDS:
        return last == "id" or not column.varies()
    return last in names.PLACE_WORDS and "time" not in stem and not column.varies()


def _names_series(draft: SchemaDraft, name: str) -> bool:
    """Numbers under `city` are a location's values, and an `id` in every row numbers the rows."""
    column, time = draft.columns[name], draft.columns[draft.time[-1]]
    if not names.is_id(name):
        return not draft.numbers.is_numbers(column)
    nested = any(pa.types.is_nested(each.value_type) for each in (column, time))
    if plain(name) != "id" or len(column.cells) < 3 or nested:
        return True
    return len(column.distinct()[0]) < len(column.cells) or len(time.distinct()[0]) == 1
