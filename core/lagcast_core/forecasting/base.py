"""The base forecast, by the prior, and one call of it that serves several origins.

For a few series, a forecast's cost is mostly that of calling the prior at all. It reads nothing
past an origin and learns nothing, so one stream at several earlier origins can share a call.
"""

from collections.abc import Hashable, Sequence
from itertools import groupby

import numpy as np

from lagcast_core.arrays import Ints
from lagcast_core.forecasting import prior
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.prior import BaseForecast


def base_forecast(context: Context, cells: Cells) -> BaseForecast:
    shared = _shared(context)
    usual = Cells.at_origin(context.rows - 1, cells.series, context.horizon)
    if not shared or not all(map(np.array_equal, cells, usual)):
        return prior.forecast(context, cells)
    (mean, quantiles, simple), columns = shared[0]
    at = columns[cells.series]
    return BaseForecast(mean[:, at], quantiles[..., at], {k: v[:, at] for k, v in simple.items()})


def share_base(contexts: Sequence[Context]) -> None:
    """Forecasts all series to the horizon, for contexts that differ only in where they end."""
    for _, alike in groupby(contexts, _as_the_prior_reads):
        if len(group := list(alike)) > 1:
            newest = max(group, key=lambda context: context.rows)
            count, origins = len(newest.source), np.array([one.rows - 1 for one in group])
            cells = Cells.at_origin(0, np.tile(np.arange(count), len(group)), newest.horizon)
            found = prior.forecast(newest, cells._replace(origin=origins.repeat(count)))
            for number, context in enumerate(group):
                _shared(context).append((found, number * count + np.arange(count)))


def _shared(context: Context) -> list[tuple[BaseForecast, Ints]]:
    """At most one forecast, with the column that each of this context's series has in it."""
    return context.once("shared base", list)


def _as_the_prior_reads(context: Context) -> Hashable:
    return context.periods, context.horizon, context.angles.tobytes()
