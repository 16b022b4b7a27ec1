"""Faults and regional events, planted in the last rows of a history."""

from dataclasses import dataclass, replace

import numpy as np

KINDS = ("spike", "offset", "noise", "dropout", "stuck", "drift")
SPACING = 1000  # readings for each fault
EVENTS = 20
_MARGIN = 24  # clean steps between two faults of a series


@dataclass(frozen=True)
class Planted:
    kind: str
    rows: slice
    series: np.ndarray


def plant_faults(history, first, random):
    """Sizes are in the series' standard deviations. No fault takes a reading below zero if the
    variable never is, which any range check would catch."""
    values = history.values.copy()
    deviation, floor = np.nanstd(values, 0), _floors(history)
    taken, planted = np.zeros(values.shape, bool), []
    while len(planted) < values[first:].size // SPACING:
        kind = KINDS[len(planted) % len(KINDS)]
        length = 1 if kind == "spike" else random.integers(6, 25)
        start = random.integers(first, len(values) - length)
        rows, series = slice(start, start + length), random.integers(values.shape[1])
        clean = values[rows, series]
        size = random.choice([-1, 1]) * random.uniform(1.5, 4) * deviation[series]
        faulty = {
            "spike": clean + size,
            "offset": clean + size,
            "noise": clean + size / 2 * random.standard_normal(length),
            "dropout": np.zeros(length),
            "stuck": np.full(length, values[start - 1, series]),
            "drift": clean + size * np.arange(1, length + 1) / length,
        }[kind].clip(floor[series])
        # A fault that changes next to nothing, such as no rain for no rain, is not one.
        changes = np.abs(faulty - clean).max() >= 0.5 * deviation[series]
        if changes and not taken[rows, series].any():
            values[rows, series] = faulty
            taken[start - _MARGIN : rows.stop + _MARGIN, series] = True
            planted.append(Planted(kind, rows, np.array([series])))
    return replace(history, values=values), planted


def plant_events(history, first, random):
    """One variable moves for six steps at a location and the five that are most like it: the
    nearest, or without coordinates the best correlated."""
    values = history.values.reshape(len(history.steps), len(history.locations), -1).copy()
    deviation, floor = np.nanstd(values, 0), _floors(history).reshape(values.shape[1:])
    planted = []
    for start in np.linspace(first, len(values) - 6, EVENTS).astype(int):
        location, variable = (random.integers(count) for count in values.shape[1:])
        if history.coordinates is None:
            traces = np.nan_to_num(values[:, :, variable] - np.nanmean(values[:, :, variable], 0))
            distance = -np.corrcoef(traces.T)[location]
        else:
            distance = np.hypot(*(history.coordinates - history.coordinates[location]).T)
        region, rows = np.argsort(distance)[:6], slice(start, start + 6)
        size = random.uniform(1.5, 4) * deviation[region, variable]
        room = (values[start, region, variable] - size > floor[region, variable]).all()
        values[rows, region, variable] += -size if room and random.random() < 0.5 else size
        planted.append(Planted("event", rows, region * values.shape[2] + variable))
    return replace(history, values=np.maximum(values, floor).reshape(len(values), -1)), planted


def _floors(history):
    variable = history.ids.variable
    negative = np.bincount(variable, np.nanmin(history.values, 0) < 0) > 0
    return np.where(negative[variable], -np.inf, 0)
