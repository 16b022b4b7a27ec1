"""Finds the origin from how many series report in each step, without trusting wrong clocks.

A "position" counts only the steps that hold data. A "jump" is a surprisingly long gap between two.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagcast_core.arrays import Floats, Ints
from lagcast_core.window.buffer import StepCounts
from lagcast_core.window.grid import Grid
from lagcast_core.window.rules import default_horizon
from lagcast_core.window.sample import TimeSample, lower_median
from lagcast_core.window.steps import DAY, HOUR, Step

SILENCE = 48  # steps for which a series may be silent and still be live
FAR = 24  # steps; a longer gap before the newest rows may be a wrong clock
LOOK_BACK = 1024  # the most steps with data that bear on the origin
_ZONE_ERROR = 26 * HOUR  # the most by which a wrong time zone puts a clock ahead
_UNFINISHED = 2  # steps at the end of old data that may have been cut off half way
_USUAL = 9  # steps whose median is the usual
_RECENT = 28  # steps that show how many rows a step has


def silence_limit(step: Step) -> int:
    """For how many steps that hold data a series may be silent and still be live."""
    return int(np.clip(60 * DAY // step.length, 6, SILENCE))


class Watermarks(NamedTuple):
    reached: int  # the newest step that half of the stream has reached
    top: int  # the newest step whose readings are used


class OriginRule:
    """`today` is the step of the real clock, if there is one, and `ends` those of end markers."""

    def __init__(self, grid: Grid, today: int | None, ends: Ints, max_cells: int) -> None:
        self._grid, self._today, self._ends, self._max_cells = grid, today, np.sort(ends), max_cells
        self._silence = silence_limit(grid.step)

    def look_back(self, per_step: StepCounts) -> int:
        """How many of the oldest steps have no bearing on the origin."""
        present = len(per_step.steps)
        if self._today is not None:
            present = int(np.searchsorted(per_step.steps, self._today, "right"))
        cells = per_step.series[:present][::-1][:LOOK_BACK].cumsum()
        needed = max(int(np.searchsorted(cells, self._max_cells)) + 1, SILENCE + _USUAL)
        return max(0, present - min(needed, LOOK_BACK))

    def watermarks(self, per_step: StepCounts) -> Watermarks:
        steps, sizes, _ = per_step.take(slice(self.look_back(per_step), None))
        jumps = np.flatnonzero(_gaps(steps) > max(FAR, _long_gap(steps))) + 1
        head = len(steps) - 1
        if self._today is not None:  # no outage ends in the future
            wrong = (steps[jumps - 1] <= self._today + FAR) & (steps[jumps] > self._today + FAR)
            head = int(jumps[wrong].min(initial=head + 1)) - 1
        reached = head = self._confirmed(steps, jumps, head)
        while (majority := self._majority(steps, sizes, jumps, reached)) < reached:
            reached = self._confirmed(steps, jumps, majority)
        # Readings ahead of the majority are used too. After a jump, that takes several series
        # in at least three steps.
        for jump in jumps[(jumps > reached) & (jumps <= head)][:1]:
            head = head if np.count_nonzero(sizes[jump : head + 1] > 1) >= 3 else jump - 1
        head = min(head, reached + max(SILENCE, self._max_cells // (8 * sizes[reached])))
        if self._today is not None:
            limit = max(self._today, int(steps[reached])) + 1
            head = min(head, int(np.searchsorted(steps, limit, "right")) - 1)
        return Watermarks(int(steps[reached]), int(steps[head]))

    def oldest_kept(self, per_step: StepCounts, origin: int, retention: int) -> int:
        """The step `retention` before the origin, or before the real time if that is earlier.

        A gap that the real clock does not vouch for may be a mistyped time, and is not counted.
        """
        newest = origin if self._today is None else min(origin, self._today)
        steps = per_step.steps[self.look_back(per_step) :]
        steps = np.append(steps[steps < newest], newest)
        if self._is_today(newest):
            return newest - retention
        gaps = _gaps(steps)[::-1]
        counted = np.where(gaps > _long_gap(steps), 1, gaps)
        skipped = (gaps - counted)[counted.cumsum() <= retention]
        return newest - retention - int(skipped.sum())

    def _is_today(self, step: int) -> bool:
        return self._today is not None and -self._silence <= step - self._today <= 1

    def _confirmed(self, steps: Ints, jumps: Ints, at: int) -> int:
        """The newest position up to `at` that is not among too few steps after a far jump."""
        for jump in jumps[jumps <= at][::-1].tolist():
            needed = 2
            # Step numbers have no real clock to check them by, and this looks like a mistyped one.
            jump_size, before = _gaps(steps[[0, jump - 1, jump]])[::-1]
            if self._grid.clock == "steps" and jump_size > 4 * before:
                needed = self._silence
            if at - jump + 1 >= min(needed, jump) or self._is_today(int(steps[at])):
                break
            at = jump - 1
        return at

    def _majority(self, steps: Ints, sizes: Ints, jumps: Ints, at: int) -> int:
        """`at` if it has half of the series that are still expected, or else an earlier position.

        Series that stop together are late. They are expected for half of a default horizon, so that
        those ahead still have a future; in old data, to which nothing more will come, for less.
        If those ahead may have a wrong clock, they must outlast the others: by the silence limit
        and, in old data, by as many readings as the others would have made in half of that.
        """
        if not at:
            return at
        earlier = np.arange(at)
        padded = np.append(np.full(_USUAL - 1, sizes[min(1, at - 1)]), sizes[:at])
        usual = np.sort(sliding_window_view(padded, _USUAL), axis=1)[:, _USUAL // 2]
        ended = np.searchsorted(self._ends, steps[: at + 1], "right")
        expected = np.minimum(sizes[:at], usual) - (ended[-1] - ended[:-1])
        # Steps past the real time do not count towards the wait.
        until, future = np.full(at, at), np.zeros(at + 1, bool)
        if (today := self._today) is not None and steps[0] <= today < steps[at]:
            present = int(np.searchsorted(steps, today, "right")) - 1
            until[: present + 1], future = present, steps[: at + 1] > today

        together = 2 * sizes[np.minimum(earlier + 2, at)] < expected
        current = self._is_today(int(steps[until[0]]))
        wait = default_horizon(self._grid.step) // 2 if current else _UNFINISHED
        late = together & (at - earlier <= wait)
        suspect_clock = future[at] | (earlier < jumps[jumps <= at].max(initial=0))
        not_outlasted = until - earlier <= self._silence
        if not current:
            if self._grid.step.unit == "ns":
                lead = _gaps(steps[: at + 1])[::-1].cumsum()[::-1]
                suspect_clock |= lead <= _ZONE_ERROR / self._grid.step.length
            cells = sizes.cumsum()
            not_outlasted |= 2 * (cells[until] - cells[:at]) < self._silence * expected
        waiting = np.where(suspect_clock, not_outlasted, late)
        # Where half are past the real time and half are not, the clock decides.
        enough = 2 * sizes[: at + 1] >= expected[waiting].max(initial=0) + future
        return int(np.flatnonzero(enough)[-1])


def has_usual_readings(per_step: StepCounts) -> bool:
    """Whether the series in the newest step have as many readings there as series usually do."""
    each = per_step.readings[-_USUAL - 1 :] / per_step.series[-_USUAL - 1 :]
    return bool(each[-1] >= 0.98 * np.sort(each[:-1])[(len(each) - 2) // 2])


def has_passed(
    per_step: StepCounts, grid: Grid, sample: TimeSample, newest: int, events: bool
) -> bool:
    """Whether the newest step is over, for series that send nothing to say zero.

    `newest` is the time of the last row in it.
    """
    rows = per_step.readings[-_RECENT - 1 :]
    usual = lower_median(rows[:-1])
    if rows[-1] < min(rows[:-1].min(), usual - 3 * usual**0.5):
        return False
    length, (times, gaps) = grid.step.length, sample
    if np.mean(grid.times(grid.index(times)) == times) >= 0.75:
        return True  # rows carry only their step's label
    if events:
        wait = length * float(np.clip(3 / max(usual, 1), 1 / 20, 1 / 4))
    else:
        wait = lower_median(gaps) if len(gaps) else length
    return grid.start_of(int(per_step.steps[-1]) + 1) - newest <= wait


def step_before(per_step: StepCounts, zeros: bool) -> int:
    """The origin while the newest step is not complete."""
    # Empty steps before it are zeros only if such a lull has been seen before.
    gaps = _gaps(per_step.steps[-8 * _RECENT :])
    lull = zeros and gaps[-1] <= gaps[:-1].max(initial=1)
    return int(per_step.steps[-1]) - 1 if lull else int(per_step.steps[-2])


def first_trusted(per_step: StepCounts) -> int:
    """The first step after a few readings far behind the rest, as from a clock reset to 1970."""
    steps, sizes, _ = per_step
    few = int(np.searchsorted(sizes.cumsum(), 2 * lower_median(sizes), "right"))
    if len(steps) <= max(8, 2 * few):
        return int(steps[0])
    jumps = np.flatnonzero(_gaps(steps[: few + 1]) > max(FAR, _long_gap(steps[few:])))
    return int(steps[jumps[-1] + 1 if len(jumps) else 0])


def _gaps(steps: Ints) -> Floats:
    """As floats, since the gap from one end of the calendar to the other overflows."""
    return np.diff(steps.view(np.uint64)).astype(float)


def _long_gap(steps: Ints) -> float:
    """The longest gap that is no surprise among these steps, as a night is."""
    gaps = np.sort(_gaps(steps[-256:]))
    # The longest ones may be wrong clocks themselves.
    return 2 * gaps[int(0.97 * (len(gaps) - 1))] if len(gaps) >= 2 else 2
