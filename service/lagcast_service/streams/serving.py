"""A replica that also holds the served model, and makes views of the two."""

from lagcast_service.store import Head, ModelInfo, Store
from lagcast_service.streams.errors import Conflict
from lagcast_service.streams.replica import Replica
from lagcast_service.streams.stored_model import StoredModel, read_model
from lagcast_service.streams.view import View

_BYTES_PER_CELL = 16  # the window, and what a forecast derives from it
_BYTES_PER_STREAM = 1 << 18


class ServingReplica(Replica):
    def __init__(self, store: Store, name: str) -> None:
        super().__init__(store, name)
        self._stored: StoredModel | None = None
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
            if not self._load_model():
                self.refresh()
                return self.view
            self._view = View(
                self.name,
                self.head,
                window.rules,
                self.places,
                window.grid,
                window.history(self.places),
                window.live,
                window.ended,
                window.last_seen(),
                window.horizon,
                self._stored.model if self._stored else None,
            )
        return self._view

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        cells = self.window.cells
        arrays = self._stored.size if self._stored else 0
        pages = int(self._view.pages.cache.currsize) if self._view else 0
        return _BYTES_PER_STREAM + _BYTES_PER_CELL * cells + arrays + pages

    def _load_model(self) -> bool:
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
