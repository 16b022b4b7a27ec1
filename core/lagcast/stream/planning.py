"""A stream's past forecasts and plans: reading them, and every change to a plan."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace
from pydantic import BaseModel, Field

from lagcast.answers.plans import chosen_editions, overrides_table
from lagcast.answers.queries import AheadQuery, EditionsQuery
from lagcast.answers.records import Records
from lagcast.answers.rows import ForecastRows
from lagcast.past_forecasts import PastForecast
from lagcast.plans import drafts
from lagcast.plans.drafts import EditionDraft
from lagcast.plans.editions import (
    Edition,
    Override,
    check_limits,
    check_name,
    check_size,
    editions_of,
    with_editions,
)
from lagcast.plans.overrides import OverrideRequest, Overriding, carried_over
from lagcast.reading import Content, ReadOptions
from lagcast.reading.forecasts import read_forecast
from lagcast.store import Change, Head, Outdated
from lagcast.store.contents import PAST
from lagcast.store.plans import PLANS
from lagcast.stream.places import all_places
from lagcast.stream.stream import Stream, again_if_outdated
from lagcast.stream.view import StreamView
from lagcast.tables import json_table, spell_time
from lagcast_core.errors import Conflict, InputError, NotFound
from lagcast_core.window.places import Places

T = TypeVar("T")

_BYTES_A_PLACE = 500


class Planned(BaseModel):
    plan: str
    origin: str | int | None = Field(description="The newest that was stored.")
    time: str | int = Field(description="The first that the rows are for.")
    until: str | int = Field(description="The last.")
    series: int
    rows: int
    replaced: int = Field(description="Rows that the plan had from the same origin.")
    overrides: int = Field(description="That apply to it, as they reach into its times.")
    notes: tuple[str, ...]


class Planning:
    """Blocking and thread-safe. `view` gives the stream as it is served now."""

    def __init__(self, stream: Stream[Any], view: Callable[[], StreamView] | None = None) -> None:
        self._stream, self._stored = stream, stream.store.stream(stream.name)
        self._view: Callable[[], StreamView] = view or stream.view

    def recall(self, view: StreamView, question: Callable[[Records], T]) -> T:
        """It is asked again if a table that it needs was replaced meanwhile."""
        return again_if_outdated(lambda: question(self._records(view, self._stream.head())))

    def publish(self, plan: str, query: AheadQuery) -> Planned:
        """At an origin that the plan has, the chosen series replace those there."""
        check_name(plan)

        def attempt() -> Planned:
            view = self._view()
            return self._store(view, [drafts.published(view, plan, query)], [])

        return again_if_outdated(attempt)

    def upload(
        self,
        plan: str,
        table: Content,
        content_type: str | None,
        options: ReadOptions,
        variable: str | None,
        period: str | None,
    ) -> Planned:
        """At each of its origins, it replaces what the plan has between its first and last time."""
        check_name(plan)

        def attempt() -> Planned:
            view = self._view()
            given = read_forecast(table, content_type, options, self._stream.intake().target)
            return self._store(view, *drafts.uploaded(view, plan, given, variable, period))

        return again_if_outdated(attempt)

    def delete(self, plan: str, query: EditionsQuery) -> None:
        """All of it, or the chosen editions."""

        def edit(records: Records, change: Change) -> None:
            doomed = {one.key for one in chosen_editions(records, plan, query)}
            change.put_tables(PLANS, [one for one in records.editions if one.key not in doomed], {})
            change.allow_when_full()

        self._edit(edit)
        self._stream.store.backend.purge()

    def override(
        self, plan: str, request: OverrideRequest, key: str | None = None
    ) -> dict[str, Any]:
        """Of the newest edition. Gives it as it is listed. `key` makes a retry harmless."""

        def edit(records: Records, change: Change) -> dict[str, Any]:
            own = editions_of(records.editions, plan)
            new = request.for_edition(records, edition := own[-1], key)
            for earlier in own:
                for made in (one for one in earlier.overrides if one.id == new.id):
                    if not made.repeats(new):
                        cause = "this key was already used for another override"
                        raise InputError(cause, field="Idempotency-Key")
                    return _listed(records, earlier, made)
            overriding = Overriding(records, edition, records.load(edition))
            new = overriding.apply(new)
            _put(
                change,
                [
                    EditionDraft(
                        replace(edition, overrides=(*edition.overrides, new)), overriding.rows
                    )
                ],
            )
            return _listed(records, edition, new)

        return self._edit(edit)

    def take_back(self, plan: str, override: str | None = None) -> None:
        """One override, or all those of the newest edition. The others are applied afresh."""

        def edit(records: Records, change: Change) -> None:
            own = editions_of(records.editions, plan)
            having = [e for e in own if any(one.id == override for one in e.overrides)]
            if override is not None and not having:
                raise NotFound(f"the plan has no override {override[:64]!r}", field="id")
            edition = (having or own)[-1]
            others = [one for one in edition.overrides if override not in (None, one.id)]
            _put(
                change, [_overridden(records, EditionDraft(edition, records.load(edition)), others)]
            )

        self._edit(edit)

    def _store(self, view: StreamView, new: Sequence[EditionDraft], notes: list[str]) -> Planned:
        def edit(records: Records, change: Change) -> Planned:
            own = [one for one in records.editions if one.plan == new[0].edition.plan]
            _check_fits(view, own, new[0].edition)
            joined = [_joined(records, own, draft) for draft in new]
            _put(change, [draft for draft, _ in joined])
            newest, grid = joined[-1][0].edition, view.grid
            problems = [
                f"The override {one.id} has no effect: {one.problem}."
                for one in newest.overrides
                if one.problem
            ]
            spell = partial(spell_time, clock=grid.clock, timezone=grid.timezone)
            return Planned(
                plan=newest.plan,
                origin=None if newest.origin is None else spell(newest.origin),
                time=spell(min(draft.edition.first for draft in new)),
                until=spell(max(draft.edition.until for draft in new)),
                series=len(np.unique(new[-1].rows.series)),
                rows=sum(len(draft.rows) for draft in new),
                replaced=sum(count for _, count in joined),
                overrides=len(newest.overrides),
                notes=(*notes, *problems),
            )

        return self._change(view, edit)

    def _edit(self, edit: Callable[[Records, Change], T]) -> T:
        """For a change that needs no forecast, and so no model."""
        return again_if_outdated(lambda: self._change(self._stream.view(), edit))

    def _change(self, view: StreamView, edit: Callable[[Records, Change], T]) -> T:
        def checked(change: Change) -> T:
            # Or a series that was deleted meanwhile would come back in the plan.
            if not change.head.only_grew_from(view.head):
                raise Outdated("the stream changed while the plan was being made")
            return edit(self._records(view, change.head), change)

        return self._stream.store.change(self._stream.name, checked)

    def _records(self, view: StreamView, head: Head) -> Records:
        kept, editions = self._stored.document(head, PAST), self._stored.document(head, PLANS)
        places = partial(self._all_places, view)
        return Records(view, kept, editions, self._load, places, view.settings.past_budget)

    def _load(self, entry: PastForecast | Edition) -> ForecastRows:
        cache, key = self._stored.cache.other, ("forecast", entry.key)
        rows: ForecastRows | None = cache.get(key)
        if rows is None:
            table = self._stored.table(PAST if isinstance(entry, PastForecast) else PLANS, entry)
            if table is None:
                raise Outdated("a stored forecast was replaced while it was being read")
            cache.put(key, rows := ForecastRows.of(table, entry.origin), rows.size)
        return rows

    def _all_places(self, view: StreamView) -> Places:
        cache, head = self._stored.cache.other, view.head
        key, version = ("places", self._stream.name), (head.version, head.config.attributes_revised)
        if (kept := cache.get(key)) is None or kept[0] != version:
            kept = version, all_places(self._stored, head)
            cache.put(key, kept, _BYTES_A_PLACE * len(kept[1].locations))
        places: Places = kept[1]
        return places


def _check_fits(view: StreamView, own: Sequence[Edition], new: Edition) -> None:
    """Numbers that were agreed are not replaced by others under the same name."""
    if not own:
        return
    newest, advice = own[-1], "use another name, or delete that plan first"
    if newest.source != new.source:
        raise Conflict(f"the plan {new.plan!r} was {newest.source}; {advice}", field="plan")
    if (newest.origin is None) != (new.origin is None):
        has = "no origins" if newest.origin is None else "origins, and this table has none"
        raise Conflict(f"the plan {new.plan!r} has {has}; {advice}", field="origin")
    if new.source == "published" and (newest.origin or 0) > (new.origin or 0):
        spelled = spell_time(newest.origin or 0, view.grid.clock, view.grid.timezone)
        cause = (
            f"the plan has an edition from {spelled}, after the stream's origin; delete it first"
        )
        raise Conflict(cause, field="origin")


def _joined(
    records: Records, own: Sequence[Edition], new: EditionDraft
) -> tuple[EditionDraft, int]:
    """With what stays of the edition from the same origin, and how many rows of that do not."""
    edition, rows = new
    if (same := next((one for one in own if one.origin == edition.origin), None)) is None:
        follows = own and (own[-1].origin or 0) < (edition.origin or 0)
        carried = carried_over(records, own[-1], edition.first) if follows else ()
        return _overridden(records, new, carried), 0
    before = records.load(same)
    if same.step != edition.step:
        staying = np.zeros(len(before), bool)
    elif edition.source == "published":
        staying = before.ids.among(rows.ids)[before.series] < 0
    else:
        staying = ~before.matches(start=edition.first, stop=edition.until + 1)
    if staying.any():
        rows = ForecastRows.concat([before.take(staying), rows])
        rows = rows.take(np.lexsort((rows["time"], rows.series)))
        edition = replace(edition, period=edition.period or same.period)
        edition = replace(edition, correlations=edition.correlations or same.correlations)
    return _overridden(records, EditionDraft(edition, rows), same.overrides), int((~staying).sum())


def _overridden(
    records: Records, draft: EditionDraft, overrides: Sequence[Override]
) -> EditionDraft:
    times = draft.rows["time"]
    edition = replace(draft.edition, first=int(times.min()), until=int(times.max()))
    overriding = Overriding.afresh(records, edition, draft.rows)
    applied = tuple(map(overriding.apply_again, overrides))
    return EditionDraft(replace(edition, overrides=applied), overriding.rows)


def _put(change: Change, new: Sequence[EditionDraft]) -> None:
    tables = {}
    for edition, rows in new:
        check_size(len(rows))
        tables[replace(edition, key=uuid.uuid4().hex, rows=len(rows))] = rows.stored()
    editions = with_editions(change.get(PLANS), list(tables))
    check_limits(editions)
    change.put_tables(PLANS, editions, tables)


def _listed(records: Records, edition: Edition, override: Override) -> dict[str, Any]:
    alone = replace(edition, overrides=(override,))
    return json_table(overrides_table([alone], records.view.grid))[0]
