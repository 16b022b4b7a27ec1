"""The first and last time of every compacted series.

They are kept as a table of observations: all the first rows, then all the last. A row outside its
series' span replaces nothing, which spares a look into the segments for almost every write.
"""

from dataclasses import replace

import numpy as np

from lagcast.store.parts import Selection, distinct, series_hashes
from lagcast_core.arrays import Bools, Ints
from lagcast_core.observations import Observations
from lagcast_core.window.rolling import NEVER


def spans_of(rows: Observations) -> Observations:
    series, size = rows.series, len(rows.locations) * len(rows.variables)
    numbers = np.arange(size) if size <= 2 * len(rows) else distinct(series)
    series = series if len(numbers) == size else numbers.searchsorted(series)
    first, last = np.full(len(numbers), NEVER), np.full(len(numbers), ~NEVER)
    np.minimum.at(first, series, rows.time)
    np.maximum.at(last, series, rows.time)
    present = first <= last
    codes = np.divmod(np.tile(numbers[present], 2), len(rows.variables))
    location, variable = np.array(codes, np.int32)
    ends = np.append(first[present], last[present])
    return replace(rows, time=ends, location=location, variable=variable, value=np.zeros(len(ends)))


def spans_without(spans: Observations, deleted: Selection) -> Observations:
    gone = deleted.matches(spans).reshape(2, -1).all(axis=0)
    return spans.take(np.tile(~gone, 2)).trimmed()


def series_lost(before: Observations, after: Observations) -> list[tuple[str, str]]:
    """The location and variable of each series that only the first spans have."""
    if len(after) == len(before):
        return []
    first = before.take(slice(len(before) // 2))
    lost = first.take(~np.isin(series_hashes(first), series_hashes(after)))
    codes = zip(lost.location.tolist(), lost.variable.tolist(), strict=True)
    return [(lost.locations[location], lost.variables[variable]) for location, variable in codes]


class SpanIndex:
    def __init__(self, spans: Observations) -> None:
        self._spans = spans
        self._sorted: tuple[Ints, Ints] | None = None  # once a row is late enough to need it

    def covers(self, rows: Observations) -> Bools:
        if self._sorted is None:
            hashes = series_hashes(self._spans)[: len(self._spans) // 2]
            order = np.argsort(hashes)
            self._sorted = hashes[order], self._spans.time.reshape(2, -1)[:, order]
        (series, (first, last)), hashes = self._sorted, series_hashes(rows)
        at = np.searchsorted(series, hashes).clip(max=len(series) - 1)
        covered: Bools = (first[at] <= rows.time) & (rows.time <= last[at]) & (series[at] == hashes)
        return covered
