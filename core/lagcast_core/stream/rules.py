"""What a user may state about a stream. Whatever is None is inferred from the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lagcast_core.stream.steps import Step

Kind = Literal["readings", "events"]
Absent = Literal["missing", "zero"]
Aggregate = Literal["mean", "sum", "last", "min", "max"]

EVERY = "*"  # as a location of an input known ahead, or as the variable of a bound
WINDOW_STEPS = 20_000
WINDOW_CELLS = 2**27  # 10 bytes each
MIN_WINDOW_STEPS = 16


@dataclass(frozen=True)
class Rules:
    step: Step | None = None
    timezone: str = "UTC"
    horizon: Step | None = None
    window: Step | None = None
    retention: Step | None = None
    kind: Kind = "readings"
    absent: Absent | None = None
    aggregate: Aggregate | None = None
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    known_ahead: tuple[str, ...] = ()
    max_cells: int = WINDOW_CELLS  # steps x locations x variables that the window may hold

    @property
    def events(self) -> bool:
        return self.kind == "events"

    @property
    def combine(self) -> Aggregate:
        """How the readings within one step become one value."""
        return self.aggregate or ("sum" if self.events else "mean")
