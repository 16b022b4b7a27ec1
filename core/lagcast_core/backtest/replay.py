"""Feed a table to a window in time order, stopping at each origin to forecast."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from lagcast_core.errors import InputError
from lagcast_core.forecasting import Model, Outlook, VarOptions, fit, predict, refit_due
from lagcast_core.history import History
from lagcast_core.observations import Observations
from lagcast_core.window.grid import Grid
from lagcast_core.window.intake import split_inputs
from lagcast_core.window.places import Places
from lagcast_core.window.rules import Rules
from lagcast_core.window.source import MemorySource
from lagcast_core.window.window import Window


@dataclass(frozen=True)
class Replayed:
    """The forecast at one origin. Use it before asking for the next, which moves the window."""

    grid: Grid
    history: History
    outlook: Outlook
    horizon: int
    window: Window


def replay(
    rows: Observations,
    rules: Rules,
    origins: Iterable[int],
    places: Places | None = None,
    var: VarOptions | None = None,
    refit_every: int | None = None,
) -> Iterator[Replayed]:
    """Forecast from the step of each time in `origins`, earliest first.

    The window infers its settings from the rows up to that step alone; of later rows it gets only
    the inputs known ahead, up to the horizon. `refit_every` is a span of the data's own time.
    """
    model: Model | None = None
    signature, fitted_at = "", 0
    for window in windows(rows, rules, origins):
        history, time = window.history(places), window.grid.time_of(window.origin)
        if window.signature != signature:
            model, signature = None, window.signature
        if model is not None and refit_every is not None:
            due = time - fitted_at >= refit_every
        else:
            due = refit_due(model, history)
        fitted = fit(history, window.horizon, previous=model, var=var) if due else None
        if fitted is not None:
            model, fitted_at = fitted, time
        yield Replayed(window.grid, history, predict(model, history), window.horizon, window)


def windows(rows: Observations, rules: Rules, origins: Iterable[int]) -> Iterator[Window]:
    """One window, moved to each origin in turn. Times within one step are one origin."""
    past = _Past(rows, rules)
    window, reached = Window(rules, past), None
    for time in sorted(origins):
        if reached is not None and time < reached:
            continue
        window.update(_reveal(past.readings, time + 1))
        if not window.ready:
            raise InputError("an origin lies before the first observation", field="origin")
        reached = window.grid.start_of(window.grid.index_of(time) + 1)
        window.update(_reveal(past.readings, reached))
        end = window.grid.start_of(window.grid.index_of(time) + 1 + window.horizon)
        window.update(_reveal(past.inputs, end))
        window.pin(time)
        yield window


class _Past:
    """A source that holds only what has been revealed."""

    def __init__(self, rows: Observations, rules: Rules) -> None:
        parts = split_inputs(rows, rules)
        self.readings, self.inputs = (MemorySource(part, events=rules.events) for part in parts)
        self.readings.visible = self.inputs.visible = 0

    def extent(self) -> tuple[int, int] | None:
        return self.readings.extent()

    def read(self, start: int, stop: int) -> Iterator[Observations]:
        return chain(self.readings.read(start, stop), self.inputs.read(start, stop))


def _reveal(source: MemorySource, stop: int) -> Observations:
    seen = source.visible
    source.visible = max(seen, int(np.searchsorted(source.rows.time, stop)))
    return source.rows.take(slice(seen, source.visible))
