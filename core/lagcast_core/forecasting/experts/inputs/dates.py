"""How far a date stood out from the weeks around it, in earlier months and years."""

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.moments import mean_of, ratio, root

_MONTHS_BEFORE = ((1, 2, 3, 4, 5, 6), (12, 24, 36))
_WEEKS_AROUND = np.array([0, -3, -2, 2, 3])  # not the nearest, which a long occasion takes up too
_SURVEYED = 10_000  # readings
_WORTHWHILE = 0.12  # a correlation


def standing_out(context: Context, target: Ints, origin: Ints, series: Ints) -> Floats:
    """2 x the targets' shape, in each series' usual changes: by the day of the month, and date."""
    if not _week(context):
        return np.zeros((2, *target.shape))
    calendar = context.calendar(int(target.max()))
    earlier = (np.array([calendar.months_before(n)[target] for n in ns]) for ns in _MONTHS_BEFORE)
    return np.array([mean_of(_above_others(context, rows, origin, series)) for rows in earlier])


def dates_matter(context: Context) -> bool:
    """Whether readings have stood out as their dates had before."""
    if not _week(context) or context.rows < 12 * _week(context):
        return False
    size = context.values.size
    chosen = np.random.default_rng(0).choice(size, min(size, _SURVEYED), replace=False)
    rows, series = np.divmod(chosen, context.values.shape[1])
    actual = np.nan_to_num(_above_others(context, rows, np.array(context.rows - 1), series))
    expected = standing_out(context, rows, rows - 1, series)
    lengths = np.sqrt((expected != 0) @ actual**2 * (expected**2).sum(1))
    chance = 2.5 / np.sqrt((expected * actual != 0).sum(1) + 1)
    return bool((ratio(expected @ actual, lengths) > _WORTHWHILE + chance).any())


def _week(context: Context) -> int:
    return round(context.history.timeline.cycles().get("week", 0))


def _above_others(context: Context, dates: Ints, origin: Ints, series: Ints) -> Floats:
    rows = np.add.outer(_week(context) * _WEEKS_AROUND, dates)
    values = root(context.values[rows.clip(0, origin), series], context.profiles.rooted[series])
    values[(dates < 0) | (rows < 0) | (rows > origin)] = np.nan
    around = np.sort(values[1:], 0)  # gaps go last
    above = values[0] - (around[1] + np.fmax(around[1], around[2])) / 2
    return ratio(above, context.profiles.change[series]).clip(-100, 100)
