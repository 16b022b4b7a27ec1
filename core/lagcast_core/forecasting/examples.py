"""The base's forecasts from past origins, which the corrections learn from.

The base learns nothing from the stream, so the stages of a cold fit can share one sample.
"""

import numpy as np

from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting import prior
from lagcast_core.forecasting.context import Cells, Context

Example = tuple[Cells, prior.BaseForecast]


class Examples:
    def __init__(self) -> None:
        self._drawn: list[Example] = []
        self._key: object = None
        self._rows = 0

    def of(self, context: Context, reusable: bool) -> list[Example]:
        """`reusable` says that the values are the stream's own, which no stage changes."""
        key = (context.periods, context.angles.tobytes()) if reusable else object()
        if key != self._key:
            self._drawn, self._key, self._rows = [], key, min(8, context.rows // 3)
        first, stop, series = self._rows, context.rows - 1, len(context.source)
        density = min(hp.EXAMPLE_ORIGINS / stop, hp.EXAMPLE_REPEATS * series)
        random = np.random.default_rng([stop, hp.SEED])
        count = round(density * (stop - first) * (hp.NEWER_EXAMPLES if self._drawn else 1))
        origins = random.integers(first, max(stop, first + 1), count)
        cells = context.sample(
            random, random.integers(series, size=count), origins, hp.EXAMPLE_HORIZONS
        )
        if len(cells.series):
            self._drawn.append((cells, prior.forecast(context, cells)))
        self._rows = stop
        return self._drawn
