"""The list of a stream's past forecasts, and which of them its budget has room for."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lagcast_core.observations import Clock

PAST_ROWS = 2_000_000  # the default budget, at about 32 bytes a row
LEAST_ROWS = 1000  # that a forecast counts as, which keeps the list short


class Kept(Struct, frozen=True):
    """The forecast from one origin. Its table is held under `key`."""

    key: str
    clock: Clock
    step: str
    origin: int  # a time, as is
    until: int  # the last that it is for
    rows: int
    source: Literal["served", "replayed"]

    def as_replayed(self) -> "Kept":
        return replace(self, source="replayed")


def keep(kept: Iterable[Kept], new: Iterable[Kept], budget: int) -> list[Kept]:
    """By origin. None is replaced. The oldest leave, except the first one served."""
    every = {(one.clock, one.origin): one for one in [*new, *kept]}
    newest_first = sorted(every.values(), key=lambda one: -one.origin)
    first = [one for one in newest_first if one.source == "served"][-1:]
    staying = []
    for one in dict.fromkeys([*newest_first[:1], *first, *newest_first]):
        if (budget := budget - max(one.rows, LEAST_ROWS)) < 0:
            break
        staying.append(one)
    return sorted(staying, key=lambda one: one.origin)
