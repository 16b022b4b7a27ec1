"""Print the solver's speed tables: python -m benchmarks.regression.speed DATA [PART ...]."""

from benchmarks.measure import folder_and_parts, table
from benchmarks.regression.race import real_windows
from benchmarks.regression.scalar import scalar_response
from benchmarks.regression.scale import cores, large_window, one_iteration, scaling

PARTS = {
    "real": real_windows,
    "large": lambda _: large_window(),
    "cores": lambda _: cores(),
    "scalar": lambda _: scalar_response(),
    "iteration": one_iteration,
    "scaling": lambda _: scaling(),
}

if __name__ == "__main__":
    folder, parts = folder_and_parts(__doc__, PARTS)
    for part in parts:
        print(f"{part}\n\n{table(PARTS[part](folder))}\n", flush=True)
