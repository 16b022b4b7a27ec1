"""Looks for the incidents that touch a span of a history, district by district."""

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.cancellation import checkpoint
from lagcast_core.errors import LimitError
from lagcast_core.forecasting import Model
from lagcast_core.history import History
from lagcast_core.insights.anomalies.districts import districts
from lagcast_core.insights.anomalies.drifts import find_drifts
from lagcast_core.insights.anomalies.excuses import is_foreseen, is_routine
from lagcast_core.insights.anomalies.forecasts import Hindcasts
from lagcast_core.insights.anomalies.found import ONGOING, SILENT, Anomalies, OddReadings
from lagcast_core.insights.anomalies.incidents import CALM, find_incidents, longest_incident
from lagcast_core.insights.anomalies.jumps import find_jumps
from lagcast_core.insights.anomalies.one_step import OneStepModel
from lagcast_core.insights.anomalies.peers import learn_peers
from lagcast_core.insights.anomalies.runs import silent, stuck

THRESHOLD = 5.0
HIGHEST_SCORE = 1000.0
MOST_READINGS = 3_000_000  # judged in one scan, unless the recent rows hold more
_RECENT_READINGS, _RECENT_ROWS = 100_000, (6, 168)
_USUAL_ROWS = 1000  # that show what is usual for a series
_BLOCK_CELLS = 2_000_000


def recent_rows(history: History) -> int:
    """How many of the newest rows are scanned by default: fewer, the more series there are."""
    return int(np.clip(_RECENT_READINGS // history.values.shape[1], *_RECENT_ROWS))


def find_anomalies(
    model: Model, history: History, series: Ints, first: int, last: int, least: float = THRESHOLD
) -> Anomalies:
    """The incidents of those series that touch rows `first` to `last`: newest first, then by score.

    A series counts as silent only if it has not come back by `last`.
    """
    wanted = np.zeros(history.values.shape[1], bool)
    wanted[series] = True
    chosen = [district for district in districts(history) if wanted[district.own].any()]
    most = max(recent_rows(history), MOST_READINGS // sum(len(district.own) for district in chosen))
    if last - first >= most:
        raise LimitError(
            f"{last - first + 1:,} steps are past the limit of {most:,} for these series; "
            "ask for a shorter span",
            field="from",
        )
    parts = [_stopped(history, series, first, last, least)]
    if last > 0:
        whole = until_last = Hindcasts(model, history)
        if last < len(history.steps) - 1:
            until_last = Hindcasts(model, history.until(last))
        odd = []
        for district in chosen:
            checkpoint()
            found = _odd_readings(until_last, district.series, first, least)
            odd.append(found.take(np.isin(found.series, district.own[wanted[district.own]])))
        readings = OddReadings.join(odd)
        readings = readings.take(~is_routine(whole, readings))
        parts.append(find_incidents(whole, readings.take(~is_foreseen(whole, readings))))
    incidents = Anomalies.join(parts)
    incidents = incidents._replace(score=np.minimum(incidents.score, HIGHEST_SCORE))
    order = np.lexsort((incidents.series, -incidents.score, -incidents.row))
    incidents = incidents.take(order[incidents.last[order] >= first])
    # A reading that is both odd and the first repeat of a stuck run is listed once.
    _, kept = np.unique(incidents.row * len(wanted) + incidents.series, return_index=True)
    return incidents.take(np.sort(kept))


def _odd_readings(forecasts: Hindcasts, series: Ints, first: int, least: float) -> OddReadings:
    """From row `first` on, and those before it that may have begun an incident which reaches it."""
    history = forecasts.history
    longest, first = longest_incident(history), max(1, first - CALM - 1)
    earliest = max(1, first - longest)
    screen = OneStepModel(forecasts, series, max(_USUAL_ROWS, len(history.steps) + 1 - earliest))
    peers = learn_peers(history, series, screen.errors[-_USUAL_ROWS:])
    jumps = find_jumps(screen, peers, first, least)
    drifts = find_drifts(forecasts, series, peers, earliest, longest, least)
    return OddReadings.join([jumps.take(jumps.row >= earliest), drifts])


def _stopped(history: History, series: Ints, first: int, last: int, least: float) -> Anomalies:
    start, parts = max(0, first - _USUAL_ROWS), []
    for block in np.array_split(series, 1 + len(series) * (last - start) // _BLOCK_CELLS):
        values, variable = history.values[start : last + 1, block], history.ids.variable[block]
        resting = values == 0
        if history.bounds is not None:
            resting |= (values[..., None] == history.bounds[variable]).any(2)
        runs = Anomalies.join([stuck(values, resting, first - start, least), silent(values, least)])
        until = runs.last + start * (runs.last != ONGOING)
        parts.append(runs._replace(row=runs.row + start, series=block[runs.series], last=until))
    found = Anomalies.join(parts)
    for at in np.flatnonzero((found.last == ONGOING) & (last < len(history.steps) - 1)):
        # Either kind of run ends before the first reading that differs from its own.
        values = history.values[found.row[at] :, found.series[at]]
        if (moved := ~np.isnan(values) & (values != values[0])).any():
            found.last[at] = found.row[at] + moved.argmax() - 1
    excused = np.zeros(history.values.shape[1], bool) if history.ended is None else history.ended
    if history.early is not None and last == len(history.steps) - 1:
        excused = excused | ~np.isnan(history.early).all(0)
    return found.take((found.kind != SILENT) | ~excused[found.series])
