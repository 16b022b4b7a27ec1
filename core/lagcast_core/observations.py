"""The one table that every input becomes."""

from dataclasses import dataclass
from typing import Literal

from lagcast_core.arrays import Floats, Ints

# "steps": times are step numbers. "utc": times are nanoseconds since 1970-01-01T00:00Z.
Clock = Literal["steps", "utc"]


@dataclass(frozen=True)
class Observations:
    """Readings in the order they were sent, as columns of equal length.

    `time` is int64 and `value` is finite float64. `location` and `variable` are int32 positions in
    `locations` and `variables`, which hold each id once.
    """

    clock: Clock
    time: Ints
    location: Ints
    variable: Ints
    value: Floats
    locations: tuple[str, ...]
    variables: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.time)
