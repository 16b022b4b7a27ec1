"""Find the origin from how many series report in each step, without trusting wrong clocks.

A *position* counts only the filled steps. A *jump* is a surprisingly long gap between two of them.
`docs/streams.md` states these rules under "The origin".
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.window.buffer import StepCounts
from lagcast_core.window.grid import Grid
from lagcast_core.window.rules import default_horizon
from lagcast_core.window.sample import TimeSample
from lagcast_core.window.statistics import lower_median
from lagcast_core.window.steps import DAY, HOUR, Step

SILENCE = 48  # steps for which a series may be silent and still be live
LOOK_BACK = 1024  # the most filled steps that bear on the origin
_SHORTEST_JUMP = 24  # steps; a gap up to this long is never put down to a wrong clock
_ZONE_ERROR = 26 * HOUR  # the most by which a wrong time zone puts a clock ahead
_UNFINISHED = 2  # steps at the end of old data that may have been cut off half way
_USUAL = 9  # steps whose median is the usual count of series or readings
_RECENT = 28  # steps that show how many rows a step has


def silence_limit(step: Step) -> int:
    """For how many filled steps a series may be silent and still be live."""
    return int(np.clip(60 * DAY // step.length, 6, SILENCE))


class Watermarks(NamedTuple):
    reached: int  # the newest step that half of the stream has reached
    last_trusted: int  # the newest step whose readings are used


class _Recent(NamedTuple):
    """The filled steps that bear on the origin."""

    steps: Ints  # by position
    series: Ints  # by position: how many report in that step
    jumps: Ints  # the positions that follow a jump


class OriginRule:
    """`today` is the step of the real clock, if there is one, and `ends` those of end markers."""

    def __init__(self, grid: Grid, today: int | None, ends: Ints, max_cells: int) -> None:
        self._grid, self._today, self._ends, self._max_cells = grid, today, np.sort(ends), max_cells
        self._silence = silence_limit(grid.step)

    def first_relevant(self, per_step: StepCounts) -> int:
        """The position of the oldest step that bears on the origin."""
        present = len(per_step.steps)
        if self._today is not None:
            present = int(np.searchsorted(per_step.steps, self._today, "right"))
        cells = per_step.series[:present][::-1][:LOOK_BACK].cumsum()
        needed = max(int(np.searchsorted(cells, self._max_cells)) + 1, SILENCE + _USUAL)
        return max(0, present - min(needed, LOOK_BACK))

    def watermarks(self, per_step: StepCounts) -> Watermarks:
        steps, series, _ = per_step.take(slice(self.first_relevant(per_step), None))
        recent = _Recent(steps, series, _jumps(steps, judged_by=steps))
        reached = newest = self._confirmed(recent, self._before_jump_into_future(recent))
        while (majority := self._majority(recent, reached)) < reached:
            reached = self._confirmed(recent, majority)
        last_trusted = self._last_trusted(recent, reached, newest)
        return Watermarks(int(steps[reached]), int(steps[last_trusted]))

    def oldest_kept(self, per_step: StepCounts, origin: int, retention: int) -> int:
        """The step `retention` before the origin, or before the real time if that is earlier.

        A gap that the real clock does not vouch for may be a mistyped time, and is not counted.
        """
        newest = origin if self._today is None else min(origin, self._today)
        steps = per_step.steps[self.first_relevant(per_step) :]
        steps = np.append(steps[steps < newest], newest)
        if self._is_current(newest):
            return newest - retention
        gaps = _gaps(steps)[::-1]
        counted = np.where(gaps > _longest_usual_gap(steps), 1, gaps)
        skipped = (gaps - counted)[counted.cumsum() <= retention]
        return newest - retention - int(skipped.sum())

    def _is_current(self, step: int) -> bool:
        """Whether the step is near the real time, as those of a live feed are."""
        return self._today is not None and -self._silence <= step - self._today <= 1

    def _before_jump_into_future(self, recent: _Recent) -> int:
        """The newest position, or the last before a jump into the future: no outage ends there."""
        steps, _, jumps = recent
        if self._today is None:
            return len(steps) - 1
        future = self._today + _SHORTEST_JUMP
        wrong = (steps[jumps - 1] <= future) & (steps[jumps] > future)
        return int(jumps[wrong].min(initial=len(steps))) - 1

    def _confirmed(self, recent: _Recent, at: int) -> int:
        """The newest position up to `at` that is not among too few steps after a jump."""
        steps, _, jumps = recent
        for jump in jumps[jumps <= at][::-1].tolist():
            needed = 2
            # Step numbers have no real clock to check them by, and this looks like a mistyped one.
            span_before, jump_length = _gaps(steps[[0, jump - 1, jump]])
            if self._grid.clock == "steps" and jump_length > 4 * span_before:
                needed = self._silence
            if at - jump + 1 >= min(needed, jump) or self._is_current(int(steps[at])):
                break
            at = jump - 1
        return at

    def _last_trusted(self, recent: _Recent, reached: int, newest: int) -> int:
        """The position up to which the readings ahead of the majority are used too."""
        steps, series, jumps = recent
        # After a jump, that takes several series in at least three steps.
        if len(ahead := jumps[(jumps > reached) & (jumps <= newest)]):
            if np.count_nonzero(series[ahead[0] : newest + 1] > 1) < 3:
                newest = ahead[0] - 1
        # They may take an eighth of the window's cells.
        newest = min(newest, reached + max(SILENCE, self._max_cells // (8 * series[reached])))
        if self._today is not None:
            limit = max(self._today, int(steps[reached])) + 1
            newest = min(newest, int(np.searchsorted(steps, limit, "right")) - 1)
        return newest

    def _majority(self, recent: _Recent, at: int) -> int:
        """`at` if it has half of the series that are still awaited, or else an earlier position.

        Each earlier position has series that are expected to go on. They are awaited if they are
        merely late or, where `at` may be due to a wrong clock, until they have been outlasted.
        """
        if not at:
            return at
        steps, series, _ = recent
        expected = self._expected_series(recent, at)
        # The wait from each earlier position runs until `at`, but not past the real time.
        until, in_future = np.full(at, at), np.zeros(at + 1, bool)
        if (today := self._today) is not None and steps[0] <= today < steps[at]:
            present = int(np.searchsorted(steps, today, "right")) - 1
            until[: present + 1], in_future = present, steps[: at + 1] > today
        current = self._is_current(int(steps[until[0]]))
        awaited = np.where(
            in_future[at] | self._lead_is_suspect(recent, at, current),
            ~self._outlasted(series, expected, until, current),
            self._late(series, expected, current),
        )
        # Where half are past the real time and half are not, the clock decides.
        enough = 2 * series[: at + 1] >= expected[awaited].max(initial=0) + in_future
        return int(np.flatnonzero(enough)[-1])

    def _expected_series(self, recent: _Recent, at: int) -> Ints:
        """By position before `at`: its series, up to the usual number, less those ended since."""
        steps, series, _ = recent
        padded = np.append(np.full(_USUAL - 1, series[min(1, at - 1)]), series[:at])
        usual = np.sort(sliding_window_view(padded, _USUAL), axis=1)[:, _USUAL // 2]
        ended = np.searchsorted(self._ends, steps[: at + 1], "right")
        expected: Ints = np.minimum(series[:at], usual) - (ended[-1] - ended[:-1])
        return expected

    def _lead_is_suspect(self, recent: _Recent, at: int, current: bool) -> Bools:
        """By position before `at`: whether a wrong clock could explain how far `at` is ahead."""
        steps, _, jumps = recent
        suspect: Bools = np.arange(at) < jumps[jumps <= at].max(initial=0)
        if not current and self._grid.step.unit == "ns":
            lead = _gaps(steps[: at + 1])[::-1].cumsum()[::-1]
            suspect |= lead <= _ZONE_ERROR / self._grid.step.length
        return suspect

    def _outlasted(self, series: Ints, expected: Ints, until: Ints, current: bool) -> Bools:
        """By earlier position: whether those ahead have gone on alone for the silence limit.

        In old data they must also have made as many readings as the others would in half of that.
        """
        at = len(expected)
        outlasted: Bools = until - np.arange(at) > self._silence
        if not current:
            cells = series.cumsum()
            outlasted &= 2 * (cells[until] - cells[:at]) >= self._silence * expected
        return outlasted

    def _late(self, series: Ints, expected: Ints, current: bool) -> Bools:
        """By earlier position: whether most of its series stopped together, and only lately.

        They get half of a default horizon, so that those ahead still have a future. Old data gets
        less, as nothing more will come to it.
        """
        at = len(expected)
        earlier = np.arange(at)
        together = 2 * series[np.minimum(earlier + 2, at)] < expected
        wait = default_horizon(self._grid.step) // 2 if current else _UNFINISHED
        return np.asarray(together & (at - earlier <= wait))


def has_usual_readings(per_step: StepCounts) -> bool:
    """Whether the series in the newest step have as many readings there as series usually do."""
    each = per_step.readings[-_USUAL - 1 :] / per_step.series[-_USUAL - 1 :]
    usual = np.sort(each[:-1])[(len(each) - 2) // 2]
    return bool(each[-1] >= 0.98 * usual)


def has_passed(
    per_step: StepCounts, grid: Grid, sample: TimeSample, last_time: int, events: bool
) -> bool:
    """Whether the newest step is over, for series that send nothing to say zero.

    `last_time` is the time of the last row in it.
    """
    rows = per_step.readings[-_RECENT - 1 :]
    usual = lower_median(rows[:-1])
    # Fewer rows than any recent step had, and three Poisson deviations below the usual.
    if rows[-1] < min(rows[:-1].min(), usual - 3 * usual**0.5):
        return False
    length, (times, gaps) = grid.step.length, sample
    if np.mean(grid.times(grid.index(times)) == times) >= 0.75:
        return True  # rows carry only their step's label
    # The step is over if its end is so near that no further row is due.
    if events:
        wait = length * float(np.clip(3 / max(usual, 1), 1 / 20, 1 / 4))
    else:
        wait = lower_median(gaps) if len(gaps) else length
    return grid.start_of(int(per_step.steps[-1]) + 1) - last_time <= wait


def step_before(per_step: StepCounts, has_zeros: bool) -> int:
    """The origin while the newest step is not complete."""
    # Empty steps before it are zeros only if such a lull has been seen before.
    gaps = _gaps(per_step.steps[-8 * _RECENT :])
    lull = has_zeros and gaps[-1] <= gaps[:-1].max(initial=1)
    return int(per_step.steps[-1]) - 1 if lull else int(per_step.steps[-2])


def first_trusted(per_step: StepCounts) -> int:
    """The first step after a few readings far behind the rest, as from a clock reset to 1970."""
    steps, series, _ = per_step
    # The oldest steps that together hold no more than two usual ones do.
    few = int(np.searchsorted(series.cumsum(), 2 * lower_median(series), "right"))
    if len(steps) <= max(8, 2 * few):
        return int(steps[0])
    jumps = _jumps(steps[: few + 1], judged_by=steps[few:])
    return int(steps[jumps[-1] if len(jumps) else 0])


def _jumps(steps: Ints, judged_by: Ints) -> Ints:
    """The positions in `steps` that follow a gap which would be a surprise in `judged_by`."""
    return np.flatnonzero(_gaps(steps) > max(_SHORTEST_JUMP, _longest_usual_gap(judged_by))) + 1


def _gaps(steps: Ints) -> Floats:
    """The differences, as floats: that between the calendar's two ends overflows an integer."""
    return np.diff(steps.view(np.uint64)).astype(float)


def _longest_usual_gap(steps: Ints) -> float:
    """The longest gap that is no surprise among these steps, as a night is."""
    gaps = np.sort(_gaps(steps[-256:]))
    # The longest ones may be wrong clocks themselves.
    return 2 * gaps[int(0.97 * (len(gaps) - 1))] if len(gaps) >= 2 else 2
