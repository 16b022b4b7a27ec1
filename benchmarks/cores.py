"""A large fit, forecast, total and backtest on one thread and on two. It needs two idle cores."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from time import perf_counter

import numpy as np
import pandas as pd

import lagcast
from benchmarks.measure import table, timed
from benchmarks.regression.data import simulated_field

STEPS, SERIES, HORIZON, ORIGINS = 1000, 5000, 24, 4


def measure(threads):
    """By work: the seconds, and the numbers that it gave."""
    os.environ["LAGCAST_THREADS"] = str(threads)
    step = np.arange(STEPS + 2)
    values = simulated_field(len(step), SERIES, 1)[..., 0] + np.sin(step * np.pi / 12)[:, None]
    names = pd.Categorical(np.tile([f"site-{number}" for number in range(SERIES)], len(step)))
    rows = pd.DataFrame({"time": step.repeat(SERIES), "location": names, "value": values.ravel()})
    model, clocked = lagcast.Forecaster(horizon=HORIZON), partial(timed, clock=perf_counter)
    model.observe(rows[rows.time < STEPS])
    seconds, summary = clocked(model.refit)
    found = {"a cold fit, with its past forecasts": (seconds, summary["solver"]["losses"])}
    for time, question in enumerate([model.forecast, model.total], STEPS):
        model.observe(rows[rows.time == time])
        seconds, answer = clocked(question)
        found[f"`{question.__name__}` after a new step"] = seconds, answer[["mean", "q10", "q90"]]
    origins = STEPS - HORIZON * np.arange(1, ORIGINS + 1)
    seconds, result = clocked(lambda: lagcast.backtest(rows, HORIZON, origins=origins.tolist()))
    return found | {f"a backtest from {ORIGINS} origins": (seconds, result.forecasts["mean"])}


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        one, two = pool.map(measure, (1, 2))
    lines = [
        {"wall seconds": name, "one thread": one[name][0], "two": two[name][0]}
        | {"times faster": one[name][0] / two[name][0]}
        | {"the same numbers": np.array_equal(one[name][1], two[name][1])}
        for name in one
    ]
    print(table(lines))
