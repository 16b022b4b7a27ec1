"""Sums and means over series and steps, with quantiles of their own."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.answers.basis import Basis, basis_column, basis_of_groups
from lagcast.answers.groups import Groups, table_with_attributes
from lagcast.answers.legs import Leg
from lagcast.answers.observed import Observed, ObservedSums
from lagcast.answers.queries import ForecastQuery, TotalQuery
from lagcast.answers.reach import Reach
from lagcast.tables import distribution_columns, number_column
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.filling.estimates import GapSums
from lagcast_core.forecasting import Distribution
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, SCORES

_OTHER_COLUMNS = 14


class Totals:
    """Each group's value in each row of a reach: its readings, its gaps' estimates and the rest."""

    def __init__(
        self, reach: Reach, groups: Groups, query: ForecastQuery, observed: Observed
    ) -> None:
        self.reach, self.groups, self.query, self.observed = reach, groups, query, observed
        view, sizes = reach.view, groups.sizes
        texts = (column.drop_null().to_pylist() for column in groups.attributes.values())
        ids = *texts, view.ids.variables, view.ids.locations if "location" in groups.columns else ()
        view.expect_paths(int(sizes.sum()), reach.forecast_steps)
        view.expect_table(len(sizes) * len(reach.times), _OTHER_COLUMNS + len(query.levels), *ids)
        self._past = observed.sums(groups.ids, groups.series, groups.group, with_codes=False)
        self._gaps = observed.gaps(groups.series, groups.group)

    @classmethod
    def of_series(cls, reach: Reach, series: Ints, query: ForecastQuery) -> Self:
        observed = Observed(reach.view, reach.edges, departed=False)
        return cls(reach, Groups.singly(reach.view, series), query, observed)

    @classmethod
    def of_groups(cls, reach: Reach, series: Ints, query: TotalQuery) -> Self:
        view, observed = reach.view, Observed(reach.view, reach.edges, departed=True)
        if ids := observed.stored_ids():
            chosen = view.select_present(query, ids)
            ids = ids._replace(location=ids.location[chosen], variable=ids.variable[chosen])
        return cls(reach, Groups.by(view, series, query.group_by, ids), query, observed)

    def table(self) -> pa.Table:
        reach, groups, past, as_sent = self.reach, self.groups, self._past, self._past
        count, sizes = len(reach.times), groups.sizes
        if reach.view.codes:
            as_sent = self.observed.sums(groups.ids, groups.series, groups.group, with_codes=True)
        simple, basis = self._grounds()
        has_codes = (as_sent.total != past.total) | (as_sent.steps != past.steps)
        guesses = np.select([has_codes, self._gaps.cells > 0], [Basis.MISSING_CODE, Basis.FILLED])
        empty, group = (self._cells == 0).ravel("F"), np.arange(len(sizes)).repeat(count)
        has_past = self.query.period or self.observed.steps.any()
        columns = {
            **{name: values.take(group) for name, values in groups.columns.items()},
            **(self._past_columns(as_sent) if has_past else {}),
            **{name: pc.if_else(empty, None, values) for name, values in self._numbers().items()},
            "simple": (2 * simple > np.outer(self._steps_ahead, sizes)).ravel("F"),
            "basis": basis_column(np.maximum(basis, guesses).ravel("F")),
            **reach.step_column(np.tile(np.arange(count), len(sizes))),
        }
        attributes = {name: values.take(group) for name, values in groups.attributes.items()}
        table = table_with_attributes(reach.time_columns(len(sizes)), attributes, columns)
        return table.filter(self._listed)

    def outcomes(self, future: Floats) -> Floats:
        """The table's values, were all series to take these H x S values. NaN if one is missing."""
        (rows, steps, starts), sums = self._by_group(future), self._past.total + self._gaps.total
        sums[rows] += np.add.reduceat(steps, starts)
        return np.ravel(sums / self._divisor, "F")[self._listed]

    def _by_group(self, future: Floats) -> tuple[Ints, Floats, Ints]:
        """The rows with steps ahead; those steps x groups; and where each row begins."""
        groups, origin = self.groups, self.reach.view.origin
        by_group = groups.add_up(np.where(groups.forecast, future[:, groups.series], 0))
        edges, rows = (self.reach.edges - origin - 1).clip(0), np.flatnonzero(self._steps_ahead)
        return rows, by_group[: edges[-1]], edges[rows]

    def _numbers(self) -> dict[str, Any]:
        total = _widened(self._future(), self._gaps)
        total = total.scaled(self._past.total + self._gaps.total, self._divisor)
        return distribution_columns(total, self.query.levels, self.query.above, self.query.below)

    def _past_columns(self, as_sent: ObservedSums) -> dict[str, pa.Array]:
        with np.errstate(invalid="ignore"):
            observed = as_sent.total / (as_sent.steps if self.query.aggregate == "mean" else 1)
        return {
            "observed": number_column(observed.ravel("F")),
            "estimated": number_column(np.ravel(self._gaps.total / self._divisor, "F")),
            "gaps": pa.array(self._gaps.cells.ravel("F").astype(np.int64)),
        }

    def _future(self) -> Distribution:
        """Where a row has parts in several legs, their errors are taken to go the same way."""
        groups, shape = self.groups, (len(self.reach.times), len(self.groups.sizes))
        total, whole = Distribution.zeros(*shape), np.ones(shape, bool)
        for leg in self.reach.legs:
            stretches, row, stretch, share = stretches_of(leg, self.reach.edges)
            view, start, _ = leg.ahead(self.reach.view)
            of_steps = np.searchsorted(stretches, np.arange(len(leg)), "right") - 1
            members = groups.series[groups.forecast], groups.sizes
            part = view.outlook.sums(*members, start, of_steps, self._weights(leg), len(stretches))
            rows, starts = np.unique(row, return_index=True)
            sums = total.mean, total.knots, total.lowest, total.highest
            found = part.mean, part.knots, part.lowest, part.highest
            for of_rows, each in zip(sums, found, strict=True):
                shares = each[..., stretch, :] * share[:, None]
                of_rows[..., rows, :] += np.add.reduceat(shares, starts, -2)
            whole[rows] &= part.whole & (leg.grid == self.reach.view.grid)
        return Distribution(total.mean, total.knots, total.lowest, total.highest, whole)

    def _grounds(self) -> tuple[Floats, Ints]:
        """Rows x groups: how many steps of its series have a simple forecast, and its basis."""
        groups, shape = self.groups, (len(self.reach.times), len(self.groups.sizes))
        simple, basis = np.zeros(shape), np.zeros(shape, np.int8)
        for leg in self.reach.legs:
            stretches, row, stretch, share = stretches_of(leg, self.reach.edges)
            view, start, horizon = leg.ahead(self.reach.view)
            rows, starts = np.unique(row, return_index=True)
            steps = np.add.reduceat(self._weights(leg), stretches)[stretch] * share
            series = groups.add_up(view.outlook.simple[groups.series] & groups.forecast)
            simple[rows] += np.outer(np.add.reduceat(steps, starts), series)
            codes = view.basis(horizon, groups.series[groups.forecast])[start - 1 :]
            codes = basis_of_groups(np.maximum.reduceat(codes, stretches), groups.sizes)
            basis[rows] = np.maximum(basis[rows], np.maximum.reduceat(codes[stretch], starts))
        return simple, basis

    def _weights(self, leg: Leg) -> Floats:
        return leg.weights if self.query.joins_steps else np.ones(len(leg))

    @property
    def _steps_ahead(self) -> Ints:
        """In each row. One that does not join steps is their mean, and counts as one."""
        steps = np.diff(self.reach.edges) - self.observed.steps
        return steps if self.query.joins_steps else np.ones_like(steps)

    @property
    def _cells(self) -> Floats:
        """Rows x groups: how many values each holds, observed, estimated or forecast."""
        ahead = np.outer(self._steps_ahead, self.groups.sizes)
        return np.asarray(self._past.steps + self._gaps.cells + ahead)

    @property
    def _divisor(self) -> Floats | float:
        return self._cells.clip(1) if self.query.aggregate == "mean" else 1.0

    @property
    def _listed(self) -> Bools:
        """A group that has fallen silent has rows only where something was observed."""
        return np.ravel((self._cells > 0) | (self.groups.sizes > 0), "F")


def _widened(future: Distribution, gaps: GapSums) -> Distribution:
    """By the error of the gaps' sum, which is taken to be normal and apart from the forecast's."""
    if not gaps.cells.any():
        return future
    median, scores = future.knots[MEDIAN], SCORES[:, None, None]
    spread = np.sign(scores) * np.hypot(future.knots - median, scores * gaps.deviation)
    # The estimates are added next. Where none of them is negative, neither is their sum.
    lowest = future.lowest - np.where(gaps.negative == 0, gaps.total, np.inf)
    highest = np.where(gaps.cells > 0, np.inf, future.highest)
    whole = future.whole & (gaps.cells == 0)
    return Distribution(future.mean, median + spread, lowest, highest, whole)


def stretches_of(leg: Leg, edges: Ints) -> tuple[Ints, Ints, Ints, Floats]:
    """Cuts a leg where the rows with these `edges` begin. A step that rows share stands alone.

    Gives the step at which each stretch begins; and for each overlap of a row and a stretch, in
    time order, the row, the stretch, and the share of the stretch that lies in the row.
    """
    inner = edges[(leg.edges[0] < edges) & (edges < leg.edges[-1])]
    around = np.searchsorted(leg.edges, inner, "right") - 1, np.searchsorted(leg.edges, inner)
    cuts = np.unique(np.concatenate([[0, len(leg)], *around]))
    bounds = leg.edges[cuts]
    pieces = np.union1d(bounds, inner)
    row, stretch = (np.searchsorted(among, pieces[:-1], "right") - 1 for among in (edges, bounds))
    return cuts[:-1], row, stretch, np.diff(pieces) / np.diff(bounds)[stretch]
