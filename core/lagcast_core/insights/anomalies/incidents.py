"""Follows a series from an odd reading until it is back, or its new level has become the norm.

The yardstick is the forecast from before the incident. One-step forecasts will not do, as they
follow the series to its new level within a few steps.
"""

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.cancellation import checkpoint
from lagcast_core.history import History
from lagcast_core.insights.anomalies.forecasts import Hindcasts
from lagcast_core.insights.anomalies.found import ONGOING, Anomalies, OddReadings

CALM = 3  # readings in a row that must be back
_LONGEST_STEPS = (14, 6000)  # the least and the most that count as a day
_BACK_DEVIATIONS = 3.0  # from that forecast, within which a reading is back
_BACK_SHARE = 0.1  # likewise, of the incident's largest error so far
_FIRST_LOOK = 8  # steps; most incidents are over by then
_SAMPLED_STEPS = 180  # of a day's, that are forecast


def longest_incident(history: History) -> int:
    """In steps."""
    return int(np.clip(round(history.timeline.cycles().get("day", 0)), *_LONGEST_STEPS))


def find_incidents(forecasts: Hindcasts, odd: OddReadings) -> Anomalies:
    """Each round follows the earliest odd reading of each series that no incident accounts for."""
    odd, found = odd.take(np.lexsort((-odd.score, odd.row, odd.series))), []
    while len(odd.row):
        checkpoint()
        _, earliest, owner = np.unique(odd.series, return_index=True, return_inverse=True)
        incidents, calm_until = _follow(forecasts, odd.take(earliest))
        within = odd.row <= incidents.last[owner]
        score = np.maximum.reduceat(odd.score * within, earliest)
        found.append(incidents._replace(score=score))
        # The way back is no new incident, nor is being far from a forecast made during this one.
        misled = (incidents.row[owner] <= odd.origin) & (odd.origin < calm_until[owner])
        odd = odd.take(~within & ~misled & (odd.row > calm_until[owner]))
    return _merged(Anomalies.join(found))


def _follow(forecasts: Hindcasts, odd: OddReadings) -> tuple[Anomalies, Ints]:
    """The incident around each reading, and the row by which the series was back, or else -1."""
    newest, longest = len(forecasts.values) - 1, longest_incident(forecasts.history)
    first, last, calm_until = np.full((3, len(odd.row)), -1)
    expected, undecided, look = odd.expected.copy(), np.arange(len(odd.row)), _FIRST_LOOK
    while len(undecided):
        some = odd.take(undecided)
        count = min(int((some.row - some.origin).max()) + look, newest - int(some.origin.min()))
        rows = some.origin + np.arange(1, count + 1)[:, None]
        median, away, calm = _compare(forecasts, some, rows)
        # A drift began where the series left the forecast for good.
        since = (rows * ((calm >= CALM) & (rows < some.row))).max(0)
        begins = (away & (rows > since)).argmax(0), np.arange(len(undecided))
        is_back = np.logical_or.accumulate((calm >= CALM) & (rows > some.row))
        lasts = ~is_back & (rows < rows[begins] + longest)
        at_newest = (lasts & (rows == newest)).any(0)

        first[undecided], last[undecided] = rows[begins], (rows * (away & lasts)).max(0)
        expected[undecided] = np.where(rows[begins] < some.row, median[begins], some.expected)
        last[undecided[at_newest & (calm[-1] == 0)]] = ONGOING
        returned = is_back[-1] | at_newest
        calm_until[undecided[returned]] = (some.origin + 1 + (~is_back).sum(0))[returned]
        undecided, look = undecided[lasts[-1] & ~at_newest], min(8 * look, longest)
    return Anomalies(first, odd.series, last, expected, odd.score, odd.kind), calm_until


def _compare(forecasts: Hindcasts, odd: OddReadings, rows: Ints) -> tuple[Floats, Bools, Ints]:
    """At K x N rows: the forecast, which readings are away, and how many have been back since."""
    held = rows < len(forecasts.values)
    values = np.where(held, forecasts.values[rows * held, odd.series], np.nan)
    spacing = max(longest_incident(forecasts.history) // _SAMPLED_STEPS, 1)
    expected = forecasts.ahead_by_prior(odd.series, odd.origin, len(rows), spacing)
    error = np.abs(values - expected.median)
    allowed = np.maximum(
        _BACK_DEVIATIONS * expected.deviation, _BACK_SHARE * np.fmax.accumulate(error)
    )
    away = (error > allowed) | (rows == odd.row)
    backs = (~away & ~np.isnan(error)).cumsum(0)
    return expected.median, away, backs - np.maximum.accumulate(backs * away)


def _merged(found: Anomalies) -> Anomalies:
    """A series that keeps drifting has incidents that overlap. They are one."""
    found = found.take(np.lexsort((found.row, found.series)))
    new = np.ones(len(found.row), bool)
    new[1:] = (found.series[1:] != found.series[:-1]) | (found.row[1:] - 1 > found.last[:-1])
    last, score = (np.maximum.reduceat(x, np.flatnonzero(new)) for x in (found.last, found.score))
    return found.take(new)._replace(last=last, score=score)
