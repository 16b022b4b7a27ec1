"""What a model may see at one origin. The window makes it; the forecaster reads it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.observations import positions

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

    def days(self, steps: Ints) -> Floats | None:
        """The same in days since 1970, or None if there is no calendar."""
        ...


class StepCount:
    """The timeline of integer time, which has no calendar."""

    def cycles(self) -> dict[str, float]:
        return {}

    def position(self, steps: Ints) -> Floats:
        return steps.astype(np.float64)

    def days(self, steps: Ints) -> Floats | None:
        return None


class Ids(NamedTuple):
    """Some series, sorted by location and then variable, as codes among sorted ids."""

    locations: tuple[str, ...]
    variables: tuple[str, ...]
    location: Ints
    variable: Ints

    def find(self, location: Ints, variable: Ints) -> Ints:
        """The series of those codes, or -1."""
        keys = self.location.astype(np.int64) * len(self.variables) + self.variable
        wanted = np.asarray(location, np.int64) * len(self.variables) + variable
        at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where((keys[at] == wanted) & (location >= 0) & (variable >= 0), at, -1)

    def among(self, others: "Ids") -> Ints:
        """Each series' number among the others, or -1."""
        return others.find(
            positions(self.locations, others.locations)[self.location],
            positions(self.variables, others.variables)[self.variable],
        )


@dataclass(frozen=True)
class History:
    """T steps of the S series that exist, at P locations and of M variables.

    The last row is the origin, and NaN means not observed.
    """

    values: Floats  # T x S
    steps: Ints  # T rising grid indices; consecutive, except that a long outage is cut short
    ids: Ids  # of what is forecast, so without the variables known ahead
    timeline: Timeline = field(default_factory=StepCount)
    early: Floats | None = None  # F x S, already reported for the F steps after the origin
    ended: Bools | None = None  # S: over or between uploads, so that silence is no fault
    inputs: Floats | None = None  # (T + steps after the origin) x (P or 1) x A, known ahead
    input_names: tuple[str, ...] = ()
    # For an input that is text, its labels: the value k stands for label k.
    input_labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    holidays: tuple[str | None, ...] = ()  # the region of each location, or one for all
    bounds: Floats | None = None  # M x 2, infinite where none is stated
    coordinates: Floats | None = None  # P x 2, latitude and longitude, NaN where unknown
    edges: "csr_array | None" = None  # P x P, weight[source, target]
    # For each attribute that some locations share, each location's group, or -1 for none.
    groups: Mapping[str, Ints] = field(default_factory=dict)
    unexcluded: Floats | None = None  # T x S, if exclusions have made gaps in `values`

    @classmethod
    def from_array(cls, values: Floats) -> "History":
        """A T x P x M array on integer time, with positions as ids."""
        steps, locations, variables = values.shape
        names = (tuple(map(str, range(count))) for count in (locations, variables))
        ids = Ids(next(names), next(names), *np.divmod(np.arange(values[0].size), variables))
        return cls(values.reshape(steps, -1), np.arange(steps), ids)

    @property
    def locations(self) -> tuple[str, ...]:
        return self.ids.locations

    @property
    def variables(self) -> tuple[str, ...]:
        return self.ids.variables

    @property
    def readings(self) -> "History":
        """With what was excluded. That is for answers about the past, and not for a model."""
        if self.unexcluded is None:
            return self
        return replace(self, values=self.unexcluded[: len(self.steps)], unexcluded=None)

    def until(self, row: int) -> "History":
        """The history as it was with `row` as the origin. Inputs known ahead stay known."""
        return replace(self, values=self.values[: row + 1], steps=self.steps[: row + 1], early=None)

    def at(self, steps: Ints, series: Ints) -> Floats:
        """Each series' value at its grid step; NaN where the history has none."""
        rows = np.searchsorted(self.steps, steps).clip(max=len(self.steps) - 1)
        return np.where(self.steps[rows] == steps, self.values[rows, series], np.nan)

    def steps_of(self, rows: Ints) -> Ints:
        """Rows past the origin are the steps that follow it."""
        last = len(self.steps) - 1
        steps: Ints = self.steps[rows.clip(0, last)] + (rows - rows.clip(0, last))
        return steps
