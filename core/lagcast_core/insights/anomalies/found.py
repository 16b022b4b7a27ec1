"""What a scan finds: odd readings on the way, and incidents in the end."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints

KINDS = ("sensor", "event", "silent")
SENSOR, EVENT, SILENT = range(len(KINDS))
ONGOING = np.iinfo(np.int64).max  # as an incident's last row


class OddReadings(NamedTuple):
    row: Ints  # of the history
    series: Ints
    origin: Ints  # the row from which the reading was forecast
    expected: Floats
    score: Floats  # in standard deviations
    kind: Ints  # a position in KINDS

    @classmethod
    def join(cls, parts: "list[OddReadings]") -> "OddReadings":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: Bools | Ints) -> "OddReadings":
        return OddReadings._make(column[chosen] for column in self)


class Anomalies(NamedTuple):
    """One entry for each incident."""

    row: Ints  # the first
    series: Ints
    last: Ints  # row, or ONGOING
    expected: Floats  # at the first row; NaN for a series that is stuck or silent
    score: Floats  # the highest
    kind: Ints

    @classmethod
    def none(cls) -> "Anomalies":
        whole = np.zeros(0, np.int64)
        return cls(whole, whole, whole, np.zeros(0), np.zeros(0), whole)

    @classmethod
    def join(cls, parts: "list[Anomalies]") -> "Anomalies":
        return cls._make(map(np.concatenate, zip(cls.none(), *parts, strict=True)))

    def take(self, chosen: Bools | Ints | slice) -> "Anomalies":
        return Anomalies._make(column[chosen] for column in self)
