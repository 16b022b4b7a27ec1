"""What a correction is: it reads features, and proposes named terms by which to move a forecast."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from lagcast_core.arrays import Floats, Ints
from lagcast_core.forecasting.calibration.loss import Outcomes, ReferenceFrame
from lagcast_core.forecasting.calibration.terms import Base, Term, TermKind
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.linear import LagWeights
from lagcast_core.forecasting.moments import joined, ratio, root
from lagcast_core.forecasting.neighbours import Neighbours
from lagcast_core.forecasting.prior import BaseForecast

_LEAST_EXAMPLES = 100


class Field(NamedTuple):
    """The stream with its inputs' effects taken out, and each series' neighbours."""

    context: Context
    neighbours: Neighbours

    @property
    def neighbour_matrix(self) -> csr_array:
        """Row `kind * S + series` holds that series' weights on all S."""
        return self.context.once("neighbours", lambda: self.neighbours.matrix(self.context.source))


class Question(NamedTuple):
    """Cells to forecast, with the base's answer and the features of what drives them."""

    cells: Cells
    base: Base
    frame: ReferenceFrame  # each array K x N
    drivers: Mapping[str, Floats]  # each rows x K x N
    # The base's forecast of the readings as they are, if effects have been taken out of them.
    unadjusted: Callable[[], BaseForecast] | None

    def simple_distances(self) -> Floats:
        """Simple forecasts x K x N: how many of the base's deviations each is from its median."""
        simple = np.array(list(self.base.forecast.simple_forecasts.values()))
        distances = ratio(root(simple, self.frame.rooted) - self.base.median, self.base.deviation)
        return np.nan_to_num(distances).clip(-1e6, 1e6).astype(np.float32)


class Training(NamedTuple):
    field: Field
    examples: Callable[[], list[Question]]  # past cells; drawn when first asked for
    outcomes: Callable[[Cells], Floats]  # the readings, with the effects in them

    def scored(
        self, describe: Callable[[Question], Floats], levels: Ints
    ) -> tuple[Floats, Floats, Outcomes] | None:
        """Features x n, the base's quantiles at those of the LEVELS, and the outcomes.

        They are of the examples' cells that can be scored. None if those are too few.
        """
        context, parts = self.field.context, []
        for example in self.examples():
            cells, base, frame = example.cells, example.base, example.frame
            series = np.broadcast_to(cells.series, cells.ahead.shape)
            readings = self.outcomes(cells)
            quantiles = ratio(base.quantiles[levels] - base.median, base.deviation)
            known = frame.scorable(context, readings, series)
            columns = describe(example), quantiles.astype(np.float32), readings, series, *frame
            parts.append([x[..., known] for x in columns])
        if sum(len(part[-1]) for part in parts) < _LEAST_EXAMPLES:
            return None
        table, quantiles, readings, series, *frames = joined(parts)
        return table, quantiles, Outcomes.of(context, readings, series, ReferenceFrame(*frames))


@dataclass(frozen=True)
class Correction(ABC):
    """A frozen dataclass of arrays and numbers, so that it can be stored. It begins untrained."""

    @property
    @abstractmethod
    def kinds(self) -> Mapping[str, TermKind]:
        """Of its terms, by name."""

    @abstractmethod
    def learn(self, training: Training) -> Self:
        """Afresh. The field's series are numbered as they will be known from now on."""

    def update(self, field: Field) -> Self:
        """Cheaply, after a few more steps."""
        return self

    @abstractmethod
    def terms(self, field: Field, question: Question) -> dict[str, Term]:
        """Reads no value past a cell's origin. A term that is left out is silent."""

    def lag_weights(
        self, field: Field, series: int, ahead: int, weights: Mapping[str, float]
    ) -> list[LagWeights]:
        """One series' linear weights on the past, if it has any, with its terms weighted so."""
        return []

    def next_departures(self, field: Field, rows: range) -> Floats:
        """Rows x series: what those weights forecast of each row, from the row before."""
        return np.zeros((1, 1))

    def summary(self) -> dict[str, Any]:
        return {}

    def factors(self) -> dict[str, Floats | Ints]:
        return {}
