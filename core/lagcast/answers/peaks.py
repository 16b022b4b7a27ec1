"""The highest or lowest value of each row's steps, and its time: from sample paths."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from lagcast.answers.groups import Groups
from lagcast.answers.legs import Leg
from lagcast.answers.observed import Observed, ObservedSums
from lagcast.answers.queries import ForecastQuery
from lagcast.answers.reach import Reach
from lagcast.answers.totals import Totals, stretches_of
from lagcast.limits import MAX_PEAK_ROWS
from lagcast.tables import distribution_columns, number_column, quantile_name, step_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import Conflict, LimitError
from lagcast_core.filling.estimates import GapSums
from lagcast_core.forecasting import Distribution, Outlook, predict
from lagcast_core.forecasting.distribution.dependence import DRAWS
from lagcast_core.forecasting.distribution.quantiles import knots_of
from lagcast_core.forecasting.moments import blocks, carried_forward, mean_of
from lagcast_core.history import History

_BLOCK_CELLS = 1 << 21
_RARELY_PASSED = 4.5  # standard deviations; a gap that is further below the peak is not drawn


@dataclass
class _Highest:
    """Draws x rows x groups: the highest value so far, and the first step that has it."""

    value: Floats
    step: Ints

    @classmethod
    def none(cls, *shape: int) -> "_Highest":
        return cls(np.full(shape, -np.inf), np.zeros(shape, np.int64))

    def meet(self, row: int, groups: slice | Ints, values: Floats, steps: Ints) -> None:
        """With draws (or 1) x steps x groups further values of a row."""
        best, so_far = values.max(1), self.value[:, row, groups]
        step, before = steps[values.argmax(1)], self.step[:, row, groups]
        wins = (best > so_far) | (best == so_far) & (step < before)
        self.value[:, row, groups] = np.where(wins, best, so_far)
        self.step[:, row, groups] = np.where(wins, step, before)


class Peaks(Totals):
    """A group's peak is that of its sum. A lowest value is the highest of the negatives."""

    def __init__(
        self, reach: Reach, groups: Groups, query: ForecastQuery, observed: Observed
    ) -> None:
        if (rows := len(reach.times)) > MAX_PEAK_ROWS:
            cause = f"that is {rows:,} periods, and the limit for peaks is {MAX_PEAK_ROWS:,}"
            raise LimitError(cause, field="period")
        view, self._sign = reach.view, 1 if query.aggregate == "max" else -1
        first = max(int(reach.edges[0]), min(view.stored.first_step(), view.holds_from))
        self._steps = np.arange(first, min(int(reach.edges[-1]), view.origin + 1))  # of the past
        view.expect_paths(len(groups.sizes), len(self._steps))
        super().__init__(reach, groups, query, observed)
        self._by_step = observed.by_step(self._steps)

    def outcomes(self, future: Floats) -> Floats:
        rows, steps, starts = self._by_group(future)
        peaks = self._of_the_past(with_gaps=True)
        peaks[rows] = np.maximum(peaks[rows], np.maximum.reduceat(self._sign * steps, starts))
        return np.ravel(self._sign * peaks, "F")[self._listed]

    def _past_columns(self, as_sent: ObservedSums) -> dict[str, pa.Array]:
        observed = self._sign * self._of_the_past(with_gaps=False)
        return {
            "observed": number_column(observed.ravel("F")),
            "gaps": pa.array(self._gaps.cells.ravel("F").astype(np.int64)),
        }

    def _numbers(self) -> dict[str, Any]:
        query, levels, peaks, steps = self.query, sorted(self.query.levels), [], []
        for groups in self._blocks(DRAWS * len(self.reach.times)):
            highest = _Highest.none(DRAWS, len(self.reach.times), len(groups.sizes))
            self._meet_past(highest, groups)
            for leg in self.reach.legs:
                self._meet_future(highest, groups, leg)
            draws = self._sign * np.nan_to_num(highest.value, neginf=0)
            # What has been reached already cannot be undone, and the other end stays open.
            unbounded = np.full(draws.shape[1:], np.inf)
            low, high = (draws.min(0), unbounded) if self._sign > 0 else (-unbounded, draws.max(0))
            knots, whole = knots_of(draws), (draws % 1 == 0).all(0)
            mean = draws[0] + (draws - draws[0]).mean(0)
            peaks.append(Distribution(mean, knots, low, high, whole))
            ranks = (np.array(levels) * DRAWS).astype(int)
            steps.append(np.sort(highest.step, 0)[ranks])
        times = {
            f"time_{quantile_name(level)}": step_column(self.reach.view.grid, step.ravel("F"))
            for level, step in zip(levels, np.concatenate(steps, -1), strict=True)
        }
        found = Distribution.join(peaks)
        return distribution_columns(found, levels, query.above, query.below) | times

    def _blocks(self, cells: int) -> Iterator[Groups]:
        """A few groups at a time, each of which takes so many cells beside its past."""
        for block in blocks(len(self.groups.sizes), _BLOCK_CELLS // (cells + len(self._steps))):
            yield self.groups.some(block)

    def _rows_of_the_past(self) -> Iterator[tuple[int, slice]]:
        bounds = self._steps.searchsorted(self.reach.edges).tolist()
        for row in np.flatnonzero(np.diff(bounds)).tolist():
            yield row, slice(bounds[row], bounds[row + 1])

    def _past_steps(self, groups: Groups) -> tuple[Floats, GapSums]:
        """Steps x groups: the signed sums of the readings, -inf for none; and the gaps."""
        past = self._by_step.sums(groups.ids, groups.series, groups.group, with_codes=False)
        gaps = self._by_step.gaps(groups.series, groups.group)
        return np.where(past.steps > 0, self._sign * past.total, -np.inf), gaps

    def _of_the_past(self, *, with_gaps: bool) -> Floats:
        """Rows x groups: the signed peak up to the origin, or -inf.

        A step at which some series has a gap counts only `with_gaps`, as its sum is not known.
        """
        found = []
        for groups in self._blocks(len(self.reach.times)):
            found.append(np.full((len(self.reach.times), len(groups.sizes)), -np.inf))
            if len(self._steps):
                sums, gaps = self._past_steps(groups)
                filled = np.nan_to_num(sums, neginf=0) + self._sign * gaps.total
                sums = np.where(gaps.cells > 0, filled if with_gaps else -np.inf, sums)
                for row, steps in self._rows_of_the_past():
                    found[-1][row] = sums[steps].max(0)
        return np.hstack(found)

    def _meet_past(self, highest: _Highest, groups: Groups) -> None:
        if not len(self._steps):
            return
        sums, gaps = self._past_steps(groups)
        known = np.where(gaps.cells > 0, -np.inf, sums)
        filled = np.nan_to_num(sums, neginf=0) + self._sign * gaps.total
        # Estimates that cannot be negative add something to the readings, or nothing.
        least = np.where(gaps.negative == 0, filled - self._sign * gaps.total, -self._sign * np.inf)
        within = np.maximum if self._sign > 0 else np.minimum
        for row, steps in self._rows_of_the_past():
            highest.meet(row, slice(None), known[None, steps], self._steps[steps])
            reach = filled[steps] + _RARELY_PASSED * gaps.deviation[steps]
            floor = (filled[steps] - _RARELY_PASSED * gaps.deviation[steps]).max(
                0, where=gaps.cells[steps] > 0, initial=-np.inf
            )
            rivals = (gaps.cells[steps] > 0) & (reach >= np.maximum(known[steps].max(0), floor))
            for group in np.flatnonzero(rivals.any(0)).tolist():
                random, at = (
                    np.random.default_rng(0),
                    steps.start + np.flatnonzero(rivals[:, group]),
                )
                level = random.standard_normal((DRAWS, 1))
                for block in blocks(len(at), _BLOCK_CELLS // DRAWS):
                    cells = at[block], group
                    noise = random.standard_normal((len(at[block]), DRAWS)).T
                    scores = (
                        gaps.lasting[cells] ** 0.5 * level
                        + (1 - gaps.lasting[cells]) ** 0.5 * noise
                    )
                    values = within(filled[cells] + gaps.deviation[cells] * scores, least[cells])
                    highest.meet(row, np.array([group]), values[..., None], self._steps[at[block]])

    def _meet_future(self, highest: _Highest, groups: Groups, leg: Leg) -> None:
        """A longer step has its own peak, which is taken to come at its beginning."""
        live = np.flatnonzero(groups.sizes)
        if not len(live):
            return
        series, sizes, view = groups.series[groups.forecast], groups.sizes[live], self.reach.view
        start = leg.first - (leg.grid.index_of(view.grid.time_of(view.origin + 1)) - 1)
        if leg.grid == view.grid:
            outlook = view.outlook
        elif self.groups.sizes.max() == 1:
            outlook = view.rolled_up(leg.grid, "max" if self._sign > 0 else "min").outlook
        else:
            outlook = self._peaks_of_sums(leg, series, sizes)
            series, sizes = np.arange(len(live)), np.ones(len(live), np.int64)
        stretches, rows, stretch, _ = stretches_of(leg, self.reach.edges)
        bounds, done = np.append(stretches, len(leg)), 0
        for paths in outlook.paths(series, sizes, start - 1 + len(leg)):
            these, paths = live[done : (done := done + paths.shape[2])], paths[:, start - 1 :]
            for row, at in zip(rows.tolist(), stretch.tolist(), strict=True):
                steps = slice(bounds[at], bounds[at + 1])
                begin = leg.edges[steps].clip(self.reach.edges[row])
                highest.meet(row, these, self._sign * paths[:, steps], begin)

    def _peaks_of_sums(self, leg: Leg, series: Ints, sizes: Ints) -> Outlook:
        """In the leg's steps. Series peak at different times, so their own peaks do not add up."""
        view, group = self.reach.view, np.arange(len(sizes)).repeat(sizes)
        steps = view.history.steps
        sums = np.zeros((len(steps), len(sizes)))
        for block in blocks(len(series), _BLOCK_CELLS // len(steps)):
            values = view.past(slice(None), series[block], with_codes=False)
            # Each of today's series counts throughout, as it will from now on.
            values = np.where(np.isnan(held := carried_forward(values)), mean_of(values), held)
            np.add.at(sums.T, group[block], values.T)
        longer, starts = np.unique(leg.grid.index(view.grid.times(steps)), return_index=True)
        peaks = self._sign * np.maximum.reduceat(self._sign * sums, starts)
        whole = (longer > longer[0]) & (
            longer < leg.grid.index_of(view.grid.time_of(view.origin + 1))
        )
        if whole.sum() < 2:
            cause = (
                f"a total's peak so far ahead takes a window of 2 whole steps of {leg.grid.step}"
            )
            raise Conflict(cause)
        history = History.from_array(peaks[whole, :, None])
        return predict(None, replace(history, steps=longer[whole], timeline=leg.grid))
