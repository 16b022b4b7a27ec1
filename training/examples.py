"""Forecasting problems cut from generated series, as the prior will meet them."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from lagcast_core.forecasting.prior.features import describe
from lagcast_core.forecasting.prior.past import Table
from training.generator import Stream

SERIES, ORIGINS, HORIZONS = 16, 256, 4  # of one stream; twice the origins if it is long


class Course(NamedTuple):
    """Shares of the origins, but for `jump`."""

    young: float
    after_a_jump: float
    jump: float  # in usual steps
    far: float
    plain: bool


GENERAL = Course(young=0.35, after_a_jump=0.12, jump=8, far=0.1, plain=False)
# Series whose right forecast anyone can see, so that any blur in it shows.
OBVIOUS = Course(young=0.25, after_a_jump=0.3, jump=4, far=0.3, plain=True)


def examples(random: np.random.Generator, course: Course) -> list[np.ndarray]:
    """A `Description`'s three arrays and the outcomes, each with the origins on its last axis."""
    stream = Stream(random, course.plain)
    values = np.column_stack([stream.series() for _ in range(SERIES)])
    count = ORIGINS * (2 if stream.steps > 2000 else 1)
    series, origins = _origins(random, values, count, course)
    reach = np.minimum(stream.horizon, np.maximum(2 * origins, 24))
    reach = np.where(random.random(len(origins)) < course.far, 1000, reach)
    reach = np.minimum(reach, stream.steps - 1 - origins)
    ahead = np.ceil(reach * random.random((HORIZONS, len(origins))) ** 2).astype(int).clip(1)

    def shared(chosen):
        """Other series jump too far more often if the jump is real, and so goes on."""
        before, now, later = values[origins[chosen] + [[-1], [0], [1]], series[chosen]]
        lasts = np.abs(later - now) < np.abs(later - before)
        return random.random(len(chosen)) < np.where(lasts, 0.6, 0.02)

    table = Table.of(values, stream.told, np.tile(stream.day_off[:, None], SERIES))
    seen = describe(table, series, origins, ahead, shared)
    with np.errstate(all="ignore"):
        outcome = (values[origins + ahead, series] - seen.centre) / seen.scale
    outcome = outcome.clip(-1e4, 1e4).astype(np.float32)
    return [part[..., seen.scale > 0] for part in (*seen[:3], outcome)]


def _origins(random, values, count, course):
    """More than their share come early in a series, or soon after a jump. None looks ahead."""
    last = len(values) - 2
    series, kind = random.integers(SERIES, size=count), random.random(count)
    young = (last ** random.uniform(0.05, 1, count) ** 0.6).astype(int) - 1
    origins = np.where(kind < course.young, young, random.integers(last, size=count))

    steps = np.nan_to_num(np.abs(np.diff(values, axis=0)))
    usual = lfilter([0.02], [1, -0.98], steps, axis=0)
    row, column = np.nonzero(steps[50:] > course.jump * usual[49:-1])
    if len(row):
        chosen = np.flatnonzero(kind > 1 - course.after_a_jump)
        chances = 1 / np.bincount(column)[column]
        jump = random.choice(len(row), len(chosen), p=chances / chances.sum())
        series[chosen] = column[jump]
        origins[chosen] = row[jump] + 50 + (60 ** random.random(len(chosen))).astype(int)
    read = (origins <= last) & np.isfinite(values[origins.clip(max=last), series])
    return series[read], origins[read]
