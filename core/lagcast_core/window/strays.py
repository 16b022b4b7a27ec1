"""Tell rows with a wrong clock from a stream that resumes after an outage."""

from dataclasses import dataclass

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.observations import Observations
from lagcast_core.window.sample import distinct
from lagcast_core.window.sheet import Sheet

FAR = 24  # steps
_RECENT = 256


@dataclass(frozen=True)
class StrayRule:
    """When rows that follow a far jump count.

    They must be more than one location at one step, and come from half of the series that
    reported before. Fewer series must keep it up: several locations for 3 steps, a single one for
    `silence` steps. A jump past `today`, the step of the real clock, never counts.
    """

    sheet: Sheet
    silence: int
    patience: int  # the series of this many steps before a jump are expected back
    today: int | None

    def newest_trusted(self, rows: Observations, steps: Ints) -> int:
        """The newest step to believe, given ordered rows that lie beyond the sheet."""
        filled = self.sheet.filled
        known = np.concatenate([filled[-_RECENT:], np.unique(distinct(steps))])
        while (jump := _last_jump(known)) >= max(1, len(filled[-_RECENT:])):
            before, after = known[:jump], known[jump:]
            since = before[-self.patience :][0]
            expected = self._heard(since, rows.take((steps >= since) & (steps < after[0])))
            resumed = rows.take((steps >= after[0]) & (steps <= after[-1]))
            if self._counts(before, after, np.unique(resumed.series), resumed.location, expected):
                break
            known = before
        return int(known[-1])

    def regrets(self, earliest: int) -> bool:
        """Whether late rows, from the step `earliest` on, show the sheet's end to be a stray."""
        known, tensor = self.sheet.filled[-_RECENT:], self.sheet.tensor
        if not (jump := _last_jump(known)) or earliest >= known[jump]:
            return False
        before, after = known[:jump], known[jump:]
        resumed = np.flatnonzero(tensor.last >= after[0])
        earlier = tensor.counts[tensor.rows_of(before[-self.patience :])].any(axis=0)
        locations = resumed // len(tensor.variables)
        return not self._counts(before, after, resumed, locations, int(earlier.sum()))

    def _heard(self, since: int, rows: Observations) -> int:
        """How many series have a reading in `rows`, or in the sheet from the step `since` on."""
        tensor = self.sheet.tensor
        in_sheet = np.flatnonzero(tensor.last >= since)
        others = rows.series[~np.isin(tensor.columns_of(rows), in_sheet)]
        return len(in_sheet) + len(np.unique(others))

    def _counts(
        self, before: Ints, after: Ints, series: Ints, locations: Ints, expected: int
    ) -> bool:
        if self.today is not None and before[-1] <= self.today + FAR < after[0]:
            return False
        several = bool(np.ptp(locations))
        if 2 * len(series) >= expected:
            needed = 1 if several else 2
        else:
            needed = 3 if several else self.silence
        return len(after) >= needed or len(before) == 1


def first_trusted(filled: Ints) -> int:
    """The first step after any lone ones far behind the rest, such as a clock reset to 1970."""
    jumps = np.flatnonzero(np.diff(filled[:3]) > _far_gap(filled[2 : 2 + _RECENT]))
    return int(filled[jumps[-1] + 1 if len(jumps) and len(filled) > 8 else 0])


def _last_jump(filled: Ints) -> int:
    """The position of the last step that follows a far jump, or 0."""
    jumps = np.flatnonzero(np.diff(filled) > _far_gap(filled))
    return int(jumps[-1]) + 1 if len(jumps) else 0


def _far_gap(filled: Ints) -> int:
    """The longest jump that is no surprise after these rising steps, as a night is."""
    gaps = np.sort(np.diff(filled[-_RECENT:]))
    # The longest gaps may be strays themselves.
    return max(FAR, 2 * int(gaps[int(0.97 * (len(gaps) - 1))])) if len(gaps) >= 2 else FAR
