"""A stream as it was at earlier origins.

For a few series, a forecast's cost is mostly that of calling the prior at all. The prior reads
nothing past an origin and learns nothing, so one call serves many origins and models.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

import numpy as np

from lagcast.answers.view import View
from lagcast_core.arrays import Ints
from lagcast_core.forecasting import Model, Outlook, PlacedModel
from lagcast_core.forecasting.context import Cells
from lagcast_core.forecasting.distribution.blocks import BLOCK_CELLS
from lagcast_core.forecasting.experts.protocol import Advice
from lagcast_core.forecasting.moments import blocks


class _Replayed(PlacedModel):
    # The prior's advice, and where each series stands in it at this origin.
    shared: tuple[Advice, Ints] | None = None

    def prior(self, cells: Cells) -> Advice:
        if self.shared is None or not self._usual(cells):
            return super().prior(cells)
        advice, at = self.shared[0], self.shared[1][cells.series]
        clues = {name: clue[..., at] for name, clue in advice.clues.items()}
        return Advice(advice.mean[:, at], advice.knots[..., at], advice.settled[at], clues=clues)

    def _usual(self, cells: Cells) -> bool:
        usual = Cells.at_origin(self.context.rows - 1, cells.series, self.context.horizon)
        return all(map(np.array_equal, cells, usual))


def earlier_views(view: View, origins: Sequence[tuple[int, Model]]) -> Iterator[View]:
    """From each of these rows, with a model that had seen nothing after it."""
    together = max(1, BLOCK_CELLS // (len(view.live) * view.usual_horizon))
    for block in blocks(len(origins), together):
        views = [view.until(row, model) for row, model in origins[block]]
        placed = [_Replayed(then.model, then.history) for then in views]
        for _, alike in groupby(placed, _as_the_prior_sees):
            if len(group := list(alike)) > 1:
                _share_prior(group)
        for then, model in zip(views, placed, strict=True):
            yield then.given(Outlook(model))


def _as_the_prior_sees(model: PlacedModel) -> Hashable:
    return model.context.periods, model.context.horizon, model.context.angles.tobytes()


def _share_prior(models: Sequence[_Replayed]) -> None:
    newest = max(models, key=lambda model: model.context.rows)
    count, rows = len(newest.source), np.array([model.context.rows - 1 for model in models])
    cells = Cells.at_origin(0, np.tile(np.arange(count), len(rows)), newest.context.horizon)
    advice = newest.prior(cells._replace(origin=rows.repeat(count)))
    for number, model in enumerate(models):
        model.shared = advice, number * count + np.arange(count)
