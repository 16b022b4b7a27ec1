"""Statistics along an array's first axis. A gap is a 0, marked by a 0 in a second array, `seen`."""

from math import prod

import numpy as np

from lagcast_core.arrays import Floats

Named = dict[str, Floats]  # features or forecasts, each of one row or several

_RESOLUTION = np.float32(0.01)  # in mean steps: smaller sizes all look alike


def weighted_sums(weights: Floats, values: Floats) -> Floats:
    """One for each row of weights. Weights past the end of the values are left out."""
    flat = values.reshape(len(values), prod(values.shape[1:]))
    return (weights[:, : len(values)] @ flat).reshape(len(weights), *values.shape[1:])


def quotient(top: Floats, bottom: Floats) -> Floats:
    """A sum over its weight, which is 0 where there was nothing to add up."""
    return top / (bottom + np.float32(1e-20))


def quantiles(values: Floats, seen: Floats, levels: list[float]) -> Floats:
    """The nearest of the values seen, or 0."""
    last = seen.sum(0) - 1
    unseen_last = values + (1 - seen) * np.finfo(values.dtype).max
    rows = unseen_last.reshape(len(values), -1).T.copy()  # sorting is far quicker along a row
    rows.sort()
    ranks = (np.multiply.outer(np.array(levels, np.float32), last) + 0.5).astype(np.int64)
    found: Floats = rows.take(ranks + np.arange(0, rows.size, len(values)).reshape(last.shape))
    found *= last >= 0
    return found


def log_size(size: Floats) -> Floats:
    """A size in standard units, on a scale that suits the network."""
    log: Floats = np.log(size + _RESOLUTION)
    log *= 0.5
    return log
