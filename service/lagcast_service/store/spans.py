"""The first and last time of every compacted series.

They are kept as a table of observations: all the first rows, then all the last. A row outside its
series' span replaces nothing, which spares a look into the segments for almost every write.
"""

from dataclasses import replace

import numpy as np

from lagcast_core.arrays import Bools
from lagcast_core.observations import Observations
from lagcast_service.store.parts import Selection, series_marks


def spans_of(rows: Observations) -> Observations:
    series = rows.series
    order = np.argsort(series)
    starts = np.flatnonzero(np.diff(series[order], prepend=-1))
    time = rows.time[order]
    ends = np.concatenate([np.minimum.reduceat(time, starts), np.maximum.reduceat(time, starts)])
    return replace(rows.take(np.tile(order[starts], 2)), time=ends, value=np.zeros(len(ends)))


def spans_without(spans: Observations, deleted: Selection) -> Observations:
    gone = deleted.matches(spans).reshape(2, -1).all(axis=0)
    return spans.take(np.tile(~gone, 2))


class SpanIndex:
    def __init__(self, spans: Observations) -> None:
        marks = series_marks(spans)[: len(spans) // 2]
        order = np.argsort(marks)
        self._series = marks[order]
        self._first, self._last = spans.time.reshape(2, -1)[:, order]

    def covers(self, rows: Observations) -> Bools:
        marks = series_marks(rows)
        at = np.searchsorted(self._series, marks).clip(max=len(self._series) - 1)
        within = (self._first[at] <= rows.time) & (rows.time <= self._last[at])
        covered: Bools = within & (self._series[at] == marks)
        return covered
