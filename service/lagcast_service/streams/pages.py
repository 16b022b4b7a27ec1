"""Forecasts of a few series as JSON, cut from pages of neighbouring ones.

A table of a hundred series costs little more than one of a single series, and whoever reads one
usually reads the next. Cutting from a page is quicker than the hand-over to a thread.
"""

from collections.abc import Hashable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from lagcast.answers.forecasts import series_table
from lagcast.answers.queries import ForecastQuery
from lagcast.answers.reach import Reach
from lagcast.answers.sites import site_names
from lagcast.answers.view import View
from lagcast.limits import MIB
from lagcast.tables import json_cells, json_rows
from lagcast_core.cache import Section

_PAGE_ROWS = 1920
_MOST_ROWS = 500  # in an answer
_CACHE_BYTES = 128 * MIB
_KINDS_BYTES = 256_000  # of queries that have come before: a few hundred


class _Page:
    """A forecast table without its repeats: each column is by step, by series, or by both."""

    def __init__(self, table: pa.Table, steps: int) -> None:
        self._names = tuple(table.column_names)
        self._columns: list[tuple[str, Any]] = []
        for name, column in zip(self._names, table.columns, strict=True):
            if pa.types.is_floating(column.type) or name == "basis":
                self._columns.append(("both", column.to_numpy().reshape(-1, steps)))
            elif name in ("origin", "time"):
                self._columns.append(("step", json_cells(column.chunk(0)[:steps])))
            else:
                self._columns.append(("series", json_cells(column.chunk(0)[::steps])))
        self.size = 8 * len(table) * (len(self._names) - 5) + 200 * (steps + len(table) // steps)

    def json(self, at: int) -> bytes:
        columns = [
            cells if by == "step" else repeat(cells[at]) if by == "series" else cells[at].tolist()
            for by, cells in self._columns
        ]
        return json_rows(self._names, columns)


class Pages:
    """Those of one view. A series is always on the same page, so its digits never vary."""

    def __init__(self) -> None:
        self._steps: Section[int] = Section(most_bytes=_KINDS_BYTES)
        self._pages: Section[_Page] = Section(most_bytes=_CACHE_BYTES)

    def cut(self, view: View, query: ForecastQuery) -> bytes | None:
        """The answer, if it is a short one whose pages have been made. Never slow."""
        if not _is_simple(view, query):
            return None
        steps = self._steps.get(kind := _kind(query))
        if steps is None or (places := _places(view, query, steps)) is None:
            return None
        pages = [(self._pages.get((kind, number)), at) for number, at in places]
        rows = [page.json(at) for page, at in pages if page]
        return b"[%b]" % b",".join(rows) if len(rows) == len(pages) else None

    def make(self, reach: Reach, query: ForecastQuery) -> bytes | None:
        """As `cut`, after making the missing pages if this kind of query has come before."""
        view, steps, kind = reach.view, len(reach.times), _kind(query)
        if reach.rolled or not _is_simple(view, query):
            return None
        seen = kind in self._steps
        self._steps.put(kind, steps, 500)
        if not seen:  # such as a threshold of one series' own
            return None
        width, count = _width(steps), len(view.live)
        numbers = {number for number, _ in _places(view, query, steps) or ()}
        # Series from all over the stream are not worth their neighbours' forecasts.
        for number in numbers if len(numbers) <= 2 else ():
            if (kind, number) not in self._pages:
                members = np.arange(number * width, min((number + 1) * width, count))
                page = _Page(series_table(reach, members, query), steps)
                self._pages.put((kind, number), page, page.size)
        return self.cut(view, query)


def _is_simple(view: View, query: ForecastQuery) -> bool:
    named = 0 < len(query.location) <= _MOST_ROWS or len(view.live) <= _MOST_ROWS
    return named and not (
        query.where
        or query.in_totals
        or query.joins_steps
        or view.newcomer_inputs
        or site_names(view, query)
    )


def _kind(query: ForecastQuery) -> Hashable:
    steps = query.horizon, query.start, query.first, query.last
    return *steps, query.above, query.below, *query.quantile


def _places(view: View, query: ForecastQuery, steps: int) -> Sequence[tuple[int, int]] | None:
    """Each series' page, and its position there."""
    series, width = view.select(query), _width(steps)
    if len(series) * steps > _MOST_ROWS:
        return None
    return [divmod(one, width) for one in series.tolist()]


def _width(steps: int) -> int:
    return max(1, _PAGE_ROWS // steps)
