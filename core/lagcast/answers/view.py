"""What a question may read of one stream: its history, its model and their forecasts."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import NoReturn, Self

import numpy as np

from lagcast.answers.basis import Basis
from lagcast.answers.newcomers import add_newcomers
from lagcast.answers.places import chosen_locations, matching
from lagcast.answers.queries import SeriesQuery
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import Conflict, InputError, NotFound
from lagcast_core.forecasting import MAX_HORIZON, Model, Outlook, PlacedModel, predict
from lagcast_core.forecasting.distribution.newcomers import WithNewcomers
from lagcast_core.history import History
from lagcast_core.window.ahead import Plans
from lagcast_core.window.grid import Grid
from lagcast_core.window.places import Places
from lagcast_core.window.rollup import roll_up
from lagcast_core.window.rules import Rules
from lagcast_core.window.steps import Step
from lagcast_core.window.window import Window, select_series

# The same rows under other rules: the grid, and a history that no later write changes.
Reread = Callable[[Rules], tuple[Grid, History]]


def _never(rules: Rules) -> NoReturn:
    raise AssertionError("this view sees nothing but its window")


class View:
    """A stream with observations, at one version. What it computes lasts as long as it does.

    Once the stream has moved on, cells of `history` may show later corrections.
    """

    def __init__(
        self, window: Window, places: Places, model: Model | None, reread: Reread = _never
    ) -> None:
        self.rules, self.grid, self.usual_horizon = window.rules, window.grid, window.horizon
        self.places, self.history, self.model = places, window.history(places), model
        self.live, self.ended, self.last_seen = window.live, window.ended, window.last_seen()
        self.full, self._zero, self.reread = window.full, window.zero, reread
        self.ids, self.plans = self.history.ids, window.plans()
        self._first_ahead, self._own_grid = self.origin + 1, self.grid
        self._established: Self | None = None  # the view that this one adds newcomers to
        self._with_newcomers: Self | None = None
        # Before Python 3.12, cached_property would make all streams share one lock.
        self._outlook: Outlook | None = None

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
        codes[:, outlook.simple[series]] = Basis.PRIOR
        if self.grid != self._own_grid:
            codes[:] = Basis.COARSE
        if isinstance(outlook, WithNewcomers):
            codes[:, outlook.source[series] < 0] = Basis.PEERS
        return codes

    def why_no_model(self) -> str:
        return "the history is too short for a model; forecasts are simple until it grows"

    def expect(self, cells: int) -> None:
        """Told, before the work, for how many series x steps it is. A service may refuse."""

    def expect_paths(self, series: int, steps: int) -> None:
        """The same, for sample paths."""

    def expect_table(self, rows: int, columns: int, *ids: Sequence[str]) -> None:
        """The same, for the answer. `ids` are the values of each of its text columns."""

    def given(self, outlook: Outlook, plans: Plans | None = None) -> Self:
        view = self._changed(self.history, self.model)
        view._outlook, view.plans = outlook, plans or self.plans
        return view

    def until(self, row: int, model: Model) -> Self:
        """With an earlier origin, and a model that had seen nothing after it."""
        view = self._changed(self.history.until(row), model)
        view.plans = None
        return view

    def rolled_up(self, step: Step) -> Self:
        """The same series as means over longer steps, which the prior alone forecasts."""
        if self._established:
            return self._established.rolled_up(step).with_newcomers()
        self.expect(10**9)  # it may read the whole store
        grid, rolled = roll_up(self.reread, self.rules, self.grid, self.ids, self._zero, step)
        history = replace(rolled, bounds=self.history.bounds, holidays=self.history.holidays)
        view = self._changed(history, None)
        view.grid = grid
        return view

    def with_newcomers(self) -> Self:
        """For forecasts: also the series of locations that have a plan of inputs but no readings.

        `history` and the model keep their own numbering, so read neither by this view's series.
        """
        if self.plans is None or self._established:
            return self
        if self._with_newcomers is None:
            first = self._first_ahead + np.isfinite(self.plans.values).any(2).argmax(0)
            launches = self.grid.index(self._own_grid.times(first)) - self.origin
            ids, outlook = add_newcomers(self.outlook, self.live, self.places, self.plans, launches)
            view, new = self.given(outlook), outlook.source < 0
            steps, values = self.last_seen
            view.ids, view.live, view._established = (
                ids,
                self.live[outlook.source] | new,
                copy(self),
            )
            view.last_seen = steps[outlook.source], np.where(new, np.nan, values[outlook.source])
            self._with_newcomers = view
        return self._with_newcomers

    @property
    def begun(self) -> Bools:
        """Which series have a reading up to the origin, or are newcomers."""
        begun: Bools = np.append(np.isfinite(np.fmax.reduce(self.history.values)), True)
        return (
            begun[self._outlook.source] if isinstance(self._outlook, WithNewcomers) else begun[:-1]
        )

    def observed(self, steps: Ints, series: Ints) -> Floats:
        """Steps x series, NaN in a gap. A newcomer has been zero."""
        if not isinstance(outlook := self._outlook, WithNewcomers):
            return self.history.at(steps[:, None], series)
        source = outlook.source[series]
        return np.where(source < 0, 0, self.history.at(steps[:, None], source))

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

    def select_present(self, query: SeriesQuery) -> Ints:
        """As `select`, but ids that the stream lacks select nothing."""
        named = (
            matching(self.places, query.where, query.location) if query.where else query.location
        )
        locations = set(named).intersection(self.ids.locations if named else ())
        variables = set(query.variable).intersection(self.ids.variables)
        if ((query.location or query.where) and not locations) or (
            query.variable and not variables
        ):
            return np.empty(0, np.int64)
        return select_series(self.ids, locations, variables)

    def horizon(self, asked: str | None) -> int:
        """A count of steps or a duration, as a count of steps. The stream's own by default."""
        steps = self.usual_horizon if asked is None else self.grid.count(asked, "horizon")
        return _checked(steps)

    def _changed(self, history: History, model: Model | None) -> Self:
        view = copy(self)
        view.history, view.model, view._outlook, view._with_newcomers = history, model, None, None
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
