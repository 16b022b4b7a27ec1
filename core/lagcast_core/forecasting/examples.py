"""The prior's advice at past origins. It has seen none, so one sample serves a whole fit."""

import numpy as np

from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.experts.inputs.views import input_names
from lagcast_core.forecasting.experts.prior import Prior
from lagcast_core.forecasting.experts.protocol import Advice, Example

_ORIGINS, _HORIZONS = 4000, 4  # besides those that the record has drawn


class Examples:
    def __init__(self) -> None:
        self.recorded: list[Example] = []
        self._earlier: list[Example] | None = None

    def all(self, context: Context) -> list[Example]:
        """Those before the recorded ones are drawn when first wanted, the newer more often."""
        if self._earlier is None:
            end = min(
                (int(cells.origin[0]) for cells, _ in self.recorded), default=context.rows - 1
            )
            random, first = np.random.default_rng(end), min(8, end // 3)
            count = min(_ORIGINS, context.values.size * (1 + bool(input_names(context.history))))
            origins = first + ((end - first) * (1 - random.random(count) ** 1.3)).astype(np.int64)
            cells = context.sample(random, origins.clip(0, max(end - 1, 0)), _HORIZONS)
            advice = Prior().advise(context, cells.series, cells, Advice.none(cells))
            self._earlier = [(cells, advice)] if len(cells.series) else []
        return self._earlier + self.recorded
