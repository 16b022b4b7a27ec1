"""Each series' departure from its baseline, laid out for reading lags quickly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.moments import mean_of, ratio, spaced, usual_range

LEVEL_EVERY = 4  # steps between updates of the slow level
MAX_AGE = 255
PAD = 192  # the longest lag read as a run
_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class Panel:
    """S series over T rows. Row 0 is column PAD of `departure`, so lags may reach before it."""

    departure: Floats  # S x (PAD + T), gaps filled
    baseline: Floats  # S x T
    age: Ints  # S x T: steps since the series was last observed, up to MAX_AGE
    level: Floats  # S x blocks: the slow mean of the departure, from earlier rows only
    common: Floats  # M x (PAD + T): the mean over locations of departure less level
    unrest: Floats  # M x T: the mean over locations of its size

    @property
    def rows(self) -> int:
        return int(self.age.shape[1])

    @cached_property
    def readings(self) -> int:
        return max(1, self.age.size - int(np.count_nonzero(self.age)))

    @property
    def variables(self) -> int:
        return len(self.common)

    def level_at(self, series: Ints | slice, rows: Ints) -> Floats:
        return self.level[series, self.level_column(rows)]

    def level_column(self, rows: Ints) -> Ints:
        return (rows // LEVEL_EVERY).clip(max=int(self.level.shape[1]) - 1)

    def recent(self, series: Ints, rows: Ints, length: int) -> Floats:
        """The `length` departures up to each row, oldest first, less the level at that row."""
        windows = sliding_window_view(self.departure, length, axis=1)
        lags: Floats = windows[series, rows + (PAD + 1 - length)]
        lags -= self.level_at(series, rows)[..., None]
        return lags

    def outcome(self, series: Ints, rows: Ints, ahead: Ints | int) -> Floats:
        """What a forecast from each row aims at; NaN where it was not observed."""
        later = np.minimum(rows + ahead, self.rows - 1)
        known = (rows + ahead < self.rows) & (self.age[series, later] == 0)
        return np.where(
            known, self.departure[series, later + PAD] - self.level_at(series, rows), np.nan
        )


@dataclass(frozen=True)
class Habits:
    """What is typical of each series' departure."""

    level: Floats  # S: the slow level at the last row
    level_weight: Floats  # S: how many readings that rests on
    memory: Floats  # S: its autocorrelation at one step
    sympathy: Floats  # S: how far it moves with its variable's other locations
    spread: Floats  # S
    skew: Floats  # S
    lowest: Floats  # S: departures outside lowest..highest are strange
    highest: Floats


def level_decay(rows: int) -> float:
    """The slow level forgets over about the length of the history."""
    return float(np.exp(-1 / max(0.7 * rows, 24)))


def learn_habits(departure: Floats, variables: int) -> tuple[Habits, Floats]:
    """The habits of S x T departures with gaps, and their slow level over time."""
    series, rows = departure.shape
    level = np.zeros((series, -(-rows // LEVEL_EVERY)), np.float32)
    habits = Habits(*np.zeros((8, series), np.float32))
    growth = (level_decay(rows) ** np.arange(rows)[::-1]).astype(np.float32)
    sampled = spaced(rows - 1, 1500)
    for variable in range(variables):
        common = mean_of(departure[variable::variables, sampled][spaced(series // variables, 500)])
        for block in blocks_of(series, rows, variable, variables):
            part = departure[block]
            seen = ~np.isnan(part)
            filled = np.where(seen, part, 0)
            totals, weights = np.cumsum(filled * growth, 1), np.cumsum(seen * growth, 1)
            level[block] = ratio(totals[:, ::LEVEL_EVERY], weights[:, ::LEVEL_EVERY])
            habits.level[block] = ratio(totals[:, -1], weights[:, -1])
            habits.level_weight[block] = weights[:, -1]
            now, then = part[:, sampled], part[:, sampled + 1]
            variance = mean_of(now * now, 1)
            low, high = usual_range(now.T)
            margin = np.where(high > low, high - low, np.inf)
            habits.lowest[block], habits.highest[block] = low - margin, high + margin
            habits.spread[block] = np.sqrt(ratio((filled * filled).sum(1), seen.sum(1)))
            habits.memory[block] = ratio(mean_of(now * then, 1), variance).clip(0, 0.999)
            habits.skew[block] = np.tanh(ratio(mean_of(now * now * now, 1), variance**1.5) / 3)
            habits.sympathy[block] = ratio(
                mean_of(now * common, 1), mean_of(now * 0 + common**2, 1)
            ).clip(0, 2)
    return habits, level


def make_panel(
    departure: Floats, baseline: Floats, level: Floats, habits: Habits, variables: int
) -> Panel:
    """Fill the gaps of S x (PAD + T) departures in place, looking only backwards.

    A silent series fades towards its level while it keeps moving with the other locations.
    """
    series, rows = baseline.shape
    panel = Panel(
        departure,
        baseline,
        np.zeros((series, rows), np.uint8),
        level,
        np.zeros((variables, PAD + rows), np.float32),
        np.zeros((variables, rows), np.float32),
    )
    every_row = np.arange(rows, dtype=np.int32)
    for variable in range(variables):
        total, count = np.zeros(rows, np.float32), np.zeros(rows, np.float32)
        gappy = []
        for block in blocks_of(series, rows, variable, variables):
            centred = departure[block, PAD:] - panel.level_at(block, every_row)
            gaps = np.isnan(centred)
            centred[gaps] = 0
            total += centred.sum(0)
            panel.unrest[variable] += np.abs(centred).sum(0)
            count += len(gaps) - gaps.sum(0)
            gappy.append(np.arange(series)[block][gaps.any(1)])
        common = ratio(total, count)
        panel.unrest[variable] = ratio(panel.unrest[variable], count)
        for chosen in filter(len, gappy):
            part = departure[chosen, PAD:]
            holder, row = np.nonzero(np.isnan(part))
            last = np.maximum.accumulate(np.where(np.isnan(part), -1, every_row), 1)[holder, row]
            own = chosen[holder]
            slow, sympathy = panel.level_at(own, row), habits.sympathy[own]
            apart = np.where(last < 0, 0, part[holder, last] - slow - sympathy * common[last])
            fading = habits.memory[own] ** (row - last)
            now = np.where(count[row] > 0, common[row], common[last] * fading * (last >= 0))
            departure[own, PAD + row] = slow + sympathy * now + apart * fading
            panel.age[own, row] = np.where(last < 0, MAX_AGE, np.minimum(row - last, MAX_AGE))
        panel.common[variable, PAD:] = common
    departure[:, :PAD] = level[:, :1]
    return panel


def blocks_of(series: int, rows: int, variable: int = 0, variables: int = 1) -> list[slice]:
    """One variable's series, a bounded number of cells at a time."""
    stride = max(1, _BLOCK_CELLS // rows) * variables
    return [slice(start, start + stride, variables) for start in range(variable, series, stride)]
