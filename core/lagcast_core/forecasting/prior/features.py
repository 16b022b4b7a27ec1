"""What the network is shown: simple forecasts, and statistics that tell which of them to trust.

Some belong to an origin, and are worked out once for all its horizons. The others belong to a cell.
All are standard values, as `past` defines them. The shipped weights depend on their order.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.prior import recent
from lagcast_core.forecasting.prior.autoregression import Path, ShortAutoregression
from lagcast_core.forecasting.prior.cycles import Cycle, FixedCycle
from lagcast_core.forecasting.prior.network import CellInputs, OriginInputs
from lagcast_core.forecasting.prior.own_period import own_period
from lagcast_core.forecasting.prior.past import FEW_READINGS, LARGEST, Past, Reader
from lagcast_core.forecasting.prior.seasonal_forecasts import (
    MainSeasonAtTargets,
    SeasonAtTargets,
    Shown,
    Targets,
    phase_spacing,
)
from lagcast_core.forecasting.prior.seasons import (
    LONG,
    MONTH,
    OWN,
    SHORT,
    Season,
    SeasonAtOrigins,
    SeasonState,
    seasonal_differences,
)
from lagcast_core.forecasting.prior.statistics import Named, log_size, quotient

# Puts an array of one entry an origin beside the cells, which are K x N or N x K.
Beside = Callable[[Any], Any]

_LARGEST_FEATURE = 10
_LEAST_HEIGHT = 0.5  # above the floor, that a slope is divided by to give a rate of growth
_MOVES = 4  # past changes over as many steps as the horizon
_SPARSE_HORIZON = 24  # a handful of readings says no more of the far future than of this step
# The horizon is shown as ramps in its logarithm, which start at these.
_HORIZON_KNOTS = np.log(np.array([1, 2, 4, 12, 40, 160], np.float32))[:, None, None]
_FLAT = ("last value", "mean of 256", "minimum of 256", "maximum of 256")  # levels, as forecasts
_CARRYING_A_TREND = ("short season, from the last value", "short season, scaled to the last steps")
# The forecasts that show how low, and how high, a series has gone in like circumstances.
_LAST_CYCLES = ("long season, last cycle", "month, last cycle")
_LOWS = ("minimum of 256", "short season, lower quantile", *_LAST_CYCLES)
_HIGHS = ("maximum of 256", "short season, largest nearby", *_LAST_CYCLES)


class Description(NamedTuple):
    """Of some cells."""

    inputs: CellInputs
    forecasts: Named  # the rows of `inputs.forecasts`


class Origins:
    """N origins, each of one series, as the network sees them."""

    def __init__(self, past: Past) -> None:
        self._past, window = past, recent.Recent(past)
        levels, slopes = recent.levels(past, window), recent.slopes(past, window)
        period, repetition = own_period(past)
        self._levels, self._cycles = levels, _cycles(past, period)
        self._autoregression = ShortAutoregression(past, levels["mean of 256"])
        features = recent.movement(past, window) | repetition | recent.kind(past, window)
        features |= self._autoregression.features | seasonal_differences(past)
        self._states: dict[Season, SeasonState] = {}
        for season, cycle in self._cycles.items():
            seen = SeasonAtOrigins(past, season, cycle)
            self._states[season] = seen.state
            features |= _prefixed(season, seen.features())
            if season in (SHORT, LONG):
                slopes |= _prefixed(season, seen.slopes())
                levels |= _prefixed(season, {"last cycle": seen.state.level[0]})

        shape = past.age.shape
        all_levels, all_slopes = _stacked(levels.values(), shape), _stacked(slopes.values(), shape)
        shown = _bounded(
            [*features.values(), np.arcsinh(all_levels), np.arcsinh(4 * all_slopes)], shape
        )
        height = np.maximum(levels["mean of 4"] - past.floor, _LEAST_HEIGHT)
        self.inputs = OriginInputs(shown, all_levels, all_slopes, past.floor, height)

    def cells(self, ahead: Ints, beside: Beside) -> Description:
        """So many steps after each origin. `beside` says how the cells are laid out."""
        past = self._past
        if (sparse := past.readings < FEW_READINGS).any():
            ahead = np.where(beside(sparse), np.minimum(ahead, _SPARSE_HORIZON), ahead)
        reader, ahead = Reader._make(map(beside, past.reader)), ahead + beside(past.skipped)
        targets = Targets(past.table, reader, beside(past.floor), beside(past.zero), ahead)
        plain, seasonal = self._without_a_season(targets, beside), self._seasonal(targets, beside)

        shape = np.broadcast_shapes(ahead.shape, targets.floor.shape)
        named = plain.forecasts | seasonal.forecasts
        forecasts = _stacked(named.values(), shape)
        named = dict(zip(named, forecasts.clip(-LARGEST, LARGEST, out=forecasts), strict=True))
        carriers, lows, highs = (
            np.array([named[x] for x in names]) for names in (_CARRYING_A_TREND, _LOWS, _HIGHS)
        )
        features = _bounded((plain.features | seasonal.features).values(), shape)
        extremes = np.array([lows.min(0), highs.max(0)])
        return Description(
            CellInputs(features, forecasts, carriers, extremes, ahead.astype(np.float32)), named
        )

    def _without_a_season(self, targets: Targets, beside: Beside) -> Shown:
        ahead, steps = targets.ahead, targets.ahead.astype(np.float32)
        values, seen = targets.reader.read(
            targets.table, np.arange(_MOVES + 1)[:, None, None] * ahead
        )
        both = seen[:-1] * seen[1:]
        moves, count = (values[:-1] - values[1:]) * both, both.sum(0)
        path = Path._make(map(beside, self._autoregression.path))
        regressed, error = self._autoregression.at(path, ahead)
        forecasts = {name: beside(self._levels[name]) for name in _FLAT} | {
            "the last move again": values[0] + moves[0],
            "autoregression": regressed,
            "zero, or far below": targets.floor.clip(-recent.FARTHEST_ZERO),
        }
        features = {
            "size of past moves": log_size(quotient(np.abs(moves).sum(0), count)) * np.sign(count),
            "error of the autoregression": error,
            "horizon": (np.log(steps) - _HORIZON_KNOTS).clip(0, 2),
            "horizon over age": np.log(steps / beside(self._past.age.astype(np.float32))) / 2,
        }
        return Shown(forecasts, features)

    def _seasonal(self, targets: Targets, beside: Beside) -> Shown:
        def laid_out(season: Season) -> tuple[Targets, Cycle, SeasonState]:
            cycle = self._cycles[season]
            if isinstance(cycle, FixedCycle):
                cycle = FixedCycle(beside(cycle.period))
            return targets, cycle, SeasonState._make(map(beside, self._states[season]))

        shorter, longer = targets.table.clock.periods[:2]
        short = MainSeasonAtTargets(*laid_out(SHORT), phase_spacing(shorter))
        long = MainSeasonAtTargets(*laid_out(LONG), phase_spacing(longer, shorter))
        own, month = (SeasonAtTargets(*laid_out(season)) for season in (OWN, MONTH))
        forecasts: Named = {}
        features: Named = {}
        for season, shown in [
            (SHORT, short.repeats()),
            (LONG, long.repeats()),
            (OWN, own.repeats()),
            (MONTH, month.repeats()),
            (SHORT, short.robust_and_smooth()),
            (SHORT, short.in_detail()),
            (LONG, long.robust_and_smooth()),
            (LONG, long.moved_by(short)),
        ]:
            forecasts |= _prefixed(season, shown.forecasts)
            features |= _prefixed(season, shown.features)
        forecasts["short and own season"] = forecasts["short season, mean"] + own.offset
        forecasts["short and long season"] = forecasts["short season, mean"] + long.offset
        return Shown(forecasts, features)


def _cycles(past: Past, period: Floats) -> dict[Season, Cycle]:
    clock = past.table.clock
    short, long, *unnamed = clock.periods
    return {
        SHORT: FixedCycle.of(short),
        LONG: FixedCycle.of(long),
        OWN: FixedCycle.of(unnamed[0]) if unnamed else FixedCycle(period),
        MONTH: clock.month,
    }


def _prefixed(season: Season, named: Named) -> Named:
    return {f"{season.name}, {name}": values for name, values in named.items()}


def _stacked(parts: Iterable[Floats], shape: tuple[int, ...]) -> Floats:
    """Each part is one row or several, and broadcasts to that shape."""
    rows = [part if part.ndim > len(shape) else part[None] for part in parts]
    stack, start = np.empty((sum(map(len, rows)), *shape), np.float32), 0
    for part in rows:
        stack[start : (start := start + len(part))] = part
    return stack


def _bounded(features: Iterable[Floats], shape: tuple[int, ...]) -> Floats:
    stack = _stacked(features, shape)
    return stack.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE, out=stack)
