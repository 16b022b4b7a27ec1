"""Storing what an agent sent, where a series that does not fit must not cost the others."""

from hashlib import blake2b

from lagcast import limits
from lagcast.reading import Batch
from lagcast_core.errors import InputError, LimitError
from lagcast_service.agents.readings import Dropped, within_series_limit
from lagcast_service.streams.documents import settings_in_force
from lagcast_service.streams.replica import Replica
from lagcast_service.streams.streams import Streams

SMALL_ROWS = 20_000


class PartlyStored(InputError):
    """Answered with 400, on which agents log the cause and go on to their next batch."""

    def __init__(self, dropped: Dropped) -> None:
        super().__init__(
            f"partial write: {dropped.count:,} dropped, the rest stored. "
            f"The first: {dropped.first_cause}"
        )


async def store_what_fits(streams: Streams, name: str, batch: Batch, dropped: Dropped) -> None:
    head = await streams.find(name)
    if not len(batch.observations):
        return
    events = settings_in_force(head).events
    try:
        await _observe(streams, name, batch, events)
    except LimitError as error:
        known = await streams.inspect(name, _ids) if head else ((), ())
        fitting = await streams.change(
            name, lambda: within_series_limit(batch, *known, limits.MAX_SERIES)
        )
        try:
            await _observe(streams, name, fitting, events)
        except LimitError:  # the store also counts series that have left the window
            fitting = await streams.change(name, lambda: within_series_limit(batch, *known, 0))
            await _observe(streams, name, fitting, events)
        dropped.add(error.cause, len(batch.observations) - len(fitting.observations))


async def _observe(streams: Streams, name: str, batch: Batch, events: bool) -> None:
    # Agents send no idempotency key. A reading sent again replaces itself; an event would not.
    key = _fingerprint(batch) if events else None
    await streams.observe(name, lambda _: batch, key, small=len(batch.observations) < SMALL_ROWS)


def _fingerprint(batch: Batch) -> str:
    rows = batch.observations
    digest = blake2b(repr((rows.locations, rows.variables)).encode())
    for column in (rows.time, rows.location, rows.variable, rows.value):
        digest.update(column.tobytes())
    return digest.hexdigest()


def _ids(replica: Replica) -> tuple[tuple[str, ...], tuple[str, ...]]:
    window = replica.window
    return (window.locations, window.variables) if window.ready else ((), ())
