"""What the residual network is shown. Distances are from the base's median, in its deviations."""

from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
from scipy.sparse import csr_array

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.corrections.correction import Field, Question
from lagcast_core.forecasting.departures import departures_since
from lagcast_core.forecasting.distribution.quantiles import LEVELS
from lagcast_core.forecasting.moments import ratio, running_sums, summing

_QUANTILES = np.searchsorted(LEVELS, [0.039, 0.099, 0.29, 0.69, 0.89, 0.95])
# Each is the edges of spans of lags, over which a mean is taken.
_READINGS, _CHANGES = (0, 1, 2, 3, 4, 6, 9, 13, 24, 48), (0, 3, 12, 47)
_NEIGHBOURS = np.array([0, 1, 2, 6, 24])
_LAGS = 48

NamedFeatures = Iterator[tuple[str, Floats]]


def features(field: Field, question: Question, variables: tuple[str, ...]) -> dict[str, Floats]:
    """Each is rows x (K or 1) x N. `variables` are those that it tells apart.

    None says where a series stands or what date it is. Those would tell the network which stretch
    of the history an example is from, and it would learn that stretch's errors by heart.
    """
    found = dict(
        chain(
            _of_series(field, question), _of_time(field, question), _of_neighbours(field, question)
        )
    )
    ids = field.context.ids
    if len(variables) > 1:
        found["variable"] = np.equal.outer(variables, ids.variables)[
            :, None, ids.variable[question.cells.series]
        ]
    return found | {name: np.arcsinh(x.clip(-1e6, 1e6)) for name, x in question.drivers.items()}


def _squashed(values: Floats, unit: Floats) -> Floats:
    return np.arcsinh(ratio(values, unit).clip(-1e6, 1e6).astype(np.float32))


def _means(edges: tuple[int, ...], lagged: Floats) -> Floats:
    """Spans x 1 x N, from lags x N."""
    return np.array([lagged[start:stop].mean(0, keepdims=True) for start, stop in pairwise(edges)])


def _of_series(field: Field, question: Question) -> NamedFeatures:
    context, (series, origin, ahead), base = field.context, question.cells, question.base
    profiles, positions = context.profiles, context.calendar(int((origin + ahead).max())).positions
    spread, centre = profiles.spread[series], profiles.centre[series]
    # From here on all is in units of the series' spread, from its centre.
    median, deviation = (
        ratio(x, spread).clip(-1e6, 1e6).astype(np.float32)
        for x in (base.median - centre, base.deviation)
    )
    table = departures_since(context, int(origin.min()) + 1 - _LAGS)
    rows = origin - np.arange(_LAGS)[:, None]
    departures = table.values[rows - table.first, series]
    readings = departures + profiles.usual(positions[rows.clip(0)], series)
    usual = profiles.usual(positions[origin + ahead], series)
    size = ratio(profiles.size[series], spread)

    yield "quantiles", _squashed(base.quantiles[_QUANTILES] - base.median, base.deviation)
    yield "simple forecasts", np.arcsinh(question.simple_distances())
    yield "readings", _squashed(_means(_READINGS, readings) - median, deviation)
    yield "profile", _squashed(np.array([usual, usual - readings[0] + departures[0]]), size)
    yield (
        "recent changes",
        np.log(
            ratio(_means(_CHANGES, np.abs(np.diff(readings, axis=0))), deviation).clip(0, 1e6)
            + 0.05
        ),
    )
    yield "width", np.log(ratio(deviation, size) + 0.01)[None]


def _of_time(field: Field, question: Question) -> NamedFeatures:
    context, cells = field.context, question.cells
    calendar = context.calendar(int(cells.target.max()))
    ahead = cells.ahead.clip(max=context.horizon)
    yield "horizon", np.array([np.log(ahead), 1 / ahead])
    if season := context.periods[0]:
        yield "phase", np.vstack([calendar.phases(season / k)[:, cells.target] for k in (1, 2)])
    region = calendar.region[context.ids.location[cells.series]]
    yield (
        "day off",
        calendar.day_off[np.array([cells.target, cells.origin + 0 * ahead]), region]
        * np.float32(1),
    )


def _of_neighbours(field: Field, question: Question) -> NamedFeatures:
    """How each kind of neighbour, and the variable's mean, has moved and where it stands."""
    context, (series, origin, _), base = field.context, question.cells, question.base
    kinds, count = len(field.neighbours.kinds), len(context.source)
    if not kinds:
        return
    table = departures_since(context, int(origin.min()) + 1 - _LAGS)
    sums, of_variables = context.once(
        ("sums", table.first), lambda: _sums(table.values, context.ids.variable)
    )

    def means(sums: Floats, rows: Ints, columns: Ints) -> Floats:
        """n x spans"""
        at = sums.take(
            np.add.outer(
                (rows + 1 - table.first) * sums.shape[1] + columns, -_NEIGHBOURS * sums.shape[1]
            )
        )
        found: Floats = (at[:, :-1] - at[:, 1:]) / np.diff(_NEIGHBOURS).astype(np.float32)
        return found

    weights = field.neighbour_matrix[(np.arange(kinds)[:, None] * count + series).ravel()]
    each = means(sums, np.tile(origin, kinds).repeat(np.diff(weights.indptr)), weights.indices)
    adding = csr_array(
        (weights.data, np.arange(len(each)), weights.indptr), (weights.shape[0], len(each))
    )
    near = np.vstack([adding @ each, means(of_variables, origin, context.ids.variable[series])])
    near = (
        near.reshape(kinds + 1, len(series), -1).T[:, None].transpose(0, 3, 1, 2)
    )  # spans x kinds x 1 x N
    own = table.values[origin - table.first, series]
    deviation = (
        ratio(base.deviation, context.profiles.spread[series]).clip(0, 1e6).astype(np.float32)
    )
    yield (
        "neighbours' moves",
        _squashed((near[:-1] - near[1:]).reshape(-1, 1, len(series)), deviation),
    )
    yield "neighbours' distances", _squashed(near[0] - own, deviation)


def _sums(departures: Floats, variable: Ints) -> tuple[Floats, Floats]:
    """Running sums of each series, and of each variable's mean."""
    sums, sizes = running_sums(departures), np.bincount(variable)
    return sums, np.ascontiguousarray(ratio(sums @ summing(variable, len(sizes)).T, sizes))
