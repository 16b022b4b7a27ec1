"""Series that have a plan of inputs but no reading yet. Each will be like one of its peers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.distribution.dependence import ORIGINS, mixing
from lagcast_core.forecasting.distribution.outlook import Outlook
from lagcast_core.forecasting.distribution.quantiles import LEVELS, Distribution
from lagcast_core.forecasting.model import PlacedModel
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
            mean, paths = self._mixture(horizon, series[column], mixing(2 * ORIGINS))
            found.mean[:, column], found.knots[..., column] = mean, np.quantile(paths, LEVELS, 0)
            peers = self.established.distribution(1, self.newcomers[series[column]].peers)
            found.lowest[column] = peers.lowest.min(initial=0)
            found.highest[column] = peers.highest.max(initial=0)
            found.whole[column] = peers.whole.all()
        return found

    def _paths(self, horizon: int, series: Ints, mixer: Floats) -> tuple[Floats, Floats]:
        old = self.source[series] >= 0
        mean, paths = np.zeros((horizon, len(old))), np.zeros((len(mixer), horizon, len(old)))
        if old.any():
            chosen = self.source[series[old]]
            mean[:, old], paths[..., old] = self.established._paths(horizon, chosen, mixer)
        for column in np.flatnonzero(~old):
            mean[:, column], paths[..., column] = self._mixture(horizon, series[column], mixer)
        return mean, paths

    def _mixture(self, horizon: int, series: int, mixer: Floats) -> tuple[Floats, Floats]:
        """A path follows one peer throughout, and the same path is a high one for all newcomers."""
        one = self.newcomers[series]
        alone = PlacedModel(self.model.model, _under_plan(self.model.context.history, one))
        means, paths = Outlook(alone)._paths(horizon, np.arange(len(one.peers)), mixer)
        draws, launched = np.arange(len(mixer)), np.arange(1, horizon + 1) >= one.launch
        followed = np.argsort(means.sum(0), kind="stable")[draws % len(one.peers)]
        return means.mean(1) * launched, paths[draws, :, followed] * launched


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
    )
