"""A remote write request as readings: labels make the location and the metric is the variable."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import msgspec

from lagcast.reading.table import shown
from lagcast.store import Store
from lagcast.store.memos import Memos, MemoValues
from lagcast_service.agents.counters import LastSamples, counter_key, dips, rates
from lagcast_service.agents.metric_types import MetricTypes
from lagcast_service.agents.readings import Readings
from lagcast_service.agents.remote_write import Sample, Write, read_write

TYPES_MEMO = "metric-types-v1"


def read_remote_write(
    body: bytes, store: Store, stream: str
) -> tuple[Readings, Callable[[], None]]:
    """The readings, and what to call once they are stored.

    The metrics' types are stored first, so that concurrent requests agree on them. A request that
    is refused here, or that has nothing usable, stores none.
    """
    write, memos = read_write(body), Memos(store, stream)
    last_samples, found = LastSamples(memos), []

    def with_types(stored: MemoValues) -> MemoValues:
        types = msgspec.json.decode(stored[TYPES_MEMO] or b"{}", type=MetricTypes)
        found.append(converted := _convert(write, types, last_samples))
        usable = len(converted.readings) or converted.newest or not converted.readings.dropped.count
        return {TYPES_MEMO: types.encode()} if usable and types != MetricTypes() else {}

    memos.update([TYPES_MEMO], with_types)
    readings, newest, ends = found[-1]

    def conclude() -> None:
        last_samples.remember(newest)
        if len(ends) and store.head(stream):
            store.mark_ends(stream, ends.batch().observations)

    return readings, conclude


class _Converted(NamedTuple):
    readings: Readings
    newest: dict[int, Sample]  # of each counter
    ends: Readings  # stale markers


def _convert(write: Write, types: MetricTypes, last_samples: LastSamples) -> _Converted:
    """`types` learns from the request."""
    names = dict.fromkeys(name for name, _ in (*write.series, *write.stale))
    types.learn(names, write.types)
    keys = {series: counter_key(*series) for series in write.series if types.variable(series[0])[1]}
    last = last_samples.read(keys.values())
    doubted = (series for series in keys if types.doubts(series[0]))
    if gauges := {s[0] for s in doubted if dips(last.get(keys[s]), sorted(write.series[s]))}:
        types.learn(names, [(name, "gauge") for name in gauges])
    newest: dict[int, Sample] = {}
    readings = Readings(replace(write.dropped))
    for (name, tags), samples in write.series.items():
        variable, is_counter = types.variable(name)
        if is_counter:
            key = keys[name, tags]
            counts = sorted(dict(s for s in samples if math.isfinite(s[1])).items())
            samples = [sample for sample in samples if math.isinf(sample[1])]
            if counts:
                samples += rates(last.get(key), counts)
                newest[key] = counts[-1]
        for milliseconds, value in samples:
            if fault := readings.add(tags, variable, milliseconds * 10**6, value):
                readings.dropped.add(f"metric {shown(name)}: {fault}")
    ends = Readings(readings.dropped)
    for (name, tags), milliseconds in write.stale.items():
        ends.add(tags, types.variable(name)[0], milliseconds * 10**6, 0.0)
    return _Converted(readings, newest, ends)
