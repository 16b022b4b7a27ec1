"""End markers: a table with the time at which each series was last said to have ended."""

import numpy as np

from lagcast.limits import MAX_SERIES
from lagcast.store.change import Change
from lagcast.store.contents import ENDS
from lagcast_core.observations import Observations


def add(change: Change, markers: Observations) -> None:
    stored = change.get(ENDS)
    same_clock = [stored] if stored.clock == markers.clock else []
    rows = Observations.concat([*same_clock, markers]).ordered()
    _, from_end = np.unique(rows.series[::-1], return_index=True)
    # By the time so many others have ended, a series has left the window.
    rows = rows.take(np.sort(len(rows) - 1 - from_end)[-MAX_SERIES:]).trimmed()
    if len(rows) != len(stored) or ENDS.encode(rows) != ENDS.encode(stored):
        change.put(ENDS, rows)
