"""AdamW, for a few hundred small steps. Importing a library's optimiser would take longer."""

from collections.abc import Callable

import numpy as np

from lagcast_core.arrays import Floats
from lagcast_core.cancellation import checkpoint

_WARM_UP = 0.05  # of the steps


def descend(
    weights: Floats, gradient: Callable[[int], Floats], steps: int, rate: float, decay: float = 0.0
) -> None:
    """Moves the weights in place, ever more slowly. `gradient` is told the step's number."""
    momentum, energy = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(1, steps + 1):
        checkpoint()
        found = gradient(step)
        momentum += 0.2 * (found - momentum)
        energy += 0.03 * (found * found - energy)
        pace = rate * min(step / (_WARM_UP * steps), 1 - (step - 1) / steps)
        unbiased = (1 - 0.97**step) ** 0.5 / (1 - 0.8**step)
        weights *= np.exp(-pace * decay).item()
        weights -= pace * unbiased * momentum / (np.sqrt(energy) + 1e-6)
