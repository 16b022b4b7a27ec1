"""The result of a scan."""

from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints

KINDS = ("sensor", "event", "silent")
SENSOR, EVENT, SILENT = range(len(KINDS))


class Anomalies(NamedTuple):
    row: Ints  # of the history
    series: Ints
    expected: Floats  # NaN for a series that is stuck or silent
    score: Floats  # in standard deviations
    kind: Ints  # a position in KINDS

    @classmethod
    def none(cls) -> "Anomalies":
        whole = np.zeros(0, np.int64)
        return cls(whole, whole, np.zeros(0), np.zeros(0), whole)

    @classmethod
    def join(cls, parts: "list[Anomalies]") -> "Anomalies":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: Bools | Ints | slice) -> "Anomalies":
        return Anomalies._make(column[chosen] for column in self)
