"""The part of each total that has been observed: the sum of the stored readings up to the origin.

It comes from the window as far as that goes back, and from the store before that.
"""

from typing import NamedTuple

import numpy as np

from lagcast.answers.gaps import gap_sums
from lagcast.answers.view import View
from lagcast_core.arrays import Floats, Ints
from lagcast_core.filling.estimates import GapSums
from lagcast_core.forecasting.moments import blocks
from lagcast_core.history import Ids
from lagcast_core.window.stored import PeriodSums

_BLOCK_CELLS = 1 << 22


class ObservedSums(NamedTuple):
    """Rows x groups."""

    total: Floats
    steps: Floats  # of all its series, that have a value


class Observed:
    """Of the rows that begin at these `edges`, which end with the step after the last row."""

    def __init__(self, view: View, edges: Ints, *, departed: bool) -> None:
        """With `departed`, also of series that have left the window."""
        self._view, self._edges = view, edges.clip(max=view.origin + 1)
        self._split = min(view.holds_all_from if departed else view.holds_from, view.origin + 1)
        self._departed = departed
        self._earlier: dict[tuple[int, bool], PeriodSums] = {}

    @property
    def steps(self) -> Ints:
        """How many of each row's are at or before the origin."""
        return np.diff(self._edges)

    def by_step(self, steps: Ints) -> "Observed":
        """The same with a row for each of these consecutive steps."""
        edges = np.append(steps, steps[-1:] + 1) if len(steps) else self._edges[-1:]
        return Observed(self._view, edges, departed=self._departed)

    def stored_ids(self) -> Ids | None:
        """The series with readings in the part that comes from the store."""
        return earlier.ids if (earlier := self._from_store(False)) else None

    def sums(self, ids: Ids, series: Ints, group: Ints, *, with_codes: bool) -> ObservedSums:
        """Of `ids`, which are the view's `series` (or -1) and stand in rising `group`s.

        Codes for missing readings count only `with_codes`.
        """
        sums = ObservedSums(*np.zeros((2, len(self.steps), group[-1] + 1)))
        if earlier := self._from_store(with_codes):
            self._add_stored(sums, earlier, ids, series, group)
        held, history = np.flatnonzero(series >= 0), self._view.history
        bounds = np.searchsorted(history.steps, self._edges.clip(self._split))
        rows = np.flatnonzero(np.diff(bounds))
        for block in blocks(len(held), _BLOCK_CELLS // int(np.ptp(bounds))) if len(rows) else ():
            some = held[block]
            values = self._view.past(slice(bounds[0], bounds[-1]), series[some], with_codes)
            seen = ~np.isnan(values)
            groups, starts = np.unique(group[some], return_index=True)
            parts = np.where(seen, values, 0), seen
            for total, part in zip(sums, parts, strict=True):
                by_row = np.add.reduceat(part, bounds[rows] - bounds[0], 0, float)
                total[np.ix_(rows, groups)] += np.add.reduceat(by_row, starts, 1)
        return sums

    def gaps(self, series: Ints, group: Ints) -> GapSums:
        """The estimates of what the same series lack."""
        stored = self._stored_before(min(self._split, self._view.holds_from), False)
        return gap_sums(self._view, self._edges, series, group, stored)

    def _from_store(self, with_codes: bool) -> PeriodSums | None:
        earlier = self._stored_before(self._split, with_codes and bool(self._view.codes))
        return earlier if earlier and len(earlier.first) else None

    def _stored_before(self, stop: int, with_codes: bool) -> PeriodSums | None:
        view = self._view
        if self._edges[0] >= stop or view.stored.first_step() >= stop:
            return None
        if (key := (stop, with_codes)) not in self._earlier:
            view.expect_store_scan()
            edges = self._edges.clip(max=stop)
            self._earlier[key] = view.stored.sums(edges, () if with_codes else view.codes)
        return self._earlier[key]

    def _add_stored(
        self,
        sums: ObservedSums,
        earlier: PeriodSums,
        ids: Ids,
        series: Ints,
        group: Ints,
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
        edges, zeros = self._edges.clip(max=self._split), np.flatnonzero(zero)
        for block in blocks(len(zeros), _BLOCK_CELLS // len(edges)):
            some = zeros[block]
            since = np.diff(np.maximum(edges[:, None], earlier.first[stored[some]]), axis=0)
            np.add.at(sums.steps.T, group[some], since.T)
