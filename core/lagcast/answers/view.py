"""What a question may read of one stream: its history, its model and their forecasts."""

from collections.abc import Callable, Collection, Iterable
from copy import copy
from dataclasses import replace
from typing import NoReturn, Self

import numpy as np

from lagcast.answers.places import chosen_locations, matching
from lagcast.answers.queries import SeriesQuery
from lagcast_core.arrays import Ints
from lagcast_core.errors import Conflict, InputError, NotFound
from lagcast_core.forecasting import MAX_HORIZON, Model, Outlook, PlacedModel, predict
from lagcast_core.history import History, Ids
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
        # Before Python 3.12, cached_property would make all streams share one lock.
        self._outlook: Outlook | None = None

    @property
    def origin(self) -> int:
        return int(self.history.steps[-1])

    @property
    def ids(self) -> Ids:
        return self.history.ids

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

    def why_no_model(self) -> str:
        return "the history is too short for a model; forecasts are simple until it grows"

    def expect(self, cells: int) -> None:
        """Told, before the work, for how many series x steps it is. A service may refuse."""

    def expect_paths(self, series: int, steps: int) -> None:
        """The same, for sample paths."""

    def expect_table(self, rows: int, columns: int, *ids: Iterable[str]) -> None:
        """The same, for the answer. `ids` are the values of each of its text columns."""

    def given(self, outlook: Outlook) -> Self:
        view = copy(self)
        view._outlook = outlook
        return view

    def until(self, row: int, model: Model) -> Self:
        """With an earlier origin, and a model that had seen nothing after it."""
        view = copy(self)
        view.history, view.model, view._outlook = self.history.until(row), model, None
        return view

    def rolled_up(self, step: Step) -> Self:
        """The same series as means over longer steps, which the prior alone forecasts."""
        self.expect(10**9)  # it may read the whole store
        view = copy(self)
        view.grid, rolled = roll_up(self.reread, self.rules, self.grid, self.ids, self._zero, step)
        view.history = replace(rolled, bounds=self.history.bounds, holidays=self.history.holidays)
        view.model, view._outlook = None, None
        return view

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
