"""A stream within the service's limits, which stays in the cache between requests."""

from lagcast import limits
from lagcast.store import Head, Store
from lagcast.stream import Stream
from lagcast.stream.replica import Room
from lagcast_core.cache import Section
from lagcast_service.streams.memory import release_freed
from lagcast_service.streams.view import ServedView

_BYTES_PER_CELL = 16  # the window, and what a forecast derives from it
_BYTES_PER_LOCATION = 200  # its id, and its place in a few tables
_BYTES_PER_PLACE = 500  # the attributes of one
_BYTES_PER_STREAM = 1 << 18


class ServedStream(Stream[ServedView]):
    """Once it has a window, it puts itself into `kept`, at its present size."""

    def __init__(
        self, store: Store, name: str, kept: "Section[ServedStream] | None" = None
    ) -> None:
        room = Room(limits.MAX_SERIES, limits.MAX_WINDOW_CELLS, limits.MAX_STREAMS)
        super().__init__(store, name, room, ServedView)
        self._kept, self._size = kept, 0

    def _catch_up(self, head: Head) -> None:
        super()._catch_up(head)
        self._weigh()

    def _served_view(self) -> ServedView:
        view = super()._served_view()
        self._weigh()  # with its model
        return view

    def _weigh(self) -> None:
        window, view = self._replica.window, self._view
        size = _BYTES_PER_STREAM + _BYTES_PER_CELL * window.cells
        size += _BYTES_PER_LOCATION * len(window.locations) if window.ready else 0
        size += _BYTES_PER_PLACE * len(view.places.locations) if view else 0
        size += self._model.size if self._model else 0
        release_freed(size - self._size)
        self._size = size
        if self._kept is not None:
            self._kept.put(self.name, self, size)
