"""A replica that also holds the served model, and makes views of the two."""

from typing import NamedTuple

from lagcast_core.forecasting import Model
from lagcast_service.store import Head, ModelInfo, Store
from lagcast_service.store.models import ArrayGroups
from lagcast_service.streams.errors import Conflict
from lagcast_service.streams.replica import Replica
from lagcast_service.streams.view import View

_BYTES_PER_CELL = 16  # the window, and what a forecast derives from it
_BYTES_PER_STREAM = 1 << 18


class _Loaded(NamedTuple):
    info: ModelInfo | None
    arrays: ArrayGroups
    model: Model | None


_NOTHING = _Loaded(None, {}, None)


class ServingReplica(Replica):
    def __init__(self, store: Store, name: str) -> None:
        super().__init__(store, name)
        self._loaded = _NOTHING
        self._view: View | None = None

    def refresh(self) -> None:
        head = self.store.stream(self.name).head()
        if self._view and _state(self._view.head) != _state(head):
            self._view = None
        self.catch_up(head)

    @property
    def view(self) -> View:
        window = self.window
        if not window.ready:
            only = ", only values known ahead" if self.head.rows else ""
            raise Conflict(f"the stream has no observations to forecast yet{only}")
        if self._view is None:
            self._load_model()
            self._view = View(
                self.name,
                self.head,
                window.rules,
                self.places,
                window.grid,
                window.history(self.places),
                window.known,
                window.live,
                window.horizon,
                self._loaded.model,
                self._loaded.arrays,
            )
        return self._view

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        cells = self.window.history(self.places).values.size if self.window.ready else 0
        arrays = sum(a.nbytes for group in self._loaded.arrays.values() for a in group.values())
        pages = int(self._view.pages.cache.currsize) if self._view else 0
        return _BYTES_PER_STREAM + _BYTES_PER_CELL * cells + arrays + pages

    def _load_model(self) -> None:
        signature = self.window.signature
        wanted = on_grid(self.head.model, signature)
        if wanted == self._loaded.info:
            return
        self._loaded = _NOTHING
        if wanted and (stored := self.store.model(self.name)) and on_grid(stored[0], signature):
            self._loaded = _Loaded(*stored, Model.from_arrays(stored[1]["model"]))


def on_grid(model: ModelInfo | None, signature: str | None) -> ModelInfo | None:
    """A model fitted on another time grid means nothing on this one."""
    return model if model and model.grid == signature else None


def _state(head: Head) -> object:
    return head.version, head.attempt
