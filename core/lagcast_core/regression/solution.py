"""What every solver returns, and when it stops."""

from dataclasses import dataclass
from typing import Literal

from lagcast_core.regression.tucker import Tucker

Status = Literal["converged", "max_iterations"]


@dataclass(frozen=True)
class Solution:
    """`losses[i]` is the objective, penalties included, after i iterations."""

    weights: Tucker
    status: Status
    losses: list[float]

    @property
    def iterations(self) -> int:
        return len(self.losses) - 1


def has_converged(losses: list[float], zero_loss: float, tolerance: float) -> bool:
    """Whether the last iteration gained under `tolerance` of the loss and of the gain so far.

    The gain over W = 0 counts too, or a weak signal in strong noise would stop the fit at once.
    """
    return losses[-2] - losses[-1] <= tolerance * max(min(losses[-1], zero_loss - losses[-1]), 0)
