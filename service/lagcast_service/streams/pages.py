"""Forecasts of single series, cut from pages of neighbouring ones.

Thirty series cost about twice as much as one, and whoever reads one usually reads the next.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from threading import Lock

import msgspec
import numpy as np
import pyarrow as pa
from cachetools import LRUCache

from lagcast.limits import MIB
from lagcast.serialising import to_json
from lagcast.tables import Format, encode
from lagcast_core.arrays import Ints

_PAGE_ROWS = 768
_CACHE_BYTES = 32 * MIB


@dataclass(frozen=True)
class _Page:
    series: Ints
    table: pa.Table
    json_rows: list[msgspec.Raw]
    size: int


class Pages:
    """Those of one outlook. A series is always on the same page, so its digits never vary."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, Lock()
        self.cache: LRUCache[Hashable, _Page] = LRUCache(_CACHE_BYTES, lambda page: page.size)

    def encoded(
        self,
        series: int,
        horizon: int,
        options: Hashable,
        build: Callable[[Ints], pa.Table],
        format: Format,
    ) -> bytes:
        """One series' rows of what `build` gives. `options` are whatever else it depends on."""
        width = max(1, _PAGE_ROWS // horizon)
        first = series - series % width
        with self._lock:
            page = self.cache.get(key := (first, horizon, options))
        if page is None:
            members = np.arange(first, min(first + width, self._count))
            table = build(members)
            text = encode(table, "json")
            rows = msgspec.json.decode(text, type=list[msgspec.Raw])
            with self._lock:
                page = self.cache[key] = _Page(members, table, rows, 2 * len(text))
        count = len(page.json_rows) // len(page.series)
        start = count * int(page.series.searchsorted(series))
        if format == "json":
            return to_json(page.json_rows[start : start + count])
        return encode(page.table.slice(start, count), format)
