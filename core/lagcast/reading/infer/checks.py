"""Refusing a table that the draft would misread, and noting the guesses that a user should see."""

import numpy as np

from lagcast.reading import names
from lagcast.reading.infer.draft import SchemaDraft
from lagcast.reading.infer.logs import if_events
from lagcast.reading.options import option
from lagcast.reading.table import Column, as_text, listed
from lagcast_core.arrays import Bools
from lagcast_core.errors import InputError
from lagcast_core.window.collisions import ProbablyEvents


def refuse_misreading(draft: SchemaDraft) -> None:
    unused = draft.unused()
    _check_time(draft, unused)
    if not draft.events:
        _check_values(draft, unused)
        _check_constants(draft, unused)
        _check_collisions(draft, [*unused, *(draft.columns[name] for name in draft.validity)])


def _check_time(draft: SchemaDraft, unused: list[Column]) -> None:
    time, others = draft.columns[draft.time[0]], [n for n in draft.time if n != names.HEADER]
    if names.HEADER in draft.time and draft.is_first and others:
        fix = option("time_column", listed(others))
        draft.parser.note(f"The column names were read as times. If they are not, set {fix}.")
    if draft.stated.time_column:
        return
    twin = draft.columns.get(f"{time.name} (2)")
    if twin and not twin.cells.equals(time.cells):
        raise InputError(
            "it stands twice, with different times, as if two tables were side by side. Read "
            f"each with its {option('time_column')} and {option('value_column')}; the second "
            f"is {twin.name!r}",
            field=time.name,
        )
    if names.plain(time.name) not in names.TIME and any(c.holds_dates for c in unused):
        draft.parser.note(f"The time is {time.name!r}; {option('time_column')} changes that.")


def _check_values(draft: SchemaDraft, unused: list[Column]) -> None:
    if draft.measured() or draft.inputs or draft.stated.count_rows:
        return
    _ = draft.instants  # a fault in the times comes first
    words = [
        c for c in unused if names.may_hold_values(c.name, False) and c.name not in draft.codes
    ]
    if len(unused) == len(words) == 1 and words[0].name not in draft.unused_before:
        index = words[0].first_filled()
        cause = f"{words[0].show(index)} is not a number, and no other column holds values"
        raise words[0].error(index, _sentences(cause, if_events(draft)))
    others = f" among {listed([column.name for column in unused])}" if unused else ""
    numbers = [c.name for c in unused if draft.numbers.is_numbers(c)]
    fix = f"If a column holds the values, set {option('value_column')}" if numbers else ""
    cause = _sentences(f"no column of quantities was found{others}", if_events(draft), fix)
    raise ProbablyEvents(cause, field="value")


def _check_constants(draft: SchemaDraft, unused: list[Column]) -> None:
    """Refuse another branch's file, which would replace the rows of the first branch."""
    known = draft.known

    def is_as_before(name: str) -> Bools:
        cells, codes = draft.columns[name].distinct()
        return np.isin([*map(as_text, cells.to_pylist())], ["", known.constants[name]])[codes]

    for name in (c.name for c in unused if c.name in known.constants and c.is_label):
        same = [is_as_before(key) for key in draft.ids if key in known.constants]
        within = (known.span[0] <= draft.instants) & (draft.instants <= known.span[1])
        if np.all([~is_as_before(name), within, *same], axis=0).any():
            cause = f"these rows could replace the stream's rows of {known.constants[name]!r}"
            raise _would_replace(draft, cause, [name])


def _check_collisions(draft: SchemaDraft, unused: list[Column]) -> None:
    """Refuse rows that differ only in unused columns, and so would replace each other."""
    ids, texts = draft.ids, [column.name for column in unused if column.is_text]
    if not texts or len(draft.sample.rows) == 1:
        return
    panel = draft.panel([*ids, *texts])
    if 4 * (distinct := panel.count(ids, by_time=True)) <= 3 * len(panel):
        more = panel.separating(ids, sorted(texts, key=lambda name: panel.count([name])))
        if panel.count([*ids, *more], by_time=True) >= 1.3 * distinct:
            raise _would_replace(draft, "many rows differ only in unused columns", more)


def _would_replace(draft: SchemaDraft, cause: str, more: list[str]) -> InputError:
    location = option("location_column", listed([*draft.location, *more]))
    ignore = option("ignore_column", listed(more))
    if draft.parser.target.events is None:
        ignore += f" and {option('kind', 'readings')}"
    fix = f"To keep them apart, set {location}; to keep the last, set {ignore}"
    return ProbablyEvents(_sentences(cause, if_events(draft), fix), field=more[0])


def _sentences(*parts: str) -> str:
    return ". ".join(filter(None, parts))
