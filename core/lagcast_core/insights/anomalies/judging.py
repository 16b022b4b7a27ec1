"""Judges each reading by its one-step forecast and by what its peers did at the same step."""

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.insights.anomalies.found import EVENT, SENSOR, Anomalies
from lagcast_core.insights.anomalies.peers import Peers
from lagcast_core.insights.anomalies.readings import Readings

RECOVERY = 24  # rows within which the way back from an anomaly is not another
HIGHEST_SCORE = 1000.0
_SUSPECT = 4.0
_ROUNDS = 3
_WITNESS_SCORE, _WITNESS_SHARE = 2.0, 0.4
_DISAGREEMENT, _PULL = 0.3, 0.02  # how far each widens what the peers allow


def judge(readings: Readings, peers: Peers, least: float) -> Anomalies:
    """Those that score at least `least`."""
    values = readings.values
    forecast, width = readings.forecast.clip(*readings.limits), readings.width
    miss, seen = np.nan_to_num(values - forecast), ~np.isnan(values)
    shared = _shared(miss / width, seen, peers.witnesses)
    pull, deviation = _given_peers(miss, width, seen, shared, peers)
    expected = (forecast + np.where(shared, 0, pull)).clip(*readings.limits)
    deviation = np.maximum(np.where(shared, width, deviation), readings.graininess)
    score = np.nan_to_num(np.abs(values - expected) / deviation)
    row, series = np.nonzero((score >= least) & ~_recovering(values, expected, score >= _SUSPECT))
    return Anomalies(
        row,
        series,
        readings.restore(expected[row, series], series),
        np.minimum(score[row, series], HIGHEST_SCORE),
        np.where(shared[row, series], EVENT, SENSOR),
    )


def _shared(score: Floats, seen: Bools, witnesses: Ints) -> Bools:
    """Where two witnesses, or the only one that reported, moved likewise then or a step before."""
    row, series = np.nonzero(np.abs(score) >= _WITNESS_SCORE)
    own, others = score[row, series, None], witnesses[series]
    score, seen = np.pad(score, ((0, 0), (0, 1))), np.pad(seen, ((0, 0), (0, 1)))  # for -1
    now, before = (score[at[:, None], others] * np.sign(own) for at in (row, (row - 1).clip(0)))
    agree = np.maximum(now, before * (before > _SUSPECT)) >= np.maximum(
        _WITNESS_SCORE, _WITNESS_SHARE * np.abs(own)
    )
    shared = np.zeros((len(score), len(witnesses)), bool)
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
