"""A stream in memory: its rows, settings and places, its model and its past forecasts."""

from collections.abc import Callable, Collection
from dataclasses import replace
from time import time_ns
from typing import Any, Self

import numpy as np
import pyarrow as pa

from lagcast.answers import series
from lagcast.answers.past import due_forecasts
from lagcast.answers.places import (
    LABELS,
    LAYOUTS,
    Document,
    places_in_force,
    with_inferred_attributes,
)
from lagcast.answers.queries import AheadQuery, SeriesQuery
from lagcast.answers.reach import Reach
from lagcast.answers.view import View, check_horizon, no_observations
from lagcast.kept import Kept, keep
from lagcast.reading import Batch, Content, ReadOptions, Remembered, Target, read_whole, remember
from lagcast.reading.categories import recoded
from lagcast.reading.times.zones import zone_after
from lagcast.readout import missing_code_notes, whole_table_notes
from lagcast.settings import Settings
from lagcast.tables import spell_time
from lagcast_client import Receipt
from lagcast_core.errors import Conflict, InputError
from lagcast_core.forecasting import MAX_HORIZON, Model, fit, refit_due
from lagcast_core.history import History
from lagcast_core.observations import Observations
from lagcast_core.window.grid import Grid
from lagcast_core.window.places import Places
from lagcast_core.window.rules import Rules
from lagcast_core.window.source import MemorySource
from lagcast_core.window.window import Window


class MemoryStream:
    """It changes as a stream of the service does, and refits when a view of it is asked for."""

    model: Model | None
    model_is_current: bool
    _signature: str  # of the window that the model is for
    _outgrown: bool  # by a change of places
    _window: Window | None
    _places: Places | None
    _view: View | None
    _rereads: dict[str, tuple[Grid, History]]

    def __init__(self, settings: Settings) -> None:
        check_horizon(settings.rules())
        self.stated, self.inferred = settings.stated(), dict[str, Any]()
        self.kept: list[Kept] = []
        self.tables: dict[str, pa.Table] = {}  # of those
        self.notes: tuple[str, ...] = ()  # on the last table read
        self._source, self._ends = MemorySource(Observations.empty()), Observations.empty()
        self._document: Document = {}
        self._written_at, self._viewed = time_ns(), 0
        self._start_afresh()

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
        stream = cls(settings.model_copy(update={"horizon": None, "past_rows": 0}))
        stream.stated |= {"horizon": settings.horizon} if settings.horizon else {}
        stream.set_places(locations=places.locations, edges=places.edges)
        receipt = stream.observe(content, options, {}, progress)
        stream.notes += whole_table_notes(receipt.accepted, receipt.replaced)
        if not stream.window().ready:
            raise InputError("every variable is known ahead, so none is left to forecast")
        return stream

    @property
    def rows(self) -> Observations:
        """Ordered."""
        return self._source.rows

    @property
    def settings(self) -> Settings:
        return Settings.checked(self.inferred | self.stated)

    @property
    def layouts(self) -> list[Document]:
        return list(self._document.get(LAYOUTS, ()))

    @property
    def places(self) -> Places:
        self._places = self._places or places_in_force(self._document)
        return self._places

    def window(self) -> Window:
        self._window = self._window or self.window_under(self.settings.rules())
        return self._window

    def window_under(self, rules: Rules) -> Window:
        rules = replace(rules, max_horizon=MAX_HORIZON)
        window = Window(rules, self._source, lambda: self._written_at)
        window.mark_ends(self._ends)
        return window

    def target(self, stated: Document) -> tuple[Settings, list[Remembered]]:
        """What to read a table by. `stated` are the settings that came with it."""
        layouts = [Remembered(**layout) for layout in self.layouts]
        return self.settings.for_reading(stated, has_rows=bool(len(self.rows))), layouts

    def observe(
        self,
        content: Content,
        options: ReadOptions,
        stated: Document,
        progress: Callable[[float], None] | None = None,
    ) -> Receipt:
        settings, layouts = self.target(stated)
        labels = self.places.input_labels
        batch = read_whole(content, None, options, Target.of(settings, layouts, labels), progress)
        rows, extended = recoded(
            batch, labels, lambda name: [self.rows.value[self.rows.matches(variables=[name])]]
        )
        self.notes = batch.notes
        about = frozenset(batch.unused_columns), frozenset(batch.notes)
        if not len(rows):
            return Receipt(0, 0, 0, *about)
        settings.rules().check_clock(rows.clock)
        floor = self.window().retention_floor() if settings.retention else None
        recent = rows if floor is None else rows.take(rows.time >= floor)
        merged = Observations.concat([self.rows, recent]).ordered(keep_repeats=settings.events)
        replaced = len(self.rows) + len(recent) - len(merged)

        self._learn(batch, layouts, stated)
        if extended != labels:
            self.set_places(**{LABELS: extended})
        self._source.hold(merged)
        self._written_at = time_ns()
        self._changed()
        if self._window:
            self._window.update(recent)
        self._expire()
        return Receipt(len(recent), replaced, len(rows) - len(recent), *about)

    def configure(self, changes: Document, *, confirm: bool = False) -> None:
        stated = Settings.checked(self.stated | changes).stated()
        if stated == self.stated:
            return
        settings = Settings.checked(self.inferred | stated)
        rules = settings.rules()
        check_horizon(rules)
        rows = self.rows.ordered(keep_repeats=settings.events)
        if len(rows):
            rules.check_clock(rows.clock)
            window = Window(rules, MemorySource(rows, events=settings.events), time_ns)
            if window.ready and "horizon" in changes:
                check_horizon(rules, window.grid.step)
            rows = rows.take(rows.matches(start=window.retention_floor()))
        if (lost := len(self.rows) - len(rows)) and not confirm:
            raise Conflict(f"this would delete {lost:,} observations; confirm=True goes ahead")
        self.stated = stated
        self._source.hold(rows)
        self._start_afresh()

    def set_places(self, **parts: Any) -> None:
        """Replace the `locations`, the `edges` or the `layouts`."""
        self._document, self._places = self._document | parts, None
        self._changed()
        self._outgrown = self._outgrown or parts.keys() != {LAYOUTS}

    def retire(self, query: SeriesQuery) -> int:
        markers = series.end_markers(self.view(fitted=False), self.window(), query)
        self._ends = Observations.concat([self._ends, markers])
        self.window().mark_ends(self._ends)
        self._view = None
        return len(markers)

    def retract(
        self,
        locations: Collection[str] | None,
        variables: Collection[str] | None,
        start: int | None,
        stop: int | None,
    ) -> int:
        rows, self._ends = (
            table.take(
                ~table.matches(locations=locations, variables=variables, start=start, stop=stop)
            )
            for table in (self.rows, self._ends)
        )
        deleted = len(self.rows) - len(rows)
        self._source.hold(rows.trimmed())
        if not len(rows):
            self.set_places(layouts=[], labels={})
        if deleted:
            self._start_afresh()
        return deleted

    def view(self, *, fitted: bool = True, refit: bool = False) -> View:
        """If it is to be `fitted`, the model is refitted when enough is new, or on `refit`."""
        window = self.window()
        if not window.ready:
            raise no_observations(len(self.rows))
        if window.signature != self._signature:
            self.model, self._signature = None, window.signature
        if self._view and not (refit and not self.model_is_current):
            return self._view
        if not fitted:
            return View(window, self.places, None, self._reread)
        history, earlier = window.history(self.places), [self.model] if self.model else []
        wanted = refit or self._outgrown or refit_due(self.model, history)
        if wanted and not self.model_is_current:
            options = self.settings.var_options()
            self.model = fit(history, window.horizon, self.model, options, earlier.append)
            self.model_is_current, self._outgrown = True, False
        view = View(window, self.places, self.model, self._reread)
        if self.model:
            self._keep(view, earlier)
        self._view, self._viewed = view, view.origin
        return view

    def view_for(self, query: AheadQuery) -> View:
        """With a model for the steps that this question is about, if it needs one."""
        view = self.view(fitted=False)
        if (reach := Reach.of(view, query)).rolled:
            return view
        if reach.horizon != view.usual_horizon:
            self.configure({"horizon": reach.horizon})
        return self.view()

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
        if plans := window.plans():
            count = len(plans.locations)
            lines.append(
                f"Locations with inputs but no readings, forecast from their peers: {count:,}."
            )
        if silent := status["series"] - status["live_series"]:
            lines.append(f"{silent:,} series stopped reporting long before the origin.")
        return lines

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None, "_view": None, "_rereads": {}}

    def _keep(self, view: View, earlier: list[Model]) -> None:
        budget, stride = self.settings.past_budget, view.origin - self._viewed
        new = dict(due_forecasts(view, self.kept, earlier, stride, budget))
        self.kept = keep(self.kept, new, budget)
        self.tables = {
            one.key: new[one] if one in new else self.tables[one.key] for one in self.kept
        }

    def _learn(self, batch: Batch, layouts: list[Remembered], stated: Document) -> None:
        before, times = self.settings, self.rows.time
        if not len(times):
            self.stated = Settings.checked(self.stated | stated).stated()
        if batch.zone and "timezone" not in self.stated:
            zone: str | None = batch.zone
            if len(times):
                span = int(times[0]), int(batch.observations.time[-1])
                zone = zone_after(self.inferred.get("timezone", ""), batch.zone, lambda: span)
            self.inferred |= {"timezone": zone} if zone else {}
        if self.settings != before or not len(times):
            self._start_afresh()
        known = remember(layouts, batch.layout) if batch.layout else layouts
        document = with_inferred_attributes(self._document, batch.attributes)
        document[LAYOUTS] = [
            layout.model_dump(mode="json", exclude_defaults=True) for layout in known
        ]
        if document != self._document:
            self._document, self._places = document, None

    def _expire(self) -> None:
        floor = self.window().retention_floor() if self.settings.retention else None
        if floor is not None and (past := int(np.searchsorted(self.rows.time, floor))):
            self._source.hold(self.rows.take(slice(past, None)))
            self.window().expire(floor)

    def _reread(self, rules: Rules) -> tuple[Grid, History]:
        if (key := repr(rules)) not in self._rereads:
            window = self.window_under(rules)
            self._rereads[key] = window.grid, window.history()
        return self._rereads[key]

    def _changed(self) -> None:
        self._view, self._rereads, self.model_is_current = None, {}, False

    def _start_afresh(self) -> None:
        """The model forgets what it learnt under other settings, or from rows that are gone."""
        self._window = self._places = self.model = None
        self._signature, self._outgrown = "", False
        self._changed()
