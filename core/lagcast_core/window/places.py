"""What is known about locations apart from their readings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.holidays import is_region
from lagcast_core.observations import positions

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Attribute = str | float | bool | None


@dataclass(frozen=True)
class Exclusion:
    """The steps labelled from `start` up to `stop`, at locations with these attributes."""

    id: str
    start: int
    stop: int
    where: tuple[tuple[str, str], ...] = ()  # `location` is an attribute here
    variable: str | None = None
    note: str = ""


@dataclass(frozen=True)
class Places:
    """`locations` maps an id to its attributes, among them `latitude` and `longitude` if known.

    `edges` are (source, target, weight). `id_columns` are other names for the id itself, as when
    a table's only id column is `sku`. `input_labels` has the label of each code, for the inputs
    that are text. The model does not learn from the times of `exclusions`.
    """

    locations: Mapping[str, Mapping[str, Attribute]] = field(default_factory=dict)
    edges: Sequence[tuple[str, str, float]] = ()
    id_columns: tuple[str, ...] = ()
    input_labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    exclusions: Sequence[Exclusion] = ()

    def labels(self, attribute: str, ids: Sequence[str]) -> list[str | None]:
        """Each location's value of an attribute, as text."""
        rows, is_id = self.locations, attribute == "location" or attribute in self.id_columns
        found = (rows[name].get(attribute) if name in rows else None for name in ids)
        return [
            str(value) if value is not None else name if is_id else None
            for name, value in zip(ids, found, strict=True)
        ]

    def coordinates(self, ids: Sequence[str]) -> Floats | None:
        """P x 2 latitudes and longitudes, NaN where unknown; None if none is known."""
        if not self.locations:
            return None
        rows = [self.locations.get(name, {}) for name in ids]
        known = np.array([[row.get("latitude"), row.get("longitude")] for row in rows], float)
        return known if np.isfinite(known).any() else None

    def groups(self, ids: Sequence[str]) -> dict[str, Ints]:
        """For each attribute whose values some locations share: each one's group, or -1."""
        if not self.locations:
            return {}
        rows = [self.locations.get(name, {}) for name in ids]
        groups = {}
        for attribute in sorted(set().union(*rows) - {"latitude", "longitude", "holidays"}):
            codes: dict[Attribute, int] = {None: -1}
            group = np.array([codes.setdefault(row.get(attribute), len(codes) - 1) for row in rows])
            if len(codes) - 1 < np.count_nonzero(group >= 0):
                groups[attribute] = group
        return groups

    def holidays(self, ids: Sequence[str], default: str | None) -> tuple[str | None, ...]:
        """Each location's holiday region, or one for all. An unknown region is ignored."""
        if not self.locations:
            return (default,)
        own = [row.get("holidays") if (row := self.locations.get(name)) else None for name in ids]
        regions = {value for value in set(own) if isinstance(value, str) and is_region(value)}
        if not regions:
            return (default,)
        return tuple(str(value) if value in regions else default for value in own)

    def adjacency(self, ids: Sequence[str]) -> "csr_array | None":
        """P x P weights of the edges among `ids`; None if there are none."""
        if not self.edges:
            return None
        from scipy.sparse import csr_array

        sources, targets, weights = zip(*self.edges, strict=True)
        source, target = positions(sources, ids), positions(targets, ids)
        known = (source >= 0) & (target >= 0)
        entries = np.array(weights, float)[known], (source[known], target[known])
        return csr_array(entries, shape=(len(ids), len(ids))) if known.any() else None
