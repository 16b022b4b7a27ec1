"""Looks for anomalies in a span of a history, district by district."""

from dataclasses import replace

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import LimitError
from lagcast_core.forecasting import Model
from lagcast_core.forecasting.marginals import SCORES
from lagcast_core.forecasting.network import MEDIAN
from lagcast_core.history import History
from lagcast_core.insights.anomalies.districts import districts
from lagcast_core.insights.anomalies.found import SILENT, Anomalies
from lagcast_core.insights.anomalies.judging import RECOVERY, SETTLING, Readings, judge
from lagcast_core.insights.anomalies.own_past import own_misses
from lagcast_core.insights.anomalies.peers import learn_peers
from lagcast_core.insights.anomalies.runs import silent, stuck
from lagcast_core.insights.hindsight import Hindsight

THRESHOLD = 5.0
MOST_READINGS = 3_000_000  # judged in one scan, unless the recent rows hold more
_RECENT_READINGS, _RECENT_ROWS = 100_000, (6, 168)
_HABIT_ROWS = 1000
_BLOCK_CELLS = 200_000
_CAUTION = 0.1  # the share of the usual miss in a forecast's variance, lest it be too sure
_COUNTING_NOISE = 0.5  # the standard deviation of a Poisson count's square root


def recent_rows(history: History) -> int:
    """How many of the newest rows are scanned by default: fewer, the more series there are."""
    return int(np.clip(_RECENT_READINGS // history.values[0].size, *_RECENT_ROWS))


def find_anomalies(
    model: Model, history: History, series: Ints, first: int, last: int, least: float = THRESHOLD
) -> Anomalies:
    """Of those series in rows `first` to `last`, newest first and then by score.

    A series that is stuck or silent is listed once, at the row where that began, even if that is
    before `first`. It is silent only if it has not come back by `last`.
    """
    wanted = np.zeros(history.values[0].size, bool)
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
    start = max(1, first - SETTLING - min(RECOVERY, recent_rows(history)))
    if last >= start + SETTLING:
        hindsight = Hindsight(model, history.until(last), last - start + 1)
        for district in chosen:
            odd = _improbable(hindsight, district.table, least)
            listed = district.own[wanted[district.own]]
            found.append(odd.take((odd.row >= first) & np.isin(odd.series, listed)))
    anomalies = Anomalies.join(found)
    anomalies = anomalies.take(np.lexsort((anomalies.series, -anomalies.score, -anomalies.row)))
    # A reading that is both improbable and the first repeat of a stuck run is listed once.
    _, kept = np.unique(anomalies.row * len(wanted) + anomalies.series, return_index=True)
    return anomalies.take(np.sort(kept))


def _improbable(hindsight: Hindsight, district: Ints, least: float) -> Anomalies:
    history, series = hindsight.history, district.ravel()
    own, usual = own_misses(hindsight.departures(series, max(_HABIT_ROWS, hindsight.count)))
    peers = learn_peers(history, district, own[-_HABIT_ROWS:])
    scaling = hindsight.scaling(series)
    counted = hindsight.counted(series)
    usual = _or_like_the_rest((usual * scaling.spread).reshape(district.shape)).ravel()
    usual = np.where(usual > 0, usual, np.maximum(1e-6 * np.abs(scaling.centre), 1e-12))
    unit = replace(scaling, spread=usual)

    values = unit.standardise(hindsight.values(series)).clip(-1e100, 1e100)
    values[:, ~hindsight.covers(series)] = np.nan
    forecast, width = np.zeros(values.shape), np.ones(values.shape)
    covered = np.flatnonzero(hindsight.covers(series))
    size = max(1, _BLOCK_CELLS // len(values))
    for block in (covered[start : start + size] for start in range(0, len(covered), size)):
        knots = hindsight.forecasts(series[block]).knots[[0, MEDIAN, -1]]
        low, median, high = unit.standardise(knots, block)
        forecast[:, block] = median
        width[:, block] = np.where(values[:, block] > median, high - median, median - low)
    width = np.sqrt((1 - _CAUTION) * (width / SCORES[-1]) ** 2 + _CAUTION)
    width = np.maximum(width, counted * _COUNTING_NOISE / usual)

    limits = hindsight.limits(series)
    readings = Readings(values, forecast, width, own[-len(values) :], unit.standardise(limits))
    odd = judge(readings, peers, least)
    return odd._replace(
        row=odd.row + len(history.steps) - len(values),
        series=series[odd.series],
        expected=unit.restore(odd.expected, odd.series).clip(*limits[:, odd.series]),
    )


def _or_like_the_rest(usual: Floats) -> Floats:
    """Locations x variables. A series that has never moved takes its variable's mean."""
    return np.where(usual > 0, usual, usual.sum(0) / np.maximum((usual > 0).sum(0), 1))


def _stopped(history: History, series: Ints, first: int, last: int, least: float) -> Anomalies:
    start, parts = max(0, first - _HABIT_ROWS), []
    for block in np.array_split(series, 1 + len(series) * (last - start) // (10 * _BLOCK_CELLS)):
        location, variable = np.divmod(block, len(history.variables))
        values = history.values[start : last + 1, location, variable]
        resting = values == 0
        if history.bounds is not None:
            resting |= (values[..., None] == history.bounds[variable]).any(2)
        runs = Anomalies.join([stuck(values, resting, first - start, least), silent(values, least)])
        parts.append(runs._replace(row=runs.row + start, series=block[runs.series]))
    found = Anomalies.join(parts)
    if history.early is None or last < len(history.steps) - 1:
        return found
    back = ~np.isnan(history.early).all(0).ravel()
    return found.take((found.kind != SILENT) | ~back[found.series])
