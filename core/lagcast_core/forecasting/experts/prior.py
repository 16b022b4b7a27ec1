"""The prior as the first expert."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting import prior
from lagcast_core.forecasting.context import LEAST_READINGS, Cells, Context
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, deviation
from lagcast_core.forecasting.experts.protocol import Advice, Lesson
from lagcast_core.forecasting.moments import mean_of, ratio

_RECENT, _NEWEST = 256, 16  # steps
_LONE = 5  # a jump, in times the next largest


@dataclass(frozen=True)
class Prior:
    trust: ClassVar[Mapping[str, float]] = {}

    def refit(self, lesson: Lesson) -> Self:
        return self

    def advise(self, context: Context, source: Ints, cells: Cells, advice: Advice) -> Advice:
        base = prior.forecast(context, cells)
        rows = cells.origin - np.arange(_RECENT)[:, None]
        recent = np.where(rows >= 0, context.values[rows.clip(0), cells.series], np.nan)
        changes = np.abs(np.diff(recent, axis=0))
        simple = np.array(list(base.simple_forecasts.values())) - base.quantiles[MEDIAN]
        clues = ratio(simple, deviation(base.quantiles) + 0.01 * mean_of(changes))
        settled = _settled(recent, changes)
        return Advice(base.mean, base.quantiles, settled, clues={"prior": clues.astype(np.float32)})


def _settled(recent: Floats, changes: Floats) -> Floats:
    """Near 0 after a lone jump or a stop to zero, and 0 with few readings."""
    second, largest = np.sort(np.nan_to_num(changes), 0)[-2:]
    jump = ratio(largest, np.maximum(second, mean_of(changes)))
    zeros = np.where(np.isnan(recent), np.nan, recent == 0)
    stopped = (mean_of(zeros[:_NEWEST]) - mean_of(zeros)).clip(0)
    enough = np.isfinite(recent).sum(0) >= LEAST_READINGS
    settled: Floats = enough * (1 - stopped**3) / (1 + (jump / _LONE) ** 4)
    return settled
