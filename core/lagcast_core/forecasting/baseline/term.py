"""The first term: what each series does when nothing is happening.

Seasonal profiles, a trend and the effect of inputs known ahead, all on the standard scale.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.drivers import Drivers, learn_drivers
from lagcast_core.forecasting.baseline.scaling import Scaling, Traits, learn_scaling
from lagcast_core.forecasting.baseline.seasons import Season, fit_seasons
from lagcast_core.forecasting.baseline.shifts import past_excursions, past_shifts
from lagcast_core.forecasting.baseline.trend import Trend, with_trend
from lagcast_core.history import History

_BLOCK_CELLS = 3_000_000  # series are fitted this many cells at a time, to bound memory


@dataclass(frozen=True)
class Baseline:
    traits: Traits
    drivers: Drivers
    scaling: Scaling
    seasons: tuple[Season, ...]
    effects: Floats  # S x A
    trend: Trend
    origin_step: int  # where the trend is zero
    steps_seen: int  # the trend fades over about as many steps again

    def at(self, history: History, rows: Ints, series: Ints) -> Floats:
        """Its values at rows of the history (past the origin too): rows x series."""
        steps = steps_at(history, rows)
        position = history.timeline.position(steps)
        values: Floats = np.zeros((len(rows), len(series)), np.float32)
        for season in self.seasons:
            values += season.cycle.read(season.shapes[:, series], position)
        if self.drivers.names:
            inputs = self.drivers.read(history, rows, series // len(self.traits.rooted))
            values += np.einsum("tsa,sa->ts", inputs, self.effects[series])
        ahead = (steps - self.origin_step).astype(np.float32)
        return values + self.trend.added(values, ahead, self.steps_seen, series)


def steps_at(history: History, rows: Ints) -> Ints:
    """The grid step of each row; rows past the origin follow on from it."""
    known = np.minimum(rows, len(history.steps) - 1)
    return history.steps[known] + (rows - known)


def fit_baseline(
    history: History, traits: Traits, previous: Baseline | None, held_out: Floats, residual: Floats
) -> Baseline:
    """Fit it, keeping the cycles and blends of `previous`.

    Fills two S x T arrays: the baseline at each step as estimated without that step's turn of each
    cycle, and what it leaves over (NaN in gaps). Later terms thus learn from honest errors.
    """
    _, locations, variables = history.values.shape
    drivers = learn_drivers(history)
    count = min(locations, -(-history.values.size // _BLOCK_CELLS))
    blocks: list[Baseline] = []
    order = []
    for first in range(count):
        chosen = np.arange(first, locations, count)
        series = (chosen[:, None] * variables + np.arange(variables)).ravel()
        pattern = blocks[0] if blocks else previous
        block, expected, left = _fit_block(history, chosen, traits, drivers, pattern)
        held_out[series], residual[series] = expected.T, left.T
        blocks.append(block)
        order.append(series)
    return _join(blocks, np.argsort(np.concatenate(order)))


def _fit_block(
    history: History, locations: Ints, traits: Traits, drivers: Drivers, pattern: Baseline | None
) -> tuple[Baseline, Floats, Floats]:
    steps, _, variables = history.values.shape
    values = history.values[:, locations].reshape(steps, -1)
    variable = np.arange(values.shape[1]) % variables
    inputs = drivers.read(history, np.arange(steps), locations)
    scaling = learn_scaling(values, traits, variable)
    standard = scaling.standardise(scaling.tame(values)).astype(np.float32)
    kept = pattern.seasons if pattern else None
    fit = fit_seasons(history, standard, inputs, kept)
    residual = standard - fit.expected + fit.rare  # a cycle seen only twice can soak up a step
    lift = past_shifts(residual)
    excursions = past_excursions(residual if lift is None else residual + lift)
    excursions &= ~traits.counted[variable]  # bursts of counts are what there is to learn
    if lift is not None or excursions.any():
        if lift is not None:
            moved = np.flatnonzero(lift.any(0))
            values[:, moved] = scaling.restore(standard[:, moved] + lift[:, moved], moved)
        values[excursions] = np.nan
        # What is left of a pure step is rounding, which must not become the series' scale.
        least, scaling = 1e-4 * scaling.spread, learn_scaling(values, traits, variable)
        scaling = replace(scaling, spread=np.where(scaling.spread > least, scaling.spread, 0))
        standard = scaling.standardise(scaling.tame(values)).astype(np.float32)
        fit = fit_seasons(history, standard, inputs, kept)
    trend, expected = with_trend(history.steps, standard, fit.expected)
    baseline = Baseline(
        traits, drivers, scaling, fit.seasons, fit.effects, trend, int(history.steps[-1]), steps
    )
    return baseline, expected, standard - expected


def _join(blocks: list[Baseline], order: Ints) -> Baseline:
    first = blocks[0]

    def joined(parts: list[Any]) -> list[Any]:
        return [
            np.concatenate([getattr(p, f.name) for p in parts])[order] for f in fields(parts[0])
        ]

    scaling, trend = (
        Scaling(*joined([b.scaling for b in blocks])),
        Trend(*joined([b.trend for b in blocks])),
    )
    seasons = tuple(
        Season(
            season.cycle,
            np.hstack([b.seasons[k].shapes for b in blocks])[:, order],
            season.blend,
            season.gain,
        )
        for k, season in enumerate(first.seasons)
    )
    effects = np.concatenate([block.effects for block in blocks])[order]
    return replace(first, scaling=scaling, seasons=seasons, effects=effects, trend=trend)
