"""The kinds of thing that a stream stores beside its rows. `contents.py` declares each one."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar, cast

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from lagcast.past_forecasts import INPUT
from lagcast.serialising import to_json
from lagcast.store.parts import Selection
from lagcast_core.arrays import Bools, Ints
from lagcast_core.observations import Observations

T = TypeVar("T")

_BETWEEN = "\0"  # a location and a variable; no id may hold it


class Erasure(msgspec.Struct, frozen=True):
    """What a deletion or `retention` took from the rows, and must take from all derived from them.

    That is whatever has its ids and times, and all of a series that has no rows left.
    """

    locations: list[str] | None
    variables: list[str] | None
    start: int | None
    stop: int | None
    gone: list[tuple[str, str]] = []  # those series; not listed if the stream was emptied
    emptied: bool = False
    expiry: bool = False  # by `retention`, which comes with every refit

    @property
    def selection(self) -> Selection:
        return Selection(self.locations, self.variables, self.start, self.stop)

    def matches(self, table: pa.Table, time: Ints | int) -> Bools:
        """Which rows of a table of `location` and `variable` it takes, if they have these times."""
        taken = np.ones(len(table), bool)
        if self.emptied:
            return taken
        taken &= (self.start is None or time >= self.start) & (
            self.stop is None or time < self.stop
        )
        location, variable = table["location"], table["variable"]
        for column, ids in (location, self.locations), (variable, self.variables):
            if ids is not None:
                taken &= _among(column, ids)
        if self.gone:
            rows = np.flatnonzero(_among(location, [name for name, _ in self.gone]))
            series = pc.binary_join_element_wise(location.take(rows), variable.take(rows), _BETWEEN)
            taken[rows] |= _among(series, list(map(_BETWEEN.join, self.gone)))
        return taken

    def takes(self, rows: Observations) -> Bools:
        """The same, of observations."""
        ids = {
            "location": pa.array(rows.locations, pa.string()).take(rows.location),
            "variable": pa.array(rows.variables, pa.string()).take(rows.variable),
        }
        return self.matches(pa.table(ids), rows.time)


def _among(column: pa.ChunkedArray, ids: list[str]) -> Bools:
    return np.asarray(pc.is_in(column, pa.array(ids, pa.string())))


@dataclass(frozen=True)
class Remains:
    """After an erasure: the ids that it left without rows, and that have had no new ones since."""

    locations: frozenset[str]
    variables: frozenset[str]
    nothing: bool  # the stream has no rows at all
    names: frozenset[str]  # those locations and the parts of their ids, if no other has them
    values_of: Callable[[str], set[float]]  # those that a variable still has; it reads every row


@dataclass(frozen=True)
class Document(Generic[T]):
    """One value under the key `name`, replaced as a whole, and stored as JSON of the type `kind`.

    `erase` gives what a deletion leaves of it. Without one it is the user's own, and stays.
    A change of one that `shapes_model` makes a refit due at once.
    """

    name: str
    kind: Any
    default: T
    erase: Callable[[T, Erasure, Remains], T] | None = None
    shapes_model: bool = False

    def encode(self, value: T) -> bytes:
        return to_json(value)

    def decode(self, data: bytes) -> T:
        value: T = msgspec.json.decode(data, type=self.kind)
        return value


class Entry(Protocol):
    """A frozen `msgspec.Struct` that says what a stored table is."""

    @property
    def key(self) -> str:
        """Random, and never used for another table."""

    @property
    def rows(self) -> int: ...


E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Tables(Document[list[E]]):
    """A list of entries, each with a Parquet table that has the columns `location` and `variable`.

    A deletion takes its rows out of every table, and a table that is left empty off the list.
    `derived_at` gives the time of the rows that a whole table was made from, as a forecast's
    origin. Without it, each row goes by its own `time` column of integers.
    """

    derived_at: Callable[[E], int] | None = None

    def key_of(self, entry: Entry) -> str:
        return f"{self.name}/{entry.key}"

    def spares(self, erasure: Erasure, entry: E) -> bool:
        """Whether it is plain, without reading the table, that nothing is to be taken from it."""
        if erasure.emptied or erasure.gone or self.derived_at is None:
            return False
        return not erasure.selection.overlaps(time := self.derived_at(entry), time)

    def remainder(self, erasure: Erasure, entry: E, table: pa.Table) -> pa.Table:
        """The same table, if nothing is taken from it. A deleted input leaves empty cells."""
        times = table["time"].to_numpy()
        for at, name in enumerate(table.column_names):
            if name.startswith(INPUT):
                variable = pa.repeat(name.removeprefix(INPUT), len(table))
                ids = pa.table({"location": table["location"], "variable": variable})
                if (taken := erasure.matches(ids, times)).any():
                    table = table.set_column(at, name, pc.if_else(taken, np.nan, table[at]))
        taken = erasure.matches(table, self.derived_at(entry) if self.derived_at else times)
        return table.filter(~taken) if taken.any() else table

    def relisted(self, entry: E, table: pa.Table, **changes: Any) -> E:
        """The entry for a table that takes the place of this one's."""
        key = uuid.uuid4().hex
        return cast(E, replace(cast(Any, entry), key=key, rows=len(table), **changes))

    def encode_table(self, table: pa.Table) -> bytes:
        from lagcast.tables import encode

        return encode(table, "parquet")

    def decode_table(self, data: bytes) -> pa.Table:
        from pyarrow.parquet import ParquetFile

        return ParquetFile(pa.BufferReader(data)).read(use_threads=False)
