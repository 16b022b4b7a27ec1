"""Abrupt changes of level: removed from the past before learning, followed at the origin."""

import numpy as np

from lagcast_core.arrays import Bools, Floats
from lagcast_core.forecasting.moments import mean_of

_MOST_SHIFTS = 4
_SETTLING = 24  # readings on either side that measure a shift
_LEAST_HISTORY = 20


def past_shifts(residual: Floats) -> Floats | None:
    """What to add to a T x S residual to bring each series' past to its present level.

    A shift is a step that parts everything before it from everything after it by a clear gap.
    """
    lift = None
    active = np.flatnonzero(_may_have_shifted(residual))
    for _ in range(_MOST_SHIFTS):
        part = residual[:, active] + (0 if lift is None else lift[:, active])
        top_before, low_before = np.fmax.accumulate(part)[:-1], np.fmin.accumulate(part)[:-1]
        top_after = np.fmax.accumulate(part[::-1])[-2::-1]
        low_after = np.fmin.accumulate(part[::-1])[-2::-1]
        gap = np.fmax(low_after - top_before, low_before - top_after)
        clearance = np.nan_to_num(
            gap - 0.3 * np.maximum(top_before - low_before, top_after - low_after)
        )
        clearance[-2:] = 0  # too fresh to measure; `fresh_shift` follows it
        shifted = np.flatnonzero(clearance.max(0, initial=0) > 0)
        if len(residual) < _LEAST_HISTORY or not len(shifted):
            break
        lift = np.zeros_like(residual) if lift is None else lift
        for column in shifted:
            start = int(clearance[:, column].argmax()) + 1
            before, after = part[:start, column], part[start:, column]
            before, after = before[~np.isnan(before)], after[~np.isnan(after)]
            if len(before) + len(after) >= _LEAST_HISTORY:
                lift[:start, active[column]] += np.median(after[:_SETTLING]) - np.median(
                    before[-_SETTLING:]
                )
        active = active[shifted]
    return lift


def past_excursions(residual: Floats) -> Bools:
    """The few runs in which a series stood far from all its other readings, and came back."""
    size = np.abs(np.nan_to_num(residual - mean_of(residual)))
    away = size > 2.5 * np.sqrt(np.einsum("ts,ts->s", size, size) / len(size))
    runs = (away[1:] & ~away[:-1]).sum(0)
    few = np.flatnonzero(
        (runs <= _MOST_SHIFTS) & (away.sum(0) >= 4 * np.maximum(runs, 1)) & ~away[-1]
    )
    usual = np.where(away[:, few], np.nan, residual[:, few])
    distance = np.abs(residual[:, few] - mean_of(usual))
    nearest_away = np.where(away[:, few], distance, np.inf).min(0)
    farthest_usual = np.where(np.isnan(usual), 0, distance).max(0)
    marked: Bools = np.zeros_like(away)
    marked[:, few] = away[:, few] & (nearest_away > 3 * farthest_usual)
    return marked


def _may_have_shifted(residual: Floats) -> Bools:
    """A quick test: the first readings and the last then have no value in common."""
    first, last = residual[:3], residual[-3:]
    overlap = (np.fmax.reduce(first) >= np.fmin.reduce(last)) & (
        np.fmin.reduce(first) <= np.fmax.reduce(last)
    )
    parted: Bools = ~overlap
    return parted


def fresh_shift(
    residual: Floats, strange: Bools, wild: Bools, variables: int
) -> tuple[Floats, Floats]:
    """Split the newest T x S residuals into ordinary ones and a shift that is still in force.

    `strange` marks readings far from anything learnt, and `wild` the farthest of those. A run of
    strange readings that reaches a series' last is a shift once a second reading, or the variable's
    other locations, confirm it. Until then a wild one is a gap, as are all earlier strange ones.
    """
    shift = np.zeros(residual.shape[1])
    ordinary = np.where(strange, np.nan, residual)
    seen = ~np.isnan(residual)
    last_row = len(residual) - 1 - seen[::-1].argmax(0)
    ends_strange = np.flatnonzero(strange[last_row, np.arange(len(shift))])
    peers = mean_of(np.where(seen[-1], strange[-1], np.nan).reshape(-1, variables))
    together = (peers >= 0.3) & (strange[-1].reshape(-1, variables).sum(0) >= 2)
    for series in ends_strange:
        rows = np.flatnonzero(seen[:, series])
        values = residual[rows, series]
        alike = strange[rows, series] & (np.abs(values - values[-1]) < 0.75 * np.abs(values[-1]))
        length = len(rows) if alike.all() else int(alike[::-1].argmin())
        if length >= 2 or (length == 1 and together[series % variables]):
            shift[series] = np.median(values[-min(length, 3) :])
            ordinary[rows[-length:], series] = values[-length:] - shift[series]
        elif not wild[rows[-1], series]:
            ordinary[rows[-1], series] = values[-1]
    return ordinary, shift
