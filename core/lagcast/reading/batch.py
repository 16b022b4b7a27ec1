"""What reading gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lagcast.reading.memory import Remembered
from lagcast_core.observations import Observations

Attributes = dict[str, dict[str, str | float]]  # location -> attribute -> value
Labels = Mapping[str, tuple[str, ...]]  # input that is text -> the label of each code
Role = Literal["time", "location", "variable", "value", "known_ahead", "coordinate", "unused"]


@dataclass(frozen=True)
class Batch:
    """Observations, and what else their table told.

    `zone` is how the times were written: an IANA name or an offset such as `+05:30`, and None
    for UTC or no offset. In a file's batches, all but `observations` and `attributes` describe
    the whole file so far.
    """

    observations: Observations
    unused_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    attributes: Attributes = field(default_factory=dict)
    zone: str | None = None
    layout: Remembered | None = None
    roles: dict[str, Role] = field(default_factory=dict)  # by column
    labels: Labels = field(default_factory=dict)  # the stream's, and after them the new ones
