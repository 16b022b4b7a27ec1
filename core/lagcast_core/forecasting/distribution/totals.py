"""Adds up sample paths by group, a block of series at a time so that memory stays bounded."""

from collections.abc import Callable, Sequence

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.distribution.quantiles import LEVELS
from lagcast_core.forecasting.moments import blocks


def sum_groups(
    draw: Callable[[Ints], tuple[Floats, Floats]], groups: Sequence[Ints], steps: int, size: int
) -> tuple[Floats, Floats]:
    """The mean (steps x G) and the quantiles at LEVELS of each group's sum.

    `draw` gives the means (steps x S) and paths (draws x steps x S) of up to `size` series.
    """
    series = np.concatenate([np.zeros(0, np.int64), *groups])
    owner = np.repeat(np.arange(len(groups)), [len(group) for group in groups] or 0)
    mean, knots = np.zeros((steps, len(groups))), np.zeros((len(LEVELS), steps, len(groups)))
    carried: Floats | float = 0.0  # the paths so far of a group that the last block ended within
    for block in blocks(len(series), size):
        start, stop = block.start, block.stop
        present, first = np.unique(owner[start:stop], return_index=True)
        means, paths = (np.add.reduceat(part, first, -1) for part in draw(series[start:stop]))
        mean[:, present] += means
        paths[:, :, 0] += carried
        carried = 0.0
        if stop < len(series) and owner[stop] == present[-1]:
            carried, paths, present = paths[:, :, -1], paths[:, :, :-1], present[:-1]
        if len(present):
            knots[:, :, present] = np.quantile(paths, LEVELS, 0)
    return mean, knots
