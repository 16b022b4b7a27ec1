"""The one table that every input becomes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, repeat
from typing import Literal

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.sorted_ids import SortedIds, sorted_ids, united

# "steps": times are step numbers. "utc": times are nanoseconds since 1970-01-01T00:00Z.
Clock = Literal["steps", "utc"]


@dataclass(frozen=True)
class Observations:
    """Readings in the order they were sent, as columns of equal length.

    `time` is int64 and `value` is finite float64. `location` and `variable` are int32 positions in
    `locations` and `variables`, which hold each id once.
    """

    clock: Clock
    time: Ints
    location: Ints
    variable: Ints
    value: Floats
    locations: tuple[str, ...]
    variables: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def empty(cls, clock: Clock = "utc") -> "Observations":
        codes = np.empty(0, np.int32)
        return cls(clock, np.empty(0, np.int64), codes, codes, np.empty(0), (), ())

    @classmethod
    def concat(cls, parts: Sequence["Observations"]) -> "Observations":
        """The parts' rows one after another, over the union of their ids."""
        filled = [part for part in parts if len(part)]
        if len(filled) <= 1:
            return (filled or parts or [cls.empty()])[0]
        if len({part.clock for part in filled}) > 1:
            raise InputError("step numbers and calendar times cannot be mixed", field="time")
        location, locations = _merge_codes([(part.location, part.locations) for part in filled])
        variable, variables = _merge_codes([(part.variable, part.variables) for part in filled])
        time = np.concatenate([part.time for part in filled])
        value = np.concatenate([part.value for part in filled])
        return cls(filled[0].clock, time, location, variable, value, locations, variables)

    @property
    def series(self) -> Ints:
        """Each row's series, as `location * len(variables) + variable`."""
        return self.location.astype(np.int64) * len(self.variables) + self.variable

    def take(self, rows: Ints | Bools | slice) -> "Observations":
        """The chosen rows. Ids that fall out of use stay until `trimmed`."""
        return replace(
            self,
            time=self.time[rows],
            location=self.location[rows],
            variable=self.variable[rows],
            value=self.value[rows],
        )

    def chunks(self, rows: int) -> Iterator["Observations"]:
        return (self.take(slice(start, start + rows)) for start in range(0, len(self), rows))

    def matches(
        self,
        *,
        locations: Collection[str] | None = None,
        variables: Collection[str] | None = None,
        start: int | None = None,
        stop: int | None = None,
    ) -> Bools:
        """Which rows have one of these ids and `start <= time < stop`. None matches all."""
        keep = np.ones(len(self), bool)
        if locations is not None:
            keep &= _among(self.locations, locations)[self.location]
        if variables is not None:
            keep &= _among(self.variables, variables)[self.variable]
        if start is not None:
            keep &= self.time >= start
        if stop is not None:
            keep &= self.time < stop
        return keep

    def trimmed(self) -> "Observations":
        """The same rows, over only the ids they use, sorted."""
        location, locations = trim_codes(self.location, self.locations)
        variable, variables = trim_codes(self.variable, self.variables)
        return Observations(
            self.clock, self.time, location, variable, self.value, locations, variables
        )

    def ordered(self, *, keep_repeats: bool = False, by_value: bool = False) -> "Observations":
        """Trimmed and sorted by time, location and variable.

        Of rows with the same identity the last one sent wins, so `len(self) - len(result)` were
        replaced. With `keep_repeats` (events) all of them stay: as sent, or sorted `by_value`.
        """
        rows = self.trimmed()
        if rows.rises():
            return rows
        if not keep_repeats:
            return rows.take(rows.survivors())
        if by_value:
            return rows.take(np.lexsort((rows.value, rows.series, rows.time)))
        return rows.take(rising_order(rows.time, rows.series))

    def rises(self) -> bool:
        """Whether rows stand in order of time and series, each identity once."""
        time, series = self.time, self.series if len(self.variables) > 1 else self.location
        later = time[1:] > time[:-1]
        return bool((later | (time[1:] == time[:-1]) & (series[1:] > series[:-1])).all())

    def survivors(self) -> Ints:
        """Row numbers of the last one sent of each identity, in order of time and series."""
        series = self.series
        order = rising_order(self.time, series)
        time, series = self.time[order], series[order]
        last = np.append((time[1:] != time[:-1]) | (series[1:] != series[:-1]), True)
        return np.compress(last[: len(order)], order)


def rising_order(time: Ints, series: Ints) -> Ints:
    """`np.lexsort((series, time))`. Sorting keys that hold all three is several times faster."""
    if len(time) < 1000:
        return np.lexsort((series, time))
    first, row_bits = int(time.min()), len(time).bit_length()
    span, width = int(time.max()) - first, int(series.max()) + 1
    if span < 2**63:
        since = time - first
        unit = int(np.gcd.reduce(since[:: len(time) // 64])) or 1
        if not (since % unit).any() and (span // unit + 1) * width << row_bits < 2**63:
            keys = (since // unit * width + series) << row_bits | np.arange(len(time))
            order: Ints = np.sort(keys) & (1 << row_bits) - 1
            return order
    return np.lexsort((series, time))


def positions(ids: Sequence[str], among: Sequence[str]) -> Ints:
    """Where each of `ids` stands in `among`, or -1."""
    if ids == among:
        return np.arange(len(ids), dtype=np.int32)
    index = dict(zip(among, count()))
    return np.fromiter(map(index.get, ids, repeat(-1)), np.int32, len(ids))


def _among(ids: Sequence[str], wanted: Collection[str]) -> Bools:
    chosen = set(wanted)
    return np.fromiter(map(chosen.__contains__, ids), bool, len(ids))


def _merge_codes(parts: list[tuple[Ints, tuple[str, ...]]]) -> tuple[Ints, tuple[str, ...]]:
    if any(isinstance(ids, SortedIds) and ids.whole is not ids for _, ids in parts):
        wholes = [
            (ids.in_whole(codes), ids.whole) if isinstance(ids, SortedIds) else (codes, ids)
            for codes, ids in parts
        ]
        return trim_codes(*_merge_codes(wholes))
    lists = {id(ids): ids for _, ids in parts}
    if len(lists) == 1:
        return np.concatenate([codes for codes, _ in parts]), parts[0][1]
    union, places = united(list(lists.values()))
    moved = dict(zip(lists, places, strict=True))
    return np.concatenate([moved[id(ids)][codes] for codes, ids in parts]), union


def trim_codes(codes: Ints, ids: Sequence[str]) -> tuple[Ints, SortedIds]:
    """The same over only the ids that are used, sorted."""
    used = np.zeros(len(ids), bool)
    used[codes] = True
    if isinstance(ids, SortedIds):
        return codes if used.all() else (used.cumsum(dtype=np.int32) - 1)[codes], ids.only(used)
    order = sorted(np.flatnonzero(used).tolist(), key=ids.__getitem__)
    position = np.empty(len(ids), np.int32)
    position[order] = np.arange(len(order))
    return position[codes], sorted_ids(map(ids.__getitem__, order))
