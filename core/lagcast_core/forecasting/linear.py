"""What the linear models report of themselves: their solves, and their weights by lag."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple

from lagcast_core.arrays import Floats
from lagcast_core.regression import Design, Tucker, solve_slicewise


class LagWeights(NamedTuple):
    """One series' weights on all series' departures. Row k is lag k + 1, and lag 1 the origin."""

    term: str
    weights: Floats  # lags x S


def named_factors(weights: Tucker | None) -> dict[str, Floats]:
    names = "core", "input_factor", "output_factor", "slice_factor"
    return dict(zip(names, (weights.core, *weights.factors), strict=True)) if weights else {}


@dataclass(frozen=True)
class SolverRun:
    """The low-rank solves of one fit. All but the first three fields are of the last solve."""

    solves: int = 0
    iterations: int = 0
    seconds: float = 0.0
    method: str | None = None
    samples: int = 0
    inputs: int = 0
    sketch_size: int | None = None
    ranks: tuple[int, ...] = ()
    status: str = "converged"
    losses: tuple[float, ...] = ()


class Solver:
    """Runs `solve_slicewise`, and keeps count."""

    def __init__(self) -> None:
        self.run = SolverRun()

    def solve(
        self, X: Design, Y: Floats, rank: Any, start: Tucker | None, **options: Any
    ) -> Tucker:
        """From `start`, if W still has its shape."""
        start = start if start and start.shape == (X.inputs, *Y.shape[1:]) else None
        began = perf_counter()
        solution = solve_slicewise(X, Y, rank, start=start, **options)
        self.run = replace(
            self.run,
            solves=self.run.solves + 1,
            iterations=self.run.iterations + solution.iterations,
            seconds=self.run.seconds + perf_counter() - began,
            method=solution.method,
            samples=X.samples,
            inputs=X.inputs,
            sketch_size=solution.sketch_size,
            ranks=solution.weights.core.shape,
            status=solution.status,
            losses=tuple(map(float, solution.losses)),
        )
        return solution.weights
