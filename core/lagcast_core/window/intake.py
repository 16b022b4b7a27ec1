"""Place a stream's rows on one grid: readings, inputs known ahead, and rows held back."""

from collections.abc import Callable, Iterator

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.observations import Observations
from lagcast_core.window.grid import Grid
from lagcast_core.window.origin import patience, silence
from lagcast_core.window.rules import Rules
from lagcast_core.window.sheet import Sheet
from lagcast_core.window.source import Source
from lagcast_core.window.strays import FAR, StrayRule
from lagcast_core.window.tensor import NEVER

_NO_LIMIT = 10**9


def split_inputs(rows: Observations, rules: Rules) -> tuple[Observations, Observations]:
    """The rows to forecast and the rows known ahead, each ordered. Only the first are events."""
    if set(rows.variables).isdisjoint(rules.known_ahead):
        return _in_order(rows, rules), Observations.empty(rows.clock)
    known = rows.matches(variables=rules.known_ahead)
    return _in_order(rows.take(~known), rules), rows.take(known).ordered()


def _in_order(rows: Observations, rules: Rules) -> Observations:
    """One form whatever the arrival order, so that sums round alike."""
    return rows.ordered(keep_repeats=rules.events, by_value=True)


class Intake:
    """Call `add` for each batch, then `refresh` before looking at the sheets."""

    def __init__(
        self, rules: Rules, source: Source, grid: Grid, now: Callable[[], int] | None
    ) -> None:
        self.grid = grid
        self.readings = Sheet(grid, rules.combine, rules.window_steps(grid.step), rules.max_cells)
        self.inputs = Sheet(grid, "mean", _NO_LIMIT, rules.max_cells, gaps=False)
        self.far_ahead = Observations.empty(grid.clock)
        self.newest = -NEVER  # time of the newest row in `readings`
        self._rules, self._source, self._now = rules, source, now

    def add(self, rows: Observations, inputs: Observations, trusted: int | None = None) -> None:
        """Take in what `split_inputs` gives. Steps up to `trusted` are never held back."""
        held = self.far_ahead
        if len(held):
            rows = _in_order(Observations.concat([held, rows]), self._rules)
        if len(rows):
            steps = self.grid.index(rows.time)
            head = max(self._head(rows, steps), -NEVER if trusted is None else trusted)
            self.far_ahead = rows.take(steps > head).trimmed()
            if len(self.far_ahead):
                rows, steps = rows.take(steps <= head).trimmed(), steps[steps <= head]
            self.readings.add(rows, steps, repeats=self._rules.events)
            self.newest = int(rows.time.max(initial=self.newest))
            # A held event may have been seen twice; the source knows.
            self.readings.mark_stale(np.unique(self.grid.index(held.time)))
        if len(inputs):
            self.inputs.floor = max(self.inputs.floor, self.readings.floor)
            self.inputs.add(inputs, self.grid.index(inputs.time))

    def regrets(self, rows: Observations) -> bool:
        """Whether these rows, just added, show that a stray was trusted for coming first."""
        if not len(rows) or not len(self.readings.filled):
            return False
        earliest = self.grid.index_of(int(rows.time[0]))
        return earliest < int(self.readings.filled[-1]) and self._strays().regrets(earliest)

    def today(self) -> int | None:
        """The step of the real clock, where there is one."""
        return self.grid.index_of(self._now()) if self._now and self.grid.clock == "utc" else None

    def refresh(self) -> None:
        self.readings.refresh(lambda start, stop: self._read(start, stop, 0))
        self.inputs.refresh(lambda start, stop: self._read(start, stop, 1))

    def _read(self, start: int, stop: int, part: int) -> Iterator[Observations]:
        return (split_inputs(rows, self._rules)[part] for rows in self._source.read(start, stop))

    def _head(self, rows: Observations, steps: Ints) -> int:
        """The newest step that is not a stray."""
        filled = self.readings.filled
        head, newest = int(filled[-1]) if len(filled) else -NEVER, int(steps.max())
        if newest <= head + FAR:
            return max(head, newest)
        beyond = steps > head
        return self._strays().newest_trusted(rows.take(beyond), steps[beyond])

    def _strays(self) -> StrayRule:
        sheet, step = self.readings, self.grid.step
        return StrayRule(sheet, silence(step), patience(sheet, step), self.today())
