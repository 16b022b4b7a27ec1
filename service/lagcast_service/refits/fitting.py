"""One refit: window -> model and past forecasts -> bytes."""

import logging
from functools import cache

import numpy as np
from cachetools import LRUCache

from lagcast.answers.past import due_forecasts
from lagcast.answers.view import View
from lagcast.kept import Kept
from lagcast.tables import encode
from lagcast_core.errors import InputError
from lagcast_core.forecasting import Model, fit
from lagcast_service.refits.messages import Job, Outcome
from lagcast_service.store import Head, Store, open_store
from lagcast_service.store.models import ArrayGroups, pack
from lagcast_service.streams.memory import release_freed
from lagcast_service.streams.replica import Replica
from lagcast_service.streams.stored_model import StoredModel, read_model

WARM_CELLS = 50_000_000  # of all windows kept; a larger one is kept alone
CHECKED_SERIES = 100

logger = logging.getLogger(__name__)


@cache
def _store(url: str) -> Store:
    return open_store(url, accept_loss=True)  # the parent has settled that


class Fitting:
    """Keeps the windows it fitted lately, so that their next refit reads only what is new."""

    def __init__(self) -> None:
        self._warm: LRUCache[str, tuple[Replica, int]] = LRUCache(WARM_CELLS, lambda kept: kept[1])

    def run(self, job: Job) -> Outcome:
        outcome = Outcome()
        try:
            self._refit(_store(job.store_url), job.stream, Head.decode(job.head), outcome)
        except (InputError, OSError) as error:
            outcome.error = str(error)
        except Exception as error:
            logger.exception("the fit raised", extra={"stream": job.stream})
            outcome.error = f"{type(error).__name__}: {error}"
        return outcome

    def _refit(self, store: Store, name: str, head: Head, outcome: Outcome) -> None:
        replica, _ = self._warm.pop(name, (Replica(store, name), 0))
        replica.catch_up(head)
        window = replica.window
        if not window.ready:
            return
        history = window.history(replica.places)
        release_freed(history.values.nbytes)
        self._warm[name] = replica, min(max(history.values.size, WARM_CELLS // 1000), WARM_CELLS)
        outcome.grid, outcome.retention_floor = window.signature, window.retention_floor()

        earlier = _reusable(store, name, head, window.signature)
        # After a failure the next try is cold, in case the old model was the cause.
        failed = head.attempt is not None and head.attempt.error is not None
        previous = earlier.model if earlier and not failed else None
        models = [earlier.model] if earlier else []
        model = fit(
            history, window.horizon, previous, replica.settings.var_options(), models.append
        )
        release_freed(history.values.nbytes)
        if model is None:
            return
        groups: ArrayGroups = {"model": model.to_arrays()}
        _check_finite(view := View(window, replica.places, Model.from_arrays(groups["model"])))
        serving = earlier.model if earlier and earlier.info == head.model else None
        outcome.past = _past_forecasts(replica, view, serving, models)
        outcome.model, outcome.past_budget = pack(groups), replica.settings.past_budget


def _past_forecasts(
    replica: Replica, view: View, serving: Model | None, earlier: list[Model]
) -> list[tuple[Kept, bytes]]:
    """If rows came during the fit, the new model never serves at this origin; the old one did."""
    store, name, budget = replica.store, replica.name, replica.settings.past_budget
    overtaken = store.stream(name).head().sequence > replica.head.sequence
    if overtaken and serving:
        view = View(replica.window, replica.places, serving)
    stride = view.origin - serving.origin_step if serving else 1
    return [
        (kept.as_replayed() if overtaken and not serving else kept, encode(table, "parquet"))
        for kept, table in due_forecasts(view, store.past(name), earlier, stride, budget)
    ]


def _reusable(store: Store, name: str, head: Head, grid: str) -> StoredModel | None:
    """The served model, unless it learnt under other settings or from retracted rows."""
    if (stored := read_model(store, name)) is None:
        return None
    info = stored.info
    learnt_under = info.grid, info.settings_version, info.revision.retractions
    return stored if learnt_under == (grid, head.settings_version, head.retractions) else None


def _check_finite(view: View) -> None:
    count = len(view.live)
    series = np.arange(0, count, 1 + count // CHECKED_SERIES)
    forecast = view.outlook.distribution(view.usual_horizon, series)
    if not (np.isfinite(forecast.mean).all() and np.isfinite(forecast.quantiles([0.1, 0.9])).all()):
        raise FloatingPointError("the new model's forecasts are not finite")
