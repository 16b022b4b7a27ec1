"""The series of a stream: a number for each, and the steps between which it has readings."""

from collections.abc import Sequence
from itertools import compress, count, repeat
from zlib import crc32

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.history import Ids
from lagcast_core.observations import Observations, trim_codes
from lagcast_core.sorted_ids import SortedIds, once_for_ids
from lagcast_core.window.rolling import NEVER

UNKNOWN = NEVER  # in `before_upload`: not worked out since the rows that it rests on changed


class IdEncoder:
    """Codes for ids, in the order of first sight."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.hashes: Ints = np.empty(0, np.int64)
        self._codes: dict[str, int] = {}
        self._last: tuple[Sequence[str], Ints] = (), self.hashes

    def find(self, ids: Sequence[str]) -> Ints:
        """Each id's code, or -1."""
        if ids == self._last[0]:  # a fleet sends the same ids at every step
            return self._last[1]
        return np.fromiter(map(self._codes.get, ids, repeat(-1)), np.int64, len(ids))

    def encode(self, ids: Sequence[str]) -> Ints:
        """Each id's code, after adding the new ones."""
        codes = self.find(ids)
        if (unknown := codes < 0).any():
            new = list(compress(ids, unknown.tolist()))
            codes[unknown] = len(self.names) + np.arange(len(new))
            self._codes.update(zip(new, count(len(self.names))))
            self.names += new
            self.hashes = np.append(self.hashes, stable_hashes(ids)[unknown])
        self._last = ids, codes
        return codes

    def sort(self, codes: Ints) -> tuple[SortedIds, Ints]:
        """The ids that `codes` use, sorted, and each code's position among them."""
        position, ids = trim_codes(codes, self.names)
        return ids, position.astype(np.int64)


class SeriesIndex:
    """Gives each series a number, and holds arrays by that number."""

    def __init__(self) -> None:
        self.locations, self.variables = IdEncoder(), IdEncoder()
        nothing: Ints = np.empty(0, np.int64)
        self.location = self.variable = nothing  # codes of the two encoders
        self.first = self.last = nothing  # among the admitted steps; older rows may be stored
        self.newest_time = nothing  # of its newest row, admitted or not
        self.last_dropped = nothing  # the newest step of a cell that the buffer no longer holds
        self.before_upload = nothing  # the step before a late upload; `batching.py` works it out
        self.uploads_read_from = NEVER  # the oldest step that it was free to look at for that
        self._sorted_keys = self._numbers_by_key = nothing
        self._last_numbered: tuple[Observations, Ints] | None = None

    def __len__(self) -> int:
        return len(self.location)

    def find(self, rows: Observations) -> Ints:
        """Each row's series, or -1."""
        location = self.locations.find(rows.locations)[rows.location]
        return self._look_up(_keys(location, self.variables.find(rows.variables)[rows.variable]))

    def number(self, rows: Observations) -> Ints:
        """Each row's series, after adding the new ones. The caller must not change the result."""
        # A fleet sends the same series at every step.
        if self._last_numbered and _same_series(rows, self._last_numbered[0]):
            return self._last_numbered[1]
        location = self.locations.encode(rows.locations)[rows.location]
        keys = _keys(location, self.variables.encode(rows.variables)[rows.variable])
        numbers = self._look_up(keys)
        if (unknown := numbers < 0).any():
            new, position = np.unique(keys[unknown], return_inverse=True)
            numbers[unknown] = len(self) + position
            self._add(new)
        numbers = numbers.astype(np.int32)
        self._last_numbered = (rows, numbers) if len(rows) <= len(self) else None
        return numbers

    def positions_in(self, numbers: Ints) -> Ints:
        """By series: its position in `numbers`, or -1. Indexed by -1, it gives -1 too."""
        positions = np.full(len(self) + 1, -1)
        positions[numbers] = np.arange(len(numbers))
        return positions

    def admit(self, steps: Ints, series: Ints) -> None:
        """Let these cells count in their series' `first` and `last`."""
        np.minimum.at(self.first, series, steps)
        np.maximum.at(self.last, series, steps)
        self.before_upload[series] = UNKNOWN

    def keep(self, kept: Bools) -> Ints:
        """Forget the other series and their ids. Returns each old number's new one, or -1."""
        self.first, self.last = self.first[kept], self.last[kept]
        self.newest_time, self.last_dropped = self.newest_time[kept], self.last_dropped[kept]
        self.before_upload = self.before_upload[kept]
        locations, location = self.locations.sort(self.location[kept])
        variables, variable = self.variables.sort(self.variable[kept])
        self.locations, self.variables, self._last_numbered = IdEncoder(), IdEncoder(), None
        self.locations.encode(locations)
        self.variables.encode(variables)
        self._index(location, variable)
        return np.where(kept, kept.cumsum() - 1, -1)

    def sort(self, numbers: Ints) -> tuple[Ints, Ids]:
        """These series in order of location and variable, and their ids."""
        locations, location = self.locations.sort(self.location[numbers])
        variables, variable = self.variables.sort(self.variable[numbers])
        order = np.argsort(_keys(location, variable), kind="stable")
        return numbers[order], Ids(locations, variables, location[order], variable[order])

    def _add(self, keys: Ints) -> None:
        never = np.full(len(keys), NEVER)
        self.first, self.last = np.append(self.first, never), np.append(self.last, -never)
        self.newest_time = np.append(self.newest_time, -never)
        self.last_dropped = np.append(self.last_dropped, -never)
        self.before_upload = np.append(self.before_upload, np.full(len(keys), UNKNOWN))
        location, variable = np.divmod(keys, 1 << 32)
        self._index(np.append(self.location, location), np.append(self.variable, variable))

    def _index(self, location: Ints, variable: Ints) -> None:
        self.location, self.variable = location, variable
        keys = _keys(location, variable)
        self._numbers_by_key = np.argsort(keys, kind="stable")
        self._sorted_keys = keys[self._numbers_by_key]

    def _look_up(self, keys: Ints) -> Ints:
        if not len(self):
            return np.full(len(keys), -1)
        at = np.minimum(np.searchsorted(self._sorted_keys, keys), len(self) - 1)
        return np.where(self._sorted_keys[at] == keys, self._numbers_by_key[at], -1)


@once_for_ids
def stable_hashes(ids: Sequence[str]) -> Ints:
    """32 bits for each id that are the same in every process."""
    return np.fromiter(map(crc32, map(str.encode, ids)), np.int64, len(ids))


def _same_series(rows: Observations, others: Observations) -> bool:
    return (
        np.array_equal(rows.location, others.location)
        and np.array_equal(rows.variable, others.variable)
        and (rows.locations, rows.variables) == (others.locations, others.variables)
    )


def _keys(location: Ints, variable: Ints) -> Ints:
    """One integer for each pair of codes, which is negative if either code is."""
    return location << 32 | variable
