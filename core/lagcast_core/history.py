"""What a model may see at one origin. The window makes it; the forecaster reads it."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from lagcast_core.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Timeline(Protocol):
    """Where a grid's steps fall in the calendar."""

    def cycles(self) -> dict[str, float]:
        """Lengths in steps of "day", "week" and "year", for those of at least two steps."""
        ...

    def position(self, steps: Ints) -> Floats:
        """Local wall-clock time of each step, in steps: `position / cycle % 1` is its phase."""
        ...


class StepCount:
    """The timeline of integer time, which has no calendar."""

    def cycles(self) -> dict[str, float]:
        return {}

    def position(self, steps: Ints) -> Floats:
        return steps.astype(np.float64)


@dataclass(frozen=True)
class History:
    """T steps of P locations and M variables; the last row is the origin.

    Series are numbered `location * M + variable`. NaN means not observed.
    """

    values: Floats  # T x P x M
    steps: Ints  # T rising grid indices; consecutive, except that a long outage is cut short
    locations: tuple[str, ...]
    variables: tuple[str, ...]  # those to forecast, so without the ones known ahead
    timeline: Timeline = field(default_factory=StepCount)
    early: Floats | None = None  # F x P x M, already reported for the F steps after the origin
    inputs: Floats | None = None  # (T + steps after the origin) x (P or 1) x A, known ahead
    input_names: tuple[str, ...] = ()
    bounds: Floats | None = None  # M x 2, infinite where none is stated
    coordinates: Floats | None = None  # P x 2, latitude and longitude, NaN where unknown
    edges: "csr_array | None" = None  # P x P, weight[source, target]

    @classmethod
    def from_array(cls, values: Floats) -> "History":
        """A T x P x M array on integer time, with positions as ids."""
        steps, locations, variables = values.shape
        return cls(
            values,
            np.arange(steps),
            tuple(map(str, range(locations))),
            tuple(map(str, range(variables))),
        )

    def until(self, row: int) -> "History":
        """The history as it was with `row` as the origin. Inputs known ahead stay known."""
        return replace(self, values=self.values[: row + 1], steps=self.steps[: row + 1], early=None)
