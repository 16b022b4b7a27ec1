"""Changes to a stream, checked before anything is stored. All of these block."""

from dataclasses import replace

from lagcast import limits
from lagcast.answers.view import check_horizon
from lagcast.reading import Batch
from lagcast.settings import Settings
from lagcast_core.arrays import Bools
from lagcast_core.errors import InputError
from lagcast_core.window.window import Window
from lagcast_service.store import Head, Store, WouldDiscard
from lagcast_service.streams.documents import (
    Document,
    inferred_settings,
    settings_document,
    settings_in_force,
    stated_settings,
)
from lagcast_service.streams.replica import StoreSource, served_rules


def check_room_for_a_stream(store: Store) -> None:
    if len(store.names()) >= limits.MAX_STREAMS:
        raise InputError(f"the store has its limit of {limits.MAX_STREAMS:,} streams; delete one")


def only(batch: Batch, rows: Bools) -> Batch:
    """Without the other rows, and the attributes of locations that only those have."""
    if rows.all():
        return batch
    kept, attributes = batch.observations.take(rows).trimmed(), batch.attributes
    attributes = {name: attributes[name] for name in kept.locations if name in attributes}
    return replace(batch, observations=kept, attributes=attributes)


def change_settings(
    store: Store, name: str, changes: Document, *, floor: int | None, confirm: bool
) -> None:
    """Set the named settings and keep the others. None stands for the default.

    Rows before `floor` are past the present retention, so losing them needs no confirming.
    """
    while True:
        head = store.head(name)
        if head is None:
            check_room_for_a_stream(store)
            _try_settings(store, name, None, Settings.checked(changes))
            head = store.create(name)
        stated = Settings.checked(stated_settings(head) | changes).stated()
        if stated == stated_settings(head):
            return
        inferred = inferred_settings(head)
        settings = Settings.checked(inferred | stated)
        window = _try_settings(store, name, head, settings)
        cutoff = window.retention_floor() if window else None
        if cutoff is not None and floor is not None and cutoff <= floor:
            cutoff = None
        try:
            if store.put_settings(
                name,
                settings_document(stated, inferred),
                events=settings.events,
                cutoff=cutoff,
                confirm=confirm,
                if_version=head.settings_version,
            ):
                return
        except WouldDiscard as refusal:
            cause = f"{refusal.cause}; send it again with confirm=true to go ahead"
            raise WouldDiscard(cause, field=refusal.field) from refusal


def _try_settings(store: Store, name: str, head: Head | None, settings: Settings) -> Window | None:
    """Refuse settings under which the stream could not be served."""
    rules = settings.rules()
    check_horizon(rules)
    if head is None or head.clock is None:
        return None
    rules.check_clock(head.clock)
    window = StoreSource(store.snapshot(name, head)).window(served_rules(settings))
    # A horizon that was stated before the step was known is capped, and blocks no other change.
    if window.ready and settings.horizon != settings_in_force(head).horizon:
        check_horizon(rules, window.grid.step)
    return window
