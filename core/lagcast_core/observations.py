"""The one table that every input becomes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError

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
        location, locations = _trim_codes(self.location, self.locations)
        variable, variables = _trim_codes(self.variable, self.variables)
        return Observations(
            self.clock, self.time, location, variable, self.value, locations, variables
        )

    def ordered(self, *, keep_repeats: bool = False, by_value: bool = False) -> "Observations":
        """Trimmed and sorted by time, location and variable.

        Of rows with the same identity the last one sent wins, so `len(self) - len(result)` were
        replaced. With `keep_repeats` (events) all of them stay: as sent, or sorted `by_value`.
        """
        rows = self.trimmed()
        series = rows.series
        later = rows.time[1:] > rows.time[:-1]
        if (later | (rows.time[1:] == rows.time[:-1]) & (series[1:] > series[:-1])).all():
            return rows
        if keep_repeats:
            return rows.take(np.lexsort((rows.value,) * by_value + (series, rows.time)))
        return rows.take(rows.survivors())

    def survivors(self) -> Ints:
        """Row numbers of the last one sent of each identity, in order of time and series."""
        series = self.series
        order = np.lexsort((series, self.time))
        time, series = self.time[order], series[order]
        last = np.append((time[1:] != time[:-1]) | (series[1:] != series[:-1]), True)
        return np.compress(last[: len(order)], order)


def positions(ids: Sequence[str], among: Sequence[str]) -> Ints:
    """Where each of `ids` stands in `among`, or -1."""
    if ids == among:
        return np.arange(len(ids), dtype=np.int32)
    index = {name: position for position, name in enumerate(among)}
    return np.array([index.get(name, -1) for name in ids], np.int32)


def _among(ids: Sequence[str], wanted: Collection[str]) -> Bools:
    chosen = set(wanted)
    return np.array([name in chosen for name in ids], bool)


def _merge_codes(parts: list[tuple[Ints, tuple[str, ...]]]) -> tuple[Ints, tuple[str, ...]]:
    index: dict[str, int] = {}
    merged = [
        np.array([index.setdefault(name, len(index)) for name in ids], np.int32)[codes]
        for codes, ids in parts
    ]
    return np.concatenate(merged), tuple(index)


def _trim_codes(codes: Ints, ids: tuple[str, ...]) -> tuple[Ints, tuple[str, ...]]:
    used = np.zeros(len(ids), bool)
    used[codes] = True
    kept = tuple(sorted(compress(ids, used.tolist())))
    return (codes, ids) if kept == ids else (positions(ids, kept)[codes], kept)
