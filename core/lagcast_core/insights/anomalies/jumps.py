"""Readings that are far from their one-step forecast, given what their peers did at that step."""

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.insights.anomalies.found import EVENT, SENSOR, OddReadings
from lagcast_core.insights.anomalies.one_step import OneStepModel
from lagcast_core.insights.anomalies.peers import SUSPECT, Peers

_SURPRISING = 2.0  # usual errors from which a reading is put to the prior
_ROUNDS = 3  # in which the worst reading among peers is set aside
# The shares of the peers' disagreement, and of the square of their correction, in the variance.
_DISAGREEMENT, _CORRECTION = 0.3, 0.02
_LASTING_JUMP = 5.0  # usual errors from which an earlier jump may still be going on
_LASTING_SHARE = 0.2  # of it that must be left


def find_jumps(screen: OneStepModel, peers: Peers, first: int, least: float) -> OddReadings:
    """Those from row `first` on that score at least `least`, and earlier ones that lasted to it."""
    surprises, start = screen.surprises(), first - screen.first_row
    wanted = np.ones_like(surprises, bool)
    wanted[:start] = _lasting(surprises[:start], screen)
    rows = np.flatnonzero(wanted.any(1))
    rows = np.union1d(rows, rows[rows > 1] - 1)  # as witnesses may have moved a step earlier
    doubtful = np.abs(surprises[rows]) > np.where(rows < start, SUSPECT, _SURPRISING)[:, None]
    step = screen.one_step(screen.first_row + rows, doubtful)

    forecast, seen = step.forecast.clip(*step.limits), ~np.isnan(step.values)
    error = np.nan_to_num(step.values - forecast)
    shared = peers.moved_too(error / step.deviation, seen)
    correction, deviation = _given_peers(error, step.deviation, seen, shared, peers)
    expected = (forecast + np.where(shared, 0, correction)).clip(*step.limits)
    deviation = np.maximum(np.where(shared, step.deviation, deviation), step.counting_noise)
    score = np.nan_to_num(np.abs(step.values - expected) / deviation)
    cells = at, column = np.nonzero((score >= least) & wanted[rows])
    row: Ints = screen.first_row + rows[at]
    return OddReadings(
        row,
        screen.series[column],
        row - 1,
        screen.in_own_units(expected[cells], column),
        score[cells],
        np.where(shared[cells], EVENT, SENSOR),
    )


def _lasting(surprises: Floats, screen: OneStepModel) -> Bools:
    """Which of T x S readings are jumps that have not been undone by the row after them all.

    This is only a screen, which spares judging every reading of the time that an incident may last.
    """
    lasting = (surprises >= _LASTING_JUMP) | (surprises <= -_LASTING_JUMP)
    lasting[:1] = False
    columns = np.flatnonzero(lasting.any(0))
    levels, surprises = screen.levels(columns)[: len(surprises) + 1], surprises[:, columns]
    for sign in (1, -1):
        # A single reading that dips back does not end an incident.
        height = np.fmax(sign * levels[:-1], sign * levels[1:])
        lowest_since = np.fmin.accumulate(height[::-1])[::-1]
        left = lowest_since - sign * (levels[:-1] - surprises)
        lasting[:, columns] &= (sign * surprises <= 0) | (left > _LASTING_SHARE * sign * surprises)
    return lasting


def _given_peers(
    error: Floats, own_deviation: Floats, seen: Bools, shared: Bools, peers: Peers
) -> tuple[Floats, Floats]:
    """The error that the peers lead one to expect, and the standard deviation around it.

    One faulty sensor makes its peers look wrong too. So the worst among them is set aside, its
    reading replaced by what the others expect, and the rest are judged again.
    """
    absent = (~seen).astype(float) @ peers.shares.T
    deviation = own_deviation * np.sqrt(peers.unexplained + (1 - peers.unexplained) * absent)
    trusted, aside = error, np.zeros(error.shape, bool)
    for _ in range(_ROUNDS):
        score = np.abs(error - trusted @ peers.weights.T) / deviation * (seen & ~shared & ~aside)
        row, series = np.nonzero(score > SUSPECT)
        # Of two that disagree only with each other, blame the one that left its own past.
        blame = (score + np.abs(error) / own_deviation) * (score > SUSPECT)
        worst = blame[row, series] >= blame[row[:, None], peers.index[series]].max(1)
        aside[row[worst], series[worst]] = True
        trusted = np.where(aside, (trusted * ~aside) @ peers.weights.T, error)
    correction = trusted @ peers.weights.T
    disagreement = (trusted - correction) ** 2 @ peers.shares.T
    variance = deviation**2 + _DISAGREEMENT * disagreement + _CORRECTION * correction**2
    return correction, np.sqrt(variance)
