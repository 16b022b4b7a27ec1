"""End markers: the time at which each series was last said to have ended.

A fleet's markers outnumber its live series by far, so new ones gather in a small table.
"""

import numpy as np

from lagcast.limits import MAX_SERIES
from lagcast.store.change import Change
from lagcast.store.contents import ENDS, NEW_ENDS
from lagcast_core.observations import Observations

MOST_NEW = 2000


def add(change: Change, markers: Observations) -> None:
    before = change.get(NEW_ENDS)
    if len(after := _merged(before, markers)) > MOST_NEW:
        change.put(ENDS, _merged(change.get(ENDS), after))
        change.put(NEW_ENDS, Observations.empty())
    elif NEW_ENDS.encode(after) != NEW_ENDS.encode(before):
        change.put(NEW_ENDS, after)


def _merged(stored: Observations, markers: Observations) -> Observations:
    same_clock = [stored] if stored.clock == markers.clock else []
    rows = Observations.concat([*same_clock, markers]).ordered()
    _, from_end = np.unique(rows.series[::-1], return_index=True)
    # By the time so many others have ended, a series has left the window.
    return rows.take(np.sort(len(rows) - 1 - from_end)[-MAX_SERIES:]).trimmed()
