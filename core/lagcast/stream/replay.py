"""Feed a table to a stream in time order, stopping at each origin to forecast."""

from collections.abc import Iterable, Iterator

from lagcast.settings import Settings
from lagcast.store import Head
from lagcast.store.contents import LABELS
from lagcast.stream.memory import MemoryStream
from lagcast.stream.replica import Replica
from lagcast.stream.view import StreamView
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.aggregation import split_inputs
from lagcast_core.window.places import Places
from lagcast_core.window.steps import Step


def replay(
    rows: Observations,
    settings: Settings,
    origins: Iterable[int],
    places: Places | None = None,
    *,
    fitted: bool = True,
) -> Iterator[StreamView]:
    """A view from the step of each time in `origins`, earliest first. Use each before the next.

    The stream has only the rows up to that step, and the inputs known ahead up to the horizon.
    Times within one step are one origin. `refit_every` counts in the data's own time.
    """
    stream = _ReplayedStream(settings, places or Places())
    readings, inputs = split_inputs(rows, settings.rules())
    reached: int | None = None
    for time in sorted(origins):
        if reached is not None and time < reached:
            continue
        readings = stream.feed(readings, time + 1)
        if not (window := stream.window()).ready:
            raise InputError("an origin lies before the first observation", field="origin")
        reached = window.grid.start_of(window.grid.index_of(time) + 1)
        readings = stream.feed(readings, reached)
        window = stream.window()
        end = window.grid.start_of(window.grid.index_of(time) + 1 + window.horizon)
        inputs = stream.feed(inputs, end)
        stream.pin(time)
        yield stream.fitted_view() if fitted else stream.view()


class _ReplayedStream(MemoryStream):
    """It forecasts from the origin that it is told, complete or not, and keeps no forecasts."""

    def __init__(self, settings: Settings, places: Places) -> None:
        super().__init__(settings.model_copy(update={"past_rows": 0}))
        self._replica = Replica(self._stored, self.room, in_real_time=False)
        self._given_places = places
        if places.input_labels:
            self.store.change(
                self.name, lambda change: change.put(LABELS, dict(places.input_labels))
            )
        self._origin: int | None = None
        self._pinned_at: object = None

    def feed(self, rows: Observations, stop: int) -> Observations:
        """Store the ordered rows before `stop`, and give the rest."""
        self._origin = None
        if count := int(rows.time.searchsorted(stop)):
            self.store.append(self.name, rows.take(slice(count)))
        return rows.take(slice(count, None))

    def pin(self, time: int) -> None:
        self._origin, self._pinned_at, self._view = time, None, None

    def _catch_up(self, head: Head) -> None:
        super()._catch_up(head)
        if self._origin is not None and self._pinned_at != head.version:
            self._replica.window.pin(self._origin)
            self._pinned_at = head.version

    def _places(self) -> Places:
        return self._given_places

    def _refit_is_due(self, view: StreamView) -> bool:
        pace, grid = view.settings.refit_every, view.grid
        if pace and view.model and grid.clock == "utc":
            since = grid.time_of(view.origin) - grid.time_of(view.model.origin_step)
            return since >= Step.parse(pace).length
        return super()._refit_is_due(view)
