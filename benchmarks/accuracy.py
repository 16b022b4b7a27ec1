"""Backtests under the accuracy protocol: scores beside the peers', coverage, and each term's gain.

usage: python -m benchmarks.accuracy DATA PROTOCOL [--part scores|terms|short] [--set NAME]
DATA holds the sets and index.json; PROTOCOL holds protocol.py and peers.csv.
"""

import argparse
import importlib
import sys
from collections import defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np
import pandas as pd
from lagcast_core.forecasting.linear.tensor_term import TensorTerm
from threadpoolctl import threadpool_limits

from benchmarks.datasets import read_dataset
from benchmarks.measure import table
from lagcast_core.backtest import replay

DECILES = np.arange(1, 10) / 10
TOTALLED_VARIABLES = 4  # at each origin, taken in turn


def replayed(folder, data, window=None):
    """At each origin: the replay, the scored series, and every series' outcomes."""
    dataset = read_dataset(folder, data.name, step=data.step, horizon=data.horizon, window=window)
    origins = data.times[[row for row, _, _ in data.cases]]
    origins = origins if data.step == "1" else origins.as_unit("ns").asi8
    run = replay(dataset.rows, dataset.settings.rules(), origins.tolist(), dataset.places)
    for at, (row, locations, variables) in zip(run, data.cases, strict=True):
        places = pd.Index(data.locations).get_indexer(at.history.locations)
        kinds = pd.Index(data.variables).get_indexer(at.history.variables)
        scored = pd.Index(places).get_indexer(locations) * len(kinds)
        scored += pd.Index(kinds).get_indexer(variables)
        outcomes = data.values[row + 1 : row + 1 + data.horizon][:, places][:, :, kinds]
        yield at, scored, outcomes.reshape(data.horizon, -1)


def held(distribution, share, outcomes):
    """Whether the central interval held each outcome that was observed."""
    low, high = np.moveaxis(distribution.quantiles([(1 - share) / 2, (1 + share) / 2]), -1, 0)
    return ((low <= outcomes) & (outcomes <= high))[np.isfinite(outcomes)]


def backtest(protocol, folder, data, window=None, totals=False):
    found = defaultdict(list)
    for turn, (at, scored, outcomes) in enumerate(replayed(folder, data, window)):
        forecast, terms = (
            at.outlook.distribution(at.horizon, scored),
            at.outlook.terms(at.horizon, scored),
        )
        found["mean"].append(forecast.mean)
        found["quantiles"].append(forecast.quantiles(DECILES))
        found["baseline"].append(terms["baseline"])
        found["linear"].append(forecast.mean - terms["correction"])
        found["98%"].append(held(forecast, 0.98, outcomes[:, scored]))
        if totals:
            count, complete = (
                len(at.history.variables),
                np.flatnonzero(np.isfinite(outcomes).all(0)),
            )
            kinds = {(turn * TOTALLED_VARIABLES + k) % count for k in range(TOTALLED_VARIABLES)}
            groups = [group for kind in kinds if len(group := complete[complete % count == kind])]
            sums = np.stack([outcomes[:, group].sum(1) for group in groups], 1)
            found["total"].append(held(at.outlook.total(at.horizon, groups), 0.8, sums))
    result = protocol.score(data, found["mean"], found["quantiles"])
    result |= {
        stage: protocol.score(data, found[stage])["rmse"] for stage in ("baseline", "linear")
    }
    return result | {name: np.concatenate(found[name] or [[0]]).mean() for name in ("98%", "total")}


def against_peers(ours, peers):
    row = {}
    for metric in ("rmse", "crps"):
        row[metric.upper()] = f"{ours[metric]:.3f}"
        row[f"{metric.upper()} / Chronos-2"] = ours[metric] / peers.loc["chronos2", metric]
        row[f"{metric.upper()} / best peer"] = ours[metric] / peers[metric].min()
    return row


def coverage(ours):
    return {"80%": f"{ours['cover80']:.1%}", "98%": f"{ours['98%']:.1%}"}


def term_gains(ours, without_tensor):
    stages = [ours["baseline"], without_tensor["linear"], ours["linear"], ours["rmse"]]
    gains = [f"{1 - after / before:.1%}" for before, after in pairwise(stages)]
    named = dict(zip(("local filter", "tensor term", "correction"), gains, strict=True))
    whole = f"{1 - ours['rmse'] / without_tensor['rmse']:.1%}"
    return {"baseline RMSE": f"{stages[0]:.3f}", **named, "tensor term, in the whole model": whole}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("protocol", type=Path)
    parser.add_argument("--part", action="append", choices=["scores", "terms", "short"])
    parser.add_argument("--set", action="append", dest="names")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.protocol))
    protocol = importlib.import_module("protocol")
    everyone = pd.read_csv(arguments.protocol / "peers.csv").set_index(["name", "peer"])
    parts, rows = arguments.part or ["scores", "terms", "short"], defaultdict(list)
    for name in arguments.names or protocol.names(arguments.data):
        data, peers = protocol.load(name, arguments.data), everyone.loc[name]
        run = partial(backtest, protocol, arguments.data, data)
        if {"scores", "terms"} & set(parts):
            ours = run(totals="scores" in parts)
        if "scores" in parts:
            totals = {"total's 80%": f"{ours['total']:.1%}"}
            rows["scores"].append(
                {"set": name, **against_peers(ours, peers), **coverage(ours), **totals}
            )
        if "terms" in parts:
            with patch.object(
                TensorTerm, "at", lambda _, __, origin, ___: np.zeros(len(origin), "f")
            ):
                rows["terms"].append({"set": name, **term_gains(ours, run())})
        if "short" in parts:
            steps = data.cases[0][0] // 10
            short = run(window=steps)
            ratios = {
                key: value for key, value in against_peers(short, peers).items() if "Chronos" in key
            }
            naive = {"RMSE / seasonal naive": short["rmse"] / peers.loc["seasonal_naive", "rmse"]}
            rows["short"].append(
                {"set": name, "steps": steps, **ratios, **naive, **coverage(short)}
            )
    for part in parts:
        means = {
            key: geometric_mean(row[key] for row in rows[part]) if "/" in key else ""
            for key in rows[part][0]
        }
        print(f"\n{part}\n\n{table([*rows[part], means | {'set': 'geometric mean'}])}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
