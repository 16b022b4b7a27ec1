"""The rolling window: what the model sees of a stream, and from where it forecasts."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.history import History, Ids
from lagcast_core.observations import Observations
from lagcast_core.window.aggregation import ordered_inputs, ordered_readings, split_inputs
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
from lagcast_core.window.selection import select_series
from lagcast_core.window.source import MemorySource, RowSource
from lagcast_core.window.stored import StoredSteps

_NO_PLACES = Places()


class _Buffers(NamedTuple):
    readings: Buffer
    inputs: Buffer  # the variables known ahead


class Window:
    """A function of the source's rows and their uploads, the rules, the end markers and `now`.

    What it holds is only a cache, so one that has followed a source equals one built afresh.
    Series are sorted by location, then variable. After rows are retracted or rules change, build a
    new one. Not thread-safe. `now` gives the real time in nanoseconds, at or after the last write.
    """

    stored: StoredSteps  # the steps beyond the window; set once it is `ready`

    def __init__(
        self, rules: Rules, source: RowSource, now: Callable[[], int] | None = None
    ) -> None:
        self.rules, self._source, self._now = rules, source, now
        self._sampler = Sampler(source, rules)
        self._buffers: _Buffers | None = None  # None while there are no readings
        self._ends: tuple[Observations, ...] = ()
        self._code_candidates = CodeCandidates()
        self._pinned: int | None = None
        # These are worked out when first needed, and dropped by `_invalidate`.
        self._cached_arrangement: Arrangement | None = None
        self._cached_codes: MissingCodes | None = None
        self._cached_history: tuple[Places, History] | None = None
        # These last for as long as the places and the ids are the same objects.
        self._cached_neighbours: tuple[Places, tuple[str, ...], dict[str, Any]] | None = None
        self._cached_excluded: tuple[Places, Ids, list[Ints]] | None = None
        self._renew_grid()

    def update(self, batch: Observations) -> None:
        """Take in rows that the source already holds. Seeing a batch twice does no harm."""
        readings, inputs = split_inputs(batch, self.rules)
        self._invalidate()
        if len(readings):
            self._note_codes(readings)
            self._sampler.add(readings)
            self._renew_grid()
        if self._buffers:
            if len(readings):
                self.stored.changed(int(readings.time[0]))
            self._buffers.readings.add(readings)
            self._buffers.inputs.add(inputs)

    def expire(self, before: int) -> None:
        """Take note that the source's rows before this time have been deleted."""
        if any(map(len, self._source.read(-NEVER, before))):  # late ones have come since
            self._sampler, self._buffers = Sampler(self._source, self.rules), None
        self._sampler.expire(before)
        self._code_candidates.expire(before)
        for buffer in self._buffers or ():
            buffer.expire(before)
        self._renew_grid()

    def mark_ends(self, *ends: Observations) -> None:
        """Replace the end markers. A series with no row from its marker's time on has ended."""
        self._ends = ends
        self._invalidate()

    def pin(self, time: int) -> None:
        """Until the next update, forecast from the step of `time`, complete or not."""
        self._invalidate(pinned=self.grid.index_of(time))

    @property
    def ready(self) -> bool:
        """Whether there is anything to forecast. If not, asking for a grid or a series raises."""
        return self._buffers is not None

    @property
    def grid(self) -> Grid:
        return self._ready_buffers.readings.grid

    @property
    def signature(self) -> str:
        """Names the grid's step. A model that was fitted under another does not fit this window."""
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
        return len(self._readings.array.steps) >= self._arrangement.max_steps

    @property
    def zero(self) -> Bools:
        """Per series: whether a step without a row counts as zero."""
        return self._arrangement.zero

    @property
    def holds_all_from(self) -> int:
        """The step from which no series that has left the window has a reading."""
        buffer = self._readings
        departed = np.delete(buffer.series.last, buffer.columns)
        return max(int(departed.max(initial=-NEVER)) + 1, int(self._history_steps[0]))

    @property
    def codes(self) -> tuple[float, ...]:
        """The values that are taken for codes for a missing reading."""
        return tuple(np.unique(self._codes.value).tolist())

    @property
    def ends_in_code(self) -> Bools:
        """Per series: whether its newest reading is a code for a missing one."""
        buffer, codes = self._readings, self._codes
        newest = buffer.array.steps[codes.row] == buffer.series.last[buffer.columns[codes.column]]
        return np.bincount(codes.column[newest], minlength=len(buffer.columns)) > 0

    def with_codes(self) -> Floats:
        """The history's values as they were sent, codes for missing readings included."""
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
        next_step = self.grid.starts(series.last[numbers] + 1)
        time = np.maximum(next_step, series.newest_time[numbers] + 1)
        location, variable = np.array([ids.location[chosen], ids.variable[chosen]], np.int32)
        names = ids.locations, ids.variables
        return Observations(self.grid.clock, time, location, variable, np.zeros(len(time)), *names)

    def has_room_for(self, rows: Observations) -> Bools:
        """Mask of the rows whose series fit `max_series`. Those that have stopped take no room."""
        series, new, room = rows.series, ~self._takes_room(rows), self._room_beside(rows)
        if len(np.unique(series[new])) > room:
            # In a file of history, many of the new series may have stopped already.
            alone = Window(self.rules, MemorySource(rows, events=self.rules.events))
            if alone.ready:
                new &= alone._takes_room(rows)
        return ~new | np.isin(series, np.unique(series[new])[: max(room, 0)])

    def retention_floor(self) -> int | None:
        """The time before which rows are past `retention`."""
        oldest = self._arrangement.oldest_kept if self.ready and self.rules.retention else None
        return None if oldest is None else self.grid.start_of(oldest)

    def history(self, places: Places | None = None) -> History:
        """What a model may see. It is a view, so a later update may correct cells in place."""
        places = places or _NO_PLACES
        if not self._cached_history or self._cached_history[0] is not places:
            self._cached_history = places, self._make_history(places)
        return self._cached_history[1]

    def newcomer_inputs(self) -> NewcomerInputs | None:
        return gather_newcomer_inputs(self._inputs, self.origin, self.locations)

    def status(self) -> dict[str, Any]:
        """The settings in force, which of them were inferred, and the window's size."""
        rules, ready = self.rules, self.ready
        zero = self._zero_variables() if ready else []
        inferable: dict[str, object] = {"step": rules.step, "horizon": rules.horizon}
        if not rules.events:
            inferable["absent"] = rules.absent
        return {
            "settings": {
                "step": str(self.grid.step) if ready else rules.step and str(rules.step),
                "timezone": rules.timezone,
                "horizon": self.horizon if ready else None,
                "window": self._arrangement.max_steps if ready else None,
                "kind": rules.kind,
                "absent": rules.stated_absent or ("zero" if zero else "missing"),
                "aggregate": rules.combine,
            },
            "inferred": [name for name, stated in inferable.items() if stated is None],
            "zero_variables": zero,
            "missing_codes": list(self.codes) if ready else [],
            "steps": len(self._history_steps) if ready else 0,
            "locations": len(self.locations) if ready else 0,
            "variables": len(self.variables) if ready else 0,
            "series": len(self.ids.location) if ready else 0,
            "live_series": int(self.live.sum()) if ready else 0,
            "rows_far_ahead": self._arrangement.rows_far_ahead if ready else 0,
        }

    @property
    def cells(self) -> int:
        """The number of cells in memory, by which a cache can weigh the window."""
        if not self.ready:
            return 0
        return self._readings.array.values.size + self._inputs.array.values.size + self.stored.cells

    def _invalidate(self, pinned: int | None = None) -> None:
        self._pinned = pinned
        self._cached_arrangement = self._cached_codes = self._cached_history = None

    def _renew_grid(self) -> None:
        """Infer the grid again. If it has changed, start with empty buffers on the new one."""
        self._invalidate()
        self._sample, rules, source = self._sampler.sample(), self.rules, self._source
        if not len(self._sample.times):
            self._buffers = None
            return
        grid = infer_grid(self._sample, self._sampler.clock, rules)
        if self._buffers and self.grid == grid:
            return
        self.stored = StoredSteps(source, rules, grid)
        pick_inputs = partial(ordered_inputs, rules=rules)
        self._buffers = _Buffers(
            Buffer(source, self._pick_readings, grid, rules.combine),
            Buffer(source, pick_inputs, grid, "mean", rules.categories),
        )

    def _pick_readings(self, rows: Observations) -> Observations:
        readings = ordered_readings(rows, self.rules)
        self._note_codes(readings)
        return readings

    def _note_codes(self, readings: Observations) -> None:
        if not self.rules.events:
            self._code_candidates.note(readings)

    @property
    def _ready_buffers(self) -> _Buffers:
        if not self._buffers:
            raise InputError("there are no observations to forecast yet")
        return self._buffers

    @property
    def _readings(self) -> Buffer:
        """The buffer of readings, once arranged."""
        _ = self._arrangement
        return self._ready_buffers.readings

    @property
    def _inputs(self) -> Buffer:
        """The buffer of inputs, once arranged."""
        _ = self._arrangement
        return self._ready_buffers.inputs

    @property
    def _arrangement(self) -> Arrangement:
        if self._cached_arrangement is None:
            self._cached_arrangement = self._arrange()
        return self._cached_arrangement

    def _arrange(self) -> Arrangement:
        (readings, inputs), grid = self._ready_buffers, self.grid
        today = grid.index_of(self._now()) if self._now and grid.clock == "utc" else None
        try:
            arranger = Arranger(readings, self.rules, self._ends, today, self._pinned)
            arrangement = arranger.arrange(self._sample)
            if self.rules.known_ahead:
                first = int(readings.array.steps[arrangement.rows.start])
                arrange_inputs(inputs, readings, first, arrangement.origin, self.horizon)
        except BaseException:  # a read that broke off leaves the buffers half filled
            readings.clear()
            inputs.clear()
            raise
        return arrangement

    @property
    def _history_steps(self) -> Ints:
        return self._readings.array.steps[self._arrangement.rows]

    @property
    def _codes(self) -> MissingCodes:
        if self._cached_codes is None:
            self._cached_codes = self._code_candidates.confirmed(self._readings, self.rules)
        return self._cached_codes

    def _zero_variables(self) -> list[str]:
        return [self.variables[at] for at in np.unique(self.ids.variable[self.zero]).tolist()]

    def _takes_room(self, rows: Observations) -> Bools:
        """Mask of the rows whose series already count towards `max_series`."""
        if not self.ready:
            return np.zeros(len(rows), bool)
        expected = np.append(self._arrangement.liveness.expected, False)  # for the column -1
        is_input = self._inputs.columns_of(rows) >= 0
        return np.asarray(expected[self._readings.columns_of(rows)] | is_input)

    def _room_beside(self, rows: Observations) -> int:
        """How many new series may come with these rows."""
        if not self.ready:
            return self.rules.max_series
        readings, expected = self._readings, self._arrangement.liveness.expected
        room = self.rules.max_series - int(expected.sum()) - len(self._inputs.columns)
        # A series is known to be replaced only once its successor is in. So those that are behind
        # these rows lend their room: at once, or past the silence limit if the stream is overfull.
        step = self.grid.index_of(int(rows.time.max()))
        if room < 0:
            step -= silence_limit(self.grid.step)
        behind = expected & ~self.zero & (readings.series.last[readings.columns] < step)
        sent = readings.columns_of(rows)
        return room + int(np.delete(behind, sent[sent >= 0]).sum())

    def _make_history(self, places: Places) -> History:
        rows, inputs, labels = self._arrangement.rows, self._inputs, places.input_labels
        array = without_codes(self._readings.array, self._codes, self.rules.combine)
        values = array.values[rows]
        values.flags.writeable = False
        history = History(
            values=values,
            steps=array.steps[rows],
            ids=self.ids,
            timeline=self.grid,
            early=early_values(array, rows.stop - 1, self.zero),
            ended=self._arrangement.liveness.excused,
            inputs=gather_inputs(inputs, array.steps[rows], self.locations, self.horizon),
            input_names=inputs.ids.variables,
            input_labels={name: labels[name] for name in inputs.ids.variables if name in labels},
            bounds=self.rules.bounds_of(self.variables),
            **self._neighbours(places),
        )
        if not places.exclusions:
            return history
        return with_exclusions(history, self.grid, places.exclusions, self._excluded_series(places))

    def _excluded_series(self, places: Places) -> list[Ints]:
        ids, cached = self.ids, self._cached_excluded
        if not cached or cached[0] is not places or cached[1] is not ids:
            series = excluded_series(places.exclusions, places, ids)
            cached = self._cached_excluded = places, ids, series
        return cached[2]

    def _neighbours(self, places: Places) -> dict[str, Any]:
        """The fields of a history that relate its locations to each other and to holidays."""
        locations, cached = self.locations, self._cached_neighbours
        if not cached or cached[0] is not places or cached[1] is not locations:
            fields = {
                "coordinates": places.coordinates(locations),
                "edges": places.adjacency(locations),
                "groups": places.groups(locations),
                "holidays": places.holidays(locations, self.rules.holidays),
            }
            cached = self._cached_neighbours = places, locations, fields
        return cached[2]
