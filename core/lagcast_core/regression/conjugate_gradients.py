"""Preconditioned conjugate gradients for the solvers' inner, deliberately inexact, solves."""

from collections.abc import Callable

import numpy as np

from lagcast_core.arrays import Floats

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    apply: Operator, target: Floats, precondition: Operator, steps: int, tolerance: float = 0.0
) -> Floats:
    """Approach apply(x) = target from x = 0, for arrays of any shape.

    Unlike scipy's, it stops safely on a singular system, which an unused rank makes.
    """
    solution, direction = np.zeros_like(target), precondition(target)
    size = first_size = np.vdot(target, direction)
    for remaining in reversed(range(steps)):
        curved = apply(direction)
        curvature = np.vdot(direction, curved)
        if curvature <= 0 or size <= tolerance**2 * first_size:
            break
        solution += size / curvature * direction
        if remaining:
            target = target - size / curvature * curved
            preconditioned = precondition(target)
            before, size = size, np.vdot(target, preconditioned)
            direction = preconditioned + size / before * direction
    return solution
