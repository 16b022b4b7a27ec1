"""Judges each reading by its one-step forecast and by what its peers did at the same step."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.insights.anomalies.found import EVENT, SENSOR, Anomalies
from lagcast_core.insights.anomalies.peers import Peers

SETTLING = 5  # rows; a miss that has lasted for most of them is a new level
RECOVERY = 24  # rows within which the way back from an anomaly is not another
HIGHEST_SCORE = 1000.0
_SUSPECT = 4.0
_ROUNDS = 3
_WITNESS_SCORE, _WITNESS_SHARE = 2.0, 0.3
_DISAGREEMENT, _PULL = 0.3, 0.02  # how far each widens what the peers allow


def judge(values: Floats, forecast: Floats, width: Floats, peers: Peers, least: float) -> Anomalies:
    """The readings that score at least `least`.

    The arrays are T x S, in units of each series' usual miss; `width` is the forecast's standard
    deviation on the reading's side. The first SETTLING rows only serve as context.
    """
    offset, doubt = _lasting_miss(values - forecast, width)
    forecast, width = forecast + offset, np.hypot(width, doubt)
    miss = np.nan_to_num(values - forecast)
    seen, alone = ~np.isnan(values), miss / width
    shared = _shared(alone, seen, peers.witnesses)
    pull, deviation = _given_peers(miss, width, seen, shared, peers)
    score = np.abs(np.where(shared, alone, (miss - pull) / deviation)) * seen
    expected = forecast + np.where(shared, 0, pull)
    score[:SETTLING] = 0
    row, series = np.nonzero((score >= least) & ~_recovering(values, expected, score >= _SUSPECT))
    return Anomalies(
        row,
        series,
        expected[row, series],
        np.minimum(score[row, series], HIGHEST_SCORE),
        np.where(shared[row, series], EVENT, SENSOR),
    )


def _lasting_miss(miss: Floats, width: Floats) -> tuple[Floats, Floats]:
    """The model shuts out readings far from the level that it knows, on either side of a shift.

    Those are judged by the ones before them. Gives what to add to the forecast, and its doubt.
    """
    latest = np.maximum.accumulate(np.where(np.isnan(miss), 0, np.arange(len(miss))[:, None]))
    filled = np.nan_to_num(np.take_along_axis(miss, latest, 0))
    before = sliding_window_view(np.pad(filled, ((SETTLING, 0), (0, 0)))[:-1], SETTLING, 0)
    offset, doubt = np.median(before, 2), np.zeros_like(filled)
    lasting = np.abs(offset) > _SUSPECT * width
    doubt[lasting] = 2 * np.median(np.abs(before[lasting] - offset[lasting, None]), 1)
    return offset * lasting, doubt


def _shared(score: Floats, seen: Bools, witnesses: Ints) -> Bools:
    """Where two witnesses, or the only one that reported, moved likewise then or a step before."""
    row, series = np.nonzero(np.abs(score) >= _WITNESS_SCORE)
    own, others = score[row, series, None], witnesses[series]
    now, before = (score[at[:, None], others] * np.sign(own) for at in (row, (row - 1).clip(0)))
    agree = np.maximum(now, before) >= np.maximum(_WITNESS_SCORE, _WITNESS_SHARE * np.abs(own))
    shared = np.zeros(score.shape, bool)
    shared[row, series] = agree.sum(1) >= seen[row[:, None], others].sum(1).clip(1, 2)
    return shared


def _given_peers(
    miss: Floats, width: Floats, seen: Bools, shared: Bools, peers: Peers
) -> tuple[Floats, Floats]:
    """The miss that the peers lead one to expect, and its standard deviation.

    One faulty sensor makes its peers look wrong too. So the worst among them is set aside, its
    reading replaced by what the others expect, and the rest are judged again.
    """
    absent = (~seen).astype(float) @ peers.attention.T
    deviation = width * np.sqrt(peers.left + (1 - peers.left) * absent)
    trusted, aside = miss, np.zeros(miss.shape, bool)
    for _ in range(_ROUNDS):
        pull = trusted @ peers.weights.T
        oddness = np.abs(miss - pull) / deviation * (seen & ~shared & ~aside)
        row, series = np.nonzero(oddness > _SUSPECT)
        # Of two that disagree only with each other, blame the one that left its own past.
        blame = (oddness + np.abs(miss) / width) * (oddness > _SUSPECT)
        worst = blame[row, series] >= blame[row[:, None], peers.index[series]].max(1)
        aside[row[worst], series[worst]] = True
        trusted = np.where(aside, (trusted * ~aside) @ peers.weights.T, miss)
    pull = trusted @ peers.weights.T
    disagreement = (trusted - pull) ** 2 @ peers.attention.T
    return pull, np.sqrt(deviation**2 + _DISAGREEMENT * disagreement + _PULL * pull**2)


def _recovering(values: Floats, expected: Floats, odd: Bools) -> Bools:
    """Readings that go back to what was expected before the series last turned odd."""
    recovering = np.zeros(odd.shape, bool)
    for series in np.flatnonzero(odd.sum(0) > 1):
        onset, *rows = np.flatnonzero(odd[:, series])
        value, forecast = values[:, series], expected[:, series]
        for row in rows:
            miss = value[row] - forecast[row]
            turned = miss * (value[onset] - forecast[onset]) < 0
            if row - onset <= RECOVERY and not turned:
                continue
            if row - onset <= RECOVERY and abs(value[row] - forecast[onset]) < abs(miss):
                recovering[row, series] = True
            else:
                onset = row
    return recovering
