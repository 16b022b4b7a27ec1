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
from lagcast_core.window.statistics import lower_median

ROWS = 12_000  # the most in each level
STEPS = 128  # a sample should span this many
_LEVELS = 32
_SERIES_READINGS = 512  # the most that one series adds to a sample
_VOTES = 64  # the most gaps of a series that count when series vote for a pace
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing, which spreads the high bits evenly

Hashes = NDArray[np.uint64]


class _Level(NamedTuple):
    """Readings sorted by time and then series, each once."""

    times: Ints
    keys: Hashes  # a hash of each one's series


class _BySeries(NamedTuple):
    """Times series by series, each series' rising."""

    times: Ints
    later: Ints  # how many more of its series follow each one


_EMPTY = _Level(np.empty(0, np.int64), np.empty(0, np.uint64))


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
        self._levels: list[_Level] = []
        self._since = NEVER  # older rows have not been read

    def add(self, rows: Observations) -> None:
        """Take in readings, in any order and any number of times."""
        if len(rows):
            self.clock = rows.clock
        hashes = stable_hashes(rows.locations)[rows.location] << 32
        hashes |= stable_hashes(rows.variables)[rows.variable]
        read = rows.time >= self._since
        times, keys = rows.time[read], hashes[read].view(np.uint64) * _SCRAMBLE
        is_sorted = False
        for level in range(_LEVELS):
            sampled = keys <= np.uint64(2 ** (64 - level) - 1)
            times, keys = times[sampled], keys[sampled]
            if not len(keys):
                break
            if level == len(self._levels):
                self._levels.append(_EMPTY)
            held = self._levels[level]
            if len(held.times) < ROWS or times.max() >= held.times[0]:
                if not is_sorted:  # sorting is the cost, so it is done once and as late as can be
                    (times, keys), is_sorted = _sorted(times, keys), True
                self._levels[level] = _merged(held, times[-ROWS:], keys[-ROWS:])

    def expire(self, before: int) -> None:
        """Take note that the source's rows before this time have been deleted."""
        self._drop(before)
        if self._since <= before:
            self._since = -NEVER

    def sample(self) -> TimeSample:
        """The times of the lowest level that spans enough steps, or of that with the most gaps."""
        older, best = self._read_older(), _by_series(_EMPTY)
        for level in range(_LEVELS):
            while not self._is_full(level) and next(older, False):
                pass
            found = _by_series(self._level(level))
            if _is_long_enough(found):
                # Older rows are not needed. The next level stays whole, in case the stream widens.
                if self._is_full(level + 1):
                    self._since = int(self._level(level + 1).times[0])
                    self._drop(self._since)
                return _at_usual_pace(found)
            best = max(best, found, key=lambda one: (np.count_nonzero(one.later), len(one.later)))
            if not self._is_full(level):
                break
        return _at_usual_pace(best)

    def _drop(self, before: int) -> None:
        self._levels = [
            _Level(times[times >= before], keys[times >= before]) for times, keys in self._levels
        ]

    def _level(self, level: int) -> _Level:
        return self._levels[level] if level < len(self._levels) else _EMPTY

    def _is_full(self, level: int) -> bool:
        return len(self._level(level).times) >= ROWS

    def _read_older(self) -> Iterator[bool]:
        """Each turn takes in one more span of older rows from the source."""
        if self._since == -NEVER:
            return
        source = self._source
        for start, chunks in newest_first(source.read, source.extent(), self._since):
            self._since = start
            for chunk in reversed(chunks):
                self.add(readings_of(chunk, self._rules))
            yield True


def _sorted(times: Ints, keys: Hashes) -> _Level:
    if (times == times[0]).all():
        keys = np.sort(keys)
    else:
        order = np.argsort(keys)
        order = order[np.argsort(times[order], kind="stable")]
        times, keys = times[order], keys[order]
    new = np.append(True, (times[1:] != times[:-1]) | (keys[1:] != keys[:-1]))
    return _Level(times[new], keys[new])


def _merged(level: _Level, times: Ints, keys: Hashes) -> _Level:
    """The newest `ROWS` readings of the level and of these sorted ones."""
    old_times, old_keys = level
    if (kept := np.searchsorted(old_times, times[0])) < len(old_times):
        times, keys = _sorted(np.append(old_times[kept:], times), np.append(old_keys[kept:], keys))
    times, keys = np.append(old_times[:kept], times), np.append(old_keys[:kept], keys)
    return _Level(times[-ROWS:], keys[-ROWS:])


def _by_series(level: _Level) -> _BySeries:
    """The newest times of each series."""
    order = np.argsort(level.keys, kind="stable")
    times, keys = level.times[order], level.keys[order]
    later = np.searchsorted(keys, keys, "right") - 1 - np.arange(len(keys))
    newest = later < _SERIES_READINGS
    return _BySeries(times[newest], later[newest])


def _is_long_enough(readings: _BySeries) -> bool:
    """Whether they span `STEPS` of their usual gaps."""
    times, later = readings
    gaps = np.diff(times.astype(float))[later[:-1] > 0]
    if 2 * len(gaps) <= len(times):  # most series may only seem to have a single reading
        return False
    ranked = np.sort(times)  # the middle half, since the ends may be wrong clocks
    span = int(ranked[3 * len(times) // 4]) - int(ranked[len(times) // 4])
    return bool(2 * span >= STEPS * np.median(gaps))


def _at_usual_pace(readings: _BySeries) -> TimeSample:
    """The sample of the series that keep the majority's pace; of all, if there is no majority."""
    times, later = readings
    series = np.append(0, later[:-1] == 0).cumsum()[: len(times)]
    follows = (later[:-1] > 0) & (np.diff(times) > 0)  # a gap of over 292 years overflows
    gaps, owner = np.diff(times)[follows], series[:-1][follows]
    if not len(gaps):
        return TimeSample(times, gaps)
    owners, starts, counts = np.unique(owner, return_index=True, return_counts=True)
    pace = gaps[np.lexsort((gaps, owner))][starts + (counts - 1) // 2]  # each series' median gap
    votes = np.minimum(counts, _VOTES)
    usual = np.abs(pace / lower_median(pace.repeat(votes)) - 1) <= 0.125
    if 2 * votes[usual].sum() <= votes.sum():
        return TimeSample(times, gaps)
    return TimeSample(times[np.isin(series, owners[usual])], gaps[usual.repeat(counts)])
