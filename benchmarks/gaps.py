"""How well and how quickly hidden readings are estimated, and whether peaks' intervals hold.

    python -m benchmarks.gaps DATA_FOLDER [points] [outages] [sites] [peaks] [scale]

Readings are hidden from a set's last 1,500 steps. An error is divided by its series' standard
deviation, or for a site its variable's. Times are CPU seconds on one thread.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import tensorly
from scipy.spatial.distance import cdist
from tensorly.decomposition import tucker
from threadpoolctl import threadpool_limits

import lagcast
from benchmarks.accuracy.protocol import SETS, Task
from benchmarks.datasets import read_dataset
from benchmarks.measure import folder_and_parts, table, timed
from lagcast.answers.forecasts import totals_for
from lagcast.answers.queries import TotalQuery
from lagcast.answers.reach import Reach
from lagcast.stream.replay import replay
from lagcast_core.backtest import Scorecard, spread_origins

STEPS = 1500
WITH_GAPS = (
    "beijing_air us_weather la_traffic us_climate flu_counts french_rivers wind_farms "
    "chicago_trains italy_covid"
).split()
WITH_SITES = "us_weather", "us_climate", "pacific_sst"
DAYS = {"victoria_load": ("1d", 48), "swiss_households": (96, 96)}  # as a period, and in steps
TUCKER_RANKS = 5, 20  # of locations and of variables; time has twice as many


def hide(kind, shape):
    """A fifth of the cells; a tenth, in 24 to 72 steps of a location; or every tenth location."""
    random = np.random.default_rng(0)
    hidden = random.random(shape) < (0.2 if kind == "points" else 0)
    if kind == "sites":
        hidden[:, 5::10] = True
        return hidden
    while kind == "outages" and hidden.mean() < 0.1:
        start, length = random.integers(shape[0] - 24), random.integers(24, 73)
        hidden[start : start + length, random.integers(shape[1])] = True
    hidden[[0, -1]] = False
    return hidden


def interpolated(values):
    """Steps x series, with straight lines over the gaps."""
    return pd.DataFrame(values).interpolate(limit_direction="both").fillna(0).to_numpy()


def profile(values, season):
    frame = pd.DataFrame(values)
    means = frame.groupby(frame.index % season).transform("mean")
    return means.fillna(frame.mean()).fillna(0).to_numpy()


def seasonal(values, season):
    usual = profile(values, season)
    return usual + interpolated(values - usual)


def gaussian(values, season):
    """The mean given the step's other series, by EM, plus its residuals as an AR(1) process."""
    usual = profile(values, season)
    unit = np.nan_to_num(np.nanstd(values - usual, 0)) + 1e-9
    (steps, count), missing = values.shape, np.isnan(values)
    scores = np.nan_to_num((values - usual) / unit)
    ridge = (0.02 + count / steps / 2) * np.eye(count)
    for _ in range(4):
        precision = np.linalg.inv(scores.T @ scores / steps + ridge)
        for row, gaps in zip(scores, missing, strict=True):
            block = precision[gaps]
            row[gaps] = np.linalg.solve(block[:, gaps], -block[:, ~gaps] @ row[~gaps])
    residuals = np.where(missing, np.nan, scores @ precision / np.diag(precision))
    memory = pd.DataFrame(residuals[1:] * residuals[:-1]).mean() / np.nanvar(residuals, 0)
    step = np.arange(steps)[:, None]
    read = pd.DataFrame(np.where(missing, np.nan, step))
    distance = np.fmin(step - read.ffill(), read.bfill() - step).fillna(steps).to_numpy()
    decay = memory.fillna(0).clip(0, 0.99).to_numpy() ** (distance - 0.5).clip(0)
    return usual + unit * (scores + decay * interpolated(residuals))


def masked_tucker(values, rank):
    """Of the standardised steps x locations x variables, with tensorly's default stopping rule."""
    mean, unit = np.nan_to_num(np.nanmean(values, 0)), np.nan_to_num(np.nanstd(values, 0)) + 1e-9
    ranks = np.minimum(rank, values.shape[1:]).tolist()
    ranks.insert(0, min(2 * rank, ranks[0] * ranks[1]))
    scores, seen = np.nan_to_num((values - mean) / unit), np.isfinite(values).astype(float)
    return mean + unit * tensorly.tucker_to_tensor(tucker(scores, ranks, mask=seen, random_state=0))


def inverse_distance(values, distances):
    """From the four nearest stations."""
    weights = np.isfinite(values).any((0, 2)) / (distances + 1e-9) ** 2
    weights[weights < np.sort(weights)[:, [-4]]] = 0
    return weights @ np.nan_to_num(values) / (weights @ np.isfinite(values) + 1e-12)


def kriging(values, distances):
    """Ordinary kriging, with the exponential covariance of least leave-one-out error."""
    found = np.empty_like(values)
    for variable in range(values.shape[2]):
        known = np.isfinite(values[..., variable]).mean(0) > 0.5
        readings, least = interpolated(values[:, known, variable]), np.inf
        for reach in 0.1, 0.3, 1, 3:
            # A large constant leaves the mean free.
            covariance = 1000 + np.exp(-distances[known] / (reach * np.median(distances)))
            for nugget in 0.001, 0.01, 0.05, 0.3:
                inverse = np.linalg.inv(covariance[:, known] + nugget * np.eye(known.sum()))
                weighted = readings @ inverse
                if (error := np.abs(weighted / np.diag(inverse)).mean()) < least:
                    least, found[..., variable] = error, weighted @ covariance
    return found


def ours(task, values):
    """The seconds that the answer took, and its value, q10 and q90, each shaped as `values`."""
    times, model = task.times[-len(values) :], lagcast.Forecaster(step=task.step)
    if task.locations_file.exists():
        model.set_locations(task.locations_file)
    rows = pd.MultiIndex.from_product([times, task.locations], names=["time", "location"])
    frame = pd.DataFrame(values.reshape(len(rows), -1), rows, task.variables)
    model.observe(frame.dropna(how="all").reset_index())
    model.status()  # so that building the window is not timed
    seconds, answer = timed(lambda: model.history([*task.locations], steps=len(times), fill=True))
    cells = (
        times.get_indexer(answer.time.dt.tz_localize(None)),
        task.locations.get_indexer(answer.location.astype(str)),
        task.variables.get_indexer(answer.variable) if len(task.variables) > 1 else 0,
    )
    found = np.full((*values.shape, 3), np.nan)
    found[cells] = answer[["value", "q10", "q90"]]
    return seconds, *np.moveaxis(found, -1, 0)


def score(task, kind):
    truth = task.values[-STEPS:].reshape(-1, len(task.locations), len(task.variables))
    hidden, unit = hide(kind, truth.shape), np.nanstd(truth, (0, 1) if kind == "sites" else 0)
    values, scored = np.where(hidden, np.nan, truth), hidden & np.isfinite(truth) & (unit > 0)

    def error(estimates):
        return float((np.abs(estimates.reshape(truth.shape) - truth) / unit)[scored].mean())

    if kind == "sites":
        places = pd.read_csv(task.locations_file, index_col="location", dtype={"location": str})
        north, east = places.loc[task.locations, ["latitude", "longitude"]].to_numpy().T
        points = np.column_stack([north, east * np.cos(np.radians(north.mean()))])
        distances, times = cdist(points, points), {}
        peers = {
            peer.__name__: error(peer(values, distances)) for peer in (inverse_distance, kriging)
        }
    else:
        flat = values.reshape(len(values), -1)
        season = task.season if len(flat) > 4 * task.season else 1
        peers = {"interpolated": error(interpolated(flat))}
        peers |= {peer.__name__: error(peer(flat, season)) for peer in (seasonal, gaussian)}
        fits = (timed(partial(masked_tucker, values, rank)) for rank in TUCKER_RANKS)
        peers["Tucker"], seconds = min((error(fit), seconds) for seconds, fit in fits)
        times = {"Tucker s": seconds}
    times["lagcast s"], value, low, high = ours(task, values)
    return {
        "set": task.name,
        **peers,
        "lagcast": error(value),
        "of the best": error(value) / min(peers.values()),
        "held": float(((low <= truth) & (truth <= high))[scored].mean()),
        **times,
    }


def estimates(folder, kind):
    names = WITH_SITES if kind == "sites" else WITH_GAPS
    found = pd.DataFrame(score(Task.load(folder, name), kind) for name in names).set_index("set")
    summary = np.exp(np.log(found).mean(skipna=False)).to_dict() | {"held": found.held.median()}
    return [
        *found.reset_index().to_dict("records"),
        {"set": "geometric mean; median held"} | summary,
    ]


def peaks(folder):
    """Tomorrow's highest value and its time, from the backtest's default origins."""
    found = []
    for name, (period, steps) in DAYS.items():
        inputs = SETS.known_ahead[name].split()
        stream = read_dataset(folder, name, known_ahead=inputs, horizon=2 * steps)
        scorecard = Scorecard(truth := stream.window())
        query = TotalQuery(period=str(period), horizon=str(steps + 1), aggregate="max")
        for view in replay(
            stream.rows, stream.settings, spread_origins(truth), stream.all_places()
        ):
            reach, live = Reach.of(view, query), np.flatnonzero(view.live)
            outcomes = scorecard.outcomes(view.history, view.grid, reach.horizon)[0][-steps:, live]
            times = view.grid.times(reach.edges[-1] - steps + np.arange(steps))
            kinds = {"each series": (totals_for(query).of_series, outcomes)}
            if len(live) > 1:
                kinds["their total"] = totals_for(query).of_groups, outcomes.sum(1, keepdims=True)
            for kind, (make, actual) in kinds.items():
                rows = make(reach, live, query).table().to_pandas()
                rows = rows[rows.time == rows.time.max()]
                when = rows[["time_q10", "time_q90"]].apply(_as_stored).to_numpy().T
                size, time = actual.max(0), times[actual.argmax(0)]
                checks = {
                    "size held": (rows.q10 <= size) & (size <= rows.q90),
                    "below": size < rows.q10,
                    "above": size > rows.q90,
                    "time held": (when[0] <= time) & (time <= when[1]),
                }
                found.append(pd.DataFrame(checks).assign(set=name, of=kind)[np.isfinite(size)])
    groups = pd.concat(found).groupby(["set", "of"], sort=False)
    return groups.mean().assign(days=groups.size()).reset_index().to_dict("records")


def _as_stored(times):
    """Nanoseconds, or step numbers."""
    return times if times.dtype.kind == "i" else times.dt.as_unit("ns").astype("int64")


def scale(_):
    """One series' fill in ever larger streams of 200 steps, of which a twentieth is missing."""
    rows, random = [], np.random.default_rng(0)
    for count in 1000, 10_000, 100_000:
        values = random.normal(10, 1, (200, count)) + random.normal(0, 1, (200, 1))
        step, series = np.nonzero(random.random(values.shape) > 0.05)
        ids = pd.Categorical.from_codes(series, [f"m{at}" for at in range(count)])
        model = lagcast.Forecaster()
        model.observe(pd.DataFrame({"time": step, "location": ids, "value": values[step, series]}))
        model.history("m0")
        seconds = (timed(partial(model.history, "m500", fill=True))[0] for _ in range(2))
        rows.append({"series": count, **dict(zip(["first s", "again s"], seconds, strict=True))})
    return rows


PARTS = {kind: partial(estimates, kind=kind) for kind in ("points", "outages", "sites")}
PARTS |= {"peaks": peaks, "scale": scale}

if __name__ == "__main__":
    threadpool_limits(1)
    warnings.simplefilter("ignore", RuntimeWarning)  # of the peers, on series without a reading
    folder, parts = folder_and_parts(__doc__, PARTS)
    for part in parts:
        print(f"\n{part}\n\n{table(PARTS[part](folder))}", flush=True)
