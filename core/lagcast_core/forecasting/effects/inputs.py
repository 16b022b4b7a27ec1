"""The inputs known ahead, as people post them: flags only when they are on, prices once a week."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.moments import carried_forward, latest_rows, spaced
from lagcast_core.history import History

HOLIDAYS = "holidays"  # the name of the input that the setting gives


class Input(NamedTuple):
    """Rows x (P or 1), for the history's rows and some after them. The last row is all gaps."""

    posted: Floats  # NaN at the steps that no posted value covers
    values: Floats  # the same, but a gap up to the origin takes the value before it

    def read(self, rows: range, locations: Ints) -> Floats:
        """Rows x (locations or 1). A row before the first repeats the first."""
        index = np.arange(rows.start, rows.stop).clip(0, len(self.values) - 1)
        if not len(index):
            return np.zeros((0, 1))
        columns = self.values[index[0] : index[-1] + 1].take(self.columns(locations), 1)
        values: Floats = columns.take(index - index[0], 0)
        return values

    @property
    def by_location(self) -> bool:
        return len(self.values.T) > 1

    def varies(self, rows: int) -> bool:
        """Whether it has changed at any location, in the first so many rows."""
        return bool((np.fmin.reduce(self.values[:rows]) < np.fmax.reduce(self.values[:rows])).any())

    def columns(self, locations: Ints) -> Ints:
        return locations if self.by_location else np.zeros(1, np.int64)


def input_names(history: History) -> tuple[str, ...]:
    return history.input_names + ((HOLIDAYS,) if any(history.holidays) else ())


def read_input(context: Context, name: str) -> Input:
    return context.once(("input", name), lambda: _read(context, name))


def _read(context: Context, name: str) -> Input:
    history = context.history
    if history.inputs is None or name not in history.input_names:  # its rows have been deleted
        return Input(*np.full((2, 1, 1), np.nan))
    posted = history.inputs[:, :, history.input_names.index(name)]
    posted = np.pad(posted, ((0, 1), (0, 0)), constant_values=np.nan)
    gaps = np.isnan(posted)
    only_when_on = name not in history.input_labels and ((posted == 1) | gaps).all()
    if (has_gaps := gaps[: context.rows].any()) or only_when_on:
        latest = latest_rows(gaps)
        covered = _same_day(context, gaps, latest)
        if not only_when_on:
            covered |= np.arange(len(gaps))[:, None] - latest < _spacing(gaps[: context.rows])
        posted = np.where(covered, np.take_along_axis(posted, latest, 0), np.nan)
        posted[-1] = np.nan
    if only_when_on:
        posted = np.nan_to_num(posted)
    if not has_gaps:
        return Input(posted, posted)
    past = carried_forward(posted[: context.rows])
    return Input(posted, np.vstack([past, posted[context.rows :]]))


def _same_day(context: Context, gaps: Bools, latest: Ints) -> Bools:
    """The steps that a posted value covers: its own, or its day's if all are posted at midnight."""
    calendar = context.calendar(len(gaps))
    day = calendar.first_day[: len(gaps)]
    begins_day = np.diff(day, prepend=day[0] - 1) > 0
    once_a_day = (gaps | begins_day[:, None]).all(0) & calendar.dated
    covered: Bools = ~gaps | once_a_day & (day[:, None] == day[latest])
    return covered


def _spacing(gaps: Bools) -> float:
    """The usual number of steps from one posted value to the next."""
    column, row = np.nonzero(~gaps[:, spaced(gaps.shape[1], 64)].T)
    apart = np.diff(row)[np.diff(column) == 0]
    return float(np.median(apart)) if len(apart) else 1.0
