"""The whole forecaster's speed: warm refits beside cold fits, and cost against size."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from benchmarks.accuracy.protocol import DECILES, SETS, SPATIAL
from benchmarks.datasets import read_history
from benchmarks.measure import folder_and_parts, hold_to_one_thread, table, timed
from benchmarks.regression.data import simulated_field
from lagcast_core.forecasting import fit, predict
from lagcast_core.history import History

SIZES = [(2000, 1000), (2000, 10_000), (20_000, 1000)]  # steps, locations; of 5 variables


def later_loss(model, history, horizon):
    """The pinball loss from 40 origins after the fit, in units of each variable's spread."""
    values, variable = history.values, history.ids.variable
    spread = np.array([np.nanstd(values[:, variable == one]) for one in np.unique(variable)])
    rng, losses = np.random.default_rng(0), []
    for row in np.linspace(model.rows - 1, len(values) - horizon - 1, 40).astype(int):
        series = rng.permutation(np.flatnonzero(np.isfinite(values[row])))[:200]
        quantiles = (
            predict(model, history.until(row)).distribution(horizon, series).quantiles(DECILES)
        )
        miss = values[row + 1 : row + 1 + horizon, series, None] - quantiles
        losses.append(np.nanmean(miss * (DECILES - (miss < 0)) / spread[variable[series], None]))
    return np.mean(losses)


def refits(folder):
    """Fit on 89% of the steps; then on 1% more, cold and warm; then score both on the rest."""
    rows = []
    for name in SPATIAL:
        history, horizon = read_history(folder, name, horizon=SETS.horizon[name])
        last = int(0.9 * len(history.steps))
        before, now = fit(history.until(last - max(1, last // 100)), horizon), history.until(last)
        cold_seconds, cold = timed(partial(fit, now, horizon))
        warm_seconds, warm = timed(partial(fit, now, horizon, before), repeats=3)
        change = later_loss(warm, history, horizon) / later_loss(cold, history, horizon) - 1
        iterations = [model.method.corrections[0].solver.iterations for model in (cold, warm)]
        rows.append(
            {
                "set": name,
                "cold, s": cold_seconds,
                "warm, s": warm_seconds,
                "times faster": cold_seconds / warm_seconds,
                "TPG iterations": "{} and {}".format(*iterations),
                "warm loss against cold": f"{change:+.1%}",
            }
        )
    return rows


def fit_simulated(steps, locations):
    values = np.empty((steps, locations, 5))
    for start in range(0, locations, 500):  # in parts, so that making it is not the peak
        values[:, start : start + 500] = simulated_field(steps, 500, 5) + np.float32(start)
        values[:, start : start + 500] += np.random.default_rng(start).standard_normal(
            (steps, 500, 5)
        )
    values += np.sin(2 * np.pi * np.arange(steps) / 24)[:, None, None]
    hold_to_one_thread()
    seconds, _ = timed(lambda: fit(History.from_array(values), 24))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {
        "steps": f"{steps:,}",
        "locations": f"{locations:,}",
        "cold fit, s": seconds,
        "process peak, MiB": peak,
        "peak / window": peak * 2**20 / values.nbytes,
    }


def sizes(_):
    """Each in a process of its own, whose peak memory includes the window."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return list(pool.map(fit_simulated, *zip(*SIZES, strict=True)))


if __name__ == "__main__":
    parts = {"refits": refits, "sizes": sizes}
    folder, chosen = folder_and_parts(__doc__, parts)
    hold_to_one_thread()
    for part in chosen:
        print(f"\n{part}\n\n{table(parts[part](folder))}", flush=True)
