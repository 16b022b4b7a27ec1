"""The hours and days at which a series never has a reading. Those are not gaps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.calendar import Calendar
from lagcast_core.forecasting.moments import blocks, sums_by
from lagcast_core.history import History

_BLOCK_CELLS = 1 << 20
_MOST_OPEN = 0.1  # of the times that a closed phase may have had a reading, as a Sunday in Advent
_FALSE_CLOSURES = 0.01  # the chance that gaps at random close some phase of a cycle
# Cycles, and the most phases of each: weekdays, times of day, times of the week, and months.
_DIVISIONS = ("week", 7), ("day", 1440), ("week", 2016), ("year", 12)


@dataclass(frozen=True)
class Closures:
    history: History
    region: Ints  # each series' column of the calendar's holidays
    phases: tuple[tuple[float, Bools], ...]  # a cycle's steps, and its phases x series
    on_holidays: Bools

    @classmethod
    def of(cls, history: History, series: Ints, seen: Bools) -> Self:
        """`seen` is the history's rows x these series."""
        calendar = Calendar(history, len(seen))
        region = calendar.region[history.ids.location[series]]
        alive = np.logical_or.accumulate(seen) & np.logical_or.accumulate(seen[::-1])[::-1]
        phases = []
        for cycle, count in _divisions(history.timeline.cycles()) if (alive & ~seen).any() else ():
            turn, phase = _turns_and_phases(calendar.positions, cycle, count)
            if turn[-1] == turn[0]:
                continue
            # Each phase counts once a turn. A day without any reading says nothing of its hours.
            starts = np.flatnonzero(np.diff(turn * count + phase, prepend=np.inf))
            came, read = (_any_from(starts, mask) for mask in (alive, seen))
            _, first, turn = np.unique(turn[starts], return_index=True, return_inverse=True)
            came = came & _any_from(first, read)[turn]
            closed = _always_empty(*(sums_by(phase[starts], x, count) for x in (came, came & read)))
            if closed.any():
                phases.append((cycle, closed))
                alive &= ~closed[phase]
        holiday = (calendar.holidays > 0)[:, region] & calendar.daily_or_finer
        counts = ([(alive & x & days).sum(0) for days in (holiday, ~holiday)] for x in (True, seen))
        return cls(history, region, tuple(phases), _always_empty(*map(np.array, counts))[0])

    def at(self, steps: Ints, columns: Ints) -> Bools:
        """Whether those of its series are closed at these steps. The arguments broadcast."""
        closed = np.zeros(np.broadcast_shapes(steps.shape, columns.shape), bool)
        if not closed.size or not self._any:
            return closed
        distinct, row = np.unique(steps, return_inverse=True)
        calendar = Calendar(replace(self.history, steps=distinct), len(distinct))
        for cycle, phases in self.phases:
            phase = _turns_and_phases(calendar.positions, cycle, len(phases))[1]
            closed |= phases[phase[row], columns]
        return (
            closed | (calendar.holidays[row, self.region[columns]] > 0) & self.on_holidays[columns]
        )

    def count(self, edges: Ints, first: Ints) -> Ints:
        """Rows x series: the closed steps between each two edges, from each series' `first` on."""
        counts = np.zeros((len(edges) - 1, len(first)), np.int64)
        start, stop = max(int(edges[0]), int(first.min())), int(edges[-1])
        for block in blocks(stop - start if self._any else 0, _BLOCK_CELLS // len(first)):
            steps = np.arange(start + block.start, min(start + block.stop, stop))[:, None]
            closed = self.at(steps, np.arange(len(first))) & (steps >= first)
            rows, starts = np.unique(edges.searchsorted(steps, "right") - 1, return_index=True)
            counts[rows] += np.add.reduceat(closed, starts, 0, np.int64)
        return counts

    @property
    def _any(self) -> bool:
        return bool(self.phases or self.on_holidays.any())


def _divisions(cycles: Mapping[str, float]) -> list[tuple[float, int]]:
    """Each cycle's steps, and into how many phases it is cut."""
    named = ((cycles[name], most) for name, most in _DIVISIONS if name in cycles)
    return list(dict.fromkeys((cycle, min(round(cycle), most)) for cycle, most in named))


def _any_from(starts: Ints, mask: Bools) -> Bools:
    return mask if len(starts) == len(mask) else np.logical_or.reduceat(mask, starts)


def _turns_and_phases(positions: Floats, cycle: float, count: int) -> tuple[Ints, Ints]:
    return np.divmod(np.floor(positions * (count / cycle) + 1e-4).astype(np.int64), count)


def _always_empty(times: Floats, readings: Floats) -> Bools:
    """Of phases x series: how often each phase came, and how often it had a reading."""
    from scipy.special import bdtr  # slow to import

    empty: Bools = (times >= 2) & (readings <= _MOST_OPEN * times)
    phase, series = np.nonzero(empty)
    reporting = ((readings * ~empty).sum(0) + 1) / ((times * ~empty).sum(0) + 2)
    chance = bdtr(readings[empty].astype(int), times[empty].astype(int), reporting[series])
    empty[phase, series] = chance < _FALSE_CLOSURES / len(times)
    return empty
