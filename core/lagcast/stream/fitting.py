"""One refit: from a window to a model, and to the past forecasts that are due."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from lagcast.answers.past import due_forecasts
from lagcast.answers.view import View
from lagcast.past_forecasts import PastForecast
from lagcast.store import Head, Snapshot
from lagcast.store.contents import PAST
from lagcast.store.keys import StoredStream
from lagcast.stream.model import StoredModel, packed
from lagcast.stream.view import StreamView
from lagcast_core.forecasting import Model, fit
from lagcast_core.window.rolling import NEVER


class Fitted(msgspec.Struct):
    """All that a refit has to store. Once `encoded`, it can be sent to another process."""

    model: Any = None  # None without an error: too little history
    past: list[tuple[PastForecast, Any]] = []  # the forecasts to keep, with their tables
    past_budget: int = 0
    grid: str = ""
    cold_origin: int | None = None
    retention_floor: int | None = None
    error: str | None = None

    def encoded(self) -> "Fitted":
        if not isinstance(self.model, Model):
            return self
        past = [(kept, PAST.encode_table(table)) for kept, table in self.past]
        return replace(self, model=packed(self.model), past=past)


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
    on_a_clock = stride is None
    if stride is None:
        stride = view.origin - earlier.model.origin_step if earlier else 1
    kept = stream.document(now, PAST)
    due = stamped(due_forecasts(view, kept, models, stride, fitted.past_budget), head)
    if overtaken and not earlier:
        new = [(one, table) for one, table in due if not kept or one.origin > kept[-1].origin]
        due = [(replace(one, source="replayed"), table) for one, table in new]
    # A stream in memory keeps what it serves. A service answers between its refits too.
    if on_a_clock and kept and _was_revised(stream, served, kept[-1]):
        due.append((replace(kept[-1], source="revised"), stream.table(PAST, kept[-1])))
    fitted.past = [(one, table) for one, table in due if table is not None]
    return fitted


def stamped(
    due: Iterable[tuple[PastForecast, pa.Table]], head: Head
) -> list[tuple[PastForecast, pa.Table]]:
    """With the revision of the stream that they were made from."""
    return [(replace(one, revision=tuple(head.revision)), table) for one, table in due]


def _was_revised(stream: StoredStream, view: StreamView, kept: PastForecast) -> bool:
    """Whether inputs for its steps were sent after it was made, and before the origin moved on."""
    grid, inputs = view.grid, view.rules.known_ahead
    if not (inputs and kept.revision and kept.source == "served"):
        return False
    if (origin := grid.index_of(kept.origin)) >= view.origin:
        return False
    made, revised, moved_on = kept.revision[-1], NEVER, NEVER
    stop = grid.start_of(max(grid.index_of(kept.until), view.origin) + 1)
    for part in Snapshot(stream, view.head).read_parts(grid.start_of(origin + 1), stop):
        is_input, later = part.rows.matches(variables=inputs), part.sequence > made
        changed = is_input & later & (part.rows.time <= kept.until)
        revised = int(part.sequence.min(where=changed, initial=revised))
        moved_on = int(part.sequence.min(where=~is_input & later, initial=moved_on))
    return revised < moved_on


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
