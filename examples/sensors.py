"""A network of simulated air sensors. docs/guides/sensors.md walks through it.

It needs pandas, and writes sensors.png into the current folder.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter, map_coordinates

import lagcast

HOURS, AHEAD = 21 * 24, 6
TIMES = pd.date_range("2025-03-01", periods=HOURS + AHEAD, freq="h", tz="UTC")
STATIONS = {f"{'ABCD'[north]}{east + 1}": (north, east) for north, east in np.ndindex(4, 5)}
SCHOOL = 1.5, 3.5  # between four stations

random = np.random.default_rng(0)
patches = gaussian_filter(random.normal(size=(16, HOURS + AHEAD + 10)), 3)
patches /= patches.std()


def true_pm25(north: float, east: float) -> pd.Series:
    """Patches of smog, which the wind carries one station further east every two hours."""
    passing = np.arange(len(TIMES)) + 10 - 2 * east
    smog = map_coordinates(patches, [np.full(len(TIMES), 5 + 2 * north), passing])
    return pd.Series(30 + 7 * smog + 4 * np.sin(2 * np.pi * TIMES.hour.to_numpy() / 24), TIMES)


truth = pd.DataFrame({name: true_pm25(*place) for name, place in STATIONS.items()})
measured = (truth[:HOURS] + random.normal(0, 1, (HOURS, len(STATIONS)))).round(1)
measured.loc["2025-03-20", "C3"] = np.nan  # a day without power
readings = measured.rename_axis(index="time", columns="location").stack().reset_index(name="pm25")
places = pd.DataFrame(
    {"location": name, "latitude": 52 + 0.1 * north, "longitude": 13 + 0.16 * east}
    for name, (north, east) in (STATIONS | {"school": SCHOOL}).items()
)

# %% Send the readings and the places
model = lagcast.Forecaster(horizon=6)
model.observe(readings)
model.set_locations(places)
print(places.tail(3).to_string(index=False))

# %% Which stations lead?
leaders = model.influences(location="B5", limit=3)
print(leaders[["source_location", "lag", "weight"]].round(2).to_string(index=False))

# %% What does the network gain?
alone = lagcast.backtest(readings[readings.location == "B5"], 6).scores.mae[0]
together = lagcast.backtest(readings, 6, where={"location": "B5"}).scores.mae[0]
print(f"mean error at B5: {alone:.1f} from its own past, {together:.1f} with the network")

# %% Fill a gap
gap = model.history("C3", start="2025-03-19T23:00", end="2025-03-20T23:00", fill=True)
first = gap[["time", "value", "q10", "q90", "filled"]].head(3)
print(first.to_string(index=False, float_format="%.1f"))

# %% A place without a sensor
school = model.forecast("school")
print(school[["time", "mean", "q10", "q90", "basis"]].to_string(index=False, float_format="%.1f"))

# %% How bad will it get?
peak = model.forecast("B5", aggregate="max").iloc[0]
print(f"B5 peaks at {peak.q10:.0f} to {peak.q90:.0f}, at about {peak.time_q50:%H:%M}")

# %% Where will a limit be passed?
risk = model.crossing(above=35, lasting="2h")
print(risk[["location", "p_crossing", "time_q50"]][:3].to_string(index=False, float_format="%.2f"))

# %% The picture
figure = Figure(figsize=(11, 3.4), dpi=140, layout="constrained")
network, *panels = figure.subplots(1, 3, width_ratios=[1, 1.3, 1.3])
network.scatter(places.longitude, places.latitude, color=["#161b26"] * 20 + ["#4f46e5"], s=14)
for place in places.itertuples():
    where = place.longitude, place.latitude
    network.annotate(place.location, where, (0, 5), textcoords="offset points", ha="center")
network.set(xticks=[], yticks=[], xlabel="the wind blows to the east →")
network.set_title("The network", loc="left")
network.margins(0.12)

titles = "C3: a day without readings", "The school: no sensor at all"
for axes, name, title in zip(panels, ("C3", "school"), titles, strict=True):
    rows = pd.concat([model.history(name, steps=60, fill=True), model.forecast(name)])
    hours = (rows.time - TIMES[HOURS - 1]) / pd.Timedelta(hours=1)
    rows[["mean", "q10", "q90"]] = rows[["mean", "q10", "q90"]].where(rows.filled.ne(False))
    real = true_pm25(*STATIONS.get(name, SCHOOL))[rows.time]
    axes.plot(hours, real, color="#c92a2a", linestyle="--", linewidth=1, label="Hidden truth")
    axes.plot(hours, rows.value.where(rows.filled.eq(False)), "k.", markersize=4, label="Reading")
    axes.plot(hours, rows["mean"], color="#4f46e5", label="Estimate")
    axes.fill_between(hours, rows.q10, rows.q90, color="#4f46e5", alpha=0.2, label="80% range")
    axes.axvline(0, color="#adb5bd", linewidth=1)
    axes.set_title(title, loc="left")
    axes.set(xlabel="hours from the newest reading", ylabel="PM2.5")
    axes.spines[["top", "right"]].set_visible(False)
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower right", ncols=4, frameon=False)
figure.savefig("sensors.png")
