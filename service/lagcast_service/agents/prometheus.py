"""A remote write request as readings: labels make the location and the metric is the variable."""

import math
from collections.abc import Callable
from dataclasses import replace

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
    """The readings, and what to call once they are stored."""
    write, memos = read_write(body), Memos(store, stream)
    types = _metric_types(write, memos)
    keys = {series: counter_key(*series) for series in write.series if types.variable(series[0])[1]}
    last_samples = LastSamples(memos)
    last = last_samples.read(keys.values())
    doubted = (series for series in keys if types.doubts(series[0]))
    if gauges := {s[0] for s in doubted if dips(last.get(keys[s]), sorted(write.series[s]))}:
        types = _metric_types(replace(write, types=[(name, "gauge") for name in gauges]), memos)
    newest: dict[int, Sample] = {}
    readings = Readings(write.dropped)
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
    ends = Readings(write.dropped)
    for (name, tags), milliseconds in write.stale.items():
        ends.add(tags, types.variable(name)[0], milliseconds * 10**6, 0.0)

    def conclude() -> None:
        last_samples.remember(newest)
        if len(markers := ends.batch().observations):
            store.mark_ends(stream, markers)

    return readings, conclude


def _metric_types(write: Write, memos: Memos) -> MetricTypes:
    names = dict.fromkeys(name for name, _ in (*write.series, *write.stale))
    types = MetricTypes()

    def learned(stored: MemoValues) -> MemoValues:
        nonlocal types
        types = msgspec.json.decode(stored[TYPES_MEMO] or b"{}", type=MetricTypes)
        types.learn(names, write.types)
        return {TYPES_MEMO: types.encode()} if names or write.types else {}

    memos.update([TYPES_MEMO], learned)
    return types
