"""One refit: from a window to a model, and to the past forecasts that are due."""

from collections.abc import Callable
from typing import Any

import msgspec

from lagcast.answers.past import due_forecasts
from lagcast.answers.view import View
from lagcast.kept import Kept
from lagcast.store import Head
from lagcast.store.contents import PAST
from lagcast.store.keys import StoredStream
from lagcast.stream.model import StoredModel, packed
from lagcast.stream.view import StreamView
from lagcast_core.forecasting import Model, fit


class Fitted(msgspec.Struct):
    """All that a refit has to store. Once `encoded`, it can be sent to another process."""

    model: Any = None  # None without an error: too little history
    past: list[tuple[Kept, Any]] = []  # the forecasts to keep, with their tables
    past_budget: int = 0
    grid: str = ""
    cold_origin: int | None = None
    retention_floor: int | None = None
    error: str | None = None

    def encoded(self) -> "Fitted":
        if not isinstance(self.model, Model):
            return self
        past = [(kept, PAST.encode_table(table)) for kept, table in self.past]
        return msgspec.structs.replace(self, model=packed(self.model), past=past)


def fit_stream(
    stream: StoredStream,
    served: StreamView,
    stored: StoredModel | None,
    floor: int | None,
    view_with: Callable[[Model], View],
    stride: int | None,
) -> Fitted:
    """`served` has the `stored` model, and `view_with` gives the same with another."""
    head, grid = served.head, served.grid
    earlier = stored if stored and may_build_on(stored, head, floor) else None
    # After a failure the next try is cold, in case the old model was the cause.
    failed = head.attempt is not None and head.attempt.error is not None
    previous = earlier if not failed else None
    models = [earlier.model] if earlier else []
    options = served.settings.var_options()
    warm = previous.model if previous else None
    model = fit(served.history, served.usual_horizon, warm, options, models.append)
    fitted = Fitted(model, past_budget=served.settings.past_budget, retention_floor=floor)
    if model is None:
        return fitted
    since = previous.info.cold_origin if previous else None
    fitted.cold_origin = grid.time_of(served.origin) if since is None else since

    # If rows came during the fit, the new model never serves at this origin; the old one did.
    now = stream.head()
    view, overtaken = view_with(model), now.sequence > head.sequence
    if overtaken and earlier:
        view = served
    if stride is None:
        stride = view.origin - earlier.model.origin_step if earlier else 1
    due = due_forecasts(view, stream.document(now, PAST), models, stride, fitted.past_budget)
    unserved = overtaken and not earlier
    fitted.past = [(kept.as_replayed() if unserved else kept, table) for kept, table in due]
    return fitted


def may_build_on(stored: StoredModel, head: Head, floor: int | None = None) -> bool:
    """Not on a model that learnt under other settings, or from rows that have been deleted.

    Under `retention` rows leave all the time. There the model starts afresh once all the rows of
    its last fresh start have left, so it remembers none for more than twice the retention.
    """
    info = stored.info
    if floor is not None and info.cold_origin is not None and info.cold_origin < floor:
        return False
    learnt_under = info.settings_version, info.revision.retractions
    return learnt_under == (head.settings_version, head.retractions)
