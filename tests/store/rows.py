"""Observations as plain (time, location, variable, value) tuples."""

import numpy as np

from lagcast_core.observations import Observations, positions


def table(rows, clock="steps"):
    time, location, variable, value = zip(*rows, strict=True)
    locations, variables = tuple(dict.fromkeys(location)), tuple(dict.fromkeys(variable))
    codes = positions(location, locations), positions(variable, variables)
    return Observations(clock, np.array(time), *codes, np.array(value, float), locations, variables)


def listed(chunks):
    return sorted(
        (int(time), rows.locations[location], rows.variables[variable], float(value))
        for rows in chunks
        for time, location, variable, value in zip(
            rows.time, rows.location, rows.variable, rows.value, strict=True
        )
    )


def stored(store, name="s"):
    return listed(store.snapshot(name).read())


def ramp(start, stop, location="a"):
    return [(time, location, "v", float(time)) for time in range(start, stop)]
