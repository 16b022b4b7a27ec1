"""What a model makes of the newest rows of a history, in the history's numbering of series."""

from dataclasses import fields

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting import Model
from lagcast_core.forecasting.baseline.scaling import Scaling
from lagcast_core.forecasting.plain_var import PlainVar
from lagcast_core.forecasting.prediction import placed
from lagcast_core.forecasting.uncertainty.marginals import Marginals
from lagcast_core.history import History


class Hindsight:
    """Looks back over `count` rows. The history may have series that the model does not cover."""

    def __init__(self, model: Model, history: History, count: int) -> None:
        self.history, self.model, self.count = history, model, count
        self.parameters = model.for_locations(history.locations)
        self._forecaster, self.column = placed(model, history, count)

    def covers(self, series: Ints) -> Bools:
        return self.column[series] >= 0

    def values(self, series: Ints, count: int) -> Floats:
        """Of the last `count` rows."""
        location, variable = np.divmod(series, len(self.history.variables))
        return self.history.values[-count:, location, variable]

    def forecasts(self, series: Ints) -> Marginals:
        """Of each of those rows from the row before it, for series that the model covers."""
        return self._forecaster.one_step(self.count, self.column[series])

    def departures(self, series: Ints, count: int) -> Floats:
        """The last `count` rows less what is routine, on the standard scale. NaN if not covered."""
        rows = np.arange(len(self.history.steps))[-count:]
        departures, covered = np.full((len(rows), len(series)), np.nan), self.covers(series)
        departures[:, covered] = self._forecaster.departures(rows, self.column[series[covered]])
        return departures

    def scaling(self, series: Ints) -> Scaling:
        """Meaningless for a series that is not covered."""
        terms = self.parameters
        whole = terms.scaling if isinstance(terms, PlainVar) else terms.baseline.scaling
        return Scaling(*(getattr(whole, f.name)[self.column[series]] for f in fields(Scaling)))
