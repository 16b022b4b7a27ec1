"""The rolling window: what the model sees of a stream, and from where it forecasts."""

from bisect import bisect_left
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.history import History, Ids
from lagcast_core.observations import Observations
from lagcast_core.window.aggregation import in_order, inputs_of, readings_of, split_inputs
from lagcast_core.window.ahead import (
    NewcomerInputs,
    arrange_inputs,
    early_values,
    gather_inputs,
    gather_newcomer_inputs,
)
from lagcast_core.window.alignment import infer_grid
from lagcast_core.window.arrangement import Arrangement, Arranger
from lagcast_core.window.buffer import Buffer
from lagcast_core.window.exclusions import excluded_series, with_exclusions
from lagcast_core.window.grid import Grid
from lagcast_core.window.missing_codes import CodeCandidates, MissingCodes, without_codes
from lagcast_core.window.origin import silence_limit
from lagcast_core.window.places import Places
from lagcast_core.window.rolling import NEVER
from lagcast_core.window.rules import Rules
from lagcast_core.window.sample import Sampler
from lagcast_core.window.source import MemorySource, RowSource
from lagcast_core.window.stored import StoredSteps

_NO_PLACES = Places()


class Window:
    """A function of the source's rows and their uploads, the rules, the end markers and `now`.

    What it holds is only a cache, so one that has followed a source equals one built afresh.
    Series are sorted by location, then variable. After rows are retracted or rules change, build a
    new one. Not thread-safe. `now` gives the real time in nanoseconds, at or after the last write.
    """

    stored: StoredSteps  # once it is ready

    def __init__(
        self, rules: Rules, source: RowSource, now: Callable[[], int] | None = None
    ) -> None:
        self.rules, self._source, self._now = rules, source, now
        self._sampler = Sampler(source, rules)
        self._buffers: tuple[Buffer, Buffer] | None = None  # of readings, and of inputs
        self._ends: tuple[Observations, ...] = ()
        self._code_candidates = CodeCandidates()
        self._found_codes: MissingCodes | None = None
        self._pinned: int | None = None
        self._arranged: Arrangement | None = None
        self._history: tuple[Places, History] | None = None
        self._graph: tuple[Places, tuple[str, ...], dict[str, Any]] | None = None
        self._excluded: tuple[Places, Ids, list[Ints]] | None = None
        self._infer_grid()

    def update(self, batch: Observations) -> None:
        """Take in rows that the source already holds. Seeing a batch twice does no harm."""
        rows, inputs = split_inputs(batch, self.rules)
        self._changed()
        if len(rows):
            self._sampler.add(self._noting_codes(rows))
            self._infer_grid()
        if len(rows) and self._buffers:
            self.stored.changed(int(rows.time[0]))
        for buffer, picked in zip(self._buffers or (), (rows, inputs), strict=False):
            buffer.add(picked)

    def expire(self, before: int) -> None:
        """Take note that the source's rows before this time have been deleted."""
        if any(map(len, self._source.read(-NEVER, before))):  # late ones have come since
            self._sampler, self._buffers = Sampler(self._source, self.rules), None
        self._sampler.forget(before)
        self._code_candidates.forget(before)
        for buffer in self._buffers or ():
            buffer.forget(before)
        self._infer_grid()

    def mark_ends(self, *ends: Observations) -> None:
        """Replace the end markers. A series with no row from its marker's time on has ended."""
        self._ends = ends
        self._changed()

    def pin(self, time: int) -> None:
        """Until the next update, forecast from the step of `time`, complete or not."""
        self._changed(pinned=self.grid.index_of(time))

    @property
    def ready(self) -> bool:
        """Whether there is anything to forecast. All that follows needs it, but for `status`."""
        return self._buffers is not None

    @property
    def grid(self) -> Grid:
        return self._both[0].grid

    @property
    def signature(self) -> str:
        """A model fitted under another signature does not fit this window."""
        return str(self.grid.step)

    @property
    def origin(self) -> int:
        return self._arrangement.origin

    @property
    def horizon(self) -> int:
        return self.rules.horizon_steps(self.grid.step)

    @property
    def ids(self) -> Ids:
        return self._readings.ids

    @property
    def locations(self) -> tuple[str, ...]:
        return self.ids.locations

    @property
    def variables(self) -> tuple[str, ...]:
        return self.ids.variables

    @property
    def live(self) -> Bools:
        """Per series: whether it still reports, and so counts in totals."""
        return self._arrangement.liveness.live

    @property
    def ended(self) -> Bools:
        """Per series: whether it is known to be over, so that its silence is no fault."""
        return self._arrangement.liveness.ended

    @property
    def full(self) -> bool:
        """Whether the source may hold earlier steps than there is room for."""
        return len(self._readings.array.steps) >= self._arrangement.limit

    @property
    def zero(self) -> Bools:
        """Per series: whether a step without a row counts as zero."""
        return self._arrangement.zero

    @property
    def holds_all_from(self) -> int:
        """The step from which no series that has left the window has a reading."""
        buffer = self._readings
        departed = np.delete(buffer.series.last, buffer.columns)
        return max(int(departed.max(initial=-NEVER)) + 1, int(self._array_steps[0]))

    @property
    def codes(self) -> tuple[float, ...]:
        """The values that are taken for codes for a missing reading."""
        return tuple(np.unique(self._codes.value).tolist())

    @property
    def ends_in_code(self) -> Bools:
        """Per series: whether its newest reading is one of those."""
        buffer, codes = self._readings, self._codes
        newest = buffer.array.steps[codes.row] == buffer.series.last[buffer.columns[codes.column]]
        return np.bincount(codes.column[newest], minlength=len(buffer.columns)) > 0

    def with_codes(self) -> Floats:
        """The history's values as they were sent."""
        return self._readings.array.values[self._arrangement.rows]

    def last_seen(self) -> tuple[Ints, Floats]:
        """Per series: its newest step and the value there."""
        buffer = self._readings
        steps = buffer.series.last[buffer.columns]
        values = buffer.array.values[buffer.array.rows_of(steps), np.arange(len(steps))]
        return steps, values

    def end_markers(
        self, locations: Collection[str] | None, variables: Collection[str] | None
    ) -> Observations:
        """Markers that end these series where they stand, until they report again."""
        buffer, ids = self._readings, self.ids
        chosen = select_series(ids, locations, variables)
        series, numbers = buffer.series, buffer.columns[chosen]
        time = np.maximum(self.grid.starts(series.last[numbers] + 1), series.newest[numbers] + 1)
        location, variable = np.array([ids.location[chosen], ids.variable[chosen]], np.int32)
        names = ids.locations, ids.variables
        return Observations(self.grid.clock, time, location, variable, np.zeros(len(time)), *names)

    def has_room_for(self, rows: Observations) -> Bools:
        """Which rows are of series that fit `max_series`. Those that have stopped take no room."""
        room, series, new = self.rules.max_series, rows.series, ~self._takes_room(rows)
        if self.ready:
            arrangement, (buffer, inputs) = self._arrangement, self._both
            room -= int(arrangement.liveness.expected.sum()) + len(inputs.columns)
            # A series is known to be replaced only once its successor is in, so lend it the room.
            step = self.grid.index_of(int(rows.time.max())) - (room < 0) * silence_limit(
                self.grid.step
            )
            behind = (
                arrangement.liveness.expected
                & ~arrangement.zero
                & (buffer.series.last[buffer.columns] < step)
            )
            sent = buffer.columns_of(rows)
            room += int(np.delete(behind, sent[sent >= 0]).sum())
        if len(np.unique(series[new])) > room:
            alone = Window(self.rules, MemorySource(rows, events=self.rules.events))
            new &= alone._takes_room(rows) | (not alone.ready)
        return ~new | np.isin(series, np.unique(series[new])[: max(room, 0)])

    def retention_floor(self) -> int | None:
        """The time before which rows are past `retention`."""
        oldest = self._arrangement.oldest_kept if self.ready and self.rules.retention else None
        return None if oldest is None else self.grid.start_of(oldest)

    def history(self, places: Places | None = None) -> History:
        """Views of the array up to the origin. A later update may correct cells in place."""
        places = places or _NO_PLACES
        if not self._history or self._history[0] is not places:
            arrangement, known = self._arrangement, self._both[1]
            array = without_codes(self._readings.array, self._codes, self.rules.combine)
            rows = arrangement.rows
            values, early = array.values[rows], early_values(array, rows.stop - 1, arrangement.zero)
            values.flags.writeable = False
            history = History(
                values=values,
                steps=array.steps[rows],
                ids=self.ids,
                timeline=self.grid,
                early=early,
                ended=arrangement.liveness.excused,
                inputs=gather_inputs(known, array.steps[rows], self.locations, self.horizon),
                input_names=known.ids.variables,
                input_labels={
                    name: places.input_labels[name]
                    for name in known.ids.variables
                    if name in places.input_labels
                },
                bounds=self.rules.bounds_of(self.variables),
                **self._neighbours(places),
            )
            if places.exclusions:
                excluded = self._excluded_series(places)
                history = with_exclusions(history, self.grid, places.exclusions, excluded)
            self._history = places, history
        return self._history[1]

    def newcomer_inputs(self) -> NewcomerInputs | None:
        return gather_newcomer_inputs(self._both[1], self.origin, self.locations)

    def status(self) -> dict[str, Any]:
        """The settings in force, which of them were inferred, and the window's size."""
        rules, ready = self.rules, self.ready
        codes = np.unique(self.ids.variable[self._arrangement.zero]).tolist() if ready else []
        zero = [self.variables[code] for code in codes]
        inferable: dict[str, object] = {"step": rules.step, "horizon": rules.horizon}
        inferable |= {} if rules.events else {"absent": rules.absent}
        return {
            "settings": {
                "step": str(self.grid.step) if ready else rules.step and str(rules.step),
                "timezone": rules.timezone,
                "horizon": self.horizon if ready else None,
                "window": self._arrangement.limit if ready else None,
                "kind": rules.kind,
                "absent": rules.stated_absent or ("zero" if zero else "missing"),
                "aggregate": rules.combine,
            },
            "inferred": [name for name, stated in inferable.items() if stated is None],
            "zero_variables": zero,
            "missing_codes": list(self.codes) if ready else [],
            "steps": len(self._array_steps) if ready else 0,
            "locations": len(self.locations) if ready else 0,
            "variables": len(self.variables) if ready else 0,
            "series": len(self.ids.location) if ready else 0,
            "live_series": int(self._arrangement.liveness.live.sum()) if ready else 0,
            "rows_far_ahead": self._arrangement.rows_far_ahead if ready else 0,
        }

    @property
    def cells(self) -> int:
        """How many are held."""
        if not self.ready:
            return 0
        return (
            self._readings.array.values.size + self._both[1].array.values.size + self.stored.cells
        )

    @property
    def _array_steps(self) -> Ints:
        return self._readings.array.steps[self._arrangement.rows]

    def _takes_room(self, rows: Observations) -> Bools:
        """Which rows are of series that take up room."""
        if not self.ready:
            return np.zeros(len(rows), bool)
        expected, (buffer, inputs) = (
            np.append(self._arrangement.liveness.expected, False),
            self._both,
        )
        return np.asarray(expected[buffer.columns_of(rows)] | (inputs.columns_of(rows) >= 0))

    def _changed(self, pinned: int | None = None) -> None:
        self._pinned, self._arranged, self._history = pinned, None, None
        self._found_codes = None

    def _noting_codes(self, rows: Observations) -> Observations:
        return rows if self.rules.events else self._code_candidates.see(rows)

    @property
    def _codes(self) -> MissingCodes:
        if self._found_codes is None:
            self._found_codes = self._code_candidates.codes(self._readings, self.rules)
        return self._found_codes

    def _infer_grid(self) -> None:
        self._changed()
        self._sample, rules, source = self._sampler.sample(), self.rules, self._source
        if not len(self._sample.times):
            self._buffers = None
            return
        grid = infer_grid(self._sample, self._sampler.clock, rules)
        if not self._buffers or self.grid != grid:
            self.stored = StoredSteps(source, rules, grid)

            def readings(rows: Observations) -> Observations:
                return self._noting_codes(in_order(readings_of(rows, rules), rules.events))

            self._buffers = (
                Buffer(source, readings, grid, rules.combine),
                Buffer(
                    source,
                    lambda rows: inputs_of(rows, rules).ordered(),
                    grid,
                    "mean",
                    rules.categories,
                ),
            )

    @property
    def _both(self) -> tuple[Buffer, Buffer]:
        if not self._buffers:
            raise InputError("there are no observations to forecast yet")
        return self._buffers

    @property
    def _readings(self) -> Buffer:
        """The buffer of readings, once arranged."""
        _ = self._arrangement
        return self._both[0]

    @property
    def _arrangement(self) -> Arrangement:
        if self._arranged:
            return self._arranged
        (buffer, inputs), grid = self._both, self.grid
        today = grid.index_of(self._now()) if self._now and grid.clock == "utc" else None
        try:
            arrangement = Arranger(buffer, self.rules, self._ends, today, self._pinned).arrange(
                self._sample
            )
            if self.rules.known_ahead:
                first = int(buffer.array.steps[arrangement.rows.start])
                known = buffer.ids.locations
                arrange_inputs(inputs, first, buffer.top, known, arrangement.origin, self.horizon)
        except BaseException:  # a read that broke off leaves the buffers half filled
            buffer.clear()
            inputs.clear()
            raise
        self._arranged = arrangement
        return arrangement

    def _excluded_series(self, places: Places) -> list[Ints]:
        ids = self.ids
        if not self._excluded or self._excluded[0] is not places or self._excluded[1] is not ids:
            self._excluded = places, ids, excluded_series(places.exclusions, places, ids)
        return self._excluded[2]

    def _neighbours(self, places: Places) -> dict[str, Any]:
        ids = self.locations
        if not self._graph or self._graph[0] is not places or self._graph[1] is not ids:
            fields = {
                "coordinates": places.coordinates(ids),
                "edges": places.adjacency(ids),
                "groups": places.groups(ids),
                "holidays": places.holidays(ids, self.rules.holidays),
            }
            self._graph = places, ids, fields
        return self._graph[2]


def select_series(
    ids: Ids, locations: Collection[str] | None, variables: Collection[str] | None
) -> Ints:
    """The series of these ids, rising. No ids means all."""
    if locations:
        codes = _find(locations, ids.locations, "location")
        edges = ids.location.searchsorted([edge for at in codes for edge in (at, at + 1)]).tolist()
        chosen = np.concatenate(list(map(np.arange, edges[::2], edges[1::2])))
    else:
        chosen = np.arange(len(ids.location))
    if variables and len(codes := _find(variables, ids.variables, "variable")) < len(ids.variables):
        wanted = np.zeros(len(ids.variables), bool)
        wanted[codes] = True
        chosen = chosen[wanted[ids.variable[chosen]]]
    return chosen


def _find(wanted: Collection[str], ids: tuple[str, ...], field: str) -> list[int]:
    found = {name: bisect_left(ids, name) for name in wanted}
    for name, at in found.items():
        if at == len(ids) or ids[at] != name:
            some = ", ".join(map(repr, ids[:5])) + (", ..." if len(ids) > 5 else "")
            raise InputError(f"no {field} {name!r} is forecast; there are {some}", field=field)
    return sorted(found.values())
