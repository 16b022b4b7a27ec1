"""What a forecasting method does. There are two: the default one, and the paper's plain VAR."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.calibration.loss import ReferenceFrame
from lagcast_core.forecasting.calibration.record import Record
from lagcast_core.forecasting.calibration.weights import Proposals
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import Marginals
from lagcast_core.forecasting.examples import Examples
from lagcast_core.forecasting.linear import LagWeights
from lagcast_core.forecasting.profiles import Profiles


class Recorded(NamedTuple):
    """With the marginals, what the record keeps in order to weigh the terms later."""

    marginals: Marginals
    base_mean: Floats
    frame: ReferenceFrame
    proposals: Proposals


@dataclass(frozen=True)
class Method(ABC):
    """A frozen dataclass of arrays and numbers, so that it can be stored. It begins untrained."""

    @property
    @abstractmethod
    def options(self) -> Hashable:
        """A model is refitted from cold when these change."""

    @abstractmethod
    def learn(self, context: Context, examples: Examples) -> Self:
        """Afresh, on a context whose series are its own."""

    @abstractmethod
    def update(self, context: Context) -> Self:
        """After a few more steps of the same series."""

    def still_telling(self, record: Record, context: Context) -> Record:
        """After learning afresh: the record, without its evidence on terms that are now others."""
        return record

    def calibrated(self, record: Record, context: Context) -> Self:
        return self

    @abstractmethod
    def forecast(self, context: Context, cells: Cells) -> Marginals:
        """Reads no value past a cell's origin. The context may have new rows and series."""

    @abstractmethod
    def recorded(self, context: Context, cells: Cells) -> Recorded:
        """The same from past origins, with all its terms, whether they are followed or not."""

    def adjusted(self, context: Context) -> Context:
        """The stream without the effects of its inputs and of the calendar."""
        return context

    def unposted(self, context: Context, series: Ints, steps: int) -> Bools:
        """Steps ahead x series: where an input that the method reads has not been posted."""
        return np.zeros((steps, len(series)), bool)

    def unseen(self, context: Context, series: Ints, steps: int) -> Bools:
        """The same, where an input lies well outside the values that the fit saw."""
        return np.zeros((steps, len(series)), bool)

    def effects(self, context: Context, cells: Cells) -> dict[str, Floats]:
        """By input: how far the mean is from where it would be at the input's reference."""
        return {}

    def references(self, context: Context, series: Ints) -> dict[str, Floats]:
        """By input: the value that each series' effect is measured from."""
        return {}

    def input_slopes(self, context: Context, cells: Cells) -> dict[str, Floats]:
        """By input: how far the mean moves for each unit that it is higher after the origin."""
        return {}

    @abstractmethod
    def lag_weights(self, context: Context, series: int, ahead: int) -> list[LagWeights]:
        """On departures, for a series that the fit had."""

    @abstractmethod
    def units(self, context: Context) -> Floats:
        """S: the user's units in one of the departures."""

    @abstractmethod
    def steps(self, context: Context, rows: range) -> tuple[Floats, Floats]:
        """Rows x S departures, NaN in gaps, and the weights' forecast of the step after each."""

    @abstractmethod
    def summary(self, context: Context) -> dict[str, Any]:
        """For people. Its `solver` is a `SolverRun`."""

    @abstractmethod
    def factors(self, profiles: Profiles) -> dict[str, Any]:
        """For programs. `profiles` are those of the readings at the fit."""
