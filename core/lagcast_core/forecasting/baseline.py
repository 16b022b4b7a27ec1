"""The first term: what each series does when nothing is happening.

Seasonal profiles, a trend and the effect of inputs known ahead, all on the standard scale.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.cycles import calendar_cycles, unknown_cycles
from lagcast_core.forecasting.drivers import Drivers, fit_effects, learn_drivers
from lagcast_core.forecasting.profiles import Cycle, fit_profile
from lagcast_core.forecasting.scaling import Scaling, Traits, learn_scaling
from lagcast_core.forecasting.shifts import past_shifts
from lagcast_core.forecasting.trend import Trend, fit_trend
from lagcast_core.history import History

_BLOCK_CELLS = 3_000_000  # series are fitted this many cells at a time, to bound memory
_LEAST_GAIN = 0.002


@dataclass(frozen=True)
class Season:
    cycle: Cycle
    shapes: Floats  # bins x S
    blend: Floats  # M x smoothings
    gain: float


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
    seasons, effects, expected = _fit_seasons(history, standard, inputs, pattern)
    if (lift := past_shifts(standard - expected)) is not None:
        moved = np.flatnonzero(lift.any(0))
        values[:, moved] = scaling.restore(standard[:, moved] + lift[:, moved], moved)
        scaling = learn_scaling(values, traits, variable)
        standard = scaling.standardise(scaling.tame(values)).astype(np.float32)
        seasons, effects, expected = _fit_seasons(history, standard, inputs, pattern)
    trend, expected = _with_trend(history, standard, expected)
    baseline = Baseline(
        traits, drivers, scaling, seasons, effects, trend, int(history.steps[-1]), steps
    )
    return baseline, expected, standard - expected


def _fit_seasons(
    history: History, standard: Floats, inputs: Floats, pattern: Baseline | None
) -> tuple[tuple[Season, ...], Floats, Floats]:
    """The seasons, the inputs' effects, and their held-out sum at each step."""
    steps, locations, count = inputs.shape
    variables = standard.shape[1] // locations
    position = history.timeline.position(history.steps)
    effects = np.zeros((standard.shape[1], count), np.float32)
    driven = np.zeros_like(standard)
    # Inputs and seasons can mimic each other, so each is refitted to what the other leaves.
    for rounds_left in reversed(range(4 if count else 1)):
        seasons, seasonal = _peel_seasons(history, standard - driven, position, pattern)
        if rounds_left:
            fitted = fit_effects(inputs, (standard - seasonal).reshape(steps, locations, variables))
            driven = np.einsum("tpa,pma->tpm", inputs, fitted).reshape(steps, -1)
            effects = fitted.reshape(-1, count)
    return seasons, effects, seasonal + driven


def _peel_seasons(
    history: History, values: Floats, position: Floats, pattern: Baseline | None
) -> tuple[tuple[Season, ...], Floats]:
    seasons: list[Season] = []
    total = np.zeros_like(values)

    def peel(cycle: Cycle, blend: Floats | None = None) -> None:
        fit = fit_profile(cycle, values - total, position, len(history.variables), blend)
        if blend is not None or fit.gain > _LEAST_GAIN:
            seasons.append(Season(cycle, fit.shapes, fit.blend, fit.gain))
            np.add(total, fit.held_out, out=total)

    if pattern:
        for season in pattern.seasons:
            peel(season.cycle, season.blend)
    else:
        calendar = calendar_cycles(history.timeline.cycles(), len(position))
        for cycle in calendar:
            peel(cycle)
        for cycle in unknown_cycles(
            values - _with_trend(history, values, total)[1], position, calendar
        ):
            peel(cycle)
    return tuple(seasons), total


def _with_trend(history: History, values: Floats, seasonal: Floats) -> tuple[Trend, Floats]:
    ahead = (history.steps - history.steps[-1]).astype(np.float32)
    trend = fit_trend(values - seasonal, seasonal, ahead)
    if not trend.slope.any():
        return trend, seasonal
    return trend, seasonal + trend.added(seasonal, ahead, len(ahead))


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
