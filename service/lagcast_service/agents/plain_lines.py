"""A short cut for long bodies of line protocol that hold only numbers, and need no escapes.

It only ever accepts. Anything else is left to the general reader, with its messages.
"""

from contextlib import suppress
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache, cached

from lagcast.limits import MAX_AGENT_VALUES, MAX_ID_LENGTH
from lagcast.reading.batch import Batch
from lagcast.reading.times.span import EARLIEST, LATEST
from lagcast_core.observations import Observations
from lagcast_service.agents.line_protocol import Precision, Tagging, time_of
from lagcast_service.agents.readings import Readings

_LEAST_LINES = 100
_REMEMBERED_TAGS = 300_000  # at about 500 bytes each
_WORD = r'[^\x00-\x20,=\\"#]+'
_FIELD = rf"{_WORD}=-?\d+(\.\d+)?([eE][-+]?\d+)?[iu]?"
_LINE = rf"^{_WORD}(,{_WORD}={_WORD})* {_FIELD}(,{_FIELD})* \d{{1,19}}$"


def read_plain_lines(text: bytes, precision: Precision) -> Batch | None:
    if _LEAST_LINES <= text.count(b"\n") < MAX_AGENT_VALUES:
        with suppress(ValueError, OverflowError):
            return _read(text.removesuffix(b"\n"), precision)
    return None


def _read(text: bytes, precision: Precision) -> Batch | None:
    lines = pc.split_pattern(pa.array([text]).cast(pa.string()), "\n").values
    if pc.match_substring_regex(lines, _LINE).false_count:
        return None
    series, fields, stamps = _split(lines, " ", 3)
    fields = pc.split_pattern(fields, ",")
    if len(fields.values) > MAX_AGENT_VALUES:
        return None
    line = pc.list_parent_indices(fields).to_numpy()
    keys, numbers = _split(fields.values, "=", 2)
    value = pc.ascii_rtrim(numbers, "iu").cast(pa.float64()).to_numpy()
    stamps = stamps.cast(pa.int64()).dictionary_encode()
    times = np.array([time_of(s, precision) for s in stamps.dictionary.to_pylist()], np.int64)
    measurements, tags = _split(pc.binary_join_element_wise(series, "", ","), ",", 2)
    variables = pc.binary_join_element_wise(measurements.take(line), keys, ".").dictionary_encode()
    names, variable = tuple(variables.dictionary.to_pylist()), variables.indices.to_numpy()
    if (
        not (np.isfinite(value).all() and EARLIEST <= times.min() <= times.max() <= LATEST)
        or max(map(len, names)) > MAX_ID_LENGTH
        or not np.diff(np.sort(line * len(names) + variable)).all()  # a field twice in a line
    ):
        return None
    tags = tags.dictionary_encode()
    listed = pc.binary_join(
        pa.ListArray.from_arrays([0, len(tags.dictionary)], tags.dictionary), " "
    )
    tagged = _locations(listed[0].as_buffer().to_pybytes())
    time = times[stamps.indices.to_numpy()[line]]
    location = tagged.observations.location[tags.indices.to_numpy()[line]]
    rows = Observations(
        "utc", time, location, variable, value, tagged.observations.locations, names
    )
    return Batch(rows.trimmed(), attributes=tagged.attributes)


def _split(texts: pa.Array, separator: str, count: int) -> list[pa.Array]:
    parts = pc.split_pattern(texts, separator, max_splits=count - 1).values
    return [parts.take(np.arange(at, len(parts), count)) for at in range(count)]


@cached(LRUCache(_REMEMBERED_TAGS, lambda batch: len(batch.observations)), lock=Lock())
def _locations(listed: bytes) -> Batch:
    """A row for each set of tags. An agent sends the same ones again and again."""
    readings, tagging = Readings(), Tagging()
    for text in listed.split(b" "):
        if fault := readings.add(tagging[b"," + text], "value", 0, 0.0):
            raise ValueError(fault)
    return readings.batch()
