"""A record of the TPG solves that one fit took."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

from lagcast_core.regression import Solution, solve_slicewise


@dataclass(frozen=True)
class SolverRun:
    warm: bool
    solves: int  # a cold fit also solves once for each validation fold
    iterations: int  # over all the solves
    seconds: float
    status: str  # this and the losses are those of the last solve, whose weights are served
    losses: tuple[float, ...]


class SolverLog:
    def __init__(self) -> None:
        self._solutions: list[Solution] = []
        self._seconds = 0.0

    def solve(self, *problem: Any, **options: Any) -> Solution:
        start = perf_counter()
        self._solutions.append(solve_slicewise(*problem, **options))
        self._seconds += perf_counter() - start
        return self._solutions[-1]

    def run(self, warm: bool) -> SolverRun:
        last = self._solutions[-1]
        iterations = sum(solution.iterations for solution in self._solutions)
        losses = tuple(map(float, last.losses))
        return SolverRun(warm, len(self._solutions), iterations, self._seconds, last.status, losses)
