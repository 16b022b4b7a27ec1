"""Forecasting problems cut from generated series, as the prior will meet them."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.moments import latest_rows
from lagcast_core.forecasting.prior.features import Origins
from lagcast_core.forecasting.prior.network import Array, CellInputs, OriginInputs
from lagcast_core.forecasting.prior.past import LARGEST, Past
from lagcast_core.forecasting.prior.table import ValueTable
from training import generator

HORIZONS = 6  # for each origin
_ORIGINS = 512  # from each stream
_STEPS_DRAWN = 24_000  # about, in all of a stream's series; drawing is the larger cost
_LEAST_SERIES, _MOST_SERIES = 6, 32
# Some problems matter more than their share of all: those early in a series, those soon after a
# change, and those at the phase of an earlier change, which may or may not come again.
_YOUNG, _AFTER_A_CHANGE, _AT_A_LEAP = 0.22, 0.22, 0.02  # shares of the origins
_ORDERLY_WEIGHT = 3  # a change in an orderly series is chosen so much more often
_LATEST = 150  # steps after a change
_FAR, _FAR_AFTER_A_CHANGE = 0.1, 0.3  # shares of the origins whose horizons reach the farthest
_FARTHEST = 1250  # steps ahead
_JUMP, _LEAP, _USUAL_MEMORY = 6, 50, 40  # changes, in times the usual one over about so many steps
_RAMP_STEPS = 16  # over which a change may also be gradual
# How often other series jump too, if a jump goes on and if it does not.
_SHARED_IF_LASTING, _SHARED_IF_NOT = 0.7, 0.005
_NO_PLAIN = generator.Plain()


class Targets(NamedTuple):
    outcome: Array  # horizons x N standard values; NaN in gaps
    lowest: Array  # N: what the forecast will be clipped to
    reach: Array  # N: the size of the series' own events, which its mean must allow for
    rarity: Array  # N: half their standard deviation, in a series that is mostly zeros


class Examples(NamedTuple):
    """Every array has the N origins on its last axis."""

    origin: OriginInputs
    cell: CellInputs
    targets: Targets

    def arrays(self) -> list[Array]:
        return [array for part in self for array in part]

    @classmethod
    def of(cls, arrays: list[Array]) -> "Examples":
        first, second = len(OriginInputs._fields), -len(Targets._fields)
        parts = arrays[:first], arrays[first:second], arrays[second:]
        return cls(OriginInputs(*parts[0]), CellInputs(*parts[1]), Targets(*parts[2]))


@np.errstate(all="ignore")
def draw_examples(random: np.random.Generator, plain: generator.Plain = _NO_PLAIN) -> Examples:
    """From one new stream."""
    stream = generator.draw_stream(random)
    draw, steps = generator.Draws(random, stream), len(stream.time)
    count = min(max(_STEPS_DRAWN // steps, _LEAST_SERIES), _MOST_SERIES)
    drawn = [generator.draw_series(draw, plain) for _ in range(count)]
    columns, orderly = zip(*drawn, strict=True)
    values = np.column_stack(columns)
    series, origins, far = _origins(
        random, values, surprise := _surprise(values, 1), np.array(orderly)
    )
    usual = np.minimum(stream.horizon, np.maximum(2 * origins, 24))
    reach = np.minimum(np.where(far, _FARTHEST, usual), steps - 1 - origins)
    strata = (np.arange(HORIZONS)[:, None] + random.random((HORIZONS, len(origins)))) / HORIZONS
    ahead = np.ceil(reach * strata**2).astype(np.int64).clip(1)
    again = _at_the_phase_of_a_jump(random, stream, surprise > _JUMP, series, origins)
    wanted = (again > 0) & (again < np.minimum(_FARTHEST, steps - origins))
    ahead[random.integers(HORIZONS, size=wanted.sum()), wanted] = again[wanted]

    def jump_is_shared(chosen: Ints) -> Bools:
        before, now, later = values[origins[chosen] + np.c_[[-1, 0, 1]], series[chosen]]
        lasts = np.abs(later - now) < np.abs(later - before)
        return random.random(len(chosen)) < np.where(lasts, _SHARED_IF_LASTING, _SHARED_IF_NOT)

    every = np.arange(values.shape[1])
    past = Past(
        ValueTable.of(values, every, 0 * every, stream.clock), series, origins, jump_is_shared
    )
    seen = Origins(past)
    cell = seen.cells(ahead, lambda each: each[..., None, :]).inputs
    outcome = ((values[origins + ahead, series] - past.centre) / past.scale).clip(-LARGEST, LARGEST)
    examples = Examples(seen.inputs, cell, _targets(past, outcome))
    return Examples.of([array[..., past.scale > 0] for array in examples.arrays()])


def _targets(past: Past, outcome: Floats) -> Targets:
    third, _, largest = np.partition(np.abs(past.steps), [-3, -1], axis=0)[-3:]
    mostly_zeros = past.is_zero.sum(0) > past.length / 2
    spread = np.sqrt(((past.values - past.zero) ** 2 * past.seen).sum(0) / past.length)
    return Targets(
        outcome.astype(np.float32),
        np.where(past.stops_at_zero, past.zero, -2 * LARGEST),
        np.where(mostly_zeros, 1.5 * largest, third),
        0.5 * spread * mostly_zeros,
    )


def _surprise(values: Floats, lag: int) -> Floats:
    """How far each series has moved in so many steps, in times what it usually does."""
    surprise = np.zeros(values.shape)
    moves = np.nan_to_num(np.abs(values[lag:] - values[:-lag]))
    if len(moves) > lag + _USUAL_MEMORY // 2:
        decay = np.exp(-1 / (lag * _USUAL_MEMORY))
        usual = lfilter([1 - decay], [1, -decay], moves, axis=0)
        usual /= 1 - decay ** np.arange(1, len(moves) + 1)[:, None]
        surprise[2 * lag :] = moves[lag:] / usual[:-lag]
        surprise[: lag + _USUAL_MEMORY // 2] = 0
    return surprise


def _origins(
    random: np.random.Generator, values: Floats, surprise: Floats, orderly: Bools
) -> tuple[Ints, Ints, Bools]:
    """Series, rows that have a reading, and which are to look far ahead.

    Given its series, the choice of a row says nothing of what follows it.
    """
    last = len(values) - 2
    series, kind = random.integers(values.shape[1], size=_ORIGINS), random.random(_ORIGINS)
    young = (last ** random.uniform(0.02, 1, _ORIGINS) ** 0.6).astype(np.int64) - 1
    origins = np.where(kind < _YOUNG, young, last * random.random(_ORIGINS) ** 0.7).astype(np.int64)
    changed = (surprise > _JUMP) | (_surprise(values, _RAMP_STEPS) > _JUMP)
    after, at_a_leap = kind > 1 - _AFTER_A_CHANGE, (kind > _YOUNG) & (kind < _YOUNG + _AT_A_LEAP)
    for chosen, flags, latest in (after, changed, _LATEST), (at_a_leap, surprise > _LEAP, 1):
        row, column = np.nonzero(flags[1:] > flags[:-1])  # the row before each run of flags
        if len(row):
            chances = np.where(orderly, _ORDERLY_WEIGHT, 1)[column] / np.bincount(column)[column]
            change = random.choice(len(row), chosen.sum(), p=chances / chances.sum())
            series[chosen] = column[change]
            origins[chosen] = row[change] + (latest ** random.random(len(change))).astype(np.int64)
    far = random.random(_ORIGINS) < np.where(after, _FAR_AFTER_A_CHANGE, _FAR)
    read = (origins <= last) & np.isfinite(values[origins.clip(max=last), series])
    return series[read], origins[read], far[read]


def _at_the_phase_of_a_jump(
    random: np.random.Generator, stream: generator.Stream, jumps: Bools, series: Ints, origins: Ints
) -> Ints:
    """Horizons that end about whole cycles after one of the series' jumps, or 0."""
    short, long = stream.periods
    month = stream.year / 12 if stream.a_day >= 1 else short
    period = random.choice([short, long or short, month], len(origins), p=[0.7, 0.15, 0.15])
    before = origins - period * random.uniform(-1, 3, len(origins)).clip(0)
    row = latest_rows(~jumps)[before.astype(np.int64).clip(0), series]
    ahead = (row - origins) % period.clip(1) + random.normal(0, 1.5, len(origins))
    horizons: Ints = np.rint(ahead).astype(np.int64) * (row > 0) * (period > 0)
    return horizons
