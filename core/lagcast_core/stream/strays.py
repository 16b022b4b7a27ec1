"""Tell rows with a wrong clock from a stream that resumes after an outage."""

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.observations import Observations
from lagcast_core.stream.sample import distinct

FAR = 24  # steps
_RECENT = 256


def far_gap(filled: Ints) -> int:
    """The longest jump that is no surprise after these rising steps, as a night or weekend is."""
    gaps = np.sort(np.diff(filled[-_RECENT:]))
    # The longest gaps may be strays themselves.
    return max(FAR, 2 * int(gaps[int(0.97 * (len(gaps) - 1))])) if len(gaps) >= 2 else FAR


def newest_trusted(
    filled: Ints, rows: Observations, steps: Ints, *, live: int, silence: int, today: int | None
) -> int:
    """The newest step to believe, given ordered rows that lie beyond the `filled` steps.

    Rows after a far jump count once they are more than one location at one step and come from
    half of the `live` series. Fewer series must keep it up for `silence` steps, and not be ahead
    of the step `today` of the real clock.
    """
    known = np.concatenate([filled[-_RECENT:], np.unique(distinct(steps))])
    while True:
        jumps = np.flatnonzero(np.diff(known) > far_gap(known)) + 1
        if not len(jumps) or (len(filled) and known[jumps[-1]] <= filled[-1]):
            return int(known[-1])
        before, after = known[: jumps[-1]], known[jumps[-1] :]
        resumed = rows.take((steps >= after[0]) & (steps <= after[-1]))
        lone = len(after) == 1 and not np.ptp(resumed.location)
        earlier = rows.series[np.isin(steps, before[-silence:])]
        expected = len(np.unique(earlier)) if len(earlier) else 0
        if len(filled) and np.count_nonzero(before > filled[-1]) < silence:
            expected = max(expected, live)
        many = 2 * len(np.unique(resumed.series)) >= expected
        lasting = len(after) > silence and (today is None or after[0] <= today)
        if (many and not lone) or lasting or len(filled) + len(before) <= 1:
            return int(known[-1])
        known = before


def first_trusted(filled: Ints) -> int:
    """The first step after any lone ones far behind the rest, such as a clock reset to 1970."""
    jumps = np.flatnonzero(np.diff(filled[:3]) > far_gap(filled[2 : 2 + _RECENT]))
    return int(filled[jumps[-1] + 1 if len(jumps) and len(filled) > 8 else 0])
