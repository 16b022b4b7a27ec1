"""Small array statistics that tolerate gaps and empty input."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.cancellation import checkpoint


def ratio(top: Floats, bottom: Floats | Ints) -> Floats:
    """`top / bottom`, and zero where `bottom` is zero. NaN in `top` stays NaN."""
    quotient: Floats = top / np.where(bottom == 0, np.inf, bottom).astype(top.dtype)
    return quotient


def mean_of(values: Floats, axis: int = 0, empty: float = 0.0) -> Floats:
    """The mean of the observed values along an axis."""
    seen = ~np.isnan(values)
    if seen.all() and values.shape[axis]:
        plain: Floats = values.mean(axis)
        return plain
    count = np.count_nonzero(seen, axis)
    return np.where(count > 0, ratio(np.where(seen, values, 0).sum(axis), count), empty)


def median_of(values: Floats) -> Floats:
    """Each column's lower median of the observed values, and NaN if there are none."""
    middle = (np.count_nonzero(~np.isnan(values), 0) - 1).clip(0) // 2
    medians: Floats = np.take_along_axis(np.sort(values, 0), np.expand_dims(middle, 0), 0)[0]
    return medians


def standardised(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's z-scores in single precision, its mean and its standard deviation."""
    largest = np.fmax.reduce(np.abs(values), initial=0)
    scaled = ratio(values, largest)  # so that no square overflows
    scaled -= (centre := mean_of(scaled))
    size = np.sqrt(mean_of(scaled * scaled))
    size[size <= 1e-14] = 0  # rounding is not movement
    return ratio(scaled, size).astype(np.float32), centre * largest, size * largest


def intraclass(errors: Floats, groups: Ints) -> float:
    """The correlation, not centred, between those of one group. NaN if no group has two."""
    group = np.unique(groups, return_inverse=True)[1]
    sums, squares, sizes = (np.bincount(group, part) for part in (errors, errors**2, None))
    pairs = squares @ (sizes - 1)
    return float((sums @ sums - squares.sum()) / pairs) if pairs else np.nan


def spaced(count: int, most: int) -> Ints:
    """At most `most` evenly spaced positions in `range(count)`, the last one among them."""
    return np.unique(np.linspace(count - 1, 0, min(count, most)).round().astype(np.int64))


def summing(group: Ints, groups: int) -> csr_array:
    """The matrix that adds up the rows of each group."""
    ones = np.ones(len(group), np.float32)
    return csr_array((ones, (group, np.arange(len(group)))), shape=(groups, len(group)))


def renumbering(source: Ints, count: int) -> Ints:
    """The inverse of `source`: the present number of each of a fit's `count` series, or -1.

    It has one more place, so that looking up -1 gives -1.
    """
    now = np.full(count + 1, -1)
    now[source[source >= 0]] = np.flatnonzero(source >= 0)
    return now


def largest(scores: Floats, count: int) -> Ints:
    """The columns of each row's largest few, falling. Passes in the cache beat a partition."""
    index = np.empty((len(scores), count), np.int64)
    for block in blocks(len(scores), (1 << 17) // scores.shape[1]):
        rest = scores[block].copy()
        for rank in range(count):
            index[block, rank] = best = rest.argmax(1)
            rest[np.arange(len(rest)), best] = -np.inf
    return index


def sums_by(group: Ints, values: Floats | Bools, groups: int | None = None) -> Floats:
    """Along the first axis: the sum of each group's values."""
    sums: Floats = summing(group, groups or group.max() + 1) @ values.reshape(len(values), -1)
    return sums.reshape(len(sums), *values.shape[1:])


def interpolation(knots: Ints | Floats, points: Ints | Floats) -> Floats:
    """Each knot's share in each point (points' shape x knots): linear, and flat past the ends."""
    place = np.interp(points, knots, np.arange(len(knots))).astype(np.float32)
    shares: Floats = (1 - np.abs(place[..., None] - np.arange(len(knots), dtype=np.float32))).clip(
        0
    )
    return shares


def running_sums(values: Floats) -> Floats:
    """Down the rows, from a first row of zeros."""
    if values.shape[1] < 64:
        return np.cumulative_sum(values, axis=0, include_initial=True)
    sums = np.zeros((len(values) + 1, values.shape[1]), values.dtype)
    for before, row, after in zip(sums, values, sums[1:], strict=False):  # numpy goes by columns
        np.add(before, row, out=after)
    return sums


def carried_forward(values: Floats) -> Floats:
    """Each gap takes the reading before it, if there is one."""
    gaps = np.isnan(values)
    return np.take_along_axis(values, latest_rows(gaps), 0) if gaps.any() else values


def latest_rows(gaps: Bools) -> Ints:
    """For each row and column, the newest row so far that is no gap, or 0."""
    return np.maximum.accumulate(np.where(gaps, 0, np.arange(len(gaps), dtype=np.int32)[:, None]))


def root(values: Floats, rooted: Bools) -> Floats:
    """The signed square root where `rooted`, which runs along the last axis."""
    if not rooted.any():
        return values
    return np.where(rooted, np.copysign(np.sqrt(np.abs(values)), values), values)


def square(values: Floats, rooted: Bools) -> Floats:
    """Undoes `root`."""
    return np.where(rooted, values * np.abs(values), values) if rooted.any() else values


def joined(parts: Iterable[Iterable[Any]]) -> list[Any]:
    """Every part's first array side by side along the last axis, then the second, and so on."""
    return [np.concatenate(each, -1) for each in zip(*parts, strict=True)]


def blocks(count: int, size: int) -> Iterator[slice]:
    """Slices of `range(count)`, between which the work can be cancelled."""
    for start in range(0, count, size := max(size, 1)):
        checkpoint()
        yield slice(start, start + size)
