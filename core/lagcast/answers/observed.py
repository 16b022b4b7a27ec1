"""The part of each total that has been observed: the sum of the stored readings up to the origin.

It comes from the window as far as that goes back, and from the store before that.
"""

from typing import NamedTuple

import numpy as np

from lagcast.answers.view import View
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.moments import blocks
from lagcast_core.history import Ids
from lagcast_core.window.stored import PeriodSums

_BLOCK_CELLS = 1 << 22


class ObservedSums(NamedTuple):
    """Rows x groups."""

    total: Floats
    steps: Floats  # of all its series, that have a value
    live_steps: Floats  # the same of those that are live


class Observed:
    """Of the rows that begin at these `edges`, which end with the step after the last row."""

    def __init__(self, view: View, edges: Ints, *, departed: bool) -> None:
        """With `departed`, also of series that have left the window."""
        self._view, self._edges = view, edges.clip(max=view.origin + 1)
        self._split = min(view.holds_all_from if departed else view.holds_from, view.origin + 1)
        self._earlier: dict[bool, PeriodSums] = {}

    @property
    def steps(self) -> Ints:
        """How many of each row's are at or before the origin."""
        return np.diff(self._edges)

    def stored_ids(self) -> Ids | None:
        """The series with readings in the part that comes from the store."""
        return earlier.ids if (earlier := self._from_store(False)) else None

    def sums(
        self, ids: Ids, series: Ints, group: Ints, live: Bools, *, with_codes: bool
    ) -> ObservedSums:
        """Of `ids`, which are the view's `series` (or -1) and stand in rising `group`s.

        Codes for missing readings count only `with_codes`.
        """
        sums = ObservedSums(*np.zeros((3, len(self.steps), group[-1] + 1)))
        if earlier := self._from_store(with_codes):
            self._add_stored(sums, earlier, ids, series, group, live)
        held, history = np.flatnonzero(series >= 0), self._view.history
        bounds = np.searchsorted(history.steps, self._edges.clip(self._split))
        rows = np.flatnonzero(np.diff(bounds))
        for block in blocks(len(held), _BLOCK_CELLS // int(np.ptp(bounds))) if len(rows) else ():
            some = held[block]
            values = self._view.past(slice(bounds[0], bounds[-1]), series[some], with_codes)
            seen = ~np.isnan(values)
            groups, starts = np.unique(group[some], return_index=True)
            parts = np.where(seen, values, 0), seen, seen & live[some]
            for total, part in zip(sums, parts, strict=True):
                by_row = np.add.reduceat(part, bounds[rows] - bounds[0], 0, float)
                total[np.ix_(rows, groups)] += np.add.reduceat(by_row, starts, 1)
        return sums

    def _from_store(self, with_codes: bool) -> PeriodSums | None:
        view, start = self._view, int(self._edges[0])
        if start >= self._split or view.stored.first_step() >= self._split:
            return None
        with_codes = with_codes and bool(view.codes)
        if with_codes not in self._earlier:
            view.expect_store_scan()
            edges = self._edges.clip(max=self._split)
            self._earlier[with_codes] = view.stored.sums(edges, () if with_codes else view.codes)
        return earlier if len((earlier := self._earlier[with_codes]).first) else None

    def _add_stored(
        self,
        sums: ObservedSums,
        earlier: PeriodSums,
        ids: Ids,
        series: Ints,
        group: Ints,
        live: Bools,
    ) -> None:
        stored, member = ids.among(earlier.ids), np.full(len(earlier.first) + 1, -1)
        member[stored] = np.arange(len(stored))
        entries = earlier.entries._replace(series=member[earlier.entries.series])
        entries = entries.take(entries.series >= 0)
        # Where an empty step is a zero, every step from the first reading on has a value.
        zero = (stored >= 0) & (series >= 0) & self._view.zero[series]
        cells, steps = (
            (entries.step, group[entries.series]),
            entries.readings * ~zero[entries.series],
        )
        np.add.at(sums.total, cells, entries.total)
        np.add.at(sums.steps, cells, steps)
        np.add.at(sums.live_steps, cells, steps * live[entries.series])
        edges, zeros = self._edges.clip(max=self._split), np.flatnonzero(zero)
        for block in blocks(len(zeros), _BLOCK_CELLS // len(edges)):
            some = zeros[block]
            since = np.diff(np.maximum(edges[:, None], earlier.first[stored[some]]), axis=0)
            np.add.at(sums.steps.T, group[some], since.T)
            np.add.at(sums.live_steps.T, group[some], (since * live[some]).T)
