"""Storing what an agent sent, where a series that does not fit must not cost the others."""

from functools import partial
from hashlib import blake2b

from lagcast.reading import Batch
from lagcast_core.errors import InputError
from lagcast_service.agents.readings import Dropped
from lagcast_service.streams.streams import Streams

SMALL_ROWS = 20_000
SMALL_BYTES = 1 << 20  # unpacked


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
    # Agents send no idempotency key. A reading sent again replaces itself; an event would not.
    key = _fingerprint(batch) if head and head.events else None
    small = len(batch.observations) < SMALL_ROWS
    write = partial(streams[name].write, lambda _: batch, None, key, dropped.add)
    await streams.change(name, write, small=small)


def _fingerprint(batch: Batch) -> str:
    rows = batch.observations
    digest = blake2b(repr((rows.locations, rows.variables)).encode())
    for column in (rows.time, rows.location, rows.variable, rows.value):
        digest.update(column.tobytes())
    return digest.hexdigest()
