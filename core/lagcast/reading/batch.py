"""What reading gives back."""

from dataclasses import dataclass, field

from lagcast.reading.schema import Labels, Role, Schema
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
    notes: tuple[str, ...] = ()
    attributes: Attributes = field(default_factory=dict)
    zone: str | None = None
    schema: Schema | None = None
    roles: dict[str, Role] = field(default_factory=dict)  # by column, as the table names it
    renamed: dict[str, str] = field(default_factory=dict)  # column -> the stream's name for it
    labels: Labels = field(default_factory=dict)  # the stream's, and after them the new ones
    date_order_assumed: bool = False  # the dates fit several, so the stream's usual one was taken

    @property
    def unused_columns(self) -> tuple[str, ...]:
        return tuple(name for name, role in self.roles.items() if role == "unused")
