"""Sample paths that replay a spike when a past cycle had it: the Schaake shuffle.

A nightly job whose start wanders has a small chance at each of several steps, and yet runs exactly
once. No correlation can say that. So each path follows one past cycle, and takes the forecast's far
tail at the steps where that cycle had a spike. Paths only trade places, so no quantile changes.
"""

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.moments import median_of

_LEAST_CYCLES, _MOST_CYCLES = 3, 16
_BEYOND_ANY_SCORE = 20


def past_cycles(context: Context, horizon: int, series: Ints) -> Floats:
    """Cycles x H x S: how each moved from the origin's phase to a step's. NaN in gaps.

    Past one cycle ahead, each goes on with the cycle that followed it.
    """
    period = context.periods[0]
    count = min(int((context.rows - 1) // period), _MOST_CYCLES) if period else 0
    if count < _LEAST_CYCLES:
        return np.zeros((0, horizon, len(series)))
    skipped, phase = np.divmod(np.arange(horizon), period)
    age = 1 + (np.arange(count)[:, None] - skipped) % count
    start = context.history.steps[-1] - np.rint(age * period).astype(np.int64)
    later = start + 1 + np.rint(phase).astype(np.int64)
    return context.outcomes(later[..., None], series) - context.outcomes(start[..., None], series)


def replay_spikes(scores: Floats, cycles: Floats, below: Floats, above: Floats) -> None:
    """Reorder S x H x draws normal scores in place.

    A spike is a move that goes further `below` or `above` the cycles' median than those, H x S.
    """
    step, series = np.nonzero(np.isfinite(below) | np.isfinite(above))
    if not (len(cycles) and len(step)):
        return
    moves = cycles[:, step, series]
    moves -= median_of(moves)
    spikes = (moves > above[step, series]).astype(np.int8) - (-moves > below[step, series])
    some = spikes.any(0)
    cells = series[some], step[some]
    followed = np.arange(scores.shape[-1]) % len(cycles)
    drawn = scores[cells]
    order = np.argsort(drawn + _BEYOND_ANY_SCORE * spikes[:, some].T[:, followed])
    np.put_along_axis(drawn, order, np.sort(drawn), -1)
    scores[cells] = drawn
