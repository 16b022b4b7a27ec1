"""Running the `lagcast` command, and small files to run it on."""

import subprocess

import numpy as np
import pandas as pd

from tests.support.server import LAGCAST, clean_environment


def lagcast(*arguments, code=0, env=None):
    command = [*LAGCAST, *map(str, arguments)]
    done = subprocess.run(
        command, env=clean_environment(env), capture_output=True, text=True, input=""
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def daily_cycle(steps=300, locations="abcd", start="2024-01-01", tz="UTC", variables=("u", "v")):
    """Hourly and wide, peaking at 08:00 on the clock of `tz`."""
    random = np.random.default_rng(0)
    times = pd.date_range(start, periods=steps, freq="h", tz=tz)
    frame = pd.MultiIndex.from_product([times, list(locations)], names=["time", "location"])
    frame = frame.to_frame(index=False)
    cycle = 20 + 10 * np.exp(2 * (np.cos(2 * np.pi * (frame.time.dt.hour - 8) / 24) - 1))
    return frame.assign(**{name: cycle + random.normal(0, 0.1, len(frame)) for name in variables})


def trips(hours, per_hour=30):
    """One row for each trip, stamped to the minute, so that many collide."""
    random, count = np.random.default_rng(0), int(hours * per_hour)
    minutes = np.sort(random.integers(0, int(hours * 60), count))
    times = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(minutes, "min")
    return pd.DataFrame({"time": times, "location": "depot", "value": 1})
