"""Whether a file's events are those that a stream holds, as when the file has grown since.

Events have no identity, so equal rows may be the same events or others. The whole overlap tells.
"""

from collections.abc import Collection, Iterable, Iterator

from lagcast.inspection.overlap import StoredRows
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.rolling import NEVER
from lagcast_service.cli.remote import RemoteStream


class StoredEvents:
    """Those of a file's ids, within its `spans`. Values known ahead are not events."""

    def __init__(
        self, stream: RemoteStream, spans: Observations, known_ahead: Collection[str]
    ) -> None:
        self._variables = set(spans.variables) - set(known_ahead)
        self._first, self._last = NEVER, -NEVER

        def events() -> Iterator[Observations]:
            for rows in stream.read(spans):
                rows = rows.take(rows.matches(locations=spans.locations, variables=self._variables))
                self._first = int(rows.time.min(initial=self._first))
                self._last = int(rows.time.max(initial=self._last))
                yield rows

        self._stored = StoredRows(events())

    def __len__(self) -> int:
        return len(self._stored)

    def is_repeated_by(self, batches: Iterable[Observations]) -> bool:
        """Whether the file holds the stored events themselves. An unclear case is an error."""
        first, last = self._first, self._last
        matched = new = new_within = 0
        stored_come_first = True  # as after an interrupted load
        for rows, held in self._stored.compare(batches):
            fresh = ~held & rows.matches(variables=self._variables)
            stored_come_first &= not (held & (new + fresh.cumsum() > 0)).any()
            matched, new = matched + int(held.sum()), new + int(fresh.sum())
            new_within += int((fresh & (first < rows.time) & (rows.time < last)).sum())
        if 2 * matched <= len(self):
            return False
        continued = first < last and (stored_come_first or not new_within)
        if matched == len(self) and (continued or not new):
            return True
        raise InputError(
            f"{matched:,} of the file's {matched + new:,} events equal events that the stream "
            "holds. Give --overlap skip if they are the same ones, or --overlap add if they are not"
        )

    def removed_from(self, batches: Iterable[Observations]) -> Iterator[Observations]:
        return (rows.take(~held) for rows, held in self._stored.compare(batches))
