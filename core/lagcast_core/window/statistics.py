"""Statistics of integers whose result is one of the values, so that a time is never rounded."""

import numpy as np

from lagcast_core.arrays import Ints


def mode_and_share(values: Ints) -> tuple[int, float]:
    """The most frequent value (the smallest, in a tie), and the share of the values that it has."""
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()]), counts.max() / len(values)


def lower_median(values: Ints) -> int:
    return int(np.sort(values)[(len(values) - 1) // 2])
