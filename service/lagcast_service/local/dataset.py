"""A whole stream in memory, read from a file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import time_ns
from typing import Self

import pyarrow as pa

from lagcast.reading import ReadOptions
from lagcast.readout import Readout, missing_code_notes
from lagcast.settings import Settings
from lagcast.tables import forecast_table, spell_time
from lagcast_core.errors import InputError
from lagcast_core.forecasting import MAX_HORIZON, fit, predict
from lagcast_core.observations import Observations
from lagcast_core.window.places import Places
from lagcast_core.window.rules import Rules
from lagcast_core.window.source import MemorySource
from lagcast_core.window.window import Window


@dataclass(frozen=True)
class Dataset:
    rows: Observations  # ordered
    settings: Settings
    places: Places
    notes: tuple[str, ...]  # what the user should know about how the file was read

    @classmethod
    def read(
        cls,
        path: Path,
        options: ReadOptions,
        settings: Settings,
        stated: Places,
        progress: Callable[[float], None] | None = None,
    ) -> Self:
        return cls.of(Readout.of(path, options, settings, progress=progress), stated)

    @classmethod
    def of(cls, read: Readout, stated: Places) -> Self:
        attributes = read.batch.attributes
        locations = {
            name: {**attributes.get(name, {}), **stated.locations.get(name, {})}
            for name in {**attributes, **stated.locations}
        }
        return cls(read.rows, read.settings, replace(stated, locations=locations), read.notes)

    def window(self, rules: Rules | None = None) -> Window:
        """A window over all the rows, that is ready to forecast."""
        source = MemorySource(self.rows, events=self.settings.events)
        window = Window(rules or self.settings.rules(), source, time_ns)
        if not window.ready:
            raise InputError("every variable is known ahead, so none is left to forecast")
        if window.horizon > MAX_HORIZON:
            raise InputError(
                f"that is {window.horizon:,} steps of {window.grid.step}, "
                f"and the limit is {MAX_HORIZON:,}",
                field="horizon",
            )
        return window

    def forecaster(self, window: Window) -> Callable[..., pa.Table]:
        """Fit a model. The result gives the forecast table of (series, quantiles, above)."""
        history, horizon = window.history(self.places), window.horizon
        outlook = predict(fit(history, horizon, var=self.settings.var_options()), history)
        return partial(forecast_table, window.grid, history, outlook, horizon)


def remarks(window: Window) -> list[str]:
    """What the window made of the rows that a user might not expect."""
    status, grid, lines = window.status(), window.grid, missing_code_notes(window)
    if status["zero_variables"] and "absent" in status["inferred"]:
        names = ", ".join(status["zero_variables"][:5])
        lines.append(f"Steps with no row count as zero for {names}; set absent to change that.")
    if far := status["rows_far_ahead"]:
        lines.append(f"Values left out for lying far ahead of the rest: {far:,}.")
    if window.last_seen()[0].max() > window.origin:
        origin = spell_time(grid.time_of(window.origin), grid.clock, grid.timezone)
        lines.append(f"The steps after {origin} are not complete, so they are forecast.")
    if silent := status["series"] - status["live_series"]:
        lines.append(f"{silent:,} series stopped reporting long before the origin.")
    return lines
