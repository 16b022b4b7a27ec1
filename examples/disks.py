"""Alerts on three simulated disks. docs/guides/capacity.md walks through it.

It needs pandas and a running `lagcast serve`, at LAGCAST_URL if that is not on port 8000. It
replaces the stream `example-disks`, and writes disks.png into the current folder.
"""

import os
from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lagcast_client import Client, NotFound

URL = os.environ.get("LAGCAST_URL", "http://localhost:8000")


def generate_disks() -> pd.DataFrame:
    """Ten days of 5-minute readings, which end at two in the morning."""
    random = np.random.default_rng(0)
    end = pd.Timestamp("2025-06-04 02:00", tz="UTC")
    times = pd.date_range(end=end, periods=10 * 288, freq="5min")
    hours_ago = ((end - times) / pd.Timedelta(hours=1)).to_numpy()
    hour = (times.hour + times.minute / 60).to_numpy()
    used = {
        "web": np.full(len(times), 84.0),  # nearly full, and steady
        "backup": 40 + np.where(hour < 3, 14 * hour, 0),  # fills every night, and is emptied
        "db": 55 + 4 * (6 - hours_ago).clip(0),  # a log began to grow six hours ago
    }
    return pd.concat(
        pd.DataFrame({"time": times, "host": host, "used": level + random.normal(0, 0.2, 2880)})
        for host, level in used.items()
    )


readings = generate_disks()
with suppress(NotFound):
    Client(URL).stream("example-disks").delete()

# %% Send the readings
disks = Client(URL).stream("example-disks", frames="pandas")
disks.configure(horizon="4h", bounds={"used": [0, 100]})
disks.observe(readings)
disks.wait_for_model()

# %% Which disk will pass 90%?
risk = disks.crossing(above=90)
shown = risk[["host", "last_value", "p_crossing", "time_q50"]]
print(shown.to_string(index=False, float_format="%.2f"))

# %% What Prometheus scrapes
gauges = disks.gauges(above=90, only="crossing")
print(*(line for line in gauges.splitlines() if line.startswith("lagcast_forecast_p_")), sep="\n")

# %% What has changed?
incidents = disks.anomalies()
shown = incidents[["host", "time", "until", "kind", "score"]]
print(shown.to_string(index=False, float_format="%.0f"))

# %% The picture
past, ahead = disks.history(steps=360), disks.forecast()
figure = Figure(figsize=(11, 3.2), dpi=140, layout="constrained")
for axes, row in zip(figure.subplots(1, 3, sharey=True), risk.itertuples(), strict=True):
    before, after = past[past.host == row.host], ahead[ahead.host == row.host]
    ago, hours = ((rows.time - row.origin) / pd.Timedelta(hours=1) for rows in (before, after))
    axes.plot(ago, before.value, color="#161b26", linewidth=1.1, label="Observed")
    axes.plot(hours, after["mean"], color="#4f46e5", label="Forecast")
    axes.fill_between(hours, after.q10, after.q90, color="#4f46e5", alpha=0.2, label="80% range")
    axes.axhline(90, color="#c92a2a", linestyle="--", linewidth=1)
    axes.set_title(f"{row.host}: {row.p_crossing:.0%} chance of passing 90", loc="left")
    axes.set(xlabel="hours from the newest reading", ylim=(35, 100))
    axes.spines[["top", "right"]].set_visible(False)
figure.axes[0].set_ylabel("disk used, %")
figure.axes[-1].legend(frameon=False, loc="lower right")
figure.savefig("disks.png")
