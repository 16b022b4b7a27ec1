"""Sums and means over series and steps, with quantiles of their own."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from lagcast.answers.basis import Basis, basis_column, basis_of_groups
from lagcast.answers.groups import Groups, table_with_attributes
from lagcast.answers.legs import Leg
from lagcast.answers.observed import Observed, ObservedSums
from lagcast.answers.queries import ForecastQuery, TotalQuery
from lagcast.answers.reach import Reach
from lagcast.tables import distribution_columns, number_column
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import Distribution

_OTHER_COLUMNS = 10


class _Future(NamedTuple):
    """Rows x groups, of the steps after the origin."""

    total: Distribution
    simple: Floats  # how many of the steps of all its series have a simple forecast
    basis: Ints


@dataclass(frozen=True)
class Totals:
    """Each group's value in each row of a reach. What has been observed of a row counts."""

    reach: Reach
    groups: Groups
    query: ForecastQuery
    observed: Observed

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
        reach, groups, query, view = self.reach, self.groups, self.query, self.reach.view
        count, sizes = len(reach.times), groups.sizes
        texts = (column.drop_null().to_pylist() for column in groups.attributes.values())
        ids = *texts, view.ids.variables, view.ids.locations if "location" in groups.columns else ()
        view.expect_paths(int(sizes.sum()), reach.forecast_steps)
        view.expect_table(len(sizes) * count, _OTHER_COLUMNS + len(query.levels), *ids)

        past, future = self._past(with_codes=False), self._future()
        as_sent = self._past(with_codes=True) if view.codes else past
        has_codes = (as_sent.total != past.total) | (as_sent.steps != past.steps)
        basis = np.maximum(future.basis, Basis.MISSING_CODE * has_codes)
        total = future.total.scaled(past.total, self._divisor(past))
        numbers = distribution_columns(total, query.levels, query.above, query.below)
        empty, group = (self._cells(past) == 0).ravel("F"), np.arange(len(sizes)).repeat(count)
        columns = {
            **{name: values.take(group) for name, values in groups.columns.items()},
            **self._observed_columns(as_sent, past),
            **{name: pa.array(values, mask=empty) for name, values in numbers.items()},
            "simple": (2 * future.simple > np.outer(self._steps_ahead, sizes)).ravel("F"),
            "basis": basis_column(basis.ravel("F")),
            **reach.step_column(np.tile(np.arange(count), len(sizes))),
        }
        attributes = {name: values.take(group) for name, values in groups.attributes.items()}
        table = table_with_attributes(reach.time_columns(len(sizes)), attributes, columns)
        return table.filter(self._listed(past))

    def outcomes(self, future: Floats) -> Floats:
        """The table's values, were all series to take these H x S values. NaN if one is missing."""
        groups, origin, past = self.groups, self.reach.view.origin, self._past(with_codes=False)
        by_group = groups.add_up(np.where(groups.forecast, future[:, groups.series], 0))
        edges, rows = (self.reach.edges - origin - 1).clip(0), np.flatnonzero(self._steps_ahead)
        sums = past.total.copy()
        sums[rows] += np.add.reduceat(by_group[: edges[-1]], edges[rows])
        return np.ravel(sums / self._divisor(past), "F")[self._listed(past)]

    def _past(self, *, with_codes: bool) -> ObservedSums:
        members = self.groups.ids, self.groups.series, self.groups.group, self.groups.forecast
        return self.observed.sums(*members, with_codes=with_codes)

    def _observed_columns(self, as_sent: ObservedSums, past: ObservedSums) -> dict[str, pa.Array]:
        if not (self.query.period or self.observed.steps.any()):
            return {}
        with np.errstate(invalid="ignore"):
            observed = as_sent.total / (as_sent.steps if self.query.aggregate == "mean" else 1)
        gaps = np.outer(self.observed.steps, self.groups.sizes) - past.live_steps
        return {
            "observed": number_column(observed.ravel("F")),
            "gaps": pa.array(gaps.ravel("F").astype(np.int64)),
        }

    def _future(self) -> _Future:
        """Where a row has parts in several legs, their errors are taken to go the same way."""
        shape = len(self.reach.times), len(self.groups.sizes)
        total, whole = Distribution.zeros(*shape), np.ones(shape, bool)
        simple, basis = np.zeros(shape), np.zeros(shape, np.int8)
        for leg in self.reach.legs:
            stretches, row, stretch, share = _stretches(leg, self.reach.edges)
            part = self._over_stretches(leg, stretches)
            rows, starts = np.unique(row, return_index=True)
            sums = total.mean, total.knots, total.lowest, total.highest, simple
            found = part.total.mean, part.total.knots, part.total.lowest, part.total.highest
            for of_rows, each in zip(sums, (*found, part.simple), strict=True):
                shares = each[..., stretch, :] * share[:, None]
                of_rows[..., rows, :] += np.add.reduceat(shares, starts, -2)
            whole[rows] &= part.total.whole & (leg.grid == self.reach.view.grid)
            basis[rows] = np.maximum(basis[rows], np.maximum.reduceat(part.basis[stretch], starts))
        total = Distribution(total.mean, total.knots, total.lowest, total.highest, whole)
        return _Future(total, simple, basis)

    def _over_stretches(self, leg: Leg, stretches: Ints) -> _Future:
        """As `_future`, with a row for each of the leg's stretches, which begin at these steps."""
        groups, (view, start, horizon) = self.groups, leg.ahead(self.reach.view)
        series, sizes = groups.series[groups.forecast], groups.sizes
        stretch = np.searchsorted(stretches, np.arange(len(leg)), "right") - 1
        weights = leg.weights if self.query.joins_steps else np.ones(len(leg))
        total = view.outlook.sums(series, sizes, start, stretch, weights, len(stretches))
        simple = groups.add_up(view.outlook.simple[groups.series] & groups.forecast)
        basis = np.maximum.reduceat(view.basis(horizon, series)[start - 1 :], stretches)
        steps = np.add.reduceat(weights, stretches)
        return _Future(total, np.outer(steps, simple), basis_of_groups(basis, sizes))

    @property
    def _steps_ahead(self) -> Ints:
        """In each row. One that does not join steps is their mean, and counts as one."""
        steps = np.diff(self.reach.edges) - self.observed.steps
        return steps if self.query.joins_steps else np.ones_like(steps)

    def _cells(self, past: ObservedSums) -> Floats:
        """Rows x groups: how many values each holds, observed or forecast."""
        cells: Floats = past.steps + np.outer(self._steps_ahead, self.groups.sizes)
        return cells

    def _divisor(self, past: ObservedSums) -> Floats | float:
        return self._cells(past).clip(1) if self.query.aggregate == "mean" else 1.0

    def _listed(self, past: ObservedSums) -> Bools:
        """A group that has fallen silent has rows only where something was observed."""
        return np.ravel((self._cells(past) > 0) | (self.groups.sizes > 0), "F")


def _stretches(leg: Leg, edges: Ints) -> tuple[Ints, Ints, Ints, Floats]:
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
