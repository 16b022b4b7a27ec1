"""Looks for anomalies in a span of a history, district by district."""

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.cancellation import checkpoint
from lagcast_core.errors import LimitError
from lagcast_core.forecasting import Model, PlacedModel
from lagcast_core.history import History
from lagcast_core.insights.anomalies.districts import districts
from lagcast_core.insights.anomalies.found import SILENT, Anomalies
from lagcast_core.insights.anomalies.judging import RECOVERY, judge
from lagcast_core.insights.anomalies.peers import learn_peers
from lagcast_core.insights.anomalies.readings import HABIT_ROWS, take_readings
from lagcast_core.insights.anomalies.runs import silent, stuck

THRESHOLD = 5.0
MOST_READINGS = 3_000_000  # judged in one scan, unless the recent rows hold more
_RECENT_READINGS, _RECENT_ROWS = 100_000, (6, 168)
_BLOCK_CELLS = 2_000_000


def recent_rows(history: History) -> int:
    """How many of the newest rows are scanned by default: fewer, the more series there are."""
    return int(np.clip(_RECENT_READINGS // history.values.shape[1], *_RECENT_ROWS))


def find_anomalies(
    model: Model, history: History, series: Ints, first: int, last: int, least: float = THRESHOLD
) -> Anomalies:
    """Of those series in rows `first` to `last`, newest first and then by score.

    A series that is stuck or silent is listed once, at the row where that began, even if that is
    before `first`. It is silent only if it has not come back by `last`.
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
    found = [_stopped(history, series, first, last, least)]
    start = max(1, first - min(RECOVERY, recent_rows(history)))
    if last >= start:
        placed = PlacedModel(model, history.until(last))
        for district in chosen:
            checkpoint()
            odd = _improbable(placed, district.series, last - start + 1, least)
            listed = district.own[wanted[district.own]]
            found.append(odd.take((odd.row >= first) & np.isin(odd.series, listed)))
    anomalies = Anomalies.join(found)
    anomalies = anomalies.take(np.lexsort((anomalies.series, -anomalies.score, -anomalies.row)))
    # A reading that is both improbable and the first repeat of a stuck run is listed once.
    _, kept = np.unique(anomalies.row * len(wanted) + anomalies.series, return_index=True)
    return anomalies.take(np.sort(kept))


def _improbable(model: PlacedModel, series: Ints, count: int, least: float) -> Anomalies:
    history, readings = model.context.history, take_readings(model, series, count)
    odd = judge(readings, learn_peers(history, series, readings.own_miss[-HABIT_ROWS:]), least)
    return odd._replace(row=odd.row + len(history.steps) - count, series=series[odd.series])


def _stopped(history: History, series: Ints, first: int, last: int, least: float) -> Anomalies:
    start, parts = max(0, first - HABIT_ROWS), []
    for block in np.array_split(series, 1 + len(series) * (last - start) // _BLOCK_CELLS):
        values, variable = history.values[start : last + 1, block], history.ids.variable[block]
        resting = values == 0
        if history.bounds is not None:
            resting |= (values[..., None] == history.bounds[variable]).any(2)
        runs = Anomalies.join([stuck(values, resting, first - start, least), silent(values, least)])
        parts.append(runs._replace(row=runs.row + start, series=block[runs.series]))
    found = Anomalies.join(parts)
    excused = np.zeros(history.values.shape[1], bool) if history.ended is None else history.ended
    if history.early is not None and last == len(history.steps) - 1:
        excused = excused | ~np.isnan(history.early).all(0)
    return found.take((found.kind != SILENT) | ~excused[found.series])
