"""A small seeded data set for tests that talk to a server."""

import numpy as np
import pandas as pd


def daily_cycles(locations=("north", "south", "east", "west"), steps=300):
    """Hourly `load` and `price`: a daily cycle, a disturbance handed down the line, and noise."""
    random = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=steps, freq="h")
    cycle = np.sin(2 * np.pi * np.arange(steps) / 24)
    disturbance = random.normal(size=steps + len(locations))[::-1]
    frames = [
        pd.DataFrame(
            {
                "time": times,
                "location": location,
                "load": 50 + 10 * place + 8 * cycle + 2 * np.roll(disturbance, place)[:steps],
                "price": 20 - 3 * cycle + random.normal(scale=0.3, size=steps),
            }
        )
        for place, location in enumerate(locations)
    ]
    return pd.concat(frames, ignore_index=True)
