"""Real windows from a data folder, and simulated ones."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from lagcast_core.arrays import Floats
from lagcast_core.regression import Tucker, VectorAutoregressor
from lagcast_core.regression.tucker import orthonormal

LAGS = 3


def read_window(folder: Path, name: str) -> Floats:
    """steps x locations (sorted) x variables, from a table of time, location and variables."""
    table = pd.read_parquet(folder / f"{name}.parquet")
    columns = (table.pivot(index="time", columns="location", values=c) for c in table.columns[2:])
    return np.stack([column.to_numpy(float) for column in columns], axis=2)


def standardised(window: Floats) -> Floats:
    """Each series at mean 0 and variance 1, with 0 in its gaps, as float32."""
    masked = np.ma.masked_invalid(window)
    return ((masked - masked.mean(axis=0)) / masked.std(axis=0)).filled(0).astype(np.float32)


def simulated_field(steps: int, locations: int, variables: int) -> Floats:
    """24 patterns of falling strength and persistence, under as much noise again; float32."""
    rng = np.random.default_rng(0)
    keeps = np.linspace(0.98, 0.7, 24)
    levels = [lfilter([(1 - k**2) ** 0.5], [1, -k], rng.standard_normal(steps)) for k in keeps]
    strengths = 1 / np.arange(1, 25) ** 0.5
    patterns = rng.standard_normal((24, locations, 1)) * rng.normal(1, 0.3, (24, 1, variables))
    patterns *= (strengths / np.linalg.norm(strengths))[:, None, None]
    field = np.tensordot(np.float32(levels), np.float32(patterns), (0, 0))
    field += rng.standard_normal(field.shape, np.float32)
    return field


def driven_field(steps: int, series: int) -> Floats:
    """Steps x series from the paper's model: three mixtures of all series drive the next step.

    Neighbouring series share most of their shocks, as the stations of a network do.
    """
    rng = np.random.default_rng(0)
    field = np.float32(lfilter([0.31], [1, -0.95], rng.standard_normal((steps, series)), axis=1))
    field += 0.1 * rng.standard_normal(field.shape, np.float32)
    drives = rng.normal(0, 0.5, (3, series)).astype(np.float32)
    reads = rng.standard_normal((series, 3), np.float32)
    reads -= drives.T @ np.linalg.lstsq(drives.T, reads)[0]  # no feedback, so it is stable
    field[1:] += field[:-1] @ (reads / (field @ reads).std(0)) @ drives
    return field


def planted(shape: tuple[int, ...], rank: int, rng: np.random.Generator) -> Floats:
    """A random tensor of that Tucker rank, with entries of mean square 1."""
    factors = [orthonormal(rng.standard_normal((size, rank))) for size in shape]
    tensor = Tucker(rng.standard_normal((rank,) * len(shape)), factors).dense()
    return tensor / rms(tensor)


def rms(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean(dtype=float)))


def validated_ridge(window: Floats, rank: int) -> float:
    """The ridge with which a VAR on nine tenths of the window best predicts the rest."""
    split = len(window) * 9 // 10
    model = VectorAutoregressor(rank, lags=LAGS, warm_start=True)

    def score(ridge: float) -> float:
        return model.set_params(ridge=ridge).fit(window[:split]).score(window[split - LAGS :])

    return max((len(window) * share for share in (100, 30, 10, 3, 1, 0.3, 0.1)), key=score)
