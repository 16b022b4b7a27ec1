"""Series that stop: they repeat one reading, or send none, for longer than they usually do."""

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.insights.anomalies.found import ONGOING, SENSOR, SILENT, Anomalies

_SHORTEST = 3  # steps
_LEAST_WAITS = 10  # that show what is usual
_EXCUSED = 2  # of the longest earlier waits, as they may have been faults themselves


def stuck(values: Floats, resting: Bools, first: int, least: float) -> Anomalies:
    """Runs of one value that reach row `first`, each from its first repeat. T x S arrays.

    `resting` marks values at which a sound sensor may stay, such as no rain.
    """
    found = []
    repeats = np.cumsum(values[1:] == values[:-1], 0)
    long = (repeats[_SHORTEST:] - repeats[:-_SHORTEST] == _SHORTEST) & ~resting[_SHORTEST + 1 :]
    for series in np.flatnonzero(long[max(0, first - _SHORTEST - 1) :].any(0)):
        rows = np.flatnonzero(~np.isnan(values[:, series]))
        starts = np.flatnonzero(np.append(True, np.diff(values[rows, series]) != 0))
        ends = np.append(starts[1:], len(rows))
        free = ~resting[rows[starts], series]
        starts, waits, last = starts[free], (ends - starts)[free], rows[ends[free] - 1]
        for run in np.flatnonzero((waits > _SHORTEST) & (last >= first)):
            if (score := _overdue(waits[:run], waits[run])) >= least:
                until = ONGOING if last[run] == rows[-1] else last[run]
                found.append((rows[starts[run] + 1], int(series), until, score))
    return _listed(found, SENSOR)


def silent(values: Floats, least: float) -> Anomalies:
    """Series that are overdue at the last row, each from the first row that it missed."""
    found = []
    for series in np.flatnonzero(np.isnan(values[-_SHORTEST:]).all(0)):
        rows = np.flatnonzero(~np.isnan(values[:, series]))
        if len(rows) and (score := _overdue(np.diff(rows), len(values) - rows[-1])) >= least:
            found.append((rows[-1] + 1, int(series), ONGOING, score))
    return _listed(found, SILENT)


def _overdue(earlier: Ints, wait: int) -> float:
    """The normal score of a wait, if each usual wait ran over as often as the earlier ones did."""
    if len(earlier) < _LEAST_WAITS:
        return 0.0
    ordered = np.sort(earlier)
    if wait <= 1.5 * ordered[-1 - _EXCUSED]:
        return 0.0
    from scipy.special import ndtri_exp  # slow to import

    usual = ordered[len(ordered) // 2]
    late = ((ordered > usual).sum() + 1) / (len(ordered) + 2)
    return float(-ndtri_exp((wait - 1) // usual * np.log(late)))


def _listed(found: list[tuple[int, int, int, float]], kind: int) -> Anomalies:
    if not found:
        return Anomalies.none()
    row, series, last, score = map(np.array, zip(*found, strict=True))
    return Anomalies(row, series, last, np.full(len(row), np.nan), score, np.full(len(row), kind))
