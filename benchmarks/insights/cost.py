"""What each insight costs on a simulated wind, beside a warm refit in the same run.

python -m benchmarks.insights.cost [--side 100]
"""

import argparse
import time
import tracemalloc

import numpy as np

from lagcast_core.forecasting import PlacedModel, fit
from lagcast_core.insights.accuracy import scored_by_source
from lagcast_core.insights.anomalies import find_anomalies, recent_rows
from lagcast_core.insights.flow import find_flow
from lagcast_core.insights.influences import find_influences
from tests.insights.simulated import wind

STEPS, HORIZON = 500, 24


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=100, help="of the square of locations")
    side = parser.parse_args().side
    history = wind(0.7, 0.3, side, STEPS)
    model = fit(history.until(STEPS - 6), HORIZON)
    every, one = np.arange(side**2), np.array([side**2 // 2 + side // 2])
    span = STEPS - recent_rows(history), STEPS - 1
    jobs = {
        "warm refit": lambda: fit(history, HORIZON, model),
        "accuracy": lambda: scored_by_source(PlacedModel(model, history)),
        "influences on one series": lambda: find_influences(
            PlacedModel(model, history), one, 1, 20
        ),
        "anomalies of one series": lambda: find_anomalies(model, history, one, *span),
        "anomalies of all": lambda: find_anomalies(model, history, every, *span),
        "flow": lambda: find_flow(PlacedModel(model, history), every),
    }
    print(f"| {side**2:,} locations | CPU seconds | peak MB |\n|---|---|---|")
    for name, job in jobs.items():
        start = time.process_time()
        job()
        seconds = time.process_time() - start
        tracemalloc.start()
        job()
        print(f"| {name} | {seconds:.2f} | {tracemalloc.get_traced_memory()[1] / 1e6:.0f} |")
        tracemalloc.stop()


if __name__ == "__main__":
    main()
