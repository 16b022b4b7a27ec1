"""The paper's multi-task experiment: restaurant ratings, by the number of training ratings."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.regression.baselines import Moments, admm
from benchmarks.regression.data import rms
from benchmarks.regression.tuning import grid, settled, tuned
from lagcast_core.arrays import Floats
from lagcast_core.regression import MultiTaskRegressor

SPLITS = 3


def error_by_training_size(folder: Path) -> list[dict[str, Any]]:
    """Means over random splits. A fifth of the training ratings chooses the settings."""
    table = pd.read_parquet(folder / "restaurant.parquet")
    features = table.filter(regex="^x")
    # Latitude and longitude dwarf the indicators, and a first-order method would barely move.
    wide = features.columns[features.abs().max() > 1]
    table[wide] = (features[wide] - features[wide].mean()) / features[wide].std()
    table[["consumer", "aspect"]] -= 1
    rows = table[["consumer", "aspect", *features.columns, "rating"]].to_numpy(float)
    shape = (int(table.consumer.max()) + 1, int(table.aspect.max()) + 1, features.shape[1])

    def moments(part: Floats, ridge: float) -> Moments:
        tasks, x = (part[:, 0] * shape[1] + part[:, 1]).astype(int), part[:, 2:-1]
        gram = np.tile(ridge * np.eye(shape[2]), (shape[0] * shape[1], 1, 1))
        cross = np.zeros((len(gram), shape[2], 1))
        for task in np.unique(tasks):
            own = tasks == task
            gram[task] += x[own].T @ x[own]
            cross[task] = x[own].T @ part[own, -1:]
        return Moments(gram, cross, 0.0)

    def separate(part: Floats, ridge: float) -> Floats:
        own = moments(part, ridge)
        return np.linalg.solve(own.gram, own.cross).reshape(shape)

    def convex(part: Floats, weight: float) -> Floats:
        return settled(admm(moments(part, 0), weight, weight / 2, shape)).reshape(shape)

    def tpg(part: Floats, **options: Any) -> Floats:
        model = MultiTaskRegressor(tasks=shape[:2], tol=1e-3, **options)
        return np.moveaxis(model.fit(part[:, :-1], part[:, -1]).coef_, 0, 2)

    def of_rank(rank: int, **options: Any) -> Any:
        return lambda part, ridge: tpg(part, rank=rank, ridge=ridge, **options)

    ridges = grid(ridge=(0.3, 1, 3, 10))
    methods = {
        "ridge per task": (separate, ridges),
        "ADMM": (convex, grid(weight=(0.3, 1, 3, 10))),
        "literal TPG, rank 1": (of_rank(1, method="literal", max_iter=300), ridges[:2]),
        **{f"default, rank {rank}": (of_rank(rank), ridges) for rank in (1, 2, 3)},
    }
    results = []
    for size in (400, 800, 1600, 2800):
        shuffles = [np.random.default_rng(seed).permutation(rows) for seed in range(SPLITS)]
        held = size * 4 // 5
        splits = [(s[:held], s[held:size], s[:size], s[size:]) for s in shuffles]
        for name, method in methods.items():
            runs = pd.DataFrame(tuned(*method, _error, parts) for parts in splits)
            means = runs[["RMSE", "seconds"]].mean().to_dict()
            results.append({"method": name, "ratings": size, **means})
    return results


def _error(weights: Floats, part: Floats) -> float:
    consumers, aspects = part[:, :2].T.astype(int)
    return rms(np.vecdot(weights[consumers, aspects], part[:, 2:-1]) - part[:, -1])
