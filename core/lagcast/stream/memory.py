"""A stream in memory, which has no clock to refit by: it refits when it is asked something."""

from collections.abc import Callable
from typing import Any, Self

from lagcast.answers.past import due_forecasts
from lagcast.answers.queries import AheadQuery
from lagcast.answers.reach import Reach
from lagcast.answers.view import View
from lagcast.inspection.readout import missing_code_notes, whole_table_notes
from lagcast.reading import Content, ReadOptions, read_whole
from lagcast.reading.options import DEFAULTS
from lagcast.serialising import Json
from lagcast.settings import Settings
from lagcast.store import MemoryBackend, Store, past
from lagcast.store.contents import LAYOUTS, PAST
from lagcast.stream.fitting import may_build_on, stamped
from lagcast.stream.replica import Room, StoreSource
from lagcast.stream.settings import settings_in_force
from lagcast.stream.stream import Stream
from lagcast.stream.uploading import UploadOptions
from lagcast.stream.view import StreamView
from lagcast.tables import spell_time
from lagcast_client import Receipt
from lagcast_core.errors import InputError
from lagcast_core.forecasting import MAX_HORIZON, Model, refit_due
from lagcast_core.observations import Observations
from lagcast_core.window.places import Places
from lagcast_core.window.window import Window


class MemoryStream(Stream[StreamView]):
    """For one thread. Its settings are taken as they are; `configure` is what checks them."""

    def __init__(self, settings: Settings | None = None, store: Store | None = None) -> None:
        super().__init__(store or Store(MemoryBackend()), "stream", Room(), StreamView)
        if settings:
            self.store.put_settings(self.name, settings.stated(), events=settings.events)
        self.notes: tuple[str, ...] = ()  # on the last table read
        self._last_origin: int | None = None  # that a question was answered from

    @classmethod
    def read(
        cls,
        content: Content,
        options: ReadOptions,
        settings: Settings,
        places: Places,
        progress: Callable[[float], None] | None = None,
    ) -> Self:
        """Of one table, for questions that are asked once. Its horizon may be any."""
        stream = cls(settings.model_copy(update={"past_rows": 0}))
        stream.set_places(locations=places.locations, edges=places.edges)
        receipt = stream.observe(content, options, {}, progress)
        stream.notes += whole_table_notes(receipt.accepted, receipt.replaced)
        if not stream.window().ready:
            raise InputError("every variable is known ahead, so none is left to forecast")
        return stream

    @property
    def rows(self) -> Observations:
        """Ordered."""
        snapshot = self.store.snapshot(self.name)
        return Observations.concat([*snapshot.read()]).ordered(keep_repeats=snapshot.head.events)

    @property
    def settings(self) -> Settings:
        return settings_in_force(self.head())

    @property
    def layouts(self) -> list[Json]:
        return self.store.document(self.name, LAYOUTS) or []

    def window(self) -> Window:
        return self.inspect(lambda replica: replica.window)

    def window_under(self, settings: Settings) -> Window:
        return StoreSource(self._stored, self.head()).window(self.room.rules(settings))

    def observe(
        self,
        content: Content,
        options: ReadOptions,
        stated: Json,
        progress: Callable[[float], None] | None = None,
        upload: UploadOptions | None = None,
    ) -> Receipt:
        """`stated` are the settings that came with the table."""
        receipt, batch = self.write(
            lambda target: read_whole(content, None, options, target, progress),
            stated,
            upload=upload,
        )
        if (floor := self.retention_floor(head := self.head())) is not None:
            self.store.expire(self.name, floor, head)
        self.notes = batch.notes
        about = frozenset(batch.unused_columns), frozenset(batch.notes)
        return Receipt(
            receipt.accepted,
            receipt.replaced,
            receipt.too_old,
            *about,
            receipt.new_series,
            receipt.upload,
        )

    def describe(self, locations: Content) -> None:
        """Attach a locations table, and keep its notes with those of the last table read."""
        self.notes += self.set_locations(locations, None, DEFAULTS).notes

    def fitted_view(self, *, refit: bool = False) -> StreamView:
        """After a refit, if enough is new or on `refit`. Its forecast is kept if one is due."""
        view, last = self.view(), self._last_origin
        stride, self._last_origin = 1 if last is None else view.origin - last, view.origin
        if not view.head.is_fitted_through(view.head.revision):
            if refit or self._refit_is_due(view):
                self.refit(stride)
            elif view.model:
                self._keep_forecast(view, view.model, stride)
            view = self.view()
        return view

    def view_for(self, query: AheadQuery) -> View:
        """With a model for the steps that this question is about."""
        view = self.view()
        if not (horizon := min(Reach.of(view, query).horizon, MAX_HORIZON)):
            return view
        if horizon != view.usual_horizon:
            self.configure({"horizon": horizon})
        return self.fitted_view()

    def remarks(self) -> list[str]:
        """What was made of the last table and of the rows that a user might not expect."""
        window = self.window()
        status, grid, lines = window.status(), window.grid, [*self.notes]
        lines += missing_code_notes(window)
        if status["zero_variables"] and "absent" in status["inferred"]:
            names = ", ".join(status["zero_variables"][:5])
            lines.append(f"Steps with no row count as zero for {names}; set absent to change that.")
        if far := status["rows_far_ahead"]:
            lines.append(f"Values left out for lying far ahead of the rest: {far:,}.")
        if window.last_seen()[0].max() > window.origin:
            origin = spell_time(grid.time_of(window.origin), grid.clock, grid.timezone)
            lines.append(f"The steps after {origin} are not complete, so they are forecast.")
        if planned := window.newcomer_inputs():
            count = len(planned.locations)
            lines.append(
                f"Locations with inputs but no readings, forecast from their peers: {count:,}."
            )
        if silent := status["series"] - status["live_series"]:
            lines.append(f"{silent:,} series stopped reporting long before the origin.")
        if totals := int(self.view().subtotals.sum()):
            lines.append(f"Left out of totals, as they are totals themselves: {totals:,}.")
        return lines

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, self.store), {"_last_origin": self._last_origin}

    def _keep_forecast(self, view: StreamView, model: Model, stride: int) -> None:
        kept, budget = self._stored.document(view.head, PAST), view.settings.past_budget
        if kept and kept[-1].revision == view.head.revision:
            return
        if due := stamped(due_forecasts(view, kept, [model], stride, budget), view.head):
            new = past.NewPast(due, budget)
            self.store.change(self.name, lambda change: past.add(change, new))

    def _refit_is_due(self, view: StreamView) -> bool:
        if self._model is None or not may_build_on(self._model, view.head):
            return True
        outgrown = self._model.info.revision.places < view.head.config.stated_places
        return outgrown or refit_due(view.model, view.history)
