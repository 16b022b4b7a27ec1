"""The paper's forecasting comparison: VAR(3), trained on nine tenths, one step ahead."""

from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import pdist, squareform

from benchmarks.regression.baselines import Moments, admm, als, greedy, least_squares, thosvd
from benchmarks.regression.data import LAGS, read_window, rms
from benchmarks.regression.tuning import grid, settled, tuned
from lagcast_core.arrays import Floats
from lagcast_core.regression import VectorAutoregressor, lagged
from lagcast_core.regression.tucker import feasible_rank

RANKS = (1, 2, 8, 16, 32)
RIDGES = (30, 100, 300, 1000, 3000)


def forecast_errors(folder: Path, name: str) -> list[dict[str, Any]]:
    window = np.float32(read_window(folder, name))
    graph = laplacian(_similarity(folder, name), normed=True)
    shape = (window.shape[2], LAGS * window.shape[1], window.shape[1])
    inner, split = len(window) * 8 // 10, len(window) * 9 // 10
    parts = window[:inner], window[inner - LAGS : split], window[:split], window[split - LAGS :]

    def moments(part: Floats, ridge: float) -> Moments:
        return Moments.of(*lagged(part, LAGS), ridge)

    def ols(part: Floats, ridge: float = 0) -> Floats:
        return least_squares(*lagged(part, LAGS), ridge)

    def cut(part: Floats, rank: int, ridge: float = 0) -> Floats:
        return thosvd(ols(part, ridge), feasible_rank(rank, shape)).dense()

    def pursue(part: Floats, rank: int, ridge: float) -> Floats:
        return next(islice(greedy(moments(part, ridge)), rank - 1, None)).dense()

    def alternate(part: Floats, rank: int, ridge: float) -> Floats:
        return settled(w.dense() for w in als(moments(part, ridge), feasible_rank(rank, shape)))

    def convex(part: Floats, weight: float) -> Floats:
        return settled(admm(moments(part, 0), weight, rho=2 * weight), most=40)

    def tpg(part: Floats, **options: Any) -> Floats:
        model = VectorAutoregressor(lags=LAGS, laplacian=graph, tol=1e-3, **options)
        return np.moveaxis(model.fit(part).coef_, 2, 0)

    def literal(part: Floats, **options: Any) -> Floats:
        return tpg(part, method="literal", **options)

    low_rank = grid(rank=RANKS, ridge=RIDGES)
    methods = {
        "zero": (lambda _: np.zeros(shape), [{}]),
        "OLS": (ols, [{}]),
        "ridge": (ols, grid(ridge=RIDGES)),
        "THOSVD": (cut, grid(rank=RANKS)),
        "THOSVD of ridge": (cut, low_rank),
        "Greedy": (pursue, low_rank),
        "ALS": (alternate, low_rank),
        "ADMM": (convex, grid(weight=(10, 30, 100, 300, 1000))),
        "literal TPG, sketch of half the steps": (
            lambda part, rank: literal(part, rank=rank, sketch_size=len(part) // 2),
            grid(rank=RANKS),
        ),
        "literal TPG, no sketch": (literal, grid(rank=RANKS)),
        "default": (tpg, low_rank),
        "default, with the Laplacian": (tpg, grid(rank=RANKS[-2:], ridge=RIDGES, mu=(0.1, 1))),
    }
    rows = [{"method": n, **tuned(*method, _error, parts)} for n, method in methods.items()]
    return [row | {"RMSE": f"{row['RMSE']:.4f}"} for row in rows]


def _error(weights: Floats, part: Floats) -> float:
    design, targets = lagged(part, LAGS)
    return rms(design.dense() @ weights - np.moveaxis(targets, 2, 0))


def _similarity(folder: Path, name: str) -> Floats:
    """The data's own graph, or else a Gaussian kernel of the distance between coordinates."""
    if (edges := folder / f"{name}.edges.csv").exists():
        names = sorted(set(pd.read_parquet(folder / f"{name}.parquet").location))
        weights = pd.read_csv(edges).pivot(index="source", columns="target", values="weight")
        matrix = weights.reindex(index=names, columns=names).fillna(0).to_numpy()
        return np.maximum(matrix, matrix.T)
    places = pd.read_csv(folder / f"{name}.locations.csv").sort_values("location")
    distances = pdist(places[["latitude", "longitude"]])
    return squareform(np.exp(-np.square(distances / distances.min())))
