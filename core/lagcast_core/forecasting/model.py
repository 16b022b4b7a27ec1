"""A fitted model of a stream, with the names of its series."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting import archive, plain_var, report
from lagcast_core.forecasting.baseline.scaling import Traits
from lagcast_core.forecasting.coefficients import coefficient_table
from lagcast_core.forecasting.plain_var import PlainVar
from lagcast_core.forecasting.three_terms import parameters as three_terms
from lagcast_core.forecasting.three_terms.parameters import ThreeTerms

FORMAT = 1


@dataclass(frozen=True)
class Extent:
    """How much a fit saw."""

    origin_step: int
    rows: int
    readings: int


@dataclass(frozen=True)
class Model:
    locations: tuple[str, ...]
    variables: tuple[str, ...]
    horizon: int
    traits: Traits
    parameters: ThreeTerms | PlainVar
    seen: Extent
    chosen_on: Extent  # the last cold fit, which chose the cycles, ranks and penalties
    places: tuple[int, int]  # checksums of the coordinates and of the edges; 0 for none

    @property
    def origin_step(self) -> int:
        return self.seen.origin_step

    def for_locations(self, locations: tuple[str, ...]) -> ThreeTerms | PlainVar:
        if locations == self.locations:
            return self.parameters
        source = positions(locations, self.locations)
        if isinstance(self.parameters, PlainVar):
            return plain_var.for_locations(self.parameters, source)
        return three_terms.for_locations(self.parameters, source)

    def to_arrays(self) -> archive.Arrays:
        return archive.pack(self, FORMAT)

    @classmethod
    def from_arrays(cls, arrays: archive.Arrays) -> "Model":
        return archive.unpack(cls, arrays, FORMAT)

    def summary(self) -> dict[str, Any]:
        size = {
            "steps": self.seen.rows,
            "locations": len(self.locations),
            "variables": len(self.variables),
            "horizon": self.horizon,
        }
        return size | report.summary(self.parameters, self.variables, self.horizon)

    def factors(self) -> archive.Arrays:
        names = {"locations": np.array(self.locations), "variables": np.array(self.variables)}
        return names | report.factors(self.parameters)

    def coefficients(self, location: str, variable: str) -> archive.Arrays:
        """Columns `term, source_location, source_variable, lag, last_lag, horizon, weight`."""
        table = coefficient_table(self.parameters, self.series(location, variable), self.horizon)
        source_location, source_variable = np.divmod(table.pop("source"), len(self.variables))
        return {
            "term": table.pop("term"),
            "source_location": np.array(self.locations, object)[source_location],
            "source_variable": np.array(self.variables, object)[source_variable],
        } | table

    def series(self, location: str, variable: str) -> int:
        for field, name, known in (
            ("location", location, self.locations),
            ("variable", variable, self.variables),
        ):
            if name not in known:
                raise InputError(
                    f"{name!r} is not in the model yet; the next refit adds it", field=field
                )
        return self.locations.index(location) * len(self.variables) + self.variables.index(variable)


def positions(names: tuple[str, ...], among: tuple[str, ...]) -> Ints:
    """Where each name stands among the others, or -1."""
    index = {name: position for position, name in enumerate(among)}
    return np.array([index.get(name, -1) for name in names], np.int64)
