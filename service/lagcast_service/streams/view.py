"""What a request may read of one stream: its window, its model and their forecasts."""

from collections.abc import Collection
from typing import NamedTuple

from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting import MAX_HORIZON, Model, Outlook, predict
from lagcast_core.history import History
from lagcast_core.stream.grid import Grid
from lagcast_core.stream.window import Window
from lagcast_service.store import Head, ModelInfo, Store, UnknownStream
from lagcast_service.store.models import ArrayGroups
from lagcast_service.streams.errors import Conflict, NotFound
from lagcast_service.streams.pages import Pages
from lagcast_service.streams.replica import Replica

_BYTES_PER_CELL = 16  # the window, and what a forecast derives from it
_BYTES_PER_STREAM = 1 << 18


class _Prediction(NamedTuple):
    model: Model | None
    outlook: Outlook
    pages: Pages


class View(Replica):
    """Lent by `Streams.read` to one thread at a time. What it computes lasts until a change."""

    def __init__(self, store: Store, name: str) -> None:
        super().__init__(store, name)
        self._loaded: tuple[ModelInfo | None, ArrayGroups, Model | None] = None, {}, None
        self._prediction: _Prediction | None = None

    def refresh(self) -> None:
        head = self.store.head(self.name)
        if head is None:
            raise UnknownStream
        if self._prediction and head.version != self.head.version:
            self._prediction = None
        self.catch_up(head)

    @property
    def filled_window(self) -> Window:
        if not self.window.ready:
            raise Conflict("the stream has no observations to forecast yet")
        return self.window

    @property
    def grid(self) -> Grid:
        return self.filled_window.grid

    @property
    def history(self) -> History:
        return self.filled_window.history(self.places)

    @property
    def model(self) -> Model | None:
        return self._load()[1]

    @property
    def fitted_model(self) -> Model:
        if model := self.model:
            return model
        attempt = self.head.attempt
        if attempt and attempt.error:
            raise Conflict(f"there is no model, as the last refit failed: {attempt.error}")
        if not self.head.is_fitted_through(self.head.revision):
            raise Conflict("there is no model yet; forecasts are simple until the next refit")
        raise Conflict("the history is too short for a model; forecasts are simple until it grows")

    @property
    def arrays(self) -> ArrayGroups:
        """All that the refit published with the model."""
        return self._load()[0]

    @property
    def outlook(self) -> Outlook:
        return self._predict().outlook

    @property
    def pages(self) -> Pages:
        return self._predict().pages

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        cells = self.history.values.size if self.window.ready else 0
        arrays = sum(a.nbytes for group in self._loaded[1].values() for a in group.values())
        pages = int(self._prediction.pages.cache.currsize) if self._prediction else 0
        return _BYTES_PER_STREAM + _BYTES_PER_CELL * cells + arrays + pages

    def select(self, locations: Collection[str] | None, variables: Collection[str] | None) -> Ints:
        """The known series of these ids. No ids means all."""
        window = self.filled_window
        try:
            series = window.select(locations, variables)
        except InputError as error:
            raise NotFound(error.cause, field=error.field) from error
        if not len(series):
            raise NotFound("these locations have no readings of these variables")
        return series

    def horizon(self, asked: str | None) -> int:
        """A count of steps or a duration, as a count of steps. The stream's own by default."""
        steps = self.filled_window.horizon if asked is None else self.grid.count(asked, "horizon")
        return checked_horizon(steps)

    def _predict(self) -> _Prediction:
        model = self.model
        if not self._prediction or self._prediction.model is not model:
            outlook = predict(model, self.history)
            self._prediction = _Prediction(model, outlook, Pages(self.window.known))
        return self._prediction

    def _load(self) -> tuple[ArrayGroups, Model | None]:
        info = served_model(self.head, self.filled_window.signature)
        if info is None:
            self._loaded = None, {}, None
        elif info != self._loaded[0]:
            info, groups = self.store.model(self.name) or (None, {})
            usable = info and info.grid == self.window.signature
            self._loaded = info, groups, Model.from_arrays(groups["model"]) if usable else None
        return self._loaded[1:]


def served_model(head: Head, signature: str | None) -> ModelInfo | None:
    """A model fitted on another time grid means nothing on this one."""
    return head.model if head.model and head.model.grid == signature else None


def checked_horizon(steps: int) -> int:
    if steps > MAX_HORIZON:
        raise InputError(f"{steps:,} steps is past the limit of {MAX_HORIZON:,}", field="horizon")
    return steps
