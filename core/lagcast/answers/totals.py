"""Sums and means over series and steps, with quantiles of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.answers.basis import basis_column, basis_of_groups
from lagcast.answers.places import attribute_names, labels
from lagcast.answers.queries import ForecastQuery
from lagcast.answers.reach import Reach
from lagcast.answers.view import View
from lagcast.tables import distribution_columns, id_columns, number_column
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import Conflict
from lagcast_core.forecasting.moments import blocks

_OTHER_COLUMNS = 10
_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class Groups:
    """Of `series`, which stand group by group. Only those that are `forecast` have a future."""

    series: Ints
    starts: Ints
    forecast: Bools
    attributes: dict[str, pa.Array]  # a value for each group
    columns: dict[str, pa.Array]  # likewise

    @classmethod
    def singly(cls, view: View, series: Ints) -> Self:
        everyone = np.ones(len(series), bool)
        return cls(series, np.arange(len(series)), everyone, {}, id_columns(view.ids, series))

    @classmethod
    def by(cls, view: View, series: Ints, attributes: Sequence[str]) -> Self:
        """And by variable. Locations that lack an attribute form a group."""
        ids, live = view.ids, view.live[series]
        if not live.any():
            raise Conflict(
                "none of these series is live, and totals leave out those that fell silent"
            )
        names, keys = {}, []
        for attribute in dict.fromkeys(attributes):
            if attribute == "variable" and attribute not in attribute_names(view.places):
                continue
            found = pa.array(labels(view.places, attribute, ids.locations, "group_by"), pa.string())
            names[attribute] = found.take(ids.location[series])
            keys.append(_ranks(found)[ids.location[series]])
        keys.append(ids.variable[series])
        order = np.lexsort(keys[::-1])
        starts = np.flatnonzero(np.diff(np.stack(keys)[:, order], prepend=-1).any(0))
        firsts = order[starts]
        columns = {
            "variable": id_columns(ids, series[firsts])["variable"],
            "locations": pa.array(np.add.reduceat(live[order], starts, dtype=np.int64)),
        }
        named = {name: values.take(firsts) for name, values in names.items()}
        return cls(series[order], starts, live[order], named, columns)

    def add_up(self, each: Floats | Bools) -> Floats:
        """Along the last axis, which has the series."""
        return np.add.reduceat(each, self.starts, -1, float)


@dataclass(frozen=True)
class Totals:
    """Each group's value in each row of a reach. What has been observed of a row counts."""

    reach: Reach
    groups: Groups
    query: ForecastQuery

    def table(self) -> pa.Table:
        reach, groups, query, view = self.reach, self.groups, self.query, self.reach.view
        count, ahead, sizes = len(reach.times), slice(reach.observed, None), self._sizes
        texts = (column.drop_null().to_pylist() for column in groups.attributes.values())
        ids = *texts, view.ids.variables, view.ids.locations if "location" in groups.columns else ()
        view.expect_paths(int(sizes.sum()), len(reach.steps) + reach.start - 1)
        view.expect_table(len(sizes) * count, _OTHER_COLUMNS + len(query.levels), *ids)

        future = view.outlook.sums(
            groups.series[groups.forecast],
            sizes.astype(np.int64),
            reach.start,
            reach.rows[ahead],
            reach.weights[ahead],
            count,
        )
        total = future.scaled(self._past[0], self._divisor)
        group = np.arange(len(sizes)).repeat(count)
        simple = groups.add_up(view.outlook.simple[groups.series] & groups.forecast)
        numbers = distribution_columns(total, query.levels, query.above, query.below)
        by_step = view.basis(reach.horizon, groups.series[groups.forecast])[reach.start - 1 :]
        basis = np.zeros((count, by_step.shape[1]), np.int8)
        rows, starts = np.unique(reach.rows[ahead], return_index=True)
        basis[rows] = np.maximum.reduceat(by_step, starts)
        empty = (self._cells == 0).ravel("F")
        columns = {
            **{name: values.take(group) for name, values in groups.columns.items()},
            **(self._observed_columns() if query.period or reach.observed else {}),
            **{name: pa.array(values, mask=empty) for name, values in numbers.items()},
            "simple": (2 * simple > sizes)[group],
            "basis": basis_column(basis_of_groups(basis, sizes.astype(np.int64)).ravel("F")),
            **reach.step_column(len(group)),
        }
        table = reach.time_columns(len(sizes))
        for name, values in groups.attributes.items():
            while name in table or name in columns:
                name = "group" if "group" not in table else f"{name}_"
            table[name] = values.take(group)
        return pa.table(table | columns).filter(self._listed)

    def outcomes(self, future: Floats) -> Floats:
        """The table's values, were all series to take these H x S values. NaN if one is missing."""
        reach, groups = self.reach, self.groups
        values = np.where(groups.forecast, future[reach.start - 1 :, groups.series], 0)
        sums = groups.add_up(reach.add_up(values, slice(reach.observed, None)))
        return np.ravel((sums + self._past[0]) / self._divisor, "F")[self._listed]

    def _observed_columns(self) -> dict[str, pa.Array]:
        sums, readings, gaps = self._past
        with np.errstate(invalid="ignore"):
            observed = sums / readings if self.query.aggregate == "mean" else sums
        return {
            "observed": number_column(observed.ravel("F")),
            "gaps": pa.array(gaps.ravel("F").astype(np.int64)),
        }

    @cached_property
    def _sizes(self) -> Floats:
        return self.groups.add_up(self.groups.forecast)

    @cached_property
    def _past(self) -> Floats:
        """3 x rows x groups: the observed sum, its readings, and the live series' gaps."""
        reach, groups, past = self.reach, self.groups, slice(self.reach.observed)
        sums = np.zeros((3, len(reach.times), len(groups.starts)))
        owner = np.searchsorted(groups.starts, np.arange(len(groups.series)), "right") - 1
        for block in blocks(len(owner), _BLOCK_CELLS // reach.observed) if reach.observed else ():
            values = reach.view.observed(reach.steps[past], groups.series[block])
            seen = np.isfinite(values)
            parts = np.where(seen, values, 0), seen, ~seen & groups.forecast[block]
            present, starts = np.unique(owner[block], return_index=True)
            for total, part in zip(sums, parts, strict=True):
                total[:, present] += np.add.reduceat(reach.add_up(part, past), starts, 1)
        return sums

    @cached_property
    def _cells(self) -> Floats:
        """Rows x groups: how many values each holds, observed or forecast."""
        reach, ahead = self.reach, slice(self.reach.observed, None)
        steps = np.bincount(reach.rows[ahead], reach.weights[ahead], len(reach.times))
        cells: Floats = self._past[1] + np.outer(steps, self._sizes)
        return cells

    @property
    def _divisor(self) -> Floats | float:
        return self._cells.clip(1) if self.query.aggregate == "mean" else 1.0

    @property
    def _listed(self) -> Bools:
        """A group that has fallen silent has rows only where something was observed."""
        return np.ravel((self._cells > 0) | (self._sizes > 0), "F")


def _ranks(texts: pa.Array) -> Ints:
    """Null comes last."""
    return np.asarray(pc.rank(texts, tiebreaker="dense").to_numpy(), np.int64)
