"""Planted faults: /anomalies beside a rolling z-score that raises as many false alarms.

python -m benchmarks.insights.anomalies DATA_FOLDER
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from benchmarks.datasets import read_history
from benchmarks.insights.faults import KINDS, plant_events, plant_faults
from lagcast_core.forecasting import fit
from lagcast_core.insights import anomalies

TEST_STEPS = {"beijing_air": 1500, "la_traffic": 500}
WINDOWS = (12, 24, 48, 96, 288)
THRESHOLDS = (anomalies.THRESHOLD, 8.0)
SEEDS = (11, 12, 13)
SENSOR, EVENT, SILENT = map(anomalies.KINDS.index, ("sensor", "event", "silent"))


def lagcast_scores(model, history, first):
    """Rows x series of scores, and of kinds. An incident is one alarm, at the row where it begins.

    Silences are real ones, and are left out.
    """
    rows, series = len(history.steps), np.arange(history.values.shape[1])
    found = anomalies.find_anomalies(model, history, series, first, rows - 1)
    found = found.take((found.kind != SILENT) & (found.row >= first))
    scores, kinds = np.zeros((rows, len(series))), np.full((rows, len(series)), -1)
    scores[found.row, found.series], kinds[found.row, found.series] = found.score, found.kind
    return scores, kinds


def rolling_scores(history, window):
    """Against the readings before. A floor keeps a flat window from giving infinite scores.

    So that a run of high scores is one alarm here too, only the highest within three steps counts.
    """
    frame = pd.DataFrame(history.values)
    past = frame.shift().rolling(window, min_periods=6)
    deviation = np.maximum(past.std().to_numpy(), 0.05 * frame.std().to_numpy())
    scores = np.nan_to_num((frame - past.mean()).abs().to_numpy() / deviation)
    return scores * (scores == maximum_filter1d(scores, 7, axis=0))


def split(scores, history, first, planted):
    """Each fault's highest score, and the scores of the readings that were left alone.

    The step after a fault counts as neither.
    """
    clean = ~np.isnan(history.values)
    clean[:first] = False
    for fault in planted:
        clean[fault.rows.start : fault.rows.stop + 1, fault.series] = False
    return np.array([scores[fault.rows, fault.series].max() for fault in planted]), scores[clean]


def first_kinds(kinds, planted):
    """The kind of the first alarm in each planted series that has one."""
    traces = (kinds[fault.rows, series] for fault in planted for series in fault.series)
    return [trace[trace >= 0][0] for trace in traces if (trace >= 0).any()]


def measure(history, model, first, seeds=SEEDS):
    results, planted_kinds, called = defaultdict(list), [], {SENSOR: [], EVENT: []}
    for seed in seeds:
        random = np.random.default_rng(seed)
        faulty, planted = plant_faults(history, first, random)
        scores, kinds = lagcast_scores(model, faulty, first)
        results["lagcast"].append(split(scores, faulty, first, planted))
        for window in WINDOWS:
            results[window].append(split(rolling_scores(faulty, window), faulty, first, planted))
        planted_kinds += [fault.kind for fault in planted]
        called[SENSOR] += first_kinds(kinds, planted)
        moved, events = plant_events(history, first, random)
        called[EVENT] += first_kinds(lagcast_scores(model, moved, first)[1], events)
    pooled = {
        name: [np.concatenate(part) for part in zip(*runs, strict=True)]
        for name, runs in results.items()
    }
    return pooled, np.array(planted_kinds), called


def report(name, pooled, kinds, called):
    def row(label, peaks, clean, threshold):
        caught, false = peaks >= threshold, np.count_nonzero(clean >= threshold)
        shares = [caught.sum() / (caught.sum() + false), caught.mean()]
        shares += [caught[kinds == kind].mean() for kind in KINDS]
        cells = [name, label, f"{1000 * false / len(clean):.2f}", *(f"{s:.0%}" for s in shares)]
        print("|", " | ".join(cells), "|")

    for threshold in THRESHOLDS:
        row(f"lagcast, threshold {threshold:g}", *pooled["lagcast"], threshold)
        false = np.count_nonzero(pooled["lagcast"][1] >= threshold)
        matched = {w: np.sort(pooled[w][1])[-max(false, 1)] for w in WINDOWS}
        best = max(WINDOWS, key=lambda w: np.mean(pooled[w][0] >= matched[w]))
        row(f"z-score over {best} steps", *pooled[best], matched[best])
    right = {kind: np.mean(np.array(calls) == kind) for kind, calls in called.items()}
    return (
        f"{name}: {len(kinds)} faults; of those caught, {right[SENSOR]:.0%} were called sensor. "
        f"Of {len(called[EVENT])} series caught in events, {right[EVENT]:.0%} were called event."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    heads = ["data", "detector", "false alarms per 1,000", "precision", "recall", *KINDS]
    print("|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
    remarks = []
    for name, steps in TEST_STEPS.items():
        history, horizon = read_history(folder, name)
        first = len(history.steps) - steps
        model = fit(history.until(first - 1), horizon)
        remarks.append(report(name, *measure(history, model, first)))
    print("", *remarks, sep="\n")


if __name__ == "__main__":
    main()
