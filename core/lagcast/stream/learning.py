"""What a write tells besides its rows: settings, a schema, labels, attributes of locations.

All of it is stored in the rows' own commit, so a write that is refused or killed leaves none.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lagcast.limits import MAX_COLUMNS
from lagcast.reading import Batch, Labels, Schema, Target, remember
from lagcast.reading.categories import recoded
from lagcast.reading.schema import SCHEMA_OF_STORED_SERIES
from lagcast.reading.times.zones import zone_after
from lagcast.serialising import Json
from lagcast.settings import Settings
from lagcast.store import Change, Head, Outdated, Snapshot, attributes, redating
from lagcast.store.contents import LABELS, LAYOUTS
from lagcast.store.keys import StoredStream
from lagcast.stream.settings import as_stored, inferred_in, settings_in_force, stated_in
from lagcast_core.arrays import Floats
from lagcast_core.observations import Observations


@dataclass(frozen=True)
class Intake:
    """What a table is read by: the stream as of `head`, and the settings `stated` with it."""

    stream: StoredStream
    head: Head
    stated: Json
    settings: Settings
    schemas: list[Schema]
    labels: Labels

    @classmethod
    def of(cls, stream: StoredStream, head: Head, stated: Json) -> "Intake":
        settings = settings_in_force(head).for_reading(stated, has_rows=head.rows > 0)
        stored = stream.document(head, LAYOUTS)
        schemas = [Schema(**schema) for schema in stored or ()]
        if stored is None and head.rows:
            schemas = [SCHEMA_OF_STORED_SERIES]
        return cls(stream, head, stated, settings, schemas, stream.document(head, LABELS))

    @property
    def target(self) -> Target:
        return Target.of(self.settings, self.schemas, self.labels, self.series_names)

    def series_names(self) -> set[str]:
        """Its variables and, unless they are too many to be columns, its locations."""
        locations, variables = Snapshot(self.stream, self.head).ids()
        return variables | locations if len(locations) <= MAX_COLUMNS else variables

    def coded(self, batch: Batch) -> Batch:
        """With the stream's codes for text, and all the labels that the stream then needs."""

        def stored_values(variable: str) -> Iterator[Floats]:
            for rows in Snapshot(self.stream, self.head).read():
                yield rows.value[rows.matches(variables=[variable])]

        rows, labels = recoded(batch, self.labels, stored_values)
        return replace(batch, observations=rows, labels=labels) if labels else batch

    def learn(self, batch: Batch, change: Change, rows: Observations) -> None:
        """Add what the batch tells to the commit of `rows`, those of it that are stored."""
        if not self._still_holds(change):
            raise Outdated("the stream changed while the table was being read")
        stated, inferred = stated_in(change.config.settings), inferred_in(change.config.settings)
        if self.stated and not change.has_rows:
            stated = Settings.checked(stated | self.stated).stated()
        if len(rows) and batch.zone and "timezone" not in stated:
            if zone := _zone_after(change, inferred.get("timezone", ""), batch.zone, rows):
                inferred["timezone"] = zone
        change.put_settings(as_stored(stated, inferred), events=stated.get("kind") == "events")
        if not len(rows):
            return
        redating.note_times_of_day(change, rows)
        if batch.schema:
            if (schemas := remember(self.schemas, batch.schema)) != self.schemas:
                change.put(LAYOUTS, spelled_schemas(schemas))
        if batch.labels and batch.labels != self.labels:
            change.put(LABELS, dict(batch.labels))
        if given := batch.attributes:
            if unstored := given.keys() - rows.locations:
                given = {name: row for name, row in given.items() if name not in unstored}
            attributes.learn(change, given)

    def _still_holds(self, change: Change) -> bool:
        head, now = self.head, change.config
        return (
            (not head.exists or head.history == change.head.history)
            and head.settings == now.settings
            and not (self.stated and change.has_rows and not head.rows)
            and all(
                head.config.versions.get(document.name) == now.versions.get(document.name)
                for document in (LAYOUTS, LABELS)
            )
        )


def spelled_schemas(schemas: Sequence[Schema]) -> list[Json]:
    return [schema.model_dump(mode="json", exclude_defaults=True) for schema in schemas]


def _zone_after(change: Change, known: str, written: str, rows: Observations) -> str | None:
    """The zone in which the first rows were written, refined when the clocks change."""
    if not change.has_rows:
        return written
    now = int(rows.time[-1])

    def span() -> tuple[int, int]:
        return (Snapshot(change.stream, change.head).extent() or (now, now))[0], now

    return zone_after(known, written, span)
