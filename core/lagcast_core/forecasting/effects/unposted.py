"""An input that was not posted for a step is forecast like any series, and values are drawn."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting import prior
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import SCORES, even_scores
from lagcast_core.forecasting.effects.inputs import read_input
from lagcast_core.forecasting.effects.signals import Extent, Posted
from lagcast_core.forecasting.moments import interpolation, mean_of

_TIMETABLE_CYCLES = 26
_AGREEING = 0.25  # the most by which two chances differ


def unposted(context: Context, signals: Sequence[Posted], series: Ints, steps: int) -> Bools:
    """Steps ahead x series: where any of these inputs is missing."""
    extent = Extent.ahead(context, series, steps)
    missing = np.zeros((steps, len(series)), bool)
    for name in {signal.name for signal in signals}:
        missing |= np.isnan(extent.input(name))
    return missing


def draw_inputs(
    context: Context, signals: Sequence[Posted], series: Ints, steps: int
) -> dict[str, Floats]:
    """For each input with gaps: draws x steps ahead x series, NaN where a value was posted.

    At each step the draws are evenly spaced quantiles, in an order of their own for each input.
    """
    extent, draws = Extent.ahead(context, series, steps), {}
    for name in dict.fromkeys(signal.name for signal in signals):
        if (missing := np.isnan(extent.input(name))).any():
            posted = read_input(context, name)
            columns, column = np.unique(posted.columns(extent.locations), return_inverse=True)
            known = posted.posted[: context.rows + steps].take(columns, 1)
            drawn = _drawn(
                context, [signal for signal in signals if signal.name == name], known, steps
            )
            draws[name] = np.broadcast_to(
                np.where(missing, drawn[..., column], np.nan), (len(drawn), steps, len(series))
            )
    return draws


def _drawn(context: Context, signals: Sequence[Posted], known: Floats, steps: int) -> Floats:
    """Draws x steps x columns of one input, whose posted values are `known`."""
    random = np.random.default_rng(crc32(signals[0].name.encode()))
    order = _wandering_order(random, steps, max(context.season, 4))
    chance = (order[..., None] + 0.5) / hp.INPUT_DRAWS
    if signals[0].name in context.history.input_labels:
        codes = np.unique(known[known >= 0])
        shares = [
            _forecast(context, np.where(known >= 0, known == code, np.nan), steps).mean
            for code in codes
        ]
        bounds = np.cumsum(np.clip(shares, 1e-9, 1), 0)
        drawn: Floats = codes.take((chance > (bounds / bounds[-1])[:, None]).sum(0))
        return drawn
    forecast = _forecast(context, known, steps)
    if signals[0].is_flag:
        return 1.0 * (chance < _steadied(context, known, forecast.mean))
    levels = interpolation(SCORES, even_scores(hp.INPUT_DRAWS))[order]
    values = np.einsum("dhl,lhc->dhc", levels, forecast.quantiles)
    return np.where((values < 0) & ~(known < 0).any(0), 0, values)


def _steadied(context: Context, flags: Floats, chances: Floats) -> Floats:
    """A flag that keeps to a timetable, as `open` does, departs from it at a steady rate.

    The prior reads that rate from a few cycles of one phase. Where it roughly agrees, the rate
    over all phases with the same usual value is the better one.
    """
    season, (steps, count) = context.season, chances.shape
    cycles = min(context.rows // max(season, 1), _TIMETABLE_CYCLES)
    if not season or cycles < hp.SEASONS_FOR_SHAPES:
        return chances
    past = flags[context.rows - cycles * season : context.rows].reshape(cycles, season, count)
    by_phase = mean_of(past)
    on = by_phase > 0.5
    rates = np.where(on, *(mean_of(np.where(each, by_phase, np.nan)) for each in (on, ~on)))
    rates = rates[np.arange(steps) % season]
    surer = np.abs(rates - 0.5) > np.abs(chances - 0.5)
    return np.where(surer & (np.abs(rates - chances) < _AGREEING), rates, chances)


def _wandering_order(random: np.random.Generator, steps: int, memory: int) -> Ints:
    """Draws x steps ranks. A draw that is high stays so for about `memory` steps."""
    walk, kept = random.standard_normal((steps, hp.INPUT_DRAWS)), np.exp(-1 / memory)
    for step in range(1, steps):
        walk[step] = kept * walk[step - 1] + np.sqrt(1 - kept**2) * walk[step]
    return walk.argsort(1).argsort(1).T


def _forecast(context: Context, known: Floats, steps: int) -> prior.BaseForecast:
    """Each column from the last step before its first gap after the origin."""
    count, future = known.shape[1], np.isnan(known[context.rows :])
    posted = np.vstack([future, np.ones(count, bool)]).argmax(0)
    rows = context.rows + int(posted.max())
    ahead = (np.arange(1, steps + 1)[:, None] - posted).clip(1)
    cells = Cells(np.arange(count), context.rows - 1 + posted, ahead)
    return prior.forecast(context.of_other(known[:rows], range(rows)), cells)
