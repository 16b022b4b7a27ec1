"""The command and the library: CPU beside an earlier release's, and beside AutoETS's."""

import argparse
import compileall
import os
import resource
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import lagcast
from benchmarks.measure import table, timed

DAYS, HORIZON = 300, 14
SERIES, PEER_SERIES = 1000, 40  # AutoETS fits each series alone, so its time is scaled up
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
AUTO_ETS = f"""
import sys, time, pandas
from statsforecast import StatsForecast
from statsforecast.models import AutoETS
rows = pandas.read_csv(sys.argv[1], parse_dates=["date"]).set_axis(["unique_id", "ds", "y"], axis=1)
for part in rows[:{DAYS}], rows:  # the first is a warm-up
    began = time.process_time()
    StatsForecast([AutoETS(season_length=7)], "D").forecast({HORIZON}, part, level=[80])
print(time.process_time() - began)
"""


def sales(count):
    """Each item has a level that wanders, a weekly cycle and noise."""
    random, shape = np.random.default_rng(0), (count, DAYS)
    level = random.normal(3, 1, (count, 1)) + random.normal(0, 0.01, shape).cumsum(1)
    week = 0.2 * np.sin(2 * np.pi * np.arange(DAYS) / 7)
    return pd.DataFrame(
        {
            "location": np.repeat([f"item {number}" for number in range(count)], DAYS),
            "date": np.tile(pd.date_range("2024-01-01", periods=DAYS), count),
            "sales": np.exp(level + week + random.normal(0, 0.1, shape)).round(2).ravel(),
        }
    )


def installed(checkout, folder):
    """As `pip install` leaves it: compiled, and without the packages that only tests need."""
    for part in "core", "service", "clients/python":
        shutil.copytree(checkout / part, folder, dirs_exist_ok=True)
    for absent in "pandas", "sklearn":
        (folder / f"{absent}.py").write_text(f"raise ModuleNotFoundError(name={absent!r})")
    compileall.compile_dir(folder, quiet=1)
    return folder


def run(package, *arguments):
    """The CPU seconds of the whole process."""
    command = [sys.executable, "-m", "lagcast_service", *arguments]
    env = os.environ | ONE_THREAD | {"PYTHONPATH": str(package)}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=package.parent, env=env, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def compared(what, earlier, now):
    return {"CPU seconds": what, "earlier": earlier, "now": now, "times faster": earlier / now}


def command(arguments, folder):
    checkouts = {"earlier": arguments.earlier, "now": Path(__file__).parents[1]}
    packages = [installed(checkout, folder / name) for name, checkout in checkouts.items()]
    for name, count in ("one", 1), ("thousand", SERIES):
        sales(count).rename(columns={"date": "time"}).to_csv(folder / f"{name}.csv", index=False)
    rows = []
    for line, note, repeats in [
        ("forecast one.csv", ", the first run", 1),
        ("forecast one.csv", "", 5),
        ("--help", "", 3),
        ("backtest one.csv", "", 1),
        ("forecast thousand.csv", "", 1),
    ]:
        turns = [[run(package, *line.split()) for package in packages] for _ in range(repeats)]
        rows.append(compared(f"`lagcast {line}`{note}", *map(median, zip(*turns, strict=True))))
    return rows


def ets(arguments, folder):
    frame = sales(SERIES)
    frame[: PEER_SERIES * DAYS].to_csv(file := folder / "peer.csv", index=False)
    peer = [arguments.peer_python, "-c", AUTO_ETS, file]
    theirs = float(subprocess.check_output(peer, env=os.environ | ONE_THREAD)) / PEER_SERIES
    ours, _ = timed(partial(lagcast.forecast, frame, HORIZON), repeats=2)
    row = {"series": SERIES, f"AutoETS, s, from {PEER_SERIES} series": theirs * SERIES}
    return [row | {"lagcast.forecast, s": ours, "times faster": theirs * SERIES / ours}]


def questions(count):
    frame, model = sales(count), lagcast.Forecaster(horizon=HORIZON)
    assumed = frame[:1].assign(date=frame.date.max() + pd.Timedelta("1D"))
    work = {
        "read": lambda: repr(lagcast.read(frame)),
        "observe": lambda: model.observe(frame),
        "refit, with the first forecast": model.refit,
        "forecast": model.forecast,
        "forecast of one series": lambda: model.forecast("item 0"),
        "total": model.total,
        "forecast, over the steps": lambda: model.forecast(over_steps=True),
        "crossing": lambda: model.crossing(above=50),
        "scenario": lambda: model.scenario(assumed),
        "explain": model.explain,
        "anomalies": model.anomalies,
        "past": model.past,
    }
    return {name: timed(each)[0] for name, each in work.items()}


def library(*_):
    questions(1)  # which loads what is needed
    seconds = {count: questions(count) for count in (1, 3 * SERIES)}
    return [
        {"CPU seconds": name} | {f"{count:,} series": each[name] for count, each in seconds.items()}
        for name in seconds[1]
    ]


PARTS = {"command": command, "ets": ets, "library": library}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path, help="a checkout of the earlier release")
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--peer-python", default=sys.executable, help="one with statsforecast")
    arguments = parser.parse_args()
    for part in arguments.parts:
        with TemporaryDirectory() as folder:
            print(f"\n{table(PARTS[part](arguments, Path(folder)))}", flush=True)
