"""A bounded sample of the newest reading times, from which the grid is inferred."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lagcast_core.arrays import Ints
from lagcast_core.observations import Clock, Observations
from lagcast_core.window.aggregation import readings_of
from lagcast_core.window.rolling import NEVER
from lagcast_core.window.rules import Rules
from lagcast_core.window.series import stable_hashes
from lagcast_core.window.source import RowSource, newest_first

ROWS = 12_000  # in each level
READINGS = 512  # the most that one series adds
STEPS = 128  # a sample should span this many
_VOTES = 64  # the most gaps of a series that count when series vote for a pace
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)

Hashes = NDArray[np.uint64]
SampleLevel = tuple[Ints, Hashes]  # times, and a hash of each one's series, sorted by both
_EMPTY: SampleLevel = np.empty(0, np.int64), np.empty(0, np.uint64)


class TimeSample(NamedTuple):
    times: Ints
    gaps: Ints  # from each reading to the next one of its series


class Sampler:
    """Samples series by their hash: level L holds the newest readings of one in every 2^L.

    However wide the stream is, some level has few enough series to span many steps. What is held
    depends on which rows there are, but not on their order or batching.
    """

    def __init__(self, source: RowSource, rules: Rules) -> None:
        self.clock: Clock = "utc"
        self._source, self._rules = source, rules
        self._levels: list[SampleLevel] = []
        self._since = NEVER  # older rows have not been read

    def add(self, rows: Observations) -> None:
        """Take in readings, in any order and any number of times."""
        if len(rows):
            self.clock = rows.clock
        hashes = stable_hashes(rows.locations)[rows.location] << 32
        hashes |= stable_hashes(rows.variables)[rows.variable]
        read = rows.time >= self._since
        times, keys = rows.time[read], hashes[read].view(np.uint64) * _SCRAMBLE
        unsorted = True
        for level in range(32):
            low = keys <= np.uint64(2 ** (64 - level) - 1)
            times, keys = times[low], keys[low]
            if not len(keys):
                break
            if level == len(self._levels):
                self._levels.append(_EMPTY)
            held = self._levels[level]
            if len(held[0]) < ROWS or times.max() >= held[0][0]:
                if unsorted:  # sorting is the cost, so it is done once and as late as can be
                    (times, keys), unsorted = _sorted(times, keys), False
                self._levels[level] = _merged(held, times[-ROWS:], keys[-ROWS:])

    def forget(self, before: int) -> None:
        """The rows before this time have been deleted."""
        self._drop(before)
        if self._since <= before:
            self._since = -NEVER

    def sample(self) -> TimeSample:
        """From the lowest level that spans enough steps, or else the one with the most gaps."""
        older, best = self._read_older(), _by_series(_EMPTY)
        for level in range(32):
            while len(self._level(level)[0]) < ROWS and next(older, False):
                pass
            times, later = found = _by_series(self._level(level))
            if _is_long_enough(times, later):
                if len(spare := self._level(level + 1)[0]) == ROWS:  # in case the stream widens
                    self._since = int(spare[0])
                    self._drop(self._since)
                return _at_usual_pace(times, later)
            best = max(best, found, key=lambda each: (np.count_nonzero(each[1]), len(each[1])))
            if len(self._level(level)[0]) < ROWS:
                break
        return _at_usual_pace(*best)

    def _drop(self, before: int) -> None:
        self._levels = [(t[t >= before], keys[t >= before]) for t, keys in self._levels]

    def _level(self, level: int) -> SampleLevel:
        return self._levels[level] if level < len(self._levels) else _EMPTY

    def _read_older(self) -> Iterator[bool]:
        if self._since == -NEVER:
            return
        source = self._source
        for start, chunks in newest_first(source.read, source.extent(), self._since):
            self._since = start
            for chunk in reversed(chunks):
                self.add(readings_of(chunk, self._rules))
            yield True


def _sorted(times: Ints, keys: Hashes) -> SampleLevel:
    if (times == times[0]).all():
        keys = np.sort(keys)
    else:
        order = np.argsort(keys)
        order = order[np.argsort(times[order], kind="stable")]
        times, keys = times[order], keys[order]
    new = np.append(True, (times[1:] != times[:-1]) | (keys[1:] != keys[:-1]))
    return times[new], keys[new]


def _merged(level: SampleLevel, times: Ints, keys: Hashes) -> SampleLevel:
    old_times, old_keys = level
    if (kept := np.searchsorted(old_times, times[0])) < len(old_times):
        times, keys = _sorted(np.append(old_times[kept:], times), np.append(old_keys[kept:], keys))
    return np.append(old_times[:kept], times)[-ROWS:], np.append(old_keys[:kept], keys)[-ROWS:]


def _by_series(level: SampleLevel) -> tuple[Ints, Ints]:
    """The newest times series by series, and how many later ones of its series each has."""
    order = np.argsort(level[1], kind="stable")
    times, keys = level[0][order], level[1][order]
    later = np.searchsorted(keys, keys, "right") - 1 - np.arange(len(keys))
    return times[later < READINGS], later[later < READINGS]


def _is_long_enough(times: Ints, later: Ints) -> bool:
    gaps = np.diff(times.astype(float))[later[:-1] > 0]
    if 2 * len(gaps) <= len(times):  # most series may only seem to have a single reading
        return False
    ranked = np.sort(times)  # the middle half, since the ends may be wrong clocks
    span = int(ranked[3 * len(times) // 4]) - int(ranked[len(times) // 4])
    return bool(2 * span >= STEPS * np.median(gaps))


def _at_usual_pace(times: Ints, later: Ints) -> TimeSample:
    """Of the series that keep the pace of the majority, if there is one."""
    series = np.append(0, later[:-1] == 0).cumsum()[: len(times)]
    follows = (later[:-1] > 0) & (np.diff(times) > 0)  # a gap of over 292 years overflows
    gaps, owner = np.diff(times)[follows], series[:-1][follows]
    if not len(gaps):
        return TimeSample(times, gaps)
    owners, starts, counts = np.unique(owner, return_index=True, return_counts=True)
    pace = gaps[np.lexsort((gaps, owner))][starts + (counts - 1) // 2]
    votes = np.minimum(counts, _VOTES)
    usual = np.abs(pace / lower_median(pace.repeat(votes)) - 1) <= 0.125
    if 2 * votes[usual].sum() <= votes.sum():
        return TimeSample(times, gaps)
    return TimeSample(times[np.isin(series, owners[usual])], gaps[usual.repeat(counts)])


def distinct(rising: Ints) -> Ints:
    """The values of a sorted array, each once."""
    return np.concatenate([rising[:1], rising[1:][rising[1:] != rising[:-1]]])


def commonest(values: Ints) -> tuple[int, float]:
    """The most frequent value (the smallest, in a tie) and its share."""
    kinds, counts = np.unique(values, return_counts=True)
    return int(kinds[counts.argmax()]), counts.max() / len(values)


def lower_median(values: Ints) -> int:
    """The lower median, which is one of the values."""
    return int(np.sort(values)[(len(values) - 1) // 2])
