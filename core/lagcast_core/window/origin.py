"""Which series are live, and which step is the newest complete one."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.window.grid import Grid
from lagcast_core.window.sample import TimeSample, middle
from lagcast_core.window.sheet import Sheet
from lagcast_core.window.steps import DAY, Step
from lagcast_core.window.tensor import Tensor

SILENCE = 48
_RECENT = 28


def silence(step: Step) -> int:
    """For how many steps that hold data a series may be silent and still be live."""
    return int(np.clip(60 * DAY // step.length, 6, SILENCE))


def patience(sheet: Sheet, step: Step) -> int:
    """`silence`, cut short for a small window, which knows no more than it holds."""
    return min(silence(step), sheet.limit // 2)


def reporting(sheet: Sheet, step: Step) -> Bools:
    """The series heard from lately. Steps in which all were silent do not count."""
    recent = sheet.filled[-patience(sheet, step) - 1 :]
    return sheet.tensor.last >= (recent[0] if len(recent) else 0)


@dataclass(frozen=True)
class OriginRule:
    sheet: Sheet
    grid: Grid
    sample: TimeSample
    newest: int  # the time of the newest row that is trusted
    events: bool

    def origin(self, heard: Bools, zero: Bools) -> int:
        """The newest complete step that half of the series in `heard` have reached.

        Series in `zero` have reached every step, since their silence is a value.
        """
        filled, tensor = self.sheet.filled, self.sheet.tensor
        head = int(filled[-1])
        last = np.sort(tensor.last[heard & ~zero])
        reached = int(last[len(last) // 2]) if len(last) else head
        if reached < head or len(filled) < 2:
            return reached
        if _has_usual_readings(tensor, ~zero) and (not zero.any() or self._has_passed(zero)):
            return head
        # Empty steps before the head are zeros only if such a lull has been seen before.
        gaps = np.diff(filled[-8 * _RECENT :])
        return head - 1 if zero.any() and gaps[-1] <= gaps[:-1].max(initial=1) else int(filled[-2])

    def _has_passed(self, zero: Bools) -> bool:
        """Whether the newest step is over, for series that send nothing to say zero."""
        counts = self.sheet.tensor.counts[-_RECENT - 1 :]
        rows = counts.sum(axis=1, where=zero, dtype=np.int64)
        usual = middle(rows[:-1])
        if rows[-1] < min(rows[:-1].min(), usual - 3 * usual**0.5):
            return False
        length, times, gaps = self.grid.step.length, self.sample.times(), self.sample.gaps()
        if np.mean(self.grid.times(self.grid.index(times)) == times) >= 0.75:
            return True  # rows carry only their step's label
        if self.events:
            wait = length * float(np.clip(3 / max(usual, 1), 1 / 20, 1 / 4))
        else:
            wait = middle(gaps) if len(gaps) else length
        return self.grid.start_of(int(self.sheet.filled[-1]) + 1) - self.newest <= wait


def early_values(tensor: Tensor, row: int, zero: Bools) -> Floats | None:
    """F x P x M complete values in the steps that follow `row`, or None if there are none."""
    steps = tensor.steps[row + 1 : row + 1 + SILENCE]
    ahead = np.count_nonzero(steps - tensor.steps[row] == np.arange(1, len(steps) + 1))
    if not ahead:
        return None
    rows = slice(row + 1, row + 1 + ahead)
    complete = (tensor.counts[rows] >= np.maximum(_usual_readings(tensor, row + 1), 1)) & ~zero
    early = np.where(complete, tensor.values[rows], np.nan)
    return early.reshape(tensor.cube(rows).shape) if complete.any() else None


def _usual_readings(tensor: Tensor, row: int) -> Ints:
    """Each series' usual number of readings in the steps before `row` in which it had any."""
    counts = tensor.counts[max(0, row - 9) : row]
    if counts.max(initial=0) <= 1:
        return np.ones(counts.shape[1], np.int64)
    ranked, silent = np.sort(counts, axis=0), (counts == 0).sum(axis=0)
    middle_row = np.minimum((len(counts) + silent - 1) // 2, len(counts) - 1)
    return np.asarray(ranked[middle_row, np.arange(counts.shape[1])], np.int64)


def _has_usual_readings(tensor: Tensor, series: Bools) -> bool:
    counts = tensor.counts[-1]
    present = series & (counts > 0)
    usual = _usual_readings(tensor, len(tensor.steps) - 1)
    return bool(counts[present].sum() >= 0.98 * usual[present].sum())
