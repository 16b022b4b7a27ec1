"""The list of a stream's past forecasts, and which of them its budget has room for."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from lagcast_core.observations import Clock

PAST_ROWS = 2_000_000  # the default budget, at about 32 bytes a row
LEAST_ROWS = 1000  # that a forecast counts as, which keeps the list short
INPUT = "input "  # before an input's name, the column of the values that a forecast took for it

# "revised": it was served, but inputs were then revised at its origin, and no later one was kept.
Provenance = Literal["served", "revised", "replayed"]


class PastForecast(Struct, frozen=True):
    """The forecast from one origin. Its table is held under `key`."""

    key: str
    clock: Clock
    step: str
    origin: int  # a time, as is
    until: int  # the last that it is for
    rows: int
    source: Provenance
    revision: tuple[int, ...] = ()  # of the stream when it was made, ending with the sequence

    @property
    def size(self) -> int:
        """The rows that it counts as."""
        return max(self.rows, LEAST_ROWS)


def keep(
    kept: Iterable[PastForecast], new: Iterable[PastForecast], budget: int
) -> list[PastForecast]:
    """By origin. A new one replaces any of the same origin.

    Over the budget, those leave first whose neighbours cover all their times, and then the oldest.
    The first one served and the newest leave last.
    """
    every = {(one.clock, one.origin): one for one in [*kept, *new]}
    ordered = sorted(every.values(), key=lambda one: one.origin)
    first = [one for one in ordered if one.source != "replayed"][:1]
    excess, thinned = sum(one.size for one in ordered) - budget, ordered[:1]
    for one, following in pairwise(ordered[1:]):
        if excess > 0 and thinned[-1].until >= following.origin and one not in first:
            excess -= one.size
        else:
            thinned.append(one)
    staying = []
    for one in dict.fromkeys([*ordered[-1:], *first, *reversed(thinned)]):
        if (budget := budget - one.size) < 0:
            break
        staying.append(one)
    return sorted(staying, key=lambda one: one.origin)
