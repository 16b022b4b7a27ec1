"""Fits a block of series' seasons one after another, together with the inputs known ahead."""

from dataclasses import dataclass, replace

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.forecasting.baseline.cycles import calendar_cycles, unknown_cycles
from lagcast_core.forecasting.baseline.drivers import fit_effects
from lagcast_core.forecasting.baseline.profiles import Cycle, fit_profile
from lagcast_core.forecasting.baseline.trend import with_trend
from lagcast_core.history import History

_LEAST_GAIN = 0.002
_FEW_TURNS = 4


@dataclass(frozen=True)
class Season:
    cycle: Cycle
    shapes: Floats  # bins x S
    blend: Floats  # M x smoothings
    gain: float


@dataclass(frozen=True)
class SeasonsFit:
    seasons: tuple[Season, ...]
    effects: Floats  # S x A
    expected: Floats  # T x S: their sum, held out
    rare: Floats  # the part of that from cycles with few turns


def fit_seasons(
    history: History, standard: Floats, inputs: Floats, kept: tuple[Season, ...] | None
) -> SeasonsFit:
    """From T x S values and T x P x A inputs. With `kept`, its cycles and blends are reused."""
    steps, locations, count = inputs.shape
    fit = _peel(history, standard, kept)
    # Inputs and seasons can mimic each other, so each is refitted to what the other leaves.
    driven: Floats = np.zeros((1, 1), np.float32)
    for _ in range(3 if count else 0):
        effects = fit_effects(inputs, (standard - fit.expected).reshape(steps, locations, -1))
        driven = np.einsum("tpa,pma->tpm", inputs, effects).reshape(steps, -1)
        fit = replace(_peel(history, standard - driven, kept), effects=effects.reshape(-1, count))
    return replace(fit, expected=fit.expected + driven)


def _peel(history: History, values: Floats, kept: tuple[Season, ...] | None) -> SeasonsFit:
    position = history.timeline.position(history.steps)
    seasons: list[Season] = []
    total, rare = np.zeros((2, *values.shape), np.float32)

    def peel(cycle: Cycle, blend: Floats | None = None) -> None:
        fit = fit_profile(cycle, values - total, position, len(history.variables), blend)
        if blend is not None or fit.gain > _LEAST_GAIN:
            seasons.append(Season(cycle, fit.shapes, fit.blend, fit.gain))
            np.add(total, fit.held_out, out=total)
            if len(values) < _FEW_TURNS * cycle.period:
                np.add(rare, fit.held_out, out=rare)

    if kept is not None:
        for season in kept:
            peel(season.cycle, season.blend)
    else:
        calendar = calendar_cycles(history.timeline.cycles(), len(position))
        for cycle in calendar:
            peel(cycle)
        remainder = values - with_trend(history.steps, values, total)[1]
        for cycle in unknown_cycles(remainder, position, calendar):
            peel(cycle)
    return SeasonsFit(tuple(seasons), np.zeros((values.shape[1], 0), np.float32), total, rare)
