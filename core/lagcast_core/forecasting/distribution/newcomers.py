"""Series that have a plan of inputs but no reading yet. Each will be like one of its peers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.distribution.dependence import DRAWS, ORIGINS, Errors, length
from lagcast_core.forecasting.distribution.outlook import Outlook
from lagcast_core.forecasting.distribution.quantiles import (
    Distribution,
    deviation,
    even_scores,
    knots_of,
)
from lagcast_core.forecasting.model import PlacedModel
from lagcast_core.forecasting.moments import ratio
from lagcast_core.history import History, Ids


@dataclass(frozen=True)
class Newcomer:
    peers: Ints  # rising series of the history
    launch: int  # the step ahead before which it is zero
    plan: Floats  # steps ahead x peers x inputs: what each would be given; NaN where not stated
    planned: Bools  # by input; of the others, each peer keeps its own


class WithNewcomers(Outlook):
    """Forecasts, totals and crossings, of series numbered among the established and the new."""

    def __init__(self, established: Outlook, source: Ints, newcomers: Mapping[int, Newcomer]):
        """`source` has each series' number among the established, or -1."""
        super().__init__(established.model)
        self.established, self.source, self.newcomers = established, source, newcomers

    @property
    def simple(self) -> Bools:
        return self.established.simple[self.source] | (self.source < 0)

    def distribution(self, horizon: int, series: Ints) -> Distribution:
        found = self.established.distribution(horizon, self.source[series].clip(0))
        for column in np.flatnonzero(self.source[series] < 0):
            one = self.newcomers[series[column]]
            peers = self._peers(series[column]).distribution(horizon, np.arange(len(one.peers)))
            launched = np.arange(1, horizon + 1) >= one.launch
            values = peers.draw(even_scores(DRAWS)[:, None, None] + 0 * peers.mean)
            mixture = knots_of(values.transpose(0, 2, 1).reshape(-1, horizon, 1))
            found.mean[:, column] = peers.mean.mean(1) * launched
            found.knots[..., column] = mixture[..., 0] * launched
            found.lowest[column] = peers.lowest.min(initial=0)
            found.highest[column] = peers.highest.max(initial=0)
            found.whole[column] = peers.whole.all()
        return found

    def doubtful_inputs(self, horizon: int, series: Ints) -> tuple[Bools, Bools]:
        return self.established.doubtful_inputs(horizon, self.source[series].clip(0))

    def may_cross(self, horizon: int, series: Ints, low: Floats, high: Floats) -> Bools:
        source = self.source[series]
        return self.established.may_cross(horizon, source.clip(0), low, high) | (source < 0)

    def errors(self, horizon: int, series: Ints) -> Errors:
        """Which peer a series is like lasts, and is a high or a low one for all newcomers."""
        errors = self.established.errors(horizon, self.source[series].clip(0))
        for column in np.flatnonzero(self.source[series] < 0):
            outlook = self._peers(series[column])
            every = np.arange(len(self.newcomers[series[column]].peers))
            peers = outlook.distribution(horizon, every)
            within, between = (deviation(peers.knots) ** 2).mean(1), peers.mean.var(1)
            lasting = ratio(between, within + between)
            own = outlook.errors(horizon, every[:1]).vectors[..., 0]
            vectors = np.sqrt(1 - lasting) * own + np.sqrt(lasting / ORIGINS)
            errors.vectors[..., column] = ratio(vectors, length(vectors))
            errors.size[:, column] = errors.cycles[..., column] = 0
        return errors

    def _peers(self, series: int) -> Outlook:
        history = _under_plan(self.model.context.history, self.newcomers[series])
        return Outlook(PlacedModel(self.model.model, history))


def _under_plan(history: History, one: Newcomer) -> History:
    """Of the peers alone, each at a location of its own."""
    location, variable = history.ids.location[one.peers], history.ids.variable[one.peers]
    names = tuple(history.locations[at] for at in location.tolist())
    inputs, rows = history.inputs, len(history.steps)
    if inputs is not None:
        more = max(0, rows + len(one.plan) - len(inputs))
        inputs = inputs[:, location % inputs.shape[1]]
        inputs = np.pad(inputs, ((0, more), (0, 0), (0, 0)), constant_values=np.nan)
        inputs[rows:, :, one.planned] = np.nan
        inputs[rows : rows + len(one.plan), :, one.planned] = one.plan[..., one.planned]
    regions = history.holidays
    return replace(
        history,
        values=history.values[:, one.peers],
        ids=Ids(names, history.variables, np.arange(len(names)), variable),
        inputs=inputs,
        holidays=regions if len(regions) < 2 else tuple(regions[at] for at in location.tolist()),
        early=None,
        ended=None,
        coordinates=None,
        edges=None,
        groups={},
    )
