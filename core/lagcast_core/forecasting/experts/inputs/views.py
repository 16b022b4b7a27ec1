"""An input known ahead as the experts read it: completed, and in means around a step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.moments import blocks, latest_rows, mean_of, ratio, running_sums
from lagcast_core.history import History

HOLIDAYS = "holidays"  # the name of the input that the setting gives
TARGET, LATELY, SEASON, ORIGIN, LONG, TURNS, ALL_TURNS, SINCE, BEFORE, TURN = range(10)
_KNOTS = [0.1, 0.3, 0.5, 0.7, 0.9]
_LEAD = 3  # steps after a row that are read with it
_BLOCK_CELLS = 1 << 21


def input_names(history: History) -> tuple[str, ...]:
    return history.input_names + ((HOLIDAYS,) if any(history.holidays) else ())


def season_of(context: Context) -> int:
    return max(round(context.periods[0]), 4)


def around_rows(context: Context, name: str, rows: Ints, series: Ints) -> Floats:
    """Views x n: at each row, over several spans up to it, and just before and after."""
    season = season_of(context)

    def read(table: _Table, chosen: Bools) -> list[Floats]:
        at = rows[chosen]
        spans = [table.mean(at, span) for span in (4, season, 10, 4 * season, 14 * season)]
        now = table.at(at)
        return [now, *spans, table.at(at - 1), table.mean(at + _LEAD, _LEAD), now - spans[3]]

    return _views(context, name, rows, series, read)


def phase_rows(cells: Cells, season: int, count: int) -> Ints:
    """Count x K x N: the latest rows up to the origin at the target's phase, newest first."""
    return cells.target - (-(-cells.ahead // season) + np.arange(count)[:, None, None]) * season


def around_cells(context: Context, name: str, cells: Cells) -> Floats:
    """Views x K x N: around the target, and as it was in what the prior has read."""
    season = season_of(context)

    def read(table: _Table, chosen: Bools) -> list[Floats]:
        some = cells.take(chosen)
        origin, target = some.origin, some.target
        rows = phase_rows(some, season, 14)
        turns, had = table.at(rows), (rows >= 0) | (rows == rows[0])
        return [
            table.at(target),
            table.mean(target, 4),
            table.mean(target, season),
            table.at(origin),
            table.mean(origin, 4 * season),
            np.mean(turns[:4], 0, where=had[:4]),
            np.mean(turns, 0, where=had),
            table.mean(target, some.ahead),
            table.mean(origin, season),
            turns[0],
        ]

    return _views(context, name, cells.target, cells.series, read)


class Splines(NamedTuple):
    """Straight lines that bend at each input's quantiles, and so go on past the values seen."""

    knots: Floats  # inputs x knots
    sizes: Floats

    @classmethod
    def over(cls, values: Floats) -> "Splines":
        """Inputs x n of them."""
        return cls(np.quantile(values, _KNOTS, 1).T, values.std(1))

    def standard(self, views: Floats) -> Floats:
        """Of inputs x views x n."""
        middle = self.knots[:, len(_KNOTS) // 2, None, None]
        return ratio(views - middle, self.sizes[:, None, None]).clip(-1e6, 1e6).astype(np.float32)

    def of(self, views: Floats) -> Floats:
        """Inputs x views x splines x n. The views share a scale, so slow ones shrink most."""
        views, knots = self.standard(views)[:, :, None], self.standard(self.knots[..., None])
        return np.concatenate([views, np.maximum(views - knots[:, None], 0)], 2)


def nudged(context: Context, name: str, sign: int) -> Context:
    """By a standard deviation after the origin, or from off to on, within what has been seen."""

    def change(values: Floats) -> Floats:
        low, high = values.min(0), values.max(0)
        size = np.where(((values == low) | (values == high)).all(0), high - low, values.std(0))
        moved: Floats = (values[context.rows :] + sign * size).clip(low, high)
        return moved

    return context.assuming(name, change)


def as_lately(context: Context, name: str, level: float) -> Context:
    """Held after the origin at that quantile of the last seasons."""
    lately = slice(max(0, context.rows - 4 * season_of(context)), context.rows)
    return context.assuming(name, lambda values: np.quantile(values[lately], level, 0))


class _Table:
    """Rows x columns of one input, and the column of each of N series."""

    def __init__(self, values: Floats, column: Ints) -> None:
        self._values, self._column = values, column
        self._sums = running_sums(values)

    def at(self, rows: Ints) -> Floats:
        index: Ints = np.maximum(rows, 0) * self._values.shape[1] + self._column
        return self._values.take(index)

    def mean(self, rows: Ints, length: Ints | int) -> Floats:
        start, stop = np.maximum(rows + 1 - length, 0), rows + 1
        first, last = (
            self._sums.take(x * self._sums.shape[1] + self._column) for x in (start, stop)
        )
        means: Floats = (last - first) / (stop - start)
        return means


def _views(
    context: Context,
    name: str,
    rows: Ints,
    series: Ints,
    read: Callable[[_Table, Bools], list[Floats]],
) -> Floats:
    calendar, history = context.calendar(int(rows.max()) + _LEAD), context.history
    location = context.ids.location[series]
    if history.inputs is not None and name in history.input_names:
        posted, column = history.inputs[:, :, history.input_names.index(name)], location
    else:
        posted, column = calendar.holidays, calendar.region[location]
    columns, column = np.unique(column % posted.shape[1], return_inverse=True)
    count, views = len(calendar.positions), None
    for block in blocks(len(columns), _BLOCK_CELLS // count):
        chosen = (column >= block.start) & (column < block.stop)
        values = posted[:count].take(columns[block], 1)
        values = _completed(values, count, context, calendar.new_day)
        if name in context.assumed:
            values[context.rows :] = context.assumed[name](values)
        parts = read(_Table(values, column[chosen] - block.start), chosen)
        views = np.empty((len(parts), *rows.shape)) if views is None else views
        views[..., chosen] = np.broadcast_arrays(*parts)
    assert views is not None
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
