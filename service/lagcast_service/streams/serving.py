"""A replica that also holds the served model, and makes views of the two."""

from dataclasses import replace
from threading import Lock

from cachetools import LRUCache

from lagcast.answers.view import no_observations
from lagcast_core.cancellation import cancelled_by
from lagcast_core.history import History
from lagcast_core.window.grid import Grid
from lagcast_core.window.rules import Rules
from lagcast_service.store import Head, ModelInfo, Store
from lagcast_service.streams.replica import Replica
from lagcast_service.streams.stored_model import StoredModel, read_model
from lagcast_service.streams.view import ServedView

_BYTES_PER_CELL = 16  # the window, and what a forecast derives from it
_BYTES_PER_FORECAST = 76  # of one series and step, as an outlook keeps it
_BYTES_PER_STREAM = 1 << 18
_OTHER_WINDOWS = 4


class Rereads:
    """The stream's windows under other rules, as at a longer step. They catch up when read."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name, self._lock = store, name, Lock()
        self._replicas: LRUCache[str, Replica] = LRUCache(_OTHER_WINDOWS)
        self.cells = 0

    def __call__(self, rules: Rules) -> tuple[Grid, History]:
        with self._lock, cancelled_by(None):  # or impatient clients would never get one
            replica = self._replicas.pop(repr(rules), Replica(self._store, self._name, rules))
            replica.catch_up(self._store.stream(self._name).head())
            history = replica.window.history()
            self._replicas[repr(rules)] = replica
            self.cells = sum(kept.window.cells for kept in self._replicas.values())
            copied = replace(history, values=history.values.copy(), steps=history.steps.copy())
            return replica.window.grid, copied


class ServingReplica(Replica):
    def __init__(self, store: Store, name: str) -> None:
        super().__init__(store, name)
        self._stored: StoredModel | None = None
        self._view: ServedView | None = None
        self._rereads = Rereads(store, name)

    def refresh(self) -> None:
        head = self.store.stream(self.name).head()
        self._view = self.view_at(head)
        self.catch_up(head)

    def view_at(self, head: Head) -> ServedView | None:
        """If it has been made. Unlike the rest, this is for any thread."""
        view = self._view
        return view if view and _state(view.head) == _state(head) else None

    @property
    def view(self) -> ServedView:
        self.load_model()
        if not self.window.ready:
            raise no_observations(self.head.rows)
        if self._view is None:
            model = self._stored.model if self._stored else None
            self._view = ServedView(self, model, self._rereads)
        return self._view

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        cells = self.window.cells + self._rereads.cells
        arrays = self._stored.size if self._stored else 0
        window, pages = self.window, self._view.pages.size if self._view else 0
        forecasts = _BYTES_PER_FORECAST * len(window.live) * window.horizon if window.ready else 0
        return _BYTES_PER_STREAM + _BYTES_PER_CELL * cells + arrays + forecasts + pages

    def load_model(self) -> None:
        while self._view is None and self.window.ready and not self._loads_model():
            self.refresh()

    def _loads_model(self) -> bool:
        """False if the head names a model that is gone or unusable, and so is out of date."""
        signature = self.window.signature
        wanted = on_grid(self.head.model, signature)
        if self._stored and self._stored.info == wanted:
            return True
        self._stored = None
        if wanted is None:
            return True
        stored = read_model(self.store, self.name)
        if stored is None:
            self.store.discard_model(self.name, wanted)
        elif on_grid(stored.info, signature):
            self._stored = stored
        return stored is not None


def on_grid(model: ModelInfo | None, signature: str | None) -> ModelInfo | None:
    """A model fitted on another time grid means nothing on this one."""
    return model if model and model.grid == signature else None


def _state(head: Head) -> object:
    return head.version, head.attempt
