"""A stream as it was at earlier origins."""

from collections.abc import Iterator, Sequence

from lagcast.answers.view import View
from lagcast_core.forecasting import Model, predict, share_base
from lagcast_core.forecasting.distribution.blocks import BLOCK_CELLS
from lagcast_core.forecasting.moments import blocks


def earlier_views(view: View, origins: Sequence[tuple[int, Model]]) -> Iterator[View]:
    """From each of these rows, with a model that had seen nothing after it."""
    together = max(1, BLOCK_CELLS // (len(view.live) * view.usual_horizon))
    for block in blocks(len(origins), together):
        views = [view.until(row, model) for row, model in origins[block]]
        outlooks = [predict(then.model, then.history) for then in views]
        share_base([outlook.model.context for outlook in outlooks])
        for then, outlook in zip(views, outlooks, strict=True):
            yield then.given(outlook)
