"""Whether period totals and crossings are calibrated on real data.

    python -m benchmarks.answers DATA_FOLDER [NAME ...]

Each set is replayed from the backtest's default origins, with one period as the horizon.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.protocol import SETS
from benchmarks.datasets import read_dataset
from lagcast.answers.crossings import first_crossings
from lagcast.answers.queries import TotalQuery
from lagcast.answers.reach import Reach
from lagcast.answers.totals import Totals
from lagcast.stream.replay import replay
from lagcast.tables import aligned
from lagcast_core.backtest import Scorecard, spread_origins
from lagcast_core.window.steps import Step

PERIODS = {
    "la_traffic": "1h",
    "data_ingress": "6h",
    "turbine_scada": "6h",
    "aws_metrics": 72,
    "victoria_load": "1d",
    "beijing_air": "1d",
    "wind_farms": "1d",
    "us_weather": "1w",
    "italy_covid": "1w",
    "chicago_trains": "1mo",
    "wikipedia_pages": "1mo",
    "rossmann_stores": "1mo",
    "m5_items": "1mo",
    "french_rivers": "1mo",
    "us_employment": "1q",
    "aus_retail": "1y",
    "aus_livestock": "1y",
}
SCORED_SERIES = 16  # drawn anew at each origin; totals have all
RECENT_STEPS, THRESHOLDS = 256, {"below": (0.0, 0.1), "above": (0.9, 1.0)}  # quantiles of those
TIME_LEVELS = (0.1, 0.5, 0.9)
BINS = [0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1.001]


def replayed(folder, name):
    """At each origin: a view, and the next two periods' outcomes."""
    period, inputs = PERIODS[name], SETS.known_ahead[name].split()
    stream = read_dataset(folder, name, known_ahead=inputs)
    steps = 2 * Step.parse(period).in_steps(stream.window().grid.step) + 1
    settings = stream.settings.model_copy(update={"horizon": steps})
    scorecard = Scorecard(truth := stream.window_under(settings))
    for view in replay(stream.rows, settings, spread_origins(truth), stream.all_places()):
        yield view, scorecard.outcomes(view.history, view.grid, steps)[0]


def held(view, make_totals, series, query, future):
    """Whether each period's 80% interval held its outcome."""
    reach = Reach.of(view, query)
    totals = make_totals(reach, series, query)
    table, actual = totals.table(), totals.outcomes(future[: reach.horizon])
    low, high = (table[name].to_numpy() for name in ("q10", "q90"))
    return ((low <= actual) & (actual <= high))[np.isfinite(actual)]


def crossings(view, series, horizon, future):
    """Rows of the chance, whether it came, and whether it came before and by each time given."""
    reach = Reach.of(view, TotalQuery(horizon=horizon))
    future, recent = future[: reach.horizon, series], view.history.values[-RECENT_STEPS:, series]
    whole = np.isfinite(future).all(0) & np.isfinite(recent).any(0)
    series, future, recent = series[whole], future[:, whole], recent[:, whole]
    for side, levels in THRESHOLDS.items() if len(series) else ():
        for threshold in np.nanquantile(recent, levels, 0):
            never = np.full(len(series), np.inf)
            low, high = (threshold, never) if side == "below" else (-never, threshold)
            chance, steps = first_crossings(reach, series, low, high, TIME_LEVELS)
            beyond = (future < low) | (future > high)
            first = np.where(beyond.any(0), beyond.argmax(0), np.inf)
            steps = np.where(steps < reach.horizon, steps, np.nan)
            sides = [np.where(np.isnan(steps), np.nan, x) for x in (first < steps, first <= steps)]
            yield np.column_stack([chance, beyond.any(0), *np.vstack(sides)])


def score(period, origins):
    random, found = np.random.default_rng(0), defaultdict(list)
    query = TotalQuery(period=period, horizon=period)
    for view, future in origins:
        live = np.flatnonzero(view.live)
        series = np.sort(random.permutation(live)[:SCORED_SERIES])
        found["series"].append(held(view, Totals.of_series, series, query, future))
        # A total has an outcome only where none of its series has a gap.
        if len(complete := live[np.isfinite(future[:, live]).all(0)]):
            found["total"].append(held(view, Totals.of_groups, complete, query, future))
        found["crossings"] += crossings(view, series, query.horizon, future)
    return {name: np.concatenate(parts) for name, parts in found.items()}


def report(results):
    rows = [["set", "period", "series", "held", "totals", "held", "mean chance", "crossed"]]
    for name, found in results.items():
        rows.append([name, str(PERIODS[name])])
        for kind in "series", "total":
            rows[-1] += [f"{len(found[kind]):,}", f"{found[kind].mean():.0%}"]
        rows[-1] += [f"{share:.0%}" for share in found["crossings"][:, :2].mean(0)]
    means = (
        np.mean([found[kind].mean() for found in results.values()]) for kind in ("series", "total")
    )
    print(aligned(rows), "\nMean over sets: series {:.1%}, totals {:.1%}\n".format(*means))

    parts = [found["crossings"] for found in results.values()]
    cases = np.concatenate(parts)
    weight = np.concatenate(
        [np.full(len(part), 1 / len(part)) for part in parts]
    )  # sets count alike
    rows, bins = (
        [["chance from", "cases", "mean chance", "crossed"]],
        np.digitize(cases[:, 0], BINS),
    )
    for at in np.unique(bins):
        shares = np.average(cases[bins == at, :2], 0, weight[bins == at])
        rows.append(
            [f"{BINS[at - 1]:.0%}", f"{(bins == at).sum():,}", *map("{:.1%}".format, shares)]
        )
    print(aligned(rows))
    print(f"Brier score: {np.average((cases[:, 0] - cases[:, 1]) ** 2, weights=weight):.4f}")
    for at, level in enumerate(TIME_LEVELS):
        given = np.isfinite(cases[:, 2 + at])
        before, by = np.average(cases[given, 2 + at :: len(TIME_LEVELS)], 0, weight[given])
        print(f"Of time_q{100 * level:.0f}, {before:.0%} crossed before it and {by:.0%} by it.")


if __name__ == "__main__":
    threadpool_limits(1)
    folder, *names = sys.argv[1:]
    report({name: score(PERIODS[name], replayed(Path(folder), name)) for name in names or PERIODS})
