"""The base's forecasts from past origins, which the corrections learn from.

The base learns nothing from the stream, so the stages of a cold fit can share one sample.
"""

from collections.abc import Hashable

import numpy as np

from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting import prior
from lagcast_core.forecasting.context import Cells, Context

Example = tuple[Cells, prior.BaseForecast]


class Examples:
    """`early` is the first stage's history. Whichever stage asks first draws its sample."""

    def __init__(self, early: Context | None = None) -> None:
        self._early = early

    def of(self, context: Context, reusable: bool) -> list[Example]:
        """`reusable` says that the values are the stream's own, which no stage changes."""
        early = self._early
        if not (early and reusable and _as_read(early) == _as_read(context)):
            return _drawn(context)
        shared = early.once("examples", lambda: _drawn(early))
        return shared + _drawn(context, early.rows - 1, hp.NEWER_EXAMPLES if shared else 1)


def _as_read(context: Context) -> Hashable:
    return context.periods, context.angles.tobytes()


def _drawn(context: Context, first: int | None = None, weight: float = 1) -> list[Example]:
    """From origins at the row `first` or later, and `weight` times as many as usual."""
    first = min(8, context.rows // 3) if first is None else first
    stop, series = context.rows - 1, len(context.source)
    density = min(hp.EXAMPLE_ORIGINS / stop, hp.EXAMPLE_REPEATS * series)
    if not (count := round(density * (stop - first) * weight)):
        return []
    random = np.random.default_rng([stop, hp.SEED])
    origins = random.integers(first, max(stop, first + 1), count)
    cells = context.sample(
        random, random.integers(series, size=count), origins, hp.EXAMPLE_HORIZONS
    )
    return [(cells, prior.forecast(context, cells))] if len(cells.series) else []
