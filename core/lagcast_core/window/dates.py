"""Dates, which are stored as the instant of their midnight in the stream's time zone."""

from collections.abc import Iterable

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.window.steps import DAY
from lagcast_core.window.zones import from_wall, to_wall


def are_dates(times: Ints, zone: str) -> Bools:
    """Mask of the times that begin a day in this zone."""
    return np.asarray(from_wall(zone, to_wall(zone, times) // DAY * DAY) == times)


def same_dates(times: Ints, earlier_zones: Iterable[str], zone: str) -> Ints:
    """Each midnight in one of the earlier zones becomes that date's midnight in `zone`."""
    distinct, position = np.unique(times, return_inverse=True)
    moved, settled = distinct.copy(), are_dates(distinct, zone)
    for earlier in earlier_zones:
        theirs = are_dates(distinct, earlier) & ~settled
        moved[theirs] = from_wall(zone, to_wall(earlier, distinct[theirs]) // DAY * DAY)
        settled |= theirs
    return moved[position]
