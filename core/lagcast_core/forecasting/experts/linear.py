"""What the linear experts report of themselves: their solves, and their weights by source."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple

from lagcast_core.arrays import Floats, Ints
from lagcast_core.regression import Tucker, solve_slicewise


class LagWeights(NamedTuple):
    """One series' weights on departures. Span j averages lags `edges[j] + 1` to `edges[j + 1]`."""

    term: str
    sources: Ints
    edges: Ints
    weights: Floats  # sources x spans


def named_factors(weights: Tucker | None, prefix: str = "") -> dict[str, Floats]:
    names = "core", "input_factor", "output_factor", "slice_factor"
    arrays = (weights.core, *weights.factors) if weights else ()
    return {prefix + name: array for name, array in zip(names, arrays, strict=False)}


@dataclass
class SolverRun:
    """The TPG solves of one fit."""

    solves: int = 0
    iterations: int = 0
    seconds: float = 0.0
    status: str = "converged"  # this and the losses are those of the last solve
    losses: tuple[float, ...] = ()

    def after(self, earlier: "SolverRun") -> "SolverRun":
        return replace(
            self,
            solves=earlier.solves + self.solves,
            iterations=earlier.iterations + self.iterations,
            seconds=earlier.seconds + self.seconds,
        )

    def solve(self, X: Any, Y: Floats, rank: Any, start: Tucker | None, **options: Any) -> Tucker:
        """From `start`, if W still has its shape."""
        inputs = X.inputs if hasattr(X, "inputs") else X.shape[1]
        start = start if start and start.shape == (inputs, *Y.shape[1:]) else None
        began = perf_counter()
        solution = solve_slicewise(X, Y, rank, start=start, **options)
        self.seconds += perf_counter() - began
        self.solves, self.iterations = self.solves + 1, self.iterations + solution.iterations
        self.status, self.losses = solution.status, tuple(map(float, solution.losses))
        return solution.weights
