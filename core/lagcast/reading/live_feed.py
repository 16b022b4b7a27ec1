"""A short cut for the commonest request: a small JSON array in the long layout.

It only ever accepts. Anything unusual is left to the general reader, with its messages.
"""

import re
from collections import defaultdict
from itertools import count
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from lagcast.reading.apply import DEFAULT_VARIABLE
from lagcast.reading.batch import Batch
from lagcast.reading.formats.records import PARSED_AT_ONCE
from lagcast.reading.ids import id_fault, lookalikes
from lagcast.reading.names import plain
from lagcast.reading.options import DEFAULTS
from lagcast.reading.renaming import new_names
from lagcast.reading.schema import Schema, Target
from lagcast.reading.times.numeric import COMPACT
from lagcast.reading.times.reader import read_times
from lagcast.reading.times.span import EARLIEST, LATEST
from lagcast_core.arrays import Ints
from lagcast_core.observations import Clock, Observations


class LongRow(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    time: str | int
    location: str
    value: float  # msgspec refuses what is not finite
    variable: str = DEFAULT_VARIABLE


_DECODER = msgspec.json.Decoder(list[LongRow])
FIELDS = frozenset(LongRow.__struct_fields__)
SCHEMA = Schema(time_column=["time"], location_column=["location"])
_UTC = pa.timestamp("ns", "UTC")


def read_live_feed(body: bytes, target: Target) -> Batch | None:
    if len(body) > PARSED_AT_ONCE or not all(map(_is_usual, target.schemas)):
        return None
    try:
        rows = _DECODER.decode(body)
        locations, location = _coded([row.location for row in rows])
        variables, variable = _coded([row.variable for row in rows])
        ids = locations + variables
        if not rows or any(map(id_fault, ids)) or lookalikes(ids):
            return None
        if not {*target.labels, *new_names(DEFAULTS, target)}.isdisjoint(ids):
            return None
        clock, time, zone = _times([row.time for row in rows], target.timezone)
    except (ValueError, TypeError, OverflowError, msgspec.DecodeError):
        return None
    value = np.fromiter([row.value for row in rows], np.float64, len(rows))
    rows_read = Observations(clock, time, location, variable, value, locations, variables)
    return Batch(rows_read, zone=zone, schema=SCHEMA)


def _is_usual(known: Schema) -> bool:
    """Whether it does not apply to such rows, or would read them as they are read here."""
    if not FIELDS.issuperset(map(plain, known.key_columns)):
        return True
    left_out = FIELDS.intersection(map(plain, known.unused + known.ignore_column))
    return not (left_out or known.time_format or known.count_rows or known.missing)


def _times(cells: list[Any], timezone: str) -> tuple[Clock, Ints, str | None]:
    text = isinstance(cells[0], str)
    if re.fullmatch(COMPACT, str(cells[0])):
        raise ValueError("it may be a date")
    column = pa.array(cells, pa.string() if text else pa.int64())
    if text and "".join(cells).count("Z") == len(cells):
        instants = np.frombuffer(column.cast(_UTC).buffers()[1], np.int64, len(cells))
        if EARLIEST <= instants.min() and instants.max() <= LATEST:
            return "utc", instants, None
    times, zone = read_times(column, timezone)
    if times.shift is not None:
        raise ValueError("the clocks change")
    return times.clock, times.instants, zone


def _coded(ids: list[str]) -> tuple[tuple[str, ...], Ints]:
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    coded = np.fromiter(map(codes.__getitem__, ids), np.int32, len(ids))
    return tuple(codes), coded
