"""The network's inputs: the local filter's own, and how lively and how high the series is."""

import numpy as np

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.baseline.profiles import is_weekend
from lagcast_core.forecasting.baseline.scaling import Scaling, Traits
from lagcast_core.forecasting.linear.lags import Lags, span_means
from lagcast_core.forecasting.linear.panel import Habits, Panel
from lagcast_core.forecasting.moments import ratio
from lagcast_core.history import Timeline

_NAMED_VARIABLES = 32  # up to this many, the network is told which variable it is forecasting
_STIR_EDGES = (0, 1, 3, 8, 24, 95)


def describe_series(scaling: Scaling, traits: Traits, habits: Habits) -> Floats:
    """What does not change with time: S x inputs."""
    variables = len(traits.rooted)
    variable = np.arange(len(scaling.spread)) % variables
    typical = np.median(scaling.spread.reshape(-1, variables), 0)[variable]
    columns = [
        2 * habits.memory - 1,
        habits.skew,
        habits.sympathy - 1,
        np.log(habits.spread + 0.05),
        np.log(ratio(scaling.spread, typical).clip(0.1, 10)),
        traits.rooted[variable],
        traits.counted[variable] / (1 + scaling.spread),
    ]
    if 1 < variables <= _NAMED_VARIABLES:
        columns += list(np.eye(variables)[:, variable])
    return np.stack(columns, 1).astype(np.float32)


def local_scale(own: Floats, usual: Floats) -> Floats:
    """The size of a series' departures: in part lately, in part over its whole history."""
    lately, share = own[:, -48:], 0.25
    scale: Floats = (
        np.sqrt(
            share * np.einsum("nl,nl->n", lately, lately) / lately.shape[1] + (1 - share) * usual**2
        )
        + 1e-4
    )
    return scale


def describe_origin(
    lags: Lags,
    panel: Panel,
    series: Ints,
    rows: Ints,
    own: Floats,
    linear: Floats,
    scale: Floats,
    floor: Floats,
) -> Floats:
    """`own` holds each series' own lags, `linear` the filter's inputs, `floor` its least value."""
    edges = tuple(edge for edge in _STIR_EDGES if edge < own.shape[1])
    stir = np.abs(np.diff(own[:, -edges[-1] - 1 :], axis=1)) @ span_means(edges)
    level = panel.level_at(series, rows)
    height = own[:, -1] + level + panel.baseline[series, rows]
    lately = np.ascontiguousarray(own[:, -12:].T)
    variable = series % panel.variables
    return np.hstack(
        [
            squash(linear / scale[:, None]),
            np.log(stir / scale[:, None] + 0.1) + 0.5,
            np.stack(
                [
                    squash(lately.max(0) / scale),
                    squash(lately.min(0) / scale),
                    squash(2 * (own[:, -1] - own[:, -2]) / scale),
                    np.log(scale + 0.05),
                    squash(height),
                    _clearance(height, floor, scale),
                    np.log1p(panel.age[series, rows].astype(np.float32)),
                    np.log(panel.unrest[variable, rows] + 0.1),
                ],
                1,
            ),
        ]
    )


def describe_course(moves: Floats, stir: Floats, scale: Floats) -> Floats:
    """Moves that bear on a forecast step, and how lively its phase has been (NaN if unknown)."""
    liveliness = 2 * np.nan_to_num(np.log(stir / scale[:, None] + 0.05) + 0.3)
    return np.hstack([squash(moves / scale[:, None]), liveliness])


def describe_target(
    ahead: Ints, expected: Floats, forecast: Floats, floor: Floats, scale: Floats
) -> Floats:
    columns = [
        np.log(ahead) / 2 - 0.5,
        1 / ahead,
        squash(expected),
        squash(forecast),
        _clearance(forecast, floor, scale),
    ]
    return np.stack(columns, 1, dtype=np.float32)


def describe_moments(timeline: Timeline, steps: Ints, yearly: bool) -> Floats:
    """Each step's time of day and, if `yearly`, of year."""
    cycles, position = timeline.cycles(), timeline.position(steps)
    turns, columns = [], []
    if "day" in cycles:
        days = position / cycles["day"]
        turns += [days, 2 * days]
        columns.append(is_weekend(days))
    if yearly:
        turns.append(position / cycles["year"])
    columns += [wave(2 * np.pi * (turn % 1)) for turn in turns for wave in (np.sin, np.cos)]
    return np.array(columns, np.float32).reshape(len(columns), len(steps)).T


def squash(values: Floats) -> Floats:
    """Nearly unchanged up to 3 and never past 8, so that nothing unseen is extrapolated far."""
    squashed: Floats = values / np.sqrt(1 + values * values / 64)
    return squashed


def _clearance(height: Floats, floor: Floats, scale: Floats) -> Floats:
    """Near 2 at the floor and 0 far above it."""
    above: Floats = ((height - floor) / scale).clip(0)
    return 2 / (1 + above)
