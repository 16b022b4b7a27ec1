"""What the benchmarks share: their command line, timing, peak memory and tables."""

import argparse
import os
import tracemalloc
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from time import process_time
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")


def folder_and_parts(description: str, parts: Collection[str]) -> tuple[Path, list[str]]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of NAME.parquet tables")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part: {min(unknown)}")
    return arguments.data, arguments.parts or list(parts)


def hold_to_one_thread() -> None:
    """For the rest of the process and its children. Call it before any work."""
    os.environ["LAGCAST_THREADS"] = "1"
    threadpool_limits(1)


def timed(
    work: Callable[[], T], repeats: int = 1, clock: Callable[[], float] = process_time
) -> tuple[float, T]:
    """The shortest time, and the result. CPU time suits work that is held to one thread."""
    seconds = []
    for _ in range(repeats):
        began = clock()
        result = work()
        seconds.append(clock() - began)
    return min(seconds), result


def clocked(begin: Callable[[], Iterator[T]], cap: float) -> Iterator[tuple[float, T]]:
    """Each iterate with the solver's time so far, up to `cap`. The caller's time is not counted."""
    total, iterates = timed(begin)
    while total < cap:
        seconds, iterate = timed(lambda: next(iterates))
        total += seconds
        yield total, iterate


def peak_megabytes(work: Callable[[], object]) -> float:
    """Of what `work` allocates through Python and numpy: its input is not counted."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def table(rows: list[dict[str, Any]]) -> str:
    def cell(value: object) -> str:
        return f"{float(f'{value:.3g}'):,g}" if isinstance(value, float) else str(value)

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
