"""The prior's forecast of any cells. It reads each series alone, and has nothing to fit."""

from collections.abc import Mapping
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import (
    LEVELS,
    MEAN_WEIGHTS,
    MEDIAN,
    Q10,
    Q90,
    SCORES,
)
from lagcast_core.forecasting.moments import blocks, latest_rows, mean_of, ratio, spaced
from lagcast_core.forecasting.prior import network
from lagcast_core.forecasting.prior.features import Description, describe
from lagcast_core.forecasting.prior.past import Table

WEIGHTS = files(__package__) / "weights.npz"

# The rows of the simple forecasts that callers get.
_SIMPLE_FORECASTS = {
    "last value": 0,
    "mean of 8": 3,
    "mean of 256": 6,
    "long-run mean": 7,
    "minimum of 256": 12,
    "maximum of 256": 16,
    "line through 24": 20,
    "drift of 24": 25,
    "own season, similar cycles": 31,
    "short season, last cycle": 33,
    "short season, mean": 35,
    "short season, from the last value": 39,
    "short season, from the last cycle's level": 43,
    "short season, similar cycles": 48,
    "short season, last cycle scaled": 55,
    "short season, with trend": 56,
    "long season, last cycle": 57,
    "long season, mean": 58,
    "long season, from the last cycle's level": 63,
    "both seasons": 74,
}
_RECENT_MEAN, _RECENT_RANGE = 6, [12, 16]  # among the simple forecasts
_ORDINARY = 4  # a change, in usual ones
_TAIL_REACH = 3  # times the shorter side of the 80% interval
_BLOCK_ORIGINS, _BLOCK_CELLS = 400, 4096  # so that a block stays in the cache


class BaseForecast(NamedTuple):
    """For K x N cells, in the series' own units."""

    mean: Floats  # K x N
    quantiles: Floats  # LEVELS x K x N, rising
    # Levels, trends and seasonal repeats, each K x N. Where one cannot be made, it is the median.
    simple_forecasts: Mapping[str, Floats]


def forecast(context: Context, cells: Cells) -> BaseForecast:
    """Each cell from its series' values up to its origin. NaN is a gap."""
    calendar = context.calendar(int(cells.target.max(initial=0)))
    place = _local_rows(calendar.positions, max(context.periods))
    day_off = np.zeros((place[-1] + 1, calendar.day_off.shape[1]), bool)
    day_off[place] = calendar.day_off
    order = np.argsort(cells.series, kind="stable")
    out = np.empty((1 + len(LEVELS), *cells.ahead.shape))
    simple = np.empty((len(_SIMPLE_FORECASTS), *cells.ahead.shape))
    # Blocks are of one size, as a last small one would cost nearly as much.
    count = max(round(max(len(order) / _BLOCK_ORIGINS, cells.ahead.size / _BLOCK_CELLS)), 1)
    for block in blocks(len(order), -(-len(order) // count)):
        some = cells.take(order[block])
        series, column = np.unique(some.series, return_inverse=True)
        rows = some.origin.max() + 1
        values = context.values[:rows].take(series, 1)
        origin = some.origin
        if np.isnan(values[origin, column]).any():  # start from the series' last reading
            origin = latest_rows(np.isnan(values))[origin, column]
        if place[rows - 1] != rows - 1 or not (np.diff(place[:rows]) == 1).all():
            values = _scattered(values, place[:rows], rows == context.rows)
        regions = calendar.region[context.ids.location[series]]
        table = Table.of(values, (context.periods[0], context.periods[1]), day_off.take(regions, 1))
        ahead = (place[some.target] - place[origin]).clip(1)
        shared = partial(_jump_is_shared, context, some.series, origin)
        seen = describe(table, column, place[origin], ahead, shared)
        out[..., order[block]], simple[..., order[block]] = _forecast(seen)
    return BaseForecast(out[0], out[1:], dict(zip(_SIMPLE_FORECASTS, simple, strict=True)))


def _forecast(seen: Description) -> tuple[Floats, Floats]:
    """The mean and the quantiles, and the simple forecasts."""
    answer = network.forward(_weights(), seen.of_origin, seen.of_target, seen.candidates)
    answer = answer._replace(knots=_restrained(answer.knots, seen))
    mean = _mean(answer, seen) * ~seen.still
    knots = answer.knots - answer.knots[MEDIAN] * seen.still
    simple = seen.candidates[list(_SIMPLE_FORECASTS.values())]
    simple = np.where(np.isnan(simple), knots[MEDIAN], simple)
    return (
        np.concatenate([mean[None], knots]) * seen.scale + seen.centre,
        simple * seen.scale + seen.centre,
    )


def _restrained(knots: Floats, seen: Description) -> Floats:
    """The network has seen too little of far tails and far horizons, and can run wild there."""
    median, scores = knots[MEDIAN], np.abs(SCORES[:, None, None]).astype(np.float32)
    gaps = (knots - median).clip(-scores * seen.reach, scores * seen.reach)
    # Tails may be heavy, but not absurd for a series that has never leapt to that side.
    below, (least, most) = SCORES[:, None, None] < 0, seen.candidates[_RECENT_RANGE]
    tails = np.where(below, -gaps[Q10], gaps[Q90]) * (scores / scores[Q90]).clip(1) ** 1.6
    extremes = np.where(below, median - least, most - median).clip(0)
    tails = np.maximum(tails, np.fmin(seen.leaps[2] - _ORDINARY, extremes / 2) * scores)
    restrained: Floats = median + gaps.clip(-tails, tails)
    return restrained


def _mean(answer: network.Output, seen: Description) -> Floats:
    """Winsorised, or accidents that this series never had would pull it out of its interval.

    Quantiles resolve events among zeros too coarsely, so there the network's own mean is taken.
    """
    knots = answer.knots
    nearer = np.minimum(knots[MEDIAN] - knots[Q10], knots[Q90] - knots[MEDIAN])
    reach = _TAIL_REACH * nearer + (seen.leaps[0] - _ORDINARY).clip(0)
    tails = (knots - knots[MEDIAN]).clip(-reach, reach)
    mean = knots[MEDIAN] + np.tensordot(MEAN_WEIGHTS, tails, 1)
    mean += (2 * seen.zeros[1] - 0.5).clip(0, 1) * (answer.mean - mean)
    # That is itself blurred if they are rare, so the plain rate stands unless it is far off.
    usual = np.nan_to_num(seen.candidates[_RECENT_MEAN])
    rate, own = (x * seen.scale + seen.centre for x in (usual, mean))
    agree = (1 - ratio(rate - own, (np.abs(rate) + np.abs(own)) / 1.3) ** 4).clip(0)
    blended: Floats = mean + agree * (knots[Q90 - 1] < mean) * (seen.zeros[1] > 0.8) * (
        usual - mean
    )
    return blended


def _jump_is_shared(context: Context, series: Ints, origins: Ints, chosen: Ints) -> Bools:
    """Whether three in ten of the variable's series, and at least two, jumped at that origin."""
    variable = context.ids.variable
    jumps, which = np.unique(
        [origins[chosen], variable[series[chosen]]], axis=1, return_inverse=True
    )
    shared = []
    for row, kind in jumps.T.tolist():
        peers = np.flatnonzero(variable == kind)
        steps = np.abs(
            np.diff(
                context.values[max(0, row - 48) : row + 1, peers[spaced(len(peers), 64)]], axis=0
            )
        )
        jumped = steps[-1] > 6 * mean_of(steps[:-1], empty=np.inf)
        shared.append(jumped.sum() >= max(2, 0.3 * np.isfinite(steps[-1]).sum()))
    return np.array(shared)[which]


def _local_rows(positions: Floats, period: float) -> Ints:
    """Rows that keep the local clock's phase, through clock changes and outages cut short."""
    gaps = np.diff(np.round(positions - positions[0])).astype(np.int64)
    turn = max(round(period), 1)
    rows: Ints = np.cumulative_sum(
        np.where(gaps > turn, (gaps - 1) % turn + 1, gaps), include_initial=True
    )
    if rows[-1] > 2 * len(rows) + turn:  # so many outages that their phases are not worth the room
        return np.arange(len(rows))
    return np.maximum.accumulate(rows)


def _scattered(values: Floats, rows: Ints, newest: bool) -> Floats:
    """Of the readings of a repeated hour the first, as no origin there has seen the second."""
    spread = np.full((rows[-1] + 1, values.shape[1]), np.nan)
    spread[rows[::-1]] = values[::-1]
    for row in 1 + np.flatnonzero(np.diff(rows) == 0):
        now = newest and row == len(rows) - 1
        np.copyto(
            spread[rows[row]],
            values[row],
            where=np.isnan(spread[rows[row]]) | now & ~np.isnan(values[row]),
        )
    return spread


@cache
def _weights() -> dict[str, Floats]:
    with WEIGHTS.open("rb") as file, np.load(file) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}
