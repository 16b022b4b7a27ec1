"""Rows as times and labels: which labels tell series apart, and whether rows are events."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from lagcast_core.arrays import Floats, Ints
from lagcast_core.window.steps import HOUR

ENOUGH = 8  # rows, to judge a column by
MOST_IDS = 12


@dataclass(frozen=True)
class LabelledRows:
    time: Ints
    labels: dict[str, Ints]  # by column; equal numbers stand for equal cells
    values: Floats = field(default_factory=lambda: np.empty(0))  # of one column

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def latest(cls, parts: Iterator["LabelledRows"], size: int) -> "LabelledRows":
        """The rows of the latest times, which show every series however a file is sorted."""
        kept = next(parts)
        for part in parts:
            time = np.append(kept.time, part.time)
            rows = np.argpartition(time, -min(size, len(time)))[-size:]
            labels = {n: np.append(kept.labels[n], part.labels[n])[rows] for n in kept.labels}
            kept = cls(time[rows], labels, np.append(kept.values, part.values)[rows])
        return kept

    def groups(self, names: Iterable[str], *, by_time: bool = False) -> Ints:
        """Rows numbered from 0 by these labels."""
        codes = _dense(self.time) if by_time else np.zeros(len(self), np.int64)
        for name in names:
            codes = _crossed(codes, self.labels[name])
        return codes

    def count(self, names: Iterable[str], *, by_time: bool = False) -> int:
        return int(self.groups(names, by_time=by_time).max()) + 1

    def fill(self, names: Sequence[str]) -> float:
        """The share of all pairs of a time and such a group that have a row."""
        return self.count(names, by_time=True) / self.count(names) / self.count([], by_time=True)

    def separating(self, ids: list[str], candidates: Iterable[str]) -> list[str]:
        """The candidates that tell apart rows which agree in time and `ids`."""
        chosen: list[str] = []
        series, cells = self.groups(ids), self.groups(ids, by_time=True)
        for name in candidates:
            if cells.max() + 1 == len(self) or len(chosen) == MOST_IDS:
                break
            finer_series, finer = (_crossed(c, self.labels[name]) for c in (series, cells))
            largest = np.zeros(series.max() + 1, np.int64)
            np.maximum.at(largest, series, np.bincount(finer_series)[finer_series])
            # Summer and winter time split a series in two, but tell apart only one hour of it.
            if 20 * (finer.max() - cells.max()) > len(self) - largest.sum():
                chosen.append(name)
                series, cells = finer_series, finer
        for name in list(chosen):
            rest = [*ids, *(other for other in chosen if other != name)]
            needless = self.count(rest, by_time=True) == cells.max() + 1
            if needless and self.count(rest) < self.count([*ids, *chosen]):
                chosen.remove(name)
        return chosen

    def is_complete(self, ids: list[str]) -> bool:
        """Whether series have one row a time by design. A log's rows would collide by chance."""
        fill, collisions = self.fill(ids), 1 - self.count(ids, by_time=True) / len(self)
        return collisions <= fill / 10 and (fill > 0.5 or fill * len(self) >= 10)

    def staggered(self, ids: list[str], candidates: list[str]) -> list[str]:
        """The candidates that tell apart series which report side by side at their own times."""
        gaps, changes = self._steps(ids)
        if on_the_hour(self.time) or len(gaps) < 5 or np.median(gaps) > 20 * HOUR:
            return []
        if _even(gaps, gaps) > 0.8:
            return []
        best, least = [], np.nanmean(np.append(changes, 0)) / 2
        for names in [*([name] for name in candidates[:MOST_IDS]), candidates[:MOST_IDS]]:
            own_gaps, own_changes = self._steps([*ids, *names])
            if own_gaps.sum() > 1.5 * gaps.sum():
                if _even(own_gaps, own_gaps) > 0.8:
                    return names
                if 0 < (change := np.nanmean(np.append(own_changes, 0))) < least:
                    best, least = names, change
        return best

    def is_irregular(self, ids: list[str], enough: int) -> bool:
        gaps = self._steps(ids)[0]
        return len(gaps) >= enough and _even(gaps, None) < 0.5

    def is_smooth(self, ids: list[str], values: Floats) -> bool:
        """Whether values follow on from each other as a measurement's do, or hardly vary."""
        change = np.nanmean(np.append(self._steps(ids, values)[1], 0))
        series, known = self.groups(ids)[~np.isnan(values)], values[~np.isnan(values)]
        means = np.bincount(series, known) / np.maximum(np.bincount(series), 1)
        steady = change < 0.2 * np.abs(known).mean() and (known % 1).any()
        return bool(steady or change < 0.8 * np.abs(known - means[series]).mean())

    def _steps(self, ids: list[str], values: Floats | None = None) -> tuple[Floats, Floats]:
        """From each row to its series' next: the time that passes, and the size of the change."""
        series = self.groups(ids)
        order = np.lexsort((self.time, series))
        gaps = np.diff(self.time[order].astype(float))
        within = (np.diff(series[order]) == 0) & (gaps > 0)
        changes = np.diff((self.values if values is None else values)[order])
        return gaps[within], np.abs(changes[within])


def on_the_hour(time: Ints) -> bool:
    """Or a whole number of hours apart, as dates are."""
    return not ((time - time[0]) % HOUR).any()


def _even(gaps: Floats, weights: Floats | None) -> float:
    """The share of gaps that are about the usual one."""
    return float(np.average(np.abs(gaps / np.median(gaps) - 1) < 0.15, weights=weights))


def _dense(numbers: Ints) -> Ints:
    codes: Ints = pa.array(numbers).dictionary_encode().indices.to_numpy().astype(np.int64)
    return codes


def _crossed(groups: Ints, labels: Ints) -> Ints:
    return _dense(groups * len(groups) + _dense(labels))
