"""A bounded sample of reading times, from which the grid is inferred."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from lagcast_core.arrays import Ints
from lagcast_core.observations import Observations

SERIES = 32
READINGS = 512
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class TimeSample:
    """The newest distinct times of the series whose ids hash lowest.

    It depends only on which rows there are, not on their order or batching, so every process
    infers the same grid, at a cost that does not grow with the stream.
    """

    def __init__(self) -> None:
        self._times: dict[int, Ints] = {}

    def add(self, rows: Observations) -> bool:
        """Take in rows that are in time order. Returns whether any belongs to the sample."""
        keys = _hashes(rows.locations)[rows.location] << np.uint64(32)
        keys = (keys | _hashes(rows.variables)[rows.variable]) * _SCRAMBLE
        times = rows.time
        if len(self._times) == SERIES:
            low = keys <= max(self._times)
            keys, times = keys[low], times[low]
        for key in np.unique(keys)[:SERIES].tolist():
            new, old = times[keys == key], self._times.get(key, times[:0])
            both = np.concatenate([old, new])
            if len(new) > 1 or (len(old) and new[0] <= old[-1]):
                both = distinct(np.sort(both, kind="stable"))
            self._times[key] = both[-READINGS:].copy()
        for key in sorted(self._times)[SERIES:]:
            del self._times[key]
        return bool(len(keys))

    def times(self) -> Ints:
        return np.concatenate([np.empty(0, np.int64), *self._times.values()])

    def gaps(self) -> Ints:
        """The time from each reading to the next one of its series."""
        gaps = [times[1:] - times[:-1] for times in self._times.values()]
        return np.concatenate([np.empty(0, np.int64), *gaps])


def distinct(rising: Ints) -> Ints:
    """The values of a sorted array, each once."""
    return np.concatenate([rising[:1], rising[1:][rising[1:] != rising[:-1]]])


def commonest(values: Ints) -> tuple[int, float]:
    """The most frequent value (the smallest, in a tie) and its share."""
    kinds, counts = np.unique(values, return_counts=True)
    return int(kinds[counts.argmax()]), counts.max() / len(values)


def middle(values: Ints) -> int:
    """The lower median, which is one of the values."""
    return int(np.sort(values)[(len(values) - 1) // 2])


def _hashes(ids: Sequence[str]) -> NDArray[np.uint64]:
    return np.array([crc32(name.encode()) for name in ids], np.uint64)
