"""The rolling window: what the model sees of a stream, and from where it forecasts."""

from bisect import bisect_left
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.history import History
from lagcast_core.observations import Observations
from lagcast_core.window.alignment import infer_grid
from lagcast_core.window.focus import Focus, bring_into_focus
from lagcast_core.window.grid import Grid
from lagcast_core.window.inputs import gather_inputs
from lagcast_core.window.intake import Intake, split_inputs
from lagcast_core.window.origin import early_values
from lagcast_core.window.places import Places
from lagcast_core.window.rebuild import load, rebuild
from lagcast_core.window.rules import Rules
from lagcast_core.window.source import Source
from lagcast_core.window.tensor import Tensor

_NO_PLACES = Places()


class Window:
    """Follows a source batch by batch, and equals one built afresh but for what has left it.

    Locations and variables are sorted, and series are numbered `location * M + variable`. After
    rows are deleted or rules change, build a new one. Not thread-safe. `now` gives the real time
    in nanoseconds, and only serves to distrust clocks that run ahead of it.
    """

    def __init__(self, rules: Rules, source: Source, now: Callable[[], int] | None = None) -> None:
        self.rules, self._source, self._now = rules, source, now
        self._sample, self._intake = rebuild(rules, source, now)
        self._pinned: int | None = None
        self._focused: Focus | None = None
        self._history: tuple[Places, History] | None = None
        self._graph: tuple[Places, tuple[str, ...], dict[str, Any]] | None = None

    def update(self, batch: Observations) -> None:
        """Take in rows that the source already holds. Seeing a batch twice does no harm."""
        self._pinned = self._focused = self._history = None
        rows, inputs = split_inputs(batch, self.rules)
        grid = self._intake.grid if self._intake else None
        if self._sample.add(rows) or (len(rows) and not grid):
            grid = infer_grid(self._sample, rows.clock, self.rules)
        if self._intake and self._intake.grid == grid:
            self._intake.add(rows, inputs)
            if not self._intake.regrets(rows):
                return self._intake.refresh()
        if grid:
            self._intake = None  # frees the old tensor first
            self._intake = load(self.rules, self._source, grid, self._now)

    def pin(self, time: int) -> None:
        """Until the next update, forecast from the step of `time`, complete or not."""
        self._pinned, self._focused, self._history = self.grid.index_of(time), None, None
        nothing = Observations.empty(self.grid.clock)
        self._taken.add(nothing, nothing, trusted=self._pinned)
        self._taken.readings.cover(np.array([self._pinned]))
        self._taken.refresh()

    @property
    def ready(self) -> bool:
        """Whether there is anything to forecast. All that follows needs it, but for `status`."""
        return self._intake is not None

    @property
    def grid(self) -> Grid:
        return self._taken.grid

    @property
    def signature(self) -> str:
        """A model fitted under another signature does not fit this window."""
        return str(self.grid.step)

    @property
    def origin(self) -> int:
        return self._focus.origin

    @property
    def horizon(self) -> int:
        return self.rules.horizon_steps(self.grid.step)

    @property
    def locations(self) -> tuple[str, ...]:
        return self._tensor.locations

    @property
    def variables(self) -> tuple[str, ...]:
        return self._tensor.variables

    @property
    def known(self) -> Bools:
        """Per series: whether it has a reading in the window."""
        return self._focus.known

    @property
    def live(self) -> Bools:
        """Per series: whether it still reports, and so counts in totals."""
        return self._focus.live

    def select(
        self, locations: Collection[str] | None = None, variables: Collection[str] | None = None
    ) -> Ints:
        """The known series of these ids, rising. No ids means all."""
        return select_series(self, self.known, locations, variables)

    def last_seen(self) -> tuple[Ints, Floats]:
        """Per series: its newest step and the value there; the origin and NaN if not `known`."""
        tensor = self._tensor
        steps = np.where(self.known, tensor.last, self.origin)
        values = tensor.values[tensor.rows_of(steps), np.arange(len(steps))]
        return steps, np.where(self.known, values, np.nan)

    def retention_floor(self) -> int | None:
        """The time before which rows are past `retention`.

        It counts back from the origin, or from the real time if that is earlier, and waits for a
        few steps to vouch for each other: so a wrong clock deletes nothing.
        """
        if not (retention := self.rules.retention) or not self.ready:
            return None
        if len(self._taken.readings.filled) < 3:
            return None
        today = self._taken.today()
        newest = self.origin if today is None else min(self.origin, today)
        return self.grid.start_of(newest - retention.in_steps(self.grid.step))

    def history(self, places: Places | None = None) -> History:
        """Views of the tensor up to the origin. A later update may correct cells in place."""
        places = places or _NO_PLACES
        if not self._history or self._history[0] is not places:
            tensor, known, rows = self._tensor, self._taken.inputs.tensor, self._focus.rows
            inputs = gather_inputs(known, tensor.steps[rows], self.locations, self.horizon)
            zero = np.tile(self._focus.zero, len(self.locations))
            history = History(
                values=tensor.cube(rows),
                steps=tensor.steps[rows],
                locations=self.locations,
                variables=self.variables,
                timeline=self.grid,
                early=early_values(tensor, rows.stop - 1, zero),
                inputs=inputs,
                input_names=() if inputs is None else known.variables,
                bounds=self.rules.bounds_of(self.variables),
                **self._neighbours(places),
            )
            self._history = places, history
        return self._history[1]

    def status(self) -> dict[str, Any]:
        """The settings in force, which of them were inferred, and the window's size."""
        rules, ready = self.rules, self.ready
        zero = (
            [n for n, z in zip(self.variables, self._focus.zero, strict=True) if z] if ready else []
        )
        inferable: dict[str, object] = {"step": rules.step, "horizon": rules.horizon}
        inferable |= {} if rules.events else {"absent": rules.absent}
        return {
            "settings": {
                "step": str(self.grid.step) if ready else rules.step and str(rules.step),
                "timezone": rules.timezone,
                "horizon": self.horizon if ready else None,
                "window": self._taken.readings.limit if ready else None,
                "kind": rules.kind,
                "absent": rules.absent or ("zero" if zero or rules.events else "missing"),
                "aggregate": rules.combine,
            },
            "inferred": [name for name, stated in inferable.items() if stated is None],
            "zero_variables": zero,
            "steps": len(self._tensor.steps[self._focus.rows]) if ready else 0,
            "locations": len(self.locations) if ready else 0,
            "variables": len(self.variables) if ready else 0,
            "series": int(self.known.sum()) if ready else 0,
            "live_series": int(self.live.sum()) if ready else 0,
            "rows_far_ahead": len(self._taken.far_ahead) if ready else 0,
        }

    @property
    def _taken(self) -> Intake:
        if not self._intake:
            raise InputError("there are no observations to forecast yet")
        return self._intake

    @property
    def _tensor(self) -> Tensor:
        return self._taken.readings.tensor

    @property
    def _focus(self) -> Focus:
        if not self._focused:
            self._focused = bring_into_focus(self._taken, self._sample, self.rules, self._pinned)
        return self._focused

    def _neighbours(self, places: Places) -> dict[str, Any]:
        ids = self.locations
        if not self._graph or self._graph[0] is not places or self._graph[1] is not ids:
            fields = {"coordinates": places.coordinates(ids), "edges": places.adjacency(ids)}
            self._graph = places, ids, fields
        return self._graph[2]


def select_series(
    ids: Window | History,
    known: Bools,
    locations: Collection[str] | None,
    variables: Collection[str] | None,
) -> Ints:
    location = _find(locations, ids.locations, "location")
    variable = _find(variables, ids.variables, "variable")
    series = (location[:, None] * len(ids.variables) + variable).ravel()
    return np.compress(known[series], series)


def _find(wanted: Collection[str] | None, ids: tuple[str, ...], field: str) -> Ints:
    if not wanted:
        return np.arange(len(ids))
    found = {name: bisect_left(ids, name) for name in wanted}
    for name, at in found.items():
        if at == len(ids) or ids[at] != name:
            some = ", ".join(map(repr, ids[:5])) + (", ..." if len(ids) > 5 else "")
            raise InputError(f"no {field} {name!r} is forecast; there are {some}", field=field)
    return np.array(sorted(found.values()))
