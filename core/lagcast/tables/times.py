"""Times as the user writes them: step numbers, or ISO 8601 with the stream's offset."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from lagcast_core.arrays import Ints
from lagcast_core.observations import Clock
from lagcast_core.window.grid import Grid
from lagcast_core.window.steps import MINUTE, SECOND
from lagcast_core.window.zones import offsets

_PRECISIONS: dict[Literal["s", "ms", "us", "ns"], int] = {
    "s": SECOND,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}


def time_column(times: Ints, clock: Clock, timezone: str) -> pa.Array:
    """Integers or zoned timestamps, which the text encodings spell out."""
    return pa.array(times, pa.int64() if clock == "steps" else pa.timestamp("ns", timezone))


def real_times(seconds: Sequence[float], timezone: str) -> pa.Array:
    """When things were done, from the seconds since 1970."""
    return time_column(np.array(seconds, np.int64) * SECOND, "utc", timezone)


def step_column(grid: Grid, steps: Ints) -> pa.Array:
    return time_column(grid.times(steps), grid.clock, grid.timezone)


def spell_time(time: int, clock: Clock, timezone: str) -> str | int:
    return int(time) if clock == "steps" else spell_times(np.array([time]), timezone)[0]


def spell_times(times: Ints, timezone: str) -> list[str]:
    """ISO 8601, all with as many decimals as the most precise one needs."""
    unit = next(unit for unit, size in _PRECISIONS.items() if not (times % size).any())
    minutes = offsets(timezone, times) // MINUTE
    wall = np.datetime_as_string((times + minutes * MINUTE).astype("datetime64[ns]"), unit)
    suffixes = {
        offset: "Z" if timezone == "UTC" else _spell_offset(offset)
        for offset in set(minutes.tolist())
    }
    pairs = zip(wall.tolist(), minutes.tolist(), strict=True)
    return [text + suffixes[offset] for text, offset in pairs]


def _spell_offset(minutes: int) -> str:
    return "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))
