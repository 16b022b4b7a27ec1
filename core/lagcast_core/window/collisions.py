"""Notice a table of events that is about to be taken for readings, and lose its repeats."""

import numpy as np

from lagcast_core.errors import InputError
from lagcast_core.observations import Observations, rising_order

# A table is suspect if this share of its rows collide, and at least this many.
_MIN_SHARE, _MIN_COUNT = 0.1, 5


class ProbablyEvents(InputError):
    """Only the user can say whether repeated rows add up or replace each other."""


def check_not_events(rows: Observations) -> None:
    """For a first load with no `kind` stated: raise if many of its rows collide."""
    series = rows.series
    order = rising_order(rows.time, series)
    time, series, value = rows.time[order], series[order], rows.value[order]
    collides = (time[1:] == time[:-1]) & (series[1:] == series[:-1])
    # A measurement written twice says the same thing twice, while a count may be a second sale.
    if (value != np.floor(value)).any():
        collides &= value[1:] != value[:-1]
    if (count := int(collides.sum())) >= max(_MIN_COUNT, _MIN_SHARE * len(rows)):
        raise ProbablyEvents(
            f"{count:,} of {len(rows):,} values have the time, location and variable of an earlier "
            "one. If each row is an event, such as a trip or a sale, set kind (--kind) to events; "
            "if later rows correct earlier ones, set it to readings",
            field="kind",
        )
