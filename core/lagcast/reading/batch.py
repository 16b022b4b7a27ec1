"""What reading gives back."""

from dataclasses import dataclass, field

from lagcast_core.observations import Observations

Attributes = dict[str, dict[str, str | float]]  # location -> attribute -> value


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
