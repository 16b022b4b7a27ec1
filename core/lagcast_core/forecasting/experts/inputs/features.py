"""What the inputs expert is shown of a cell: the prior's view, the date, and the inputs."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.experts.protocol import Advice
from lagcast_core.forecasting.moments import blocks, latest_rows, mean_of, ratio, root
from lagcast_core.history import History

HOLIDAYS = "holidays"  # the name of the input that the setting gives
TARGET, LAG, LEAD, LATELY, SEASON, SINCE, ORIGIN, BEFORE, LONG, TURN, TURNS, ALL_TURNS = VIEWS = (
    range(12)
)
_LEVEL = 2  # the simple forecast that is the mean of some weeks
_BLOCK_CELLS = 1 << 21


class Features(NamedTuple):
    """For n cells."""

    guesses: Floats  # n x simple forecasts, from the prior's median
    general: Floats  # n x features
    inputs: Floats  # n x inputs x views of each


def input_names(history: History) -> tuple[str, ...]:
    return history.input_names + ((HOLIDAYS,) if any(history.holidays) else ())


def describe(
    context: Context, cells: Cells, advice: Advice, inputs: Ints, location: Floats, yearly: bool
) -> Features:
    """Sizes are in units of each series' usual change. `location` is the number that trees know."""
    profiles, series = context.profiles, cells.series
    change, centre, rooted = (
        profiles.change[series],
        profiles.centre[series],
        profiles.rooted[series],
    )
    median, width = advice.standard(context, series)
    low, high = root(advice.knots[[3, -4]], rooted)
    calendar = context.calendar(int(cells.target.max()))
    general = [
        ratio(median - centre, change),
        ratio(median, centre),
        ratio(width, change),
        ratio(low + high - 2 * median, change),
        ratio(centre, change),
        ratio(root(context.values[cells.origin, series], rooted) - centre, change),
        cells.ahead,
        location[series],
        context.ids.variable[series],
        *calendar.features(cells.target, context.ids.location[series], context.periods, yearly),
    ]
    guesses = ratio(root(advice.guesses, rooted) - median, change)
    if yearly and context.periods[1]:
        special = ratio(_anniversary(context, cells), change)
        general += [special, special + guesses[_LEVEL]]
    views = [read_input(context, cells, int(which)) for which in inputs]
    count = cells.ahead.size
    return Features(
        guesses.reshape(-1, count).T.clip(-1e4, 1e4).astype(np.float32),
        np.stack(np.broadcast_arrays(*general), -1)
        .reshape(count, -1)
        .clip(-1e6, 1e6)
        .astype(np.float32),
        np.array(views, np.float32).reshape(len(inputs), len(VIEWS), count).transpose(2, 0, 1),
    )


def _anniversary(context: Context, cells: Cells) -> Floats:
    """How far the target's date stood out from the weeks around it, in the last few years."""
    calendar, series = context.calendar(int(cells.target.max())), cells.series
    week = round(context.history.timeline.cycles().get("week", 0))
    dates = np.stack([calendar.years_before(years)[cells.target] for years in (1, 2, 3)])
    rows = dates + week * np.array([0, -3, -2, 2, 3])[:, None, None, None]
    values = root(
        context.values[rows.clip(0, cells.origin), series], context.profiles.rooted[series]
    )
    values[(dates < 0) | (rows < 0) | (rows > cells.origin)] = np.nan
    around = np.sort(values[1:], 0)  # gaps go last
    return mean_of(values[0] - (around[1] + np.fmax(around[1], around[2])) / 2, empty=np.nan)


def read_input(context: Context, cells: Cells, which: int, nudge: int = 0) -> Floats:
    """Views x K x N of one input: around the target, and as it was in what the prior has read."""
    calendar, history = context.calendar(int(cells.target.max()) + 1), context.history
    location = context.ids.location[cells.series]
    if history.inputs is not None and which < len(history.input_names):
        table, column = history.inputs[:, :, which], location % history.inputs.shape[1]
    else:
        holidays = calendar.holidays
        table, column = (
            np.zeros((1, 1)) if holidays is None else holidays,
            calendar.region[location],
        )
    columns, column = np.unique(column % table.shape[1], return_inverse=True)
    views = np.empty((len(VIEWS), *cells.ahead.shape))
    rows = len(calendar.positions)
    for block in blocks(len(columns), _BLOCK_CELLS // rows):
        chosen = (column >= block.start) & (column < block.stop)
        values = _completed(table[:rows].take(columns[block], 1), rows, context, calendar.new_day)
        if nudge:  # by a standard deviation, or from off to on, within what has been seen
            low, high = values.min(0), values.max(0)
            size = np.where(((values == low) | (values == high)).all(0), high - low, values.std(0))
            values[context.rows :] = (values[context.rows :] + nudge * size).clip(low, high)
        views[..., chosen] = _read(
            values, column[chosen] - block.start, cells.take(chosen), context
        )
    return views


def _completed(posted: Floats, rows: int, context: Context, new_day: Bools) -> Floats:
    """A value for each row, though people post flags only when they are on, or once a day."""
    values = np.pad(posted, ((0, rows - len(posted)), (0, 0)), constant_values=np.nan)
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    latest = latest_rows(gaps)
    held = np.take_along_axis(values, latest, 0)
    day = new_day.cumsum()
    age = np.arange(rows)[:, None] - latest
    daily = (gaps | new_day[:, None]).all(0)
    known = (age == 0) | daily & (day[:, None] == day[latest]) & (day[-1] > 1)
    is_flag = (np.fmin.reduce(values) == np.fmax.reduce(values)) & (np.fmax.reduce(values) == 1)
    usual = np.where(is_flag, 0, mean_of(values[: context.rows]))
    # A value that is no longer posted fades as fast as the input usually changes.
    past = values[: context.rows] - usual
    memory = (
        ratio(mean_of(past[1:] * past[:-1], empty=np.inf), mean_of(past**2)).clip(0, 1) * ~is_flag
    )
    completed: Floats = usual + np.nan_to_num(held - usual) * np.where(known, 1, memory**age)
    return completed


def _read(values: Floats, column: Ints, cells: Cells, context: Context) -> Floats:
    sums = np.cumulative_sum(values, axis=0, include_initial=True)
    origin, target, season = cells.origin, cells.target, max(round(context.periods[0]), 4)

    def at(rows: Ints) -> Floats:
        return values[np.maximum(rows, 0), column]

    def mean(rows: Ints, length: Ints | int) -> Floats:
        start = (rows + 1 - length).clip(0)
        means: Floats = (sums[rows + 1, column] - sums[start, column]) / (rows + 1 - start)
        return means

    rows = target - (-(-cells.ahead // season) + np.arange(14)[:, None, None]) * season
    turns, had = at(rows), (rows >= 0) | (rows == rows[0])
    views = [
        at(target),
        at(target - 1),
        mean(target + (context.horizon - cells.ahead).clip(0, 3), 3),
        mean(target, 4),
        mean(target, season),
        mean(target, cells.ahead),
        at(origin),
        mean(origin, season),
        mean(origin, 4 * season),
        turns[0],
        np.mean(turns[:4], 0, where=had[:4]),
        np.mean(turns, 0, where=had),
    ]
    return np.stack(np.broadcast_arrays(*views))
