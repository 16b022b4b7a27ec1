"""What a question may read of one stream: its history, its model and their forecasts."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from typing import Self

import numpy as np

from lagcast.answers.basis import Basis
from lagcast.answers.newcomers import add_newcomers
from lagcast.answers.places import chosen_locations, matching
from lagcast.answers.queries import SeriesQuery
from lagcast.answers.subtotals import find_subtotals
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import Conflict, InputError, NotFound
from lagcast_core.filling.estimates import Estimates
from lagcast_core.filling.gaps import Gaps
from lagcast_core.forecasting import MAX_HORIZON, Model, Outlook, PlacedModel, predict
from lagcast_core.forecasting.distribution.newcomers import WithNewcomers
from lagcast_core.forecasting.moments import mean_of
from lagcast_core.history import History, Ids
from lagcast_core.window.ahead import NewcomerInputs
from lagcast_core.window.exclusions import excluded_series, with_exclusions
from lagcast_core.window.grid import Grid
from lagcast_core.window.places import Places
from lagcast_core.window.rules import Rules
from lagcast_core.window.selection import select_series
from lagcast_core.window.steps import Step
from lagcast_core.window.stored import Statistic
from lagcast_core.window.window import Window

_LEAST_COARSE_STEPS = 2  # of history
_LOOKED_BACK_CELLS = 2_000_000  # in the store, for whether a series had begun
_RECENT_STEPS = 48  # that stand in for a series without a whole coarse step


class View:
    """A stream with observations, at one version. What it computes lasts as long as it does.

    Once the stream has moved on, cells of `history` may show later corrections.
    """

    def __init__(self, window: Window, places: Places, model: Model | None) -> None:
        self.rules, self.grid, self.usual_horizon = window.rules, window.grid, window.horizon
        self.places, self.history, self.model = places, window.history(places), model
        self.live, self.ended, self.last_seen = window.live, window.ended, window.last_seen()
        self.zero, self.stored, self._full = window.zero, window.stored, window.full
        self.codes, self._ends_in_code = window.codes, window.ends_in_code
        self._with_codes = window.with_codes()
        # From these steps on, the history has every reading of its own series, and of any series.
        self.holds_from, self.holds_all_from = int(self.history.steps[0]), window.holds_all_from
        self.ids, self.newcomer_inputs = self.history.ids, window.newcomer_inputs()
        self.gaps, self._reported = Gaps(self.history, self.live, self.ended), dict[int, Bools]()
        self._first_ahead, self._own_grid = self.origin + 1, self.grid
        self._established: Self | None = None  # the view that this one adds newcomers to
        self._with_newcomers: Self | None = None
        # Before Python 3.12, cached_property would make all streams share one lock.
        self._outlook: Outlook | None = None
        self._subtotals: Bools | None = None
        self._rolled: dict[tuple[Grid, Statistic], Self] = {}

    @property
    def origin(self) -> int:
        return int(self.history.steps[-1])

    @property
    def fitted_model(self) -> Model:
        if self.model is None:
            raise Conflict(self.why_no_model())
        return self.model

    @property
    def placed_model(self) -> PlacedModel:
        _ = self.fitted_model
        return self.outlook.model

    @property
    def outlook(self) -> Outlook:
        self._outlook = self._outlook or predict(self.model, self.history)
        return self._outlook

    def basis(self, horizon: int, series: Ints) -> Ints:
        """Steps ahead x series: what each forecast rests on. Weaker ones are written last."""
        outlook, codes = self.outlook, np.full((horizon, len(series)), Basis.MODEL, np.int8)
        codes[:, ~self.live[series] & (self.last_seen[0][series] <= self.origin)] = Basis.SILENT
        codes[:, self._ends_in_code[series]] = Basis.MISSING_CODE
        unposted, unseen = outlook.doubtful_inputs(horizon, series)
        codes[unposted], codes[unseen] = Basis.INPUTS_FORECAST, Basis.INPUTS_UNSEEN
        codes[:, outlook.simple[series]] = Basis.PRIOR
        if self.grid != self._own_grid:
            codes[:] = Basis.COARSE
        if isinstance(outlook, WithNewcomers):
            codes[:, outlook.source[series] < 0] = Basis.PEERS
        return codes

    @property
    def subtotals(self) -> Bools:
        """Which series are the sum of others."""
        if self._subtotals is None:
            self._subtotals = find_subtotals(self.history)
        return self._subtotals

    @property
    def stored_steps(self) -> int:
        """How many steps the stored rows span, up to the origin."""
        return self.origin + 1 - (self.stored.first_step() if self._full else self.holds_from)

    def why_no_model(self) -> str:
        return "the history is too short for a model; forecasts are simple until it grows"

    def expect(self, cells: int) -> None:
        """Told, before the work, for how many series x steps it is. A service may refuse."""

    def expect_store_scan(self) -> None:
        """The same, for reading the store, which may take any time."""
        self.expect(10**9)

    def expect_paths(self, series: int, steps: int) -> None:
        """The same, for sample paths."""

    def expect_table(self, rows: int, columns: int, *ids: Sequence[str]) -> None:
        """The same, for the answer. `ids` are the values of each of its text columns."""

    def given(self, outlook: Outlook, planned: NewcomerInputs | None = None) -> Self:
        view = self._changed(self.history, self.model)
        view._outlook, view.newcomer_inputs = outlook, planned or self.newcomer_inputs
        return view

    def until(self, row: int, model: Model) -> Self:
        """With an earlier origin, and a model that had seen nothing after it."""
        view = self._changed(self.history.until(row), model)
        view.newcomer_inputs, view._with_codes = None, self._with_codes[: row + 1]
        view.gaps = Gaps(view.history, self.live, self.ended)
        return view

    def rolled_up(self, grid: Grid, statistic: Statistic) -> Self:
        """The same series in longer steps, which the prior alone forecasts."""
        if self._established:
            return self._established.rolled_up(grid, statistic).with_newcomers()
        if (grid, statistic) not in self._rolled:
            self.expect_store_scan()
            last, own = grid.index_of(self.grid.time_of(self.origin + 1)) - 1, self.history
            values = self.stored.rolled_up(grid, statistic, last, self.ids, self.zero, self.codes)
            if len(values) < _LEAST_COARSE_STEPS:
                needed = f"{_LEAST_COARSE_STEPS} whole steps of {grid.step}"
                raise Conflict(f"a forecast so far ahead takes a history of {needed}")
            young = np.isnan(values).all(0)
            values[-1, young] = mean_of(own.values[-_RECENT_STEPS:, young], empty=np.nan)
            steps = np.arange(last + 1 - len(values), last + 1)
            rolled = History(
                values, steps, self.ids, grid, holidays=own.holidays, bounds=own.bounds
            )
            exclusions = self.places.exclusions
            excluded = excluded_series(exclusions, self.places, self.ids)
            view = self._changed(with_exclusions(rolled, grid, exclusions, excluded), None)
            view.grid = grid
            self._rolled[grid, statistic] = view
        return self._rolled[grid, statistic]

    def with_newcomers(self) -> Self:
        """For forecasts: also the series of locations that have a plan of inputs but no readings.

        `history` and the model keep their own numbering, so read neither by this view's series.
        """
        if self.newcomer_inputs is None or self._established:
            return self
        if self._with_newcomers is None:
            first = self._first_ahead + np.isfinite(self.newcomer_inputs.values).any(2).argmax(0)
            launches = self.grid.index(self._own_grid.times(first)) - self.origin
            ids, outlook = add_newcomers(
                self.outlook, self.live, self.places, self.newcomer_inputs, launches
            )
            view, new = self.given(outlook), outlook.source < 0
            steps, values = self.last_seen
            view.ids = ids
            view.live = self.live[outlook.source] | new
            view._established = copy(self)
            view.last_seen = steps[outlook.source], np.where(new, np.nan, values[outlook.source])
            view.zero, view._ends_in_code, view._subtotals = (
                mask[outlook.source] & ~new
                for mask in (self.zero, self._ends_in_code, self.subtotals)
            )
            self._with_newcomers = view
        return self._with_newcomers

    @property
    def established(self) -> Self:
        """Without newcomers, so that its series are the history's."""
        return self._established or self

    def in_history(self, series: Ints) -> Ints:
        """Their numbers there; -1 for a newcomer."""
        return self._outlook.source[series] if isinstance(self._outlook, WithNewcomers) else series

    @property
    def begun(self) -> Bools:
        """Which series have a reading up to the origin, or are newcomers."""
        begun: Bools = np.append(np.isfinite(np.fmax.reduce(self.history.values)), True)
        return (
            begun[self._outlook.source] if isinstance(self._outlook, WithNewcomers) else begun[:-1]
        )

    def past(self, rows: slice, series: Ints, with_codes: bool) -> Floats:
        """Those rows of the history x series, NaN in a gap. A newcomer has been zero."""
        values = (self._with_codes if with_codes else self.history.readings.values)[rows]
        source = self.in_history(series)
        return np.where(source < 0, 0, values[:, source])

    def estimates(
        self, series: Ints, start: int, stop: int, *, margins: bool = False
    ) -> Iterator[Estimates]:
        """Of these rising series' gaps, from the step `start` up to `stop`."""
        source = self.in_history(series)
        series, source = series[source >= 0], source[source >= 0]

        def began(some: Ints) -> Bools:
            return self.reported_before(self.holds_from)[some]

        for part in self.gaps.estimates(source, start, stop, began, self.expect, margins=margins):
            yield part._replace(series=series[source.searchsorted(part.series)])

    def reported_before(self, step: int) -> Bools:
        """Which of the history's series have a stored reading in some steps before this one."""
        ids = self.history.ids
        if not self._full or self.stored.first_step() >= step:
            return np.zeros(len(ids.location), bool)
        if (reported := self._reported.get(step)) is None:
            self.expect_store_scan()
            edges = np.array([step - max(_LOOKED_BACK_CELLS // len(ids.location), 2), step])
            stored = self.stored.sums(edges.clip(self.stored.first_step()), self.codes).ids
            reported = ids.among(stored) >= 0 if len(stored.location) else ids.location < 0
            if step == self.holds_from:
                self._reported[step] = reported
        return reported

    def select(self, query: SeriesQuery) -> Ints:
        """The series that it names. No ids means all."""
        locations = chosen_locations(self.places, query.location, query.where)
        if query.where and locations:
            self._series_of(query.location, ())
            if not (locations := set(locations).intersection(self.ids.locations)):
                raise NotFound("none of these locations is forecast", field="where")
        if not len(series := self._series_of(locations, query.variable)):
            raise NotFound("these locations have no readings of these variables")
        return series

    def select_present(self, query: SeriesQuery, ids: Ids | None = None) -> Ints:
        """As `select`, but ids that the stream lacks select nothing. `ids` replace its own."""
        ids, named = ids or self.ids, query.location
        chosen = matching(self.places, query.where, named) if query.where else set(named)
        locations = chosen.intersection(ids.locations if chosen else ())
        variables = set(query.variable).intersection(ids.variables)
        if ((named or query.where) and not locations) or (query.variable and not variables):
            return np.empty(0, np.int64)
        return select_series(ids, locations, variables)

    def horizon(self, asked: str | None) -> int:
        """A count of steps or a duration, as a count of steps. The stream's own by default."""
        steps = self.usual_horizon if asked is None else self.grid.count(asked, "horizon")
        return _checked(steps)

    def _changed(self, history: History, model: Model | None) -> Self:
        view = copy(self)
        view.history, view.model, view._outlook, view._with_newcomers = history, model, None, None
        view._rolled = {}
        return view

    def _series_of(self, locations: Collection[str] | None, variables: Collection[str]) -> Ints:
        try:
            return select_series(self.ids, locations, variables)
        except InputError as error:
            raise NotFound(error.cause, field=error.field) from error


def check_horizon(rules: Rules, step: Step | None = None) -> None:
    """Refuse a setting that no model could be fitted for, as far as the step is known."""
    if step := step or rules.step:
        _checked(rules.horizon_steps(step))
    elif rules.horizon and rules.horizon.unit == "step":
        _checked(rules.horizon.count)


def no_observations(rows: int) -> Conflict:
    only = ", only values known ahead" if rows else ""
    return Conflict(f"the stream has no observations to forecast yet{only}")


def _checked(steps: int) -> int:
    if steps > MAX_HORIZON:
        raise InputError(f"{steps:,} steps is past the limit of {MAX_HORIZON:,}", field="horizon")
    return steps
