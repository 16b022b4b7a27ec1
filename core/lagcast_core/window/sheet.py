"""Keep a tensor equal to the newest stored rows, within a limit of steps and of memory."""

from collections.abc import Callable, Iterable
from itertools import compress

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.errors import LimitError
from lagcast_core.observations import Observations
from lagcast_core.window.grid import Grid
from lagcast_core.window.rules import MIN_WINDOW_STEPS, Aggregate
from lagcast_core.window.sample import distinct
from lagcast_core.window.steps import HOUR
from lagcast_core.window.tensor import NEVER, Tensor

LONG_OUTAGE = 1000  # more empty steps than this in a row are cut short...
CUT_OUTAGE = 32  # ...to this many
_ROWS_PER_FILLED = 4  # the most rows, gaps included, for each step of the window


class Sheet:
    """The newest `limit` steps that hold data. With `gaps`, empty steps between have rows too."""

    def __init__(
        self, grid: Grid, aggregate: Aggregate, limit: int, max_cells: int, *, gaps: bool = True
    ) -> None:
        self.tensor = Tensor(aggregate)
        self.filled: Ints = np.empty(0, np.int64)  # the steps that hold data
        self.floor = -NEVER  # earlier steps have left for good
        self._grid, self._limit, self._max_cells, self._gaps = grid, limit, max_cells, gaps
        self._stale: set[int] = set()

    @property
    def limit(self) -> int:
        """The most steps held at the present width."""
        return min(self._limit, self._max_cells // max(1, len(self.tensor.last)))

    def add(self, rows: Observations, steps: Ints, *, repeats: bool = False) -> None:
        """Take in ordered rows with their steps. `repeats`: a series may have two at one time."""
        new = np.unique(distinct(steps))
        self.cover(new, rows, steps)
        single = not repeats and len(new) == len(distinct(rows.time))
        self.mark_stale(self.tensor.write(rows, steps, single=single))

    def cover(self, new: Ints, rows: Observations | None = None, steps: Ints | None = None) -> None:
        """Make room for some rising steps, and for the series of `rows`."""
        tensor, rows = self.tensor, rows or Observations.empty()
        appended = not len(new) or not len(self.filled) or new[0] > self.filled[-1]
        filled = np.concatenate([self.filled, new])
        filled = filled if appended else distinct(np.sort(filled, kind="stable"))
        filled = filled[np.searchsorted(filled, self.floor) :]
        most = self._most_rows(rows)
        layout = _with_gaps(filled[-self._limit :], most) if self._gaps else filled[-most:]
        if len(layout) and layout[0] > filled[0]:
            start = np.searchsorted(filled, layout[0])
            self.floor, filled = int(filled[start - 1]) + 1, filled[start:]
        if steps is not None and len(steps) and steps.min() < self.floor:
            rows = rows.take(steps >= self.floor).trimmed()
        current = (tensor.last >= self.floor).reshape(len(tensor.locations), len(tensor.variables))
        locations = _union(tensor.locations, np.ravel(current.any(axis=1)).tolist(), rows.locations)
        variables = _union(tensor.variables, np.ravel(current.any(axis=0)).tolist(), rows.variables)
        self.filled = filled
        tensor.arrange(layout, locations, variables, min(most, self._limit))

    def mark_stale(self, steps: Ints) -> None:
        self._stale.update(steps.tolist())

    def refresh(self, read: Callable[[int, int], Iterable[Observations]]) -> None:
        """Make the stale steps again from the ordered rows that `read(start, stop)` gives."""
        if not self._stale:
            return
        stale = np.array(sorted(self._stale))
        rows = self.tensor.rows_of(stale)
        stale, rows = stale[rows >= 0], rows[rows >= 0]
        # On a wall clock, a repeated hour can put rows outside their step's span.
        margin = 0 if self._grid.frame == "UTC" else HOUR
        for run in np.split(stale, np.flatnonzero(np.diff(rows) > 16) + 1):
            for steps in Tensor.blocks(run, len(self.tensor.last)):
                start, stop = self._grid.starts(np.array([steps[0], steps[-1] + 1])).tolist()
                chunks = read(start - margin, stop + margin)
                self.tensor.rewrite(steps, ((rows, self._grid.index(rows.time)) for rows in chunks))
        self._stale.clear()

    def _most_rows(self, rows: Observations) -> int:
        tensor = self.tensor
        locations = len(_union(tensor.locations, [], rows.locations))
        variables = len(_union(tensor.variables, [], rows.variables))
        most = self._max_cells // max(1, locations * variables)
        if most < MIN_WINDOW_STEPS:
            raise LimitError(
                f"{locations:,} locations x {variables:,} variables are more than the "
                f"{self._max_cells // MIN_WINDOW_STEPS:,} series that one window holds"
            )
        return min(most, _ROWS_PER_FILLED * self._limit)


def _union(ids: tuple[str, ...], keep: list[bool], added: tuple[str, ...]) -> tuple[str, ...]:
    """Sorted ids: the added ones and the old, less any that `keep` says False to."""
    kept = ids if all(keep) else tuple(compress(ids, keep))
    new = () if added == kept else set(added).difference(kept)
    return tuple(sorted([*kept, *new])) if new else kept


def _with_gaps(filled: Ints, most: int) -> Ints:
    """The steps of at most `most` rows: the newest filled ones, and the empty ones between."""
    if not len(filled) or int(filled[-1]) - int(filled[0]) < len(filled):
        return filled[-most:]
    longest = min(LONG_OUTAGE, most // 2)
    rows = np.append(1, np.diff(filled))  # each filled step, with the empty ones before it
    rows[(rows > longest + 1) | (rows < 0)] = min(CUT_OUTAGE, longest) + 1
    ends = np.cumsum(rows)
    first = np.searchsorted(ends, ends[-1] - most + 1)
    steps: Ints = np.repeat(filled - ends, rows) + np.arange(1, ends[-1] + 1)
    return steps[ends[first] - 1 :]
