"""What every solver returns, and when it stops."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from lagcast_core.errors import InputError
from lagcast_core.regression.tucker import Tucker

Status = Literal["converged", "max_iterations"]
# Alternating least squares on the Gram matrix of a few inputs, or else projected gradient steps
# that are preconditioned by a sketch, by the Gram matrix or by the leading components.
SolverName = Literal["als", "tpg_sketched", "tpg_gram", "tpg_components"]
Iterates = Iterator[tuple[Tucker, float]]
T = TypeVar("T")


@dataclass(frozen=True)
class Solution:
    """`losses[i]` is the objective, penalties included, after i iterations."""

    weights: Tucker
    status: Status
    losses: list[float]
    method: SolverName | None = None  # of `solve_slicewise`
    sketch_size: int | None = None  # the rows of the sketch, if one was drawn

    @property
    def iterations(self) -> int:
        return len(self.losses) - 1


def converge(
    iterates: Iterator[tuple[T, float]],
    zero_loss: float,
    dtype: DTypeLike,
    tolerance: float,
    max_iterations: int,
) -> tuple[T, Status, list[float]]:
    """Stop when an iteration changes the loss by under `tolerance` of it and of the gain so far.

    The gain over W = 0 counts too, or a weak signal in strong noise would stop the fit at once.
    """
    check_non_negative(tolerance=tolerance, max_iterations=max_iterations)
    rounding = (100 * float(np.finfo(dtype).eps)) ** 2 * zero_loss
    losses: list[float] = []
    while True:
        point, loss = next(iterates)
        losses.append(loss)
        enough = tolerance * min(loss, abs(zero_loss - loss)) + rounding
        if len(losses) > 1 and abs(losses[-2] - loss) <= enough:
            return point, "converged", losses
        if len(losses) > max_iterations:
            return point, "max_iterations", losses


def check_non_negative(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value < float("inf"):
            raise InputError(f"{name} must be a finite number, zero or more, not {value}")
