"""Seeded fields whose true structure is known."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from lagcast_core.history import History


def network(locations, steps, seed=0):
    """Each location follows one other at lag 1 or 2. Gives the history, sources and lags."""
    random = np.random.default_rng(seed)
    source = (np.arange(locations) + random.integers(1, locations, locations)) % locations
    lag = random.integers(1, 3, locations)
    values = random.standard_normal((steps, locations))
    for step in range(2, steps):
        values[step] += 0.3 * values[step - 1] + 0.5 * values[step - lag, source]
    return History.from_array(values[:, :, None]), source, lag


def wind(east, north, side=7, steps=500, seed=0):
    """Patches that drift so many cells a step over a square of stations on the equator."""
    random = np.random.default_rng(seed)
    up, across = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(side + 16)] * 2, indexing="ij")
    drift = 0.9 * np.exp(-1j * (up * north + across * east) - 0.1 * (up**2 + across**2))
    spectrum, frames = 0, []
    for _ in range(steps):
        fresh = np.fft.fft2(random.standard_normal(up.shape)) * np.exp(-(up**2 + across**2))
        spectrum = drift * spectrum + fresh
        frames.append(np.fft.ifft2(spectrum).real[:side, :side].reshape(-1, 1))
    values = np.array(frames) + 0.03 * random.standard_normal((steps, side**2, 1))
    coordinates = 0.1 * np.indices((side, side)).reshape(2, -1).T
    return replace(History.from_array(values), coordinates=coordinates)


def sensors(steps=300, shared=1.0, noise=0.3):
    """4 locations x 2 variables: a cycle of 24 steps, a slow wave that all share, and noise."""
    random = np.random.default_rng(0)
    wave = lfilter([shared], [1, -0.9], random.standard_normal(steps))
    common = 3 * np.sin(np.arange(steps) * np.pi / 12) + wave
    levels = np.array([20, 30, 40, 50])[:, None] + [0, 100]
    return levels + common[:, None, None] + noise * random.standard_normal((steps, 4, 2))
