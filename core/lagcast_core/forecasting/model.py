"""A stream's model: its fitted method and its record; and the same placed at an origin."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Ints
from lagcast_core.forecasting import archive
from lagcast_core.forecasting.base import base_forecast
from lagcast_core.forecasting.calibration.loss import ReferenceFrame
from lagcast_core.forecasting.calibration.record import Record, cells_to_record
from lagcast_core.forecasting.calibration.terms import BASELINE
from lagcast_core.forecasting.context import LEAST_READINGS, Cells, Context
from lagcast_core.forecasting.distribution.limits import find_limits
from lagcast_core.forecasting.distribution.quantiles import Marginals
from lagcast_core.forecasting.method import Method
from lagcast_core.forecasting.periods import Periods, find_periods
from lagcast_core.forecasting.profiles import Profiles
from lagcast_core.history import History, Ids
from lagcast_core.observations import positions

FORMAT = 6


class Learnt(NamedTuple):
    """When the method last learnt afresh, and from what."""

    step: int
    rows: int
    places: int  # a checksum of the coordinates, edges and groups


@dataclass(frozen=True)
class Model:
    ids: Ids
    horizon: int
    inputs: tuple[str, ...]
    periods: Periods
    profiles: Profiles
    method: Method
    record: Record | None
    origin_step: int
    rows: int
    readings: int
    learnt: Learnt
    warm: bool  # it went on from an earlier fit's model

    def to_arrays(self) -> archive.Arrays:
        return archive.pack(self, FORMAT)

    @classmethod
    def from_arrays(cls, arrays: archive.Arrays) -> "Model":
        return archive.unpack(cls, arrays, FORMAT)


class PlacedModel:
    """The history may have steps and series that the model never saw. No model means the prior."""

    def __init__(self, model: Model | None, history: History) -> None:
        self.model, count = model, history.values.shape[1]
        self.source: Ints = history.ids.among(model.ids) if model else np.full(count, -1)
        if model is None:
            self.context = Context(history, find_periods(history), 24)
        else:
            self.context = Context(
                history, model.periods, model.horizon, self.source, model.profiles
            )

    @property
    def simple(self) -> Bools:
        """The series that get the prior's forecast alone: too young, or of a new variable."""
        return self.context.once("simple", self._simple)

    @property
    def fitted(self) -> Model:
        assert self.model is not None
        return self.model

    @property
    def adjusted(self) -> Context:
        """The stream without the effects of its inputs and of the calendar."""
        return self.model.method.adjusted(self.context) if self.model else self.context

    def forecast(self, cells: Cells) -> Marginals:
        simple = self.simple[cells.series]
        if simple.all():
            mean, quantiles, _ = base_forecast(self.context, cells)
            return Marginals(mean, quantiles, {BASELINE: mean})
        found = self.fitted.method.forecast(self.context, cells)
        if simple.any():
            alone = self.forecast(cells.take(simple))
            found.mean[:, simple], found.knots[..., simple] = alone.mean, alone.knots
            for name, term in found.terms.items():
                term[:, simple] = alone.terms.get(name, 0)
        return found

    def record(self, source: int) -> Record | None:
        """The model's, with its own forecasts from its origin to the one before the history's."""
        model, context = self.fitted, self.context
        record = model.record and model.record.renumbered(self.source)
        first = int(np.searchsorted(context.history.steps, model.origin_step))
        if first > context.rows - 2:
            return record
        cells, priority = cells_to_record(context, first, context.rows - 2)
        kept = np.broadcast_to(~self.simple[cells.series], cells.ahead.shape).copy()
        if not kept.any():
            return record
        marginals, base_mean, frame, proposals = model.method.recorded(context, cells)
        distinct, column = np.unique(cells.series, return_inverse=True)
        served = find_limits(context, distinct, first + 1).lasting(column).apply(marginals)
        # A step for which an input has not been posted yet was not really forecast.
        unposted = model.method.unposted(context, distinct, context.horizon)
        kept &= (cells.target < context.rows) | ~unposted[
            (cells.target - context.rows).clip(0), column
        ]
        horizons = len(cells.ahead)
        newer = Record(
            np.tile(cells.series, horizons),
            np.tile(context.history.steps[cells.origin], horizons),
            cells.ahead.ravel(),
            np.full(len(priority), source, np.int8),
            priority,
            np.vstack([served.mean.ravel(), served.quantiles([0.1, 0.9]).reshape(-1, 2).T]),
            base_mean.ravel(),
            ReferenceFrame._make(part.ravel() for part in frame),
            proposals,
        ).take(kept.ravel())
        return record.joined(newer, context) if record else newer

    def _simple(self) -> Bools:
        values, ids = self.context.values, self.context.ids
        if self.model is None:
            return np.ones(len(self.source), bool)
        few: Bools = np.isfinite(values[-2 * LEAST_READINGS :]).sum(0) < LEAST_READINGS
        few[few] = np.isfinite(values[:, few]).sum(0) < LEAST_READINGS
        return few | (positions(ids.variables, self.model.ids.variables) < 0)[ids.variable]
