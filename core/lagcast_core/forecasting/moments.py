"""Small array statistics that tolerate gaps and empty input."""

import numpy as np
from scipy.sparse import csr_array

from lagcast_core.arrays import Floats, Ints


def ratio(top: Floats, bottom: Floats | Ints) -> Floats:
    """`top / bottom`, and zero where `bottom` is zero. NaN in `top` stays NaN."""
    quotient: Floats = top / np.where(bottom == 0, np.inf, bottom).astype(top.dtype)
    return quotient


def mean_of(values: Floats, axis: int = 0, empty: float = 0.0) -> Floats:
    """The mean of the observed values along an axis."""
    seen = ~np.isnan(values)
    count = seen.sum(axis)
    return np.where(count > 0, ratio(np.where(seen, values, 0).sum(axis), count), empty)


def spaced(count: int, most: int) -> Ints:
    """At most `most` evenly spaced positions in `range(count)`, the last one among them."""
    return np.unique(np.linspace(count - 1, 0, min(count, most)).round().astype(np.int64))


def summing(group: Ints, groups: int) -> csr_array:
    """The matrix that adds up the rows of each group."""
    ones = np.ones(len(group), np.float32)
    return csr_array((ones, (group, np.arange(len(group)))), shape=(groups, len(group)))


def between(knots: Ints | Floats, points: Ints | Floats) -> tuple[Ints, Ints, Floats]:
    """For each point, the knots on either side and the upper one's share; flat past the ends."""
    place = np.interp(points, knots, np.arange(len(knots)))
    lower = place.astype(np.int64)
    return lower, np.minimum(lower + 1, len(knots) - 1), (place - lower).astype(np.float32)


def blend(low: Floats, high: Floats, share: Floats) -> Floats:
    return low + share * (high - low)


def carried_forward(values: Floats) -> Floats:
    """Each gap takes the reading before it, if there is one."""
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))[:, None]))
    return np.take_along_axis(values, latest, 0)


def usual_range(values: Floats) -> tuple[Floats, Floats]:
    """Each series' extremes, leaving out a few readings at either end."""
    ordered = np.sort(values, axis=0)
    count = np.isfinite(values).sum(0)
    skipped = np.minimum(np.maximum(3, count // 200), count // 4)
    low = np.take_along_axis(ordered, skipped[None], 0)[0]
    high = np.take_along_axis(ordered, np.maximum(count - 1 - skipped, 0)[None], 0)[0]
    return np.nan_to_num(low), np.nan_to_num(high)


def mean_by(group: Ints, values: Floats, groups: int) -> Floats:
    return ratio(
        np.bincount(group, values, groups).astype(float), np.bincount(group, minlength=groups)
    )
