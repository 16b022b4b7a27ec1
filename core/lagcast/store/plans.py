"""How plans are stored, and what a deletion takes from them.

A plan is the user's own, so correcting the readings of some days leaves it as it was. It goes with
a series that has no rows left, and with everything before a time, as under `retention`.
"""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from msgspec.structs import replace

from lagcast.plans.editions import Edition, Override
from lagcast.store.documents import Erasure, Remains, Tables


@dataclass(frozen=True)
class _Editions(Tables[Edition]):
    def spares(self, erasure: Erasure, entry: Edition) -> bool:
        if erasure.emptied or erasure.gone:
            return False
        return erasure.start is not None or not erasure.selection.overlaps(entry.first, entry.until)

    def remainder(self, erasure: Erasure, entry: Edition, table: pa.Table) -> pa.Table:
        if erasure.start is not None:
            erasure = replace(erasure, locations=[])
        return super().remainder(erasure, entry, table)

    def relisted(self, entry: Edition, table: pa.Table, **changes: Any) -> Edition:
        times = table["time"].to_numpy()
        span = {"first": int(times.min()), "until": int(times.max())}
        return super().relisted(entry, table, **span, **changes)


def _erase_overrides(editions: list[Edition], _: Erasure, remains: Remains) -> list[Edition]:
    """The numbers of the other series stay as the overrides made them."""

    def left_of(override: Override, edition: Edition) -> Override | None:
        locations = tuple(name for name in override.locations if name not in remains.locations)
        variables = tuple(name for name in override.variables if name not in remains.variables)
        where = tuple(one for one in override.where if one.partition(":")[2] not in remains.names)
        before = override.locations, override.variables, _attributes(override.where)
        after = locations, variables, _attributes(where)
        if override.stop <= edition.first or [*map(bool, before[:2])] != [*map(bool, after[:2])]:
            return None
        if before[2] != after[2]:  # with one condition less, it would be for more series
            return None
        return replace(override, locations=locations, variables=variables, where=where)

    return [
        replace(
            edition, overrides=(*filter(None, (left_of(o, edition) for o in edition.overrides)),)
        )
        for edition in editions
    ]


def _attributes(where: tuple[str, ...]) -> set[str]:
    return {condition.partition(":")[0] for condition in where}


PLANS: Tables[Edition] = _Editions("plans", list[Edition], [], _erase_overrides)
