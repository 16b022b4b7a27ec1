"""Whether each series passes a threshold within the horizon, and when."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from lagcast.answers.basis import basis_column
from lagcast.answers.places import labels
from lagcast.answers.queries import CrossingQuery
from lagcast.answers.reach import Reach
from lagcast.answers.view import View
from lagcast.tables import id_columns, number_column, quantile_name, step_column, time_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import Conflict, InputError

_OTHER_COLUMNS = 7


def crossing(view: View, query: CrossingQuery) -> pa.Table:
    """Of the live series, soonest first."""
    query.check()
    view = view.with_newcomers()
    series = view.select(query)
    low, high = (
        _thresholds(view, series, query.below, -np.inf, "below"),
        _thresholds(view, series, query.above, np.inf, "above"),
    )
    if not (listed := view.live[series] & (np.isfinite(low) | np.isfinite(high))).any():
        raise Conflict("none of these series is live and has a threshold")
    series, levels, reach = series[listed], sorted(query.levels), Reach.of(view, query)
    view.expect_table(len(series), _OTHER_COLUMNS + len(levels), view.ids.locations)
    chance, rows = first_crossings(
        reach, series, low[listed], high[listed], levels, query.cumulative
    )

    order = np.lexsort((-chance, rows[levels.index(0.1)], rows[levels.index(0.5)]))[: query.limit]
    series, grid = series[order], reach.view.grid
    soonest = reach.times.clip(view.grid.time_of(view.origin + 1))  # a longer step begins earlier
    times = pa.concat_arrays(
        [labelled := time_column(soonest, grid.clock, grid.timezone), pa.nulls(1, labelled.type)]
    )
    return pa.table(
        {
            "origin": step_column(grid, np.full(len(order), reach.view.origin)),
            **id_columns(view.ids, series),
            "last_value": number_column(view.last_seen[1][series]),
            "p_crossing": chance[order],
            **{
                f"time_{quantile_name(level)}": times.take(row[order])
                for level, row in zip(levels, rows, strict=True)
            },
            "simple": reach.view.outlook.simple[series],
            "basis": basis_column(
                reach.view.basis(reach.horizon, series)[reach.start - 1 :].max(0)
            ),
            **reach.step_column(len(order)),
        }
    )


def first_crossings(
    reach: Reach,
    series: Ints,
    low: Floats,
    high: Floats,
    levels: Sequence[float],
    cumulative: bool = False,
) -> tuple[Floats, Ints]:
    """Each series' chance, and levels x series places among the steps; past them if later."""
    reach.view.expect_paths(len(series), reach.horizon)
    weights = reach.weights if cumulative else None
    chances, quantiles = [], []
    for first in reach.view.outlook.first_crossings(
        reach.start, reach.horizon, series, low, high, weights
    ):
        chances.append((first < len(reach.steps)).mean(0))
        quantiles.append(np.quantile(first, levels, 0, method="inverted_cdf"))
    return np.concatenate(chances), np.hstack(quantiles)


def _thresholds(
    view: View, series: Ints, given: float | str | None, none: float, field: str
) -> Floats:
    if not isinstance(given, str):
        return np.full(len(series), none if given is None else given)
    ids = [view.ids.locations[at] for at in view.ids.location[series].tolist()]
    numbers = []
    for name, text in zip(ids, labels(view.places, given, ids, field), strict=True):
        try:
            numbers.append(none if text is None else float(text))
        except ValueError:
            raise InputError(
                f"the {given} of {name!r} is {text!r}, not a number", field=field
            ) from None
    return np.where(np.isnan(numbers), none, numbers)
