"""A stream of a running service, as `lagcast load` needs to know it before sending anything."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.parquet import read_metadata

from lagcast.inspection.changes import Outline
from lagcast.limits import MAX_COLUMNS
from lagcast.reading import ReadOptions, Schema, Target, read_file, read_whole
from lagcast.reading.times.span import EARLIEST
from lagcast.settings import READING_SETTINGS, Settings
from lagcast.store.spans import spans_of
from lagcast.tables import spell_time
from lagcast_client import NotFound, Stream
from lagcast_core.observations import Clock, Observations
from lagcast_core.window.rules import EVERY
from lagcast_core.window.steps import Step

MOST_SERIES_LISTED = 100_000


class RemoteStream:
    """It need not exist."""

    def __init__(self, stream: Stream) -> None:
        self.client = stream
        try:
            self._status = stream.status()
            self.schemas = [Schema(**schema) for schema in stream.layouts()]
        except NotFound:
            self._status, self.schemas = {"settings": {}, "observations": 0, "steps": 0}, []

    @property
    def has_rows(self) -> bool:
        return bool(self._status["observations"])

    @property
    def settings(self) -> dict[str, Any]:
        """Those that reading needs. The kind is None until a first load has settled it."""
        settings = {name: self._status["settings"].get(name) for name in READING_SETTINGS}
        if not self._status["steps"] and settings["kind"] != "events":
            settings["kind"] = None
        return settings

    @property
    def step(self) -> Step | None:
        return Step.parse(self._status["step"]) if self._status["steps"] else None

    def target(self, settings: Settings) -> Target:
        labels = {
            name: tuple(texts) for name, texts in self._status.get("input_labels", {}).items()
        }
        return Target.of(settings, self.schemas, labels, self._series_names)

    @cached_property
    def outline(self) -> Outline | None:
        """Of the series that it forecasts. The service does not say when they began."""
        if not 0 < self._status.get("series", 0) <= MOST_SERIES_LISTED:
            return None
        series = self.client.series()
        # It does not list its inputs either, so each location is taken to have them all.
        places = {EVERY: series[0], **{row["location"]: row for row in series}}
        series += [
            row | {"location": location, "variable": name}
            for location, row in places.items()
            for name in self.settings["known_ahead"] or ()
        ]
        columns = {name: [row[name] for row in series] for name in ("location", "variable")}
        times = [row["last_time"] for row in series]
        table = pa.table({"time": times, **columns, "value": np.zeros(len(times))})
        options = _as_stored("steps" if isinstance(times[0], int) else "utc")
        last = read_whole(table, None, options).observations
        first = replace(last, time=np.full(len(last), EARLIEST))
        settled = "step" in self._status["inferred"] and self._status["steps"] > 1
        is_own_step = settled and self.settings["kind"] != "events"
        step = Step.parse(self._status["step"]) if is_own_step else None
        return Outline(spans_of(Observations.concat([first, last])), step)

    def read(self, spans: Observations) -> Iterator[Observations]:
        """Its rows from the first to the last time of those, by way of a file."""
        ends = (
            spell_time(int(time), spans.clock, "UTC")
            for time in (spans.time.min(), spans.time.max())
        )
        with TemporaryDirectory() as folder:
            path = Path(folder, "stored.parquet")
            self.client.download_observations(path, start=next(ends), end=next(ends))
            if read_metadata(path).num_rows:
                yield from (
                    batch.observations for batch in read_file(path, _as_stored(spans.clock))
                )

    def _series_names(self) -> set[str]:
        spans = self.outline.spans if self.outline else Observations.empty()
        return {*spans.variables, *(spans.locations if len(spans.locations) <= MAX_COLUMNS else ())}


def _as_stored(clock: Clock) -> ReadOptions:
    """Options under which the service's own tables are read with no guessing."""
    return ReadOptions(
        location_column=["location"], time_format="steps" if clock == "steps" else None
    )
