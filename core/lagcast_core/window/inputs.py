"""Line up the variables known ahead with a history's steps and locations."""

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.observations import positions
from lagcast_core.window.rules import EVERY
from lagcast_core.window.tensor import Tensor

MAX_AHEAD = 1024


def gather_inputs(
    known: Tensor, steps: Ints, locations: tuple[str, ...], horizon: int
) -> Floats | None:
    """(T + at least `horizon`) x (P or 1) x A. A location's own value overrides that of `*`."""
    if not known.variables or not len(known.steps):
        return None
    ahead = max(horizon, min(int(known.steps[-1]) - int(steps[-1]), MAX_AHEAD))
    rows = known.rows_of(np.append(steps, steps[-1] + 1 + np.arange(ahead)))
    cube = known.cube(slice(None))

    def at(places: Ints) -> Floats:
        values = cube[rows[:, None], places]
        values[rows < 0] = values[:, places < 0] = np.nan
        return values

    shared, own = at(positions((EVERY,), known.locations)), positions(locations, known.locations)
    if (own < 0).all():
        return shared
    inputs = at(own)
    np.copyto(inputs, shared, where=np.isnan(inputs))
    return inputs
