"""One origin's forecasts, made a block of neighbouring series at a time and kept for reuse.

A call of the model costs as much as a thousand cells do, and one question is seldom the last.
"""

from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.cache import Section
from lagcast_core.cancellation import checkpoint
from lagcast_core.forecasting.distribution.quantiles import MEDIAN, Distribution
from lagcast_core.forecasting.moments import blocks
from lagcast_core.parallel import in_parallel

BLOCK_CELLS = 8192
_MOST_WASTE = 2  # times the cells asked for
_LEAST_SERIES = 32  # of an unkept block, since a recursion costs as much for one as for these

Make = Callable[[int, Ints], Distribution]


class _Block(NamedTuple):
    mean: Floats
    median: Floats
    gaps: Floats  # from the median, so that single precision will do however far from zero it is
    lowest: Floats
    highest: Floats
    whole: Bools

    @classmethod
    def of(cls, found: Distribution) -> "_Block":
        median, largest = found.knots[MEDIAN].copy(), np.finfo(np.float32)
        gaps = found.knots - median
        sizes = np.abs(gaps[[0, -1]])
        if not ((sizes > largest.max) | ((sizes > 0) & (sizes < largest.tiny**0.75))).any():
            gaps = gaps.astype(np.float32)
        return cls(found.mean, median, gaps, found.lowest, found.highest, found.whole)

    def cut(self, horizon: int, columns: Ints) -> Distribution:
        mean, median, gaps = (part[..., :horizon, :].take(columns, -1) for part in self[:3])
        return Distribution(
            mean, median + gaps, self.lowest[columns], self.highest[columns], self.whole[columns]
        )


class Blocks:
    """Of `count` series, each to `horizon` steps at least. Safe to share between threads."""

    def __init__(self, count: int, horizon: int) -> None:
        self._count, self._horizon = count, horizon
        self._kept: Section[_Block] = Section()
        self._making = [Lock() for _ in range(16)]

    def get(self, horizon: int, series: Ints, make: Make) -> Distribution:
        """What `make` would give. It is not held, so that an outlook is freed at once."""
        steps = max(horizon, self._horizon)
        width = max(1, BLOCK_CELLS // steps)
        numbers, columns = np.divmod(series, width)
        order = np.argsort(numbers, kind="stable")
        wanted, starts = np.unique(numbers[order], return_index=True)
        missing = sum((steps, number) not in self._kept for number in wanted.tolist())
        if not len(series) or (missing - 2) * BLOCK_CELLS > _MOST_WASTE * horizon * len(series):
            return unkept(horizon, series, make)  # a few series of each of many blocks
        members = np.split(order, starts[1:])

        def part(at: int) -> Distribution:
            block = self._block(steps, int(wanted[at]), width, make)
            return block.cut(horizon, columns[members[at]])

        found = Distribution.join([*in_parallel(part, range(len(wanted)))])
        return found if (np.diff(order) > 0).all() else found[np.argsort(order)]

    def _block(self, steps: int, number: int, width: int, make: Make) -> _Block:
        checkpoint()
        if (block := self._kept.get(key := (steps, number))) is not None:
            return block
        with self._making[number % len(self._making)]:  # a second asker waits for the first
            if (block := self._kept.get(key)) is None:
                series = np.arange(number * width, min((number + 1) * width, self._count))
                block = _Block.of(make(steps, series))
                self._kept.put(key, block, sum(part.nbytes for part in block))
        return block


def unkept(horizon: int, series: Ints, make: Make) -> Distribution:
    """Of just these series, and still a block at a time so that memory stays bounded."""
    parts = blocks(len(series) or 1, max(BLOCK_CELLS // horizon, _LEAST_SERIES))
    return Distribution.join([*in_parallel(lambda part: make(horizon, series[part]), parts)])
