"""`lagcast.read`: a whole table in memory, with an account of how it was read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import time_ns
from typing import Any, Self, Unpack

import numpy as np
import pyarrow as pa

from lagcast.inspection.changes import Changes
from lagcast.inspection.details import Attached, Attachment
from lagcast.inspection.preview import (
    SHOWN_ROWS,
    SHOWN_SERIES,
    DetailsPreview,
    Preview,
    Refusal,
    columns_of,
)
from lagcast.library.arguments import Options, spelled_out, split_options
from lagcast.library.frames import TableLike, content_of
from lagcast.limits import MAX_WINDOW_CELLS
from lagcast.reading import Batch, Content, ReadOptions, Target, glance_at, read_whole
from lagcast.reading.places import header_names
from lagcast.reading.read import Glance
from lagcast.settings import Settings
from lagcast.tables import observations_table, spell_time
from lagcast_client.frames import Framing, Library
from lagcast_core.errors import InputError, LimitError
from lagcast_core.observations import Observations
from lagcast_core.window.collisions import ProbablyEvents
from lagcast_core.window.rules import EVERY
from lagcast_core.window.source import MemorySource
from lagcast_core.window.window import Window


@spelled_out
def read(
    source: TableLike, /, *, frames: Library | None = None, **options: Unpack[Options]
) -> "Readout":
    """Read a file, or a pandas, polars or Arrow frame, as a forecast or a service would.

    Print the result to see each column's role, the step, the series and the first rows.
    `options` change how it is read, such as `location_column=["shop", "product"]`,
    `date_order="dmy"` or `kind="events"`. Input that cannot be read raises an `InputError`.
    `frames` is the kind of frame that the result holds; after a file, "pyarrow" by default.
    """
    framing = Framing.of(source, frames)
    return replace(Readout.of(content_of(source), *split_options(options)), framing=framing)


@dataclass(frozen=True, repr=False)
class Readout:
    """Observations, and how they were read. Frames are of the caller's kind; Arrow for a file."""

    rows: Observations  # ordered
    settings: Settings  # with the zone that the times were written in
    notes: tuple[str, ...]
    batch: Batch  # all else that the table told, without its rows
    glance: Glance
    framing: Framing = field(default_factory=lambda: Framing("pyarrow"))

    @classmethod
    def of(
        cls,
        source: Content,
        options: ReadOptions,
        settings: Settings,
        target: Target | None = None,
        content_type: str | None = None,
    ) -> Self:
        target = target or Target.of(settings)
        batch = read_whole(source, content_type, options, target)
        rows = batch.observations.ordered(keep_repeats=settings.events)
        notes = batch.notes + whole_table_notes(len(rows), len(batch.observations) - len(rows))
        if settings.timezone is None and batch.zone:
            settings = settings.model_copy(update={"timezone": batch.zone})
        batch = replace(batch, observations=Observations.empty())
        return cls(rows, settings, notes, batch, glance_at(source, content_type, options, target))

    @property
    def observations(self) -> Any:
        """A frame of `time, location, variable, value`, with the id columns beside `location`."""
        return self._frame(observations_table(self.rows, self.settings.zone, self.batch.labels))

    @property
    def series(self) -> Any:
        """A frame of `location, variable, values`, with the id columns beside `location`."""
        return self._frame(self._series)

    @property
    def columns(self) -> dict[str, str]:
        """Each column's role, such as time, location, variable, value, known_ahead or unused."""
        return dict(self.batch.roles)

    @property
    def options(self) -> dict[str, Any]:
        """The input options that say outright how it was read."""
        schema = self.batch.schema
        return schema.as_options().model_dump(exclude_defaults=True) if schema else {}

    @property
    def step(self) -> str | None:
        """Such as `1h`. None if every variable is known ahead."""
        return str(self._window.grid.step) if self._window.ready else None

    @property
    def ids(self) -> Any:
        """A frame of `location` and the columns that it was made from."""
        locations = [name for name in self.rows.locations if name != EVERY]
        return self._frame(pa.table({"location": pa.array(locations, pa.string())}))

    def _frame(self, table: pa.Table) -> Any:
        schema = self.batch.schema
        return self.framing.frame(table, schema.location_column if schema else ())

    def preview(self) -> Preview:
        rows, zone = self.rows, self.settings.zone
        first = observations_table(rows.take(slice(SHOWN_ROWS)), zone, self.batch.labels)
        times = [spell_time(time, rows.clock, zone) for time in rows.time[:SHOWN_ROWS]]
        return Preview(
            holds="details" if self.glance.describes_locations else "values",
            columns=columns_of(self.glance.examples, self.batch.roles, self.batch.renamed),
            sheets=self.glance.sheets,
            options=self.options,
            kind="events" if self.settings.events else "readings",
            timezone=zone,
            step=self.step,
            start=times[0],
            end=spell_time(rows.time[-1], rows.clock, zone),
            values=len(rows),
            series=len(self._series),
            first_series=self._series[:SHOWN_SERIES].to_pylist(),
            first_rows=first.set_column(0, "time", pa.array(times)).to_pylist(),
            notes=(*self.notes, *missing_code_notes(self._window)),
        )

    def __repr__(self) -> str:
        return str(self.preview())

    @cached_property
    def _series(self) -> pa.Table:
        series, counts = np.unique(self.rows.series, return_counts=True)
        location, variable = np.divmod(series, len(self.rows.variables))
        return pa.table(
            {
                "location": pa.array(self.rows.locations).take(location),
                "variable": pa.array(self.rows.variables).take(variable),
                "values": counts,
            }
        )

    @cached_property
    def _window(self) -> Window:
        source = MemorySource(self.rows, events=self.settings.events)
        return Window(self.settings.rules(MAX_WINDOW_CELLS), source, time_ns)


def whole_table_notes(accepted: int, replaced: int) -> tuple[str, ...]:
    """For a table that is all the data there is, and so must have some."""
    if not accepted:
        raise InputError("the table has no row with a value")
    return (f"Readings replaced by later rows for the same time: {replaced:,}.",) * bool(replaced)


def missing_code_notes(window: Window) -> list[str]:
    return [
        f"{code:.10g} is taken for a gap; if it is a reading, set bounds that include it."
        for code in window.status()["missing_codes"]
    ]


def inspect(
    source: Content,
    options: ReadOptions,
    settings: Settings,
    target: Target | None = None,
    content_type: str | None = None,
    changes: Callable[[Batch], Changes | None] = lambda _: None,
) -> Preview:
    """A table that would be refused still shows its columns, so that they can be given roles.

    `changes` holds the table against its stream.
    """
    target = target or Target.of(settings)
    try:
        readout = Readout.of(source, options, settings, target, content_type)
        found = changes(replace(readout.batch, observations=readout.rows))
        return readout.preview().model_copy(update={"changes": found})
    except LimitError:
        raise
    except InputError as error:
        if isinstance(error, ProbablyEvents) and settings.kind is None:
            counted = settings.model_copy(update={"kind": "events"})
            shown = inspect(source, options, counted, replace(target, events=True), content_type)
        else:
            glance = glance_at(source, content_type, options, target)
            shown = Preview(
                holds="details" if glance.describes_locations else "values",
                columns=columns_of(glance.examples, {}, {}),
                sheets=glance.sheets,
            )
        return shown.model_copy(update={"refusal": Refusal.of(error)})


def inspect_details(
    source: Content,
    content_type: str | None,
    options: ReadOptions,
    target: Target,
    attach: Callable[[], Attachment],
) -> DetailsPreview:
    """As `inspect`, for a locations table."""
    refusal, roles = None, {}
    report = Attached(rows=0, by=[], locations=0, unmatched=0, sites=0, new_names=[], notes=())
    try:
        table, _, report = attach()
        roles = table.roles
    except LimitError:
        raise
    except InputError as error:
        refusal = Refusal.of(error)
    glance = glance_at(source, content_type, options, target, header_names(target))
    columns = columns_of(glance.examples, roles, {})
    return DetailsPreview(**dict(report), refusal=refusal, columns=columns, sheets=glance.sheets)
