"""The life cycle of one stream: settings, writes, deletion, retention, refits and questions."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import RLock
from typing import Any, Generic, TypeVar

import pyarrow as pa

from lagcast.answers import series
from lagcast.answers.places import chosen_locations
from lagcast.answers.queries import RetractQuery, RowsQuery, SeriesQuery
from lagcast.answers.view import check_horizon, no_observations
from lagcast.inspection.details import Attached, Attachment, attach
from lagcast.inspection.preview import DetailsPreview, Preview
from lagcast.inspection.readout import inspect, inspect_details
from lagcast.reading import Batch, Content, Labels, ReadOptions, Schema, Target, read_details
from lagcast.reading.categories import refuse_new_labels
from lagcast.serialising import Json
from lagcast.settings import Settings
from lagcast.store import (
    Change,
    Head,
    Outdated,
    Receipt,
    Snapshot,
    Store,
    TooManySeries,
    attributes,
    redating,
    uploads,
)
from lagcast.store.appending import check_same_clock
from lagcast.store.contents import LABELS, LAYOUTS, PAST, PLACES
from lagcast.store.models import Cost
from lagcast.store.parts import Selection
from lagcast.store.past import NewPast
from lagcast.store.plans import PLANS
from lagcast.store.undoing import Undone, undo
from lagcast.stream.checking import changes_by, remarks_on
from lagcast.stream.fitting import Fitted, fit_stream
from lagcast.stream.learning import Intake, spelled_schemas
from lagcast.stream.model import StoredModel, on_grid, read_model
from lagcast.stream.places import all_places
from lagcast.stream.replica import Replica, Room, StoreSource
from lagcast.stream.settings import as_stored, inferred_in, settings_in_force, stated_in
from lagcast.stream.uploading import UploadOptions, uploads_table
from lagcast.stream.view import StreamView
from lagcast.tables import observations_table
from lagcast_core.cancellation import cancelled_by
from lagcast_core.errors import InputError, LimitError
from lagcast_core.forecasting import Model
from lagcast_core.observations import Clock, Observations
from lagcast_core.window.places import Places
from lagcast_core.window.rules import EVERY
from lagcast_core.window.source import MemorySource
from lagcast_core.window.steps import Step
from lagcast_core.window.window import Window

T = TypeVar("T")
V = TypeVar("V", bound=StreamView)

TRIES = 20  # for work that deletions or changes of settings keep overtaking
_ROWS_PER_TABLE = 1 << 17


class Stream(Generic[V]):
    """The stream `name` of a store, which need not exist yet. Blocking and thread-safe.

    All that it knows is in the store, so any number of processes may have the same stream. It
    keeps a window and a model only to spare reading them, and one thread at a time uses those.
    """

    def __init__(self, store: Store, name: str, room: Room, view_class: type[V]) -> None:
        self.store, self.name, self.room = store, name, room
        self._stored, self._view_class, self._lock = store.stream(name), view_class, RLock()
        self._replica = Replica(self._stored, room)
        self._model: StoredModel | None = None
        self._view: V | None = None

    def head(self) -> Head:
        return self._settled(self._stored.head())

    def head_or_new(self) -> Head:
        return self._settled(self._stored.head_with([], or_new=True)[0])

    def check_room(self, head: Head) -> None:
        """Refuse to make a stream that the store has no room for."""
        if not head.exists and (most := self.room.streams) and len(self.store.names()) >= most:
            raise InputError(f"the store has its limit of {most:,} streams; delete one")

    def check_write(self, head: Head, clock: Clock) -> None:
        """Refuse beforehand what `write` would, whatever the rows with this kind of time."""
        self.check_room(head)
        check_same_clock(head.clock, clock)
        settings_in_force(head).rules().check_clock(clock)

    # Settings and places

    def configure(self, changes: Json, *, confirm: bool = False) -> None:
        """Set the named settings and keep the others. None stands for the default."""
        again_if_outdated(partial(self._configure, changes, confirm))

    def set_places(self, **tables: Any) -> None:
        """Replace the stated `locations` or `edges`."""

        def edit(change: Change) -> None:
            self.check_room(change.head)
            stated = change.get(PLACES)
            if PLACES.encode(after := stated | tables) != PLACES.encode(stated):
                change.put(PLACES, after)

        self.store.change(self.name, edit, create=True)

    def set_locations(
        self, table: Content, content_type: str | None, options: ReadOptions
    ) -> Attached:
        """Attach a locations table, in place of one that names the locations in the same way."""
        attachment = self._attachment(table, content_type, options)

        def edit(change: Change) -> None:
            self.check_room(change.head)
            stated, inferred = change.get(PLACES), attributes.every(self._stored, change.head)
            if PLACES.encode(after := attachment.added_to(stated, inferred)) != PLACES.encode(
                stated
            ):
                change.put(PLACES, after)

        self.store.change(self.name, edit, create=True)
        return attachment.report

    def preview_locations(
        self, table: Content, content_type: str | None, options: ReadOptions
    ) -> DetailsPreview:
        attachment = partial(self._attachment, table, content_type, options)
        return inspect_details(table, content_type, options, self.intake().target, attachment)

    def input_labels(self, head: Head) -> Labels:
        return self._stored.document(head, LABELS)

    def set_layouts(self, schemas: Sequence[Schema]) -> None:
        self.store.change(self.name, lambda change: change.put(LAYOUTS, spelled_schemas(schemas)))

    def all_places(self) -> Places:
        return all_places(self._stored, self.head())

    # Rows

    def intake(self, stated: Json | None = None) -> Intake:
        """What a table would be read by now, if these settings came with it."""
        return Intake.of(self._stored, self.head_or_new(), stated or {})

    def preview(
        self, table: Content, content_type: str | None, options: ReadOptions, stated: Json
    ) -> Preview:
        """How a table would be read, and what it would change. Nothing is stored."""

        def attempt() -> Preview:
            intake = self.intake(stated)
            changes = partial(changes_by, intake=intake)
            return inspect(table, options, intake.settings, intake.target, content_type, changes)

        return again_if_outdated(attempt)

    def write(
        self,
        read: Callable[[Target], Batch],
        stated: Json | None = None,
        idempotency_key: str | None = None,
        on_dropped: Callable[[str, int], None] | None = None,
        upload: UploadOptions | None = None,
    ) -> tuple[Receipt, Batch]:
        """The one write path: the rows that `read` gives and all they tell, or nothing.

        Series that do not fit refuse the whole, unless `on_dropped` takes the cause and the count.
        Only an `upload` can be undone.
        """

        def step() -> Step | None:
            window = (
                self.inspect(lambda replica: replica.window) if self.head_or_new().rows else None
            )
            return window.grid.step if window and window.ready else None

        def attempt() -> tuple[Receipt, Batch]:
            intake = self.intake(stated)
            self.check_room(intake.head)
            batch = intake.coded(read(intake.target))
            rows = redating.on_own_dates(intake.head, batch.observations)
            if len(rows) and not intake.head.rows:
                intake.settings.rules().check_clock(rows.clock)
            if remarks := remarks_on(batch, intake):
                batch = replace(batch, notes=(*batch.notes, *remarks))
            append = partial(
                self.store.append,
                self.name,
                key=idempotency_key,
                cutoff=self.retention_floor(intake.head),
                also=partial(intake.learn, batch),
                sending=upload.sending(rows, intake.settings.zone, step) if upload else None,
            )
            with suppress(TooManySeries):
                return append(rows, max_series=self.room.series), batch
            return append(self._fitting(intake, rows, on_dropped)), batch

        return again_if_outdated(attempt)

    def uploads(self) -> pa.Table:
        """Those that can be undone."""
        head = self.head()
        listed = again_if_outdated(lambda: uploads.listed(self._stored, self.head()))
        return uploads_table(listed, head.clock or "utc", settings_in_force(head).zone)

    def undo(self, upload: int) -> Undone:
        """Delete its rows and the series that it made, and bring back what it replaced."""
        self.head()
        return undo(self._stored, upload)

    def assumed(self, read: Callable[[Target], Batch]) -> Observations:
        """A scenario's values, read as the stream's own rows are."""
        target = replace((intake := self.intake()).target, events=False)
        refuse_new_labels(batch := read(target), target.labels)
        return redating.on_own_dates(intake.head, batch.observations)

    def observations(self, query: RowsQuery) -> Iterator[pa.Table]:
        """The stored rows exactly, in time order. A bad query is refused before the first table."""
        head = self.head()
        chosen, zone = self._selection(head, query), settings_in_force(head).zone
        labels, start = self._stored.document(head, LABELS), chosen.start
        if (floor := self.retention_floor(head)) is not None:
            start = floor if start is None else max(start, floor)
        snapshot = self.store.snapshot(self.name, head)

        def tables() -> Iterator[pa.Table]:
            for chunk in snapshot.read(start, chosen.stop):
                rows = chunk.take(chosen.matches(chunk)).ordered(keep_repeats=head.events)
                for some in rows.chunks(_ROWS_PER_TABLE):
                    yield observations_table(some, zone, labels)
            yield observations_table(Observations.empty(head.clock or "utc"), zone, labels)

        return tables()

    def retract(self, query: RetractQuery) -> int:
        """Delete the matching rows and all that was derived from them, and count the rows."""
        query.check()
        return self.store.retract(self.name, **vars(self._selection(self.head(), query)))

    def retire(self, query: SeriesQuery) -> int:
        """End these series, and count them."""
        ends = self.ask(lambda view: series.end_markers(view, self._replica.window, query))
        self.store.mark_ends(self.name, ends)
        return len(ends)

    def retention_floor(self, head: Head) -> int | None:
        """The time before which rows are past `retention`."""
        if not (head.rows and head.settings.get("retention")):
            return None
        return self.inspect(lambda replica: replica.window.retention_floor())

    # Questions

    def inspect(self, work: Callable[[Replica], T], head: Head | None = None) -> T:
        """Run `work` alone with a replica of everything acknowledged so far, or as of `head`."""

        def attempt() -> T:
            try:
                with cancelled_by(None):  # or impatient clients would never get a large window
                    self._catch_up(head or self.head())
                return work(self._replica)
            except Outdated:
                self._replica.forget()
                self._view = None
                raise

        with self._lock:
            return attempt() if head else again_if_outdated(attempt)

    def ask(self, question: Callable[[V], T]) -> T:
        """The stream stands still meanwhile. To let it move on, ask the `view` instead."""
        return self.inspect(lambda _: question(self._served_view()))

    def view(self) -> V:
        """With the served model, if there is one."""
        return self.ask(lambda view: view)

    def view_at(self, head: Head) -> V | None:
        """If it has been made. This never waits."""
        view = self._view
        return view if view and _shown(view.head) == _shown(head) else None

    def load_model(self, replica: Replica) -> StoredModel | None:
        """The served one. One that cannot be used is discarded, which makes a refit due."""
        while not self._has_model_of(replica):
            self._catch_up(self.head())
        return self._model

    # Refits

    def fit(self, head: Head, stride: int | None = None) -> Fitted:
        """A model of the stream as of `head`. This only reads, so another process may do it.

        `stride` is the number of steps until the next refit, if the last gap does not tell it.
        """

        def work(replica: Replica) -> Fitted:
            if not replica.window.ready:
                return Fitted()
            self._model = stored = self._read_model(replica)
            served, floor = (
                self._view_with(stored and stored.model),
                replica.window.retention_floor(),
            )
            fitted = fit_stream(self._stored, served, stored, floor, self._try_out, stride)
            fitted.grid = replica.window.signature
            return fitted

        return self.inspect(work, head)

    def publish(self, head: Head, fitted: Fitted, cost: Cost) -> bool:
        """Store how the refit as of `head` ended, and apply `retention`. False if it is stale."""
        store, name = self.store, self.name
        if fitted.retention_floor is not None:
            store.expire(name, fitted.retention_floor, head)
        if fitted.error is not None:
            return store.record_failure(name, head, fitted.error, cost)
        fitted = fitted if store.backend.holds_objects else fitted.encoded()
        new = NewPast(fitted.past, fitted.past_budget) if fitted.model is not None else None
        return store.publish(name, head, fitted.model, fitted.grid, cost, new, fitted.cold_origin)

    def refit(self, stride: int | None = None) -> None:
        """Fit and publish in this process, unless the model is current."""
        head, clock, cpu = self.head(), time.monotonic(), time.process_time()
        if not head.is_fitted_through(head.revision):
            fitted = self.fit(head, stride)
            self.publish(head, fitted, (time.monotonic() - clock, time.process_time() - cpu))

    def _configure(self, changes: Json, confirm: bool) -> None:
        head = self.head_or_new()
        self.check_room(head)
        before, inferred = stated_in(head.settings), inferred_in(head.settings)
        stated = Settings.checked(before | changes).stated()
        settings = Settings.checked(inferred | stated)
        cutoff = self._try_settings(head, settings) if stated != before else None
        # Rows that are past the present retention need no confirming.
        if cutoff is not None and (floor := self.retention_floor(head)) is not None:
            cutoff = cutoff if cutoff > floor else None
        zones = settings_in_force(head).zone, settings.zone
        if not self.store.put_settings(
            self.name,
            as_stored(stated, inferred),
            events=settings.events,
            cutoff=cutoff,
            confirm=confirm,
            if_version=head.settings_version,
            zones=zones if zones[0] != zones[1] else None,
        ):
            raise Outdated("the settings were changed by another request")
        self._settled(self._stored.head())

    def _settled(self, head: Head) -> Head:
        """Rows that a change of time zone has left to move are moved before anything else."""
        if not redating.is_due(head):
            return head
        with cancelled_by(None):
            redating.finish(self._stored)
        return self._stored.head()

    def _try_settings(self, head: Head, settings: Settings) -> int | None:
        """Refuse settings under which the stream could not be served. Gives their oldest time."""
        check_horizon(rules := settings.rules())
        if head.clock is None:
            return None
        rules.check_clock(head.clock)
        window = StoreSource(self._stored, head).window(self.room.rules(settings))
        self._check_inputs(head, settings, window)
        # A horizon that was stated before the step was known is capped, and blocks no other change.
        if window.ready and settings.horizon != settings_in_force(head).horizon:
            check_horizon(rules, window.grid.step)
        return window.retention_floor()

    def _check_inputs(self, head: Head, settings: Settings, window: Window) -> None:
        before = settings_in_force(head).inputs
        for name in (set(before) - set(settings.inputs)) & self.input_labels(head).keys():
            cause = (
                f"{name!r} is text, which cannot be forecast; to drop it, delete its values first"
            )
            raise InputError(cause, field="known_ahead")
        if not window.ready and set(settings.inputs) - set(before):
            _, variables = self.store.snapshot(self.name, head).ids()
            # A stream may be sent an input before its first reading, and be told so afterwards.
            if len(variables) > 1 and not variables.issubset(before):
                cause = "that is every variable, so none would be left to forecast"
                raise InputError(cause, field="known_ahead")

    def _attachment(
        self, table: Content, content_type: str | None, options: ReadOptions
    ) -> Attachment:
        intake = self.intake()
        known = all_places(self._stored, intake.head).locations
        ids, _ = Snapshot(self._stored, intake.head).ids()
        locations = {name: known.get(name, {}) for name in ids - {EVERY}}
        return attach(
            read_details(table, content_type, options, intake.target, locations), locations
        )

    def _fitting(
        self, intake: Intake, rows: Observations, on_dropped: Callable[[str, int], None] | None
    ) -> Observations:
        """The store counts every series that has rows. Only the window knows which have stopped."""
        if intake.head.rows:
            fits = self.inspect(lambda replica: replica.window.has_room_for(rows))
        else:
            nothing = MemorySource(Observations.empty())
            fits = Window(self.room.rules(intake.settings), nothing).has_room_for(rows)
        if not (left_out := len(fits) - int(fits.sum())):
            return rows
        cause = (
            f"the stream would pass its limit of {self.room.series:,} series that still "
            "report; retire some, or use several streams"
        )
        if on_dropped is None:
            raise LimitError(cause)
        on_dropped(cause, left_out)
        return rows.take(fits)

    def _selection(self, head: Head, query: RowsQuery) -> Selection:
        start, stop = query.times(head.clock, settings_in_force(head).zone)
        places = all_places(self._stored, head) if query.where else Places()
        locations = chosen_locations(places, query.location, query.where)
        return Selection(locations, query.variable or None, start, stop)

    def _catch_up(self, head: Head) -> None:
        if self._view and _rows_and_places(self._view.head) != _rows_and_places(head):
            self._view = None
        self._replica.catch_up(head)

    def _served_view(self) -> V:
        stored, replica = self.load_model(self._replica), self._replica
        if not replica.window.ready:
            raise no_observations(replica.head.rows)
        return self._view_with(stored and stored.model)

    def _view_with(self, model: Model | None) -> V:
        """The last one made is kept, with the forecasts in it."""
        view, replica = self._view, self._replica
        if view is None or view.model is not model:
            view = self._view_class(self.name, replica, self._places(), model)
        self._view = view if view.head is replica.head else view.at(replica.head)
        return self._view

    def _try_out(self, model: Model) -> V:
        """The view with a model that is not yet published."""
        return self._view_with(model)

    def _places(self) -> Places:
        return self._replica.places

    def _has_model_of(self, replica: Replica) -> bool:
        """False if the head names a model that is gone or unusable, and so is out of date."""
        window = replica.window
        wanted = on_grid(replica.head.model, window.signature) if window.ready else None
        self._model = self._read_model(replica) if wanted else None
        if wanted and self._model is None:
            self.store.discard_model(self.name, wanted)
        return wanted is None or self._model is not None

    def _read_model(self, replica: Replica) -> StoredModel | None:
        signature = replica.window.signature
        if on_grid(replica.head.model, signature) is None:
            return None
        if self._model and self._model.info == replica.head.model:
            return self._model
        self._model = None  # so that two never fill memory at once
        stored = read_model(self.store, self.name)
        return stored if stored and on_grid(stored.info, signature) else None


def again_if_outdated(work: Callable[[], T]) -> T:
    for _ in range(TRIES - 1):
        with suppress(Outdated):
            return work()
    return work()


def _shown(head: Head) -> object:
    return head.version, head.attempt


def _rows_and_places(head: Head) -> object:
    """All that forecasts depend on, apart from the model."""
    versions: Mapping[str, int] = head.config.versions | {PAST.name: 0, PLANS.name: 0}
    return (
        head.history,
        head.revision,
        head.segments.removed,
        head.config.attributes_revised,
        versions,
    )
