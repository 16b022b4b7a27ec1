"""Score methods on the sets, add the scores to scores.csv, and print what that file then says.

With no METHOD nothing is run. The methods are lagcast, prior_alone, no_effects,
no_lag_regression, no_blend, no_network, inputs_withheld, chronos2 and seasonal_naive.
"""

import argparse
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from benchmarks.accuracy.peers import PEERS
from benchmarks.accuracy.protocol import NAMES, SETS, SPATIAL, YOUNG, Task
from benchmarks.measure import hold_to_one_thread, timed


def measure(task, method):
    if method in PEERS:
        seconds, forecasts = timed(lambda: PEERS[method](task))
        count = sum(map(len, task.cases.values()))
        return task.score(forecasts) | {"cpu_s": seconds, "forecasts": count}
    from benchmarks.accuracy.ours import backtest  # a peer's environment need not have lagcast

    return backtest(task, method)


def report(scores):
    young = scores.name.str.endswith(YOUNG)
    parts = {
        "all": ~young,
        "young": young,
        "with inputs": scores.name.isin(SETS.index[SETS.known_ahead != ""]),
        "spatial": scores.name.isin(SPATIAL),
    }
    peer = scores[scores.method == "chronos2"].set_index("name")
    relative = scores.assign(
        **{key: scores[key] / scores.name.map(peer[key]) for key in ("crps", "rmse")}
    )
    for key in ("crps", "rmse"):
        means = {part: _means(relative[chosen], key) for part, chosen in parts.items()}
        print(f"\n{key} over Chronos-2's, geometric means\n{pd.DataFrame(means).round(3)}")
    print(f"\n{scores.groupby('method')[['cpu_s', 'forecasts', 'predict_s']].sum().round()}")
    prior = scores[scores.method == "prior_alone"].set_index("name")
    cheaper = (peer.cpu_s / peer.forecasts / (prior.predict_s / prior.forecasts)).dropna()
    print(f"\nChronos-2's CPU for a series over the prior's, by set\n{cheaper.describe().round()}")
    ours = relative[relative.method == "lagcast"].set_index("name").drop(columns="method")
    print(f"\nlagcast, with crps and rmse over Chronos-2's\n{ours.round(3)}")
    coverage = ours[ours.index.isin(SETS.index)][["cover80", "cover98", "total80"]]
    print(f"\n{coverage.agg(['min', 'median', 'max']).round(3)}")


def _means(scores, key):
    """Of the methods that were run on all of these sets."""
    by_method = scores.groupby("method")[key]
    return by_method.agg(geometric_mean)[by_method.size() == scores.name.nunique()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME.parquet tables")
    parser.add_argument("methods", nargs="*", metavar="METHOD")
    parser.add_argument("--set", action="append", dest="names", choices=NAMES, metavar="NAME")
    parser.add_argument("--scores", type=Path, default=Path(__file__).with_name("scores.csv"))
    arguments = parser.parse_intermixed_args()
    scores = pd.read_csv(arguments.scores)
    for name in (arguments.names or NAMES) if arguments.methods else ():
        task = Task.load(arguments.data, name)
        for method in arguments.methods:
            hold_to_one_thread()  # also the libraries that a peer has loaded by now
            row = {"name": name, "method": method} | measure(task, method)
            scores = pd.concat([scores, pd.DataFrame([row])], ignore_index=True)
            scores = scores.drop_duplicates(["name", "method"], keep="last")
            scores.sort_values(["method", "name"]).round(4).to_csv(arguments.scores, index=False)
    with pd.option_context("display.max_rows", None, "display.max_columns", None):
        pd.set_option("display.width", 120)
        report(scores)


if __name__ == "__main__":
    main()
