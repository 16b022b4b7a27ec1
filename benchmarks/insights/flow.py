"""What /flow finds in daily US weather, which moves from west to east.

python -m benchmarks.insights.flow DATA_FOLDER [--plot FILE]
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.datasets import read_history
from lagcast_core.forecasting import PlacedModel, fit
from lagcast_core.insights.flow import find_flow


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    history, horizon = read_history(options.folder, "us_weather")
    model, count = fit(history, horizon), len(history.variables)
    figure = Figure((10, 2.9), layout="constrained")
    print("| variable | stations | pointing east (45-135°) | mean bearing | median km a day |")
    print("|---" * 5 + "|")
    for variable, axes in enumerate(figure.subplots(1, count, sharex=True, sharey=True)):
        name, series = history.variables[variable], np.flatnonzero(history.ids.variable == variable)
        locations, velocity = find_flow(PlacedModel(model, history), series)
        east, north = velocity.T
        bearing = np.degrees(np.arctan2(east.mean(), north.mean())) % 360
        print(
            f"| {name} | {len(locations)} | {np.mean(east > np.abs(north)):.0%} "
            f"| {bearing:.0f}° | {np.median(np.hypot(east, north)):.0f} |"
        )
        latitude, longitude = history.coordinates[locations].T
        axes.quiver(longitude, latitude, east, north, pivot="middle", color="#2456a6", width=0.005)
        axes.set(title=name, xlabel="longitude", aspect=1 / np.cos(np.radians(latitude.mean())))
    figure.axes[0].set_ylabel("latitude")
    if options.plot:
        figure.savefig(options.plot, dpi=130)


if __name__ == "__main__":
    main()
