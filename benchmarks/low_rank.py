"""What the rank constraint, the sketch and the warm start are each worth to the forecaster."""

from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.linalg import solve

from benchmarks.accuracy.protocol import SETS, SPATIAL
from benchmarks.datasets import read_history
from benchmarks.forecaster import later_loss
from benchmarks.measure import folder_and_parts, hold_to_one_thread, table, timed
from benchmarks.regression.data import driven_field
from lagcast_core.forecasting import fit, linear
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.corrections.lags import low_rank
from lagcast_core.history import History
from lagcast_core.regression import Tucker, predict_slicewise, slicewise, solve_slicewise

RIDGES = hp.FIRST_RIDGE * float(hp.RIDGE_STEP) ** np.arange(-3, 2)  # for each row


def ridge_factors(inputs, targets, ridge):
    """Two matrices whose product is the full-rank weights, by the smaller Gram matrix."""
    rows, count = inputs.shape
    gram = inputs.T @ inputs if count <= rows else inputs @ inputs.T
    gram[np.diag_indices_from(gram)] += ridge
    if count <= rows:
        return np.eye(count, dtype=gram.dtype), solve(gram, inputs.T @ targets, assume_a="pos")
    return inputs.T, solve(gram, targets, assume_a="pos")


def _full_rank_solve(solver, inputs, targets, choice, start):
    left, right = ridge_factors(inputs, targets, choice.ridge * len(inputs))
    (reads, mixing), (drives, core) = np.linalg.qr(left), np.linalg.qr(right.T)
    return Tucker((mixing @ core.T)[..., None], [reads, drives, np.ones((1, 1), core.dtype)])


@contextmanager
def full_rank():
    with patch.multiple(low_rank, _solve=_full_rank_solve, _lowest_good_rank=len):
        yield


@contextmanager
def no_sketch():
    with patch.object(slicewise, "build_preconditioner", lambda *_: (lambda x: x, None)):
        yield


@contextmanager
def no_warm_start():
    def cold(*problem, start, **options):
        return solve_slicewise(*problem, **options)

    with patch.object(linear, "solve_slicewise", cold):
        yield


def _fitted(history, horizon, variant):
    """A cold fit on 79% of the steps and a refit on 80%, and the CPU time of their solves."""
    last, seconds = int(0.8 * len(history.steps)), []
    with ExitStack() as patches:
        patches.enter_context(variant())
        solving = low_rank._solve

        def clocked(*problem):
            taken, weights = timed(partial(solving, *problem))
            seconds.append(taken)
            return weights

        patches.enter_context(patch.object(low_rank, "_solve", clocked))
        model = fit(history.until(last - max(1, last // 100)), horizon)
        return fit(history.until(last), horizon, model), sum(seconds)


def worth(folder):
    """Without each: the later pinball loss, and the solves' time, as multiples of the default's."""
    streams = {name: read_history(folder, name, horizon=SETS.horizon[name]) for name in SPATIAL}
    streams["simulated"] = History.from_array(driven_field(2500, 900)[..., None].astype(float)), 1
    rows = []
    for name, (history, horizon) in streams.items():
        model, seconds = _fitted(history, horizon, nullcontext)
        loss, solver = later_loss(model, history, horizon), model.method.corrections[0].solver
        row = {"set": name, "solver": solver.method, "rank": solver.ranks[0], "solves, s": seconds}
        for variant in full_rank, no_sketch, no_warm_start:
            model, taken = _fitted(history, horizon, variant)
            change = later_loss(model, history, horizon) / loss - 1
            row[variant.__name__] = f"{change:+.1%}, {taken / seconds:.1f}x"
        rows.append(row)
    return rows


def _race(steps, series):
    field = driven_field(steps + 1000, series)
    inputs, targets = field[:steps], field[1 : steps + 1]

    def later_error(predict):
        return float(np.square(field[steps + 1 :] - predict(field[steps:-1])).mean())

    def tpg(ridge, **options):
        return solve_slicewise(
            inputs, targets[..., None], (3, 3, 1), ridge=ridge * steps, **options
        )

    def error_of(solution):
        return later_error(lambda later: predict_slicewise(later, solution.weights)[..., 0])

    ridge = min(RIDGES, key=lambda ridge: error_of(tpg(ridge)))
    best = tpg(ridge, tolerance=1e-7).losses[-1]
    target = best + 0.01 * (np.square(targets).sum(dtype=float) - best)
    row = {"steps x series": f"{steps:,} x {series:,}"}
    for name, variant in ("sketched", nullcontext), ("no sketch", no_sketch):
        with variant():
            losses = np.array(tpg(ridge, tolerance=1e-7, max_iterations=300).losses)
            needed = int(np.flatnonzero(losses <= target)[0])
            seconds, solution = timed(partial(tpg, ridge, tolerance=0, max_iterations=needed), 2)
        row[name] = f"{seconds:.2f} s, {solution.iterations} steps, {error_of(solution):.3f}"
    seconds, (left, right) = timed(partial(ridge_factors, inputs, targets, ridge * steps))
    row["full-rank ridge"] = f"{seconds:.2f} s, {later_error(lambda x: x @ left @ right):.3f}"
    return row


def solves(_):
    """The time to 99% of the best gain, the gradient steps, and the squared error on later rows."""
    return [_race(20_000, 1000), _race(4000, 10_000)]


if __name__ == "__main__":
    parts = {"worth": worth, "solves": solves}
    folder, chosen = folder_and_parts(__doc__, parts)
    hold_to_one_thread()
    for part in chosen:
        print(f"\n{part}\n\n{table(parts[part](folder))}", flush=True)
