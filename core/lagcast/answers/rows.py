"""A stored forecast as arrays: a past forecast or an edition of a plan, or several together."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lagcast.answers.basis import Basis, basis_column
from lagcast.answers.groups import are_parts
from lagcast.answers.places import chosen_locations
from lagcast.answers.queries import SeriesQuery
from lagcast.tables import id_columns, number_column, time_column
from lagcast_core.arrays import Bools, Ints
from lagcast_core.history import Ids
from lagcast_core.observations import Clock, positions, trim_codes
from lagcast_core.window.places import Places
from lagcast_core.window.rolling import NEVER

NO_ORIGIN = -NEVER
QUANTILE = re.compile(r"q\d\d(\.\d+)?")


@dataclass(frozen=True)
class ForecastRows:
    """N rows. Nobody may change their arrays.

    All have the columns `origin`, `time` and `mean`, and perhaps quantiles such as `q90`.
    """

    ids: Ids
    series: Ints  # each row's, among the ids
    columns: Mapping[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """NaN throughout, if there is no such column."""
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    @classmethod
    def of(cls, table: pa.Table, origin: int | None) -> Self:
        """From a table as it is stored."""
        (location, locations), (variable, variables) = (
            _coded(table[name]) for name in ("location", "variable")
        )
        series, firsts = grouped(location, variable)
        columns = {"origin": np.broadcast_to(NO_ORIGIN if origin is None else origin, len(table))}
        for name in table.column_names:
            if name == "basis":
                names = basis_column(np.arange(len(Basis)))
                columns[name] = pc.index_in(table[name], names).to_numpy().astype(np.int8)
            elif name not in ("location", "variable"):
                columns[name] = table[name].to_numpy()
        return cls(Ids(locations, variables, location[firsts], variable[firsts]), series, columns)

    @classmethod
    def empty(cls) -> Self:
        none = np.empty(0, np.int64)
        return cls(Ids((), (), none, none), none, {"origin": none, "time": none})

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """One after another, over all their series."""
        if len(filled := [part for part in parts if len(part)]) <= 1:
            return (filled or parts or [cls.empty()])[0]
        ids, numbers = _united([part.ids for part in filled])
        series = [own[part.series] for own, part in zip(numbers, filled, strict=True)]
        names = dict.fromkeys(name for part in filled for name in part.columns)
        columns = {name: np.concatenate([part[name] for part in filled]) for name in names}
        return cls(ids, np.concatenate(series), columns)

    def stored(self) -> pa.Table:
        """The table that `of` reads."""
        columns: dict[str, Any] = {**id_columns(self.ids, self.series), **self.columns}
        if "basis" in columns:
            columns["basis"] = basis_column(columns["basis"])
        return pa.table(columns).drop_columns("origin")

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        return 8 * len(self) * len(self.columns) + 80 * len(self.ids.locations)

    @property
    def quantiles(self) -> list[str]:
        """The names of those that it has."""
        return [name for name in self.columns if QUANTILE.fullmatch(name)]

    def take(self, rows: Ints | Bools) -> Self:
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        columns = {name: values[rows] for name, values in self.columns.items()}
        return type(self)(self.ids, self.series[rows], columns)

    def only(self, names: Iterable[str]) -> Self:
        """With those of these columns that it has, beside the origin and the time."""
        kept = [name for name in ("origin", "time", *names) if name in self.columns]
        return type(self)(self.ids, self.series, {name: self.columns[name] for name in kept})

    def with_columns(self, columns: Mapping[str, NDArray[Any]]) -> Self:
        return type(self)(self.ids, self.series, {**self.columns, **columns})

    def matches(
        self,
        locations: Collection[str] | None = None,
        variables: Collection[str] | None = None,
        start: int | None = None,
        stop: int | None = None,
    ) -> Bools:
        """Which rows have one of these ids and `start <= time < stop`. No ids means all."""
        ids, chosen = self.ids, np.ones(len(self.ids.location), bool)
        for wanted, names, codes in (
            (locations, ids.locations, ids.location),
            (variables, ids.variables, ids.variable),
        ):
            if wanted:
                chosen &= np.fromiter(map(set(wanted).__contains__, names), bool, len(names))[codes]
        found: Bools = chosen[self.series]
        if start is not None:
            found &= self["time"] >= start
        if stop is not None:
            found &= self["time"] < stop
        return found

    def selected_by(self, query: SeriesQuery, places: Places) -> Bools:
        return self.matches(chosen_locations(places, query.location, query.where), query.variable)

    def without_subtotals(self) -> Self:
        if not (subtotal := self["subtotal"] == 1).any():
            return self
        return self.take(are_parts(self.ids.variable[self.series], subtotal))

    def in_totals(self) -> Self:
        """Of the series that a total adds up."""
        return self.take(self["live"] != 0).without_subtotals()

    def as_overridden(self) -> Self:
        """Of an edition: the numbers after its overrides, and as `original` those before."""
        columns = {f"original_{name}": self[name] for name in self.quantiles}
        columns["original"] = self["mean"]
        if "scale" in self.columns:
            for name in "mean", *self.quantiles:
                columns[name] = self["scale"] * self[name] + self["shift"]
        return self.with_columns(columns)

    def key_columns(self, clock: Clock, zone: str) -> dict[str, pa.Array]:
        """`origin, time, location, variable`"""
        return {
            "origin": origin_column(self["origin"], clock, zone),
            "time": time_column(self["time"], clock, zone),
            **id_columns(self.ids, self.series),
        }

    def number_columns(self, names: Iterable[str]) -> dict[str, pa.Array]:
        return {name: number_column(self[name]) for name in names}


def origin_column(origins: Ints, clock: Clock, zone: str) -> pa.Array:
    return pc.if_else(origins == NO_ORIGIN, None, time_column(origins, clock, zone))


def grouped(*keys: Ints | Bools) -> tuple[Ints, Ints]:
    """Numbers the distinct rows of the keys, rising. Gives each row's group, and their firsts."""
    count = len(keys[0])
    group, size = np.zeros(count, np.int64), 1
    for key in keys if count else ():
        codes, width = _dense(key.astype(np.int64, copy=False))
        group, size = _dense(group * width + codes) if size > 1 else (codes, width)
    firsts = np.full(size if count else 0, count)
    np.minimum.at(firsts, group, np.arange(count))
    return group, firsts


def _dense(key: Ints) -> tuple[Ints, int]:
    """Each number's rank among the distinct ones, and how many there are. Sorting is too slow."""
    low, high = int(key.min()), int(key.max())
    if high - low <= 8 * len(key):
        present = np.zeros(high - low + 1, bool)
        present[key - low] = True
        return (present.cumsum() - 1)[key - low], int(present.sum())
    coded = pa.array(key).dictionary_encode()
    ranks = np.argsort(np.argsort(coded.dictionary.to_numpy()))
    return ranks[coded.indices.to_numpy()], len(ranks)


def _coded(column: pa.ChunkedArray) -> tuple[Ints, tuple[str, ...]]:
    coded = column.combine_chunks().dictionary_encode()
    return trim_codes(coded.indices.to_numpy(), coded.dictionary.to_pylist())


def _united(each: Sequence[Ids]) -> tuple[Ids, list[Ints]]:
    """All their series, and for each the numbers of its own among those."""
    locations = _united_names([ids.locations for ids in each])
    variables = _united_names([ids.variables for ids in each])
    location = np.concatenate([positions(ids.locations, locations)[ids.location] for ids in each])
    variable = np.concatenate([positions(ids.variables, variables)[ids.variable] for ids in each])
    numbers, firsts = grouped(location, variable)
    ends = np.cumsum([len(ids.location) for ids in each])
    return Ids(locations, variables, location[firsts], variable[firsts]), np.split(
        numbers, ends[:-1]
    )


def _united_names(each: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    same = all(names == each[0] for names in each)
    return each[0] if same else tuple(sorted(set[str]().union(*each)))
