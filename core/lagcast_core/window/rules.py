"""What a user may state about a stream. Whatever is None is inferred from the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError
from lagcast_core.observations import Clock
from lagcast_core.window.steps import Step

Kind = Literal["readings", "events"]
Absent = Literal["missing", "zero"]
Aggregate = Literal["mean", "sum", "last", "min", "max"]

EVERY = "*"  # as a location of an input known ahead, or as the variable of a bound
WINDOW_STEPS = 20_000
WINDOW_CELLS = 200_000_000  # 10 bytes each
WINDOW_SERIES = 1_200_000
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
    categories: tuple[str, ...] = ()  # the inputs whose values are codes, which have no mean
    holidays: str | None = None
    max_cells: int = WINDOW_CELLS  # steps x series that the window may hold
    max_series: int = WINDOW_SERIES  # past this, series that have stopped leave the window
    max_horizon: int | None = None  # in steps; a `horizon` that is a duration is cut to it

    @property
    def events(self) -> bool:
        return self.kind == "events"

    @property
    def combine(self) -> Aggregate:
        """How the readings within one step become one value."""
        # Where no row means zero, rows are amounts.
        return self.aggregate or ("sum" if self.stated_absent == "zero" or self.events else "mean")

    @property
    def stated_absent(self) -> Absent | None:
        """What a step without a row means, or None if that has to be inferred."""
        return self.absent or ("zero" if self.events else None)

    def check_clock(self, clock: Clock) -> None:
        """Refuse lengths that make no sense for this kind of time."""
        if self.step and clock == "utc" and self.step.unit == "step":
            raise InputError(
                f"times here are calendar times, so the step {self.step} needs a unit, as in 1h",
                field="step",
            )
        if self.holidays and clock == "steps":
            raise InputError("times here are step numbers, which have no dates", field="holidays")
        for name in ("step", "horizon", "window", "retention") if clock == "steps" else ():
            if length := getattr(self, name):
                length.in_steps(Step(1, "step"), name)

    def window_steps(self, step: Step) -> int:
        return max(2, self.window.in_steps(step, "window")) if self.window else WINDOW_STEPS

    def horizon_steps(self, step: Step) -> int:
        if self.horizon:
            steps = self.horizon.in_steps(step, "horizon")
            return min(steps, self.max_horizon or steps)
        return default_horizon(step)

    def bounds_of(self, variables: Sequence[str]) -> Floats | None:
        """Variables x (lowest, highest), infinite where none is stated; None without any."""
        if not self.bounds:
            return None
        default = self.bounds.get(EVERY, (-np.inf, np.inf))
        return np.array([self.bounds.get(name, default) for name in variables])


def default_horizon(step: Step) -> int:
    if step.unit == "mo":
        return max(4, 12 // step.count)
    if step.unit == "d":
        return 14 if step.count == 1 else 8
    return {"ns": 24, "bd": 10, "step": 12}[step.unit]
