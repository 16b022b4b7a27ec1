"""What a request may read of one stream: its history, its model and their forecasts."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.forecasting import MAX_HORIZON, Model, Outlook, PlacedModel, predict
from lagcast_core.history import History
from lagcast_core.window.grid import Grid
from lagcast_core.window.places import Places
from lagcast_core.window.rules import Rules
from lagcast_core.window.window import select_series
from lagcast_service.store import Head
from lagcast_service.streams.errors import Conflict, NotFound
from lagcast_service.streams.pages import Pages


@dataclass(eq=False)
class View:
    """A stream with observations, at one version. What it computes lasts as long as it does.

    Once the stream has moved on, cells of `history` may show later corrections.
    """

    name: str
    head: Head
    rules: Rules
    places: Places
    grid: Grid
    history: History
    live: Bools
    ended: Bools
    last_seen: tuple[Ints, Floats]
    usual_horizon: int
    model: Model | None
    pages: Pages = field(init=False)
    _outlook: Outlook | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.pages = Pages(len(self.live))

    @property
    def origin(self) -> int:
        return int(self.history.steps[-1])

    @property
    def fitted_model(self) -> Model:
        if self.model:
            return self.model
        attempt = self.head.attempt
        if attempt and attempt.error:
            raise Conflict(f"there is no model, as the last refit failed: {attempt.error}")
        if not self.head.is_fitted_through(self.head.revision):
            raise Conflict("there is no model yet; forecasts are simple until the next refit")
        raise Conflict("the history is too short for a model; forecasts are simple until it grows")

    @property
    def placed_model(self) -> PlacedModel:
        _ = self.fitted_model
        return self.outlook.model

    @property
    def outlook(self) -> Outlook:
        # Before Python 3.12, cached_property would make all streams share one lock.
        self._outlook = self._outlook or predict(self.model, self.history)
        return self._outlook

    def select(self, locations: Collection[str] | None, variables: Collection[str] | None) -> Ints:
        """The series of these ids. No ids means all."""
        try:
            series = select_series(self.history.ids, locations, variables)
        except InputError as error:
            raise NotFound(error.cause, field=error.field) from error
        if not len(series):
            raise NotFound("these locations have no readings of these variables")
        return series

    def select_present(self, locations: Collection[str], variables: Collection[str]) -> Ints:
        """As `select`, but ids that the stream lacks select nothing."""
        places = set(locations).intersection(self.history.locations if locations else ())
        kinds = set(variables).intersection(self.history.variables)
        if (locations and not places) or (variables and not kinds):
            return np.empty(0, np.int64)
        return select_series(self.history.ids, places, kinds)

    def horizon(self, asked: str | None) -> int:
        """A count of steps or a duration, as a count of steps. The stream's own by default."""
        steps = self.usual_horizon if asked is None else self.grid.count(asked, "horizon")
        return checked_horizon(steps)


def checked_horizon(steps: int) -> int:
    if steps > MAX_HORIZON:
        raise InputError(f"{steps:,} steps is past the limit of {MAX_HORIZON:,}", field="horizon")
    return steps
