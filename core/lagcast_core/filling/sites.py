"""Sites without a sensor: their past and their future, from the stations around each."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.filling.estimates import Estimates
from lagcast_core.filling.kriging import Kriging
from lagcast_core.forecasting.context import northerly, turned
from lagcast_core.forecasting.distribution.dependence import ORIGINS, Errors, length
from lagcast_core.forecasting.distribution.outlook import Outlook
from lagcast_core.forecasting.distribution.quantiles import (
    MEAN_WEIGHTS,
    MEDIAN,
    Q10,
    Q90,
    SCORES,
    Distribution,
    deviation,
)
from lagcast_core.forecasting.moments import blocks, largest, ratio
from lagcast_core.forecasting.neighbours import directions
from lagcast_core.forecasting.outliers import without_outliers
from lagcast_core.history import History

STATIONS = 24  # the nearest so many, and as many of those that are live
LEAST_STATIONS = 2
_FITTED_ROWS = 2048  # the newest
_INTERVAL = SCORES[Q90] - SCORES[Q10]  # in standard deviations
_BLOCK_CELLS = 1 << 22


class Site(NamedTuple):
    """One variable at one place."""

    stations: Ints  # rising series
    live: Bools  # by station
    kriging: Kriging
    lowest: float
    highest: float
    angle: bool  # a compass bearing that is kriged from -180 to 180

    def turn(self, median: Floats) -> Floats:
        """What to add to kriged values, so that a bearing's median is not negative."""
        return 360.0 * (self.angle & (median < 0))


def stations_of(history: History, variable: int) -> Ints:
    """The series of that variable that have coordinates."""
    series = np.flatnonzero(history.ids.variable == variable)
    if history.coordinates is None:
        return series[:0]
    return series[np.isfinite(history.coordinates[history.ids.location[series]]).all(1)]


def find_sites(history: History, live: Bools, places: Floats, series: Ints) -> Iterator[Site]:
    """At each latitude and longitude, from these series of one variable."""
    assert history.coordinates is not None
    coordinates = history.coordinates[history.ids.location[series]]
    up, count = directions(coordinates)[0], min(STATIONS, len(series))
    variable = history.ids.variable[series[0]]
    stated = (-np.inf, np.inf) if history.bounds is None else history.bounds[variable]
    for place, direction in zip(places, directions(places)[0], strict=True):
        closeness = -((up - direction) ** 2).sum(1)
        near = np.unique(largest(np.array([closeness, closeness + 5 * live[series]]), count))
        values = history.values[:, series[near]]
        newest = np.flatnonzero(np.isfinite(values).any(1))[-1:].sum() + 1
        values = without_outliers(values[:newest][-_FITTED_ROWS:])
        angle = bool(northerly(values).mean() > 0.5)
        kriging = Kriging.fit(place, coordinates[near], turned(values, np.array(angle)))
        lowest = 0 if np.isinf(stated[0]) and not (values < 0).any() else stated[0]
        limits = (-np.inf, np.inf) if angle else (lowest, stated[1])
        yield Site(series[near], live[series[near]], kriging, *limits, angle)


def site_estimates(
    history: History,
    sites: Sequence[Site],
    series: Ints,
    steps: Ints,
    gaps: Callable[[Ints], Iterator[Estimates]],
) -> Iterator[Estimates]:
    """Of those sites, at these consecutive steps. `gaps` has the estimates of some stations."""
    for block in blocks(len(series), _BLOCK_CELLS // (len(steps) * STATIONS)):
        stations = np.unique(np.concatenate([sites[one].stations for one in series[block]]))
        values = history.at(steps[:, None], stations)
        low, high = values.copy(), values.copy()
        for part in gaps(stations):
            cells = part.step - steps[0], stations.searchsorted(part.series)
            values[cells], low[cells], high[cells] = part.median, part.q10, part.q90
        for one in series[block].tolist():
            site, at = sites[one], stations.searchsorted(sites[one].stations)
            power = site.kriging.power
            doubts = (power.apply(high[:, at]) - power.apply(low[:, at])) / _INTERVAL
            signed = turned(values[:, at], np.array(site.angle))
            knots = site.kriging.estimate(signed, np.nan_to_num(doubts))
            knots += site.turn(knots[MEDIAN])
            known = np.isfinite(knots[0])
            knots, step = knots[:, known].clip(site.lowest, site.highest), steps[known]
            whose, since = np.full(len(step), one), np.full(len(step), steps[0])
            yield Estimates.of(whose, step, since, site.kriging.lasting, 0.0, knots)


class SitesOutlook(Outlook):
    """Its series are the sites. Each is kriged from its stations' forecasts."""

    def __init__(self, stations: Outlook, sites: Sequence[Site]) -> None:
        super().__init__(stations.model)
        self._stations, self._sites = stations, sites

    @property
    def simple(self) -> Bools:
        simple = self._stations.simple
        return np.array([simple[site.stations].mean() > 0.5 for site in self._sites])

    def distribution(self, horizon: int, series: Ints) -> Distribution:
        return Distribution.join([self._kriged(horizon, one)[0] for one in series.tolist()])

    def may_cross(self, horizon: int, series: Ints, low: Floats, high: Floats) -> Bools:
        return np.ones(len(series), bool)

    def errors(self, horizon: int, series: Ints) -> Errors:
        vectors = np.stack([self._kriged(horizon, one)[1] for one in series.tolist()], -1)
        unknown = np.zeros(vectors.shape[1:])
        no_cycles = np.zeros((0, *unknown.shape))
        return Errors(vectors, unknown, unknown, np.full(len(series), np.inf), no_cycles)

    def _kriged(self, horizon: int, number: int) -> tuple[Distribution, Floats]:
        """A site's forecast, and the vectors of its errors.

        An error is the weighted sum of the stations' errors, plus that of kriging itself.
        """
        site = self._sites[number]
        kriging, used = site.kriging, site.live if site.live.any() else ~site.live
        weights, variance, _ = kriging.weights(np.where(used, 0.0, np.nan)[None])
        weights, stations = weights[0, used], site.stations[used]
        each = self._stations.distribution(horizon, stations)
        knots = each.knots.clip(each.lowest, each.highest)
        roots = kriging.power.apply(knots - 360 * (site.angle & (knots[MEDIAN] > 180)))
        deviations, shares = deviation(roots), weights.clip(0) / weights.clip(0).sum()
        vectors = np.vecdot(self._stations.errors(horizon, stations).vectors, deviations * weights)
        forecast = (roots - roots[MEDIAN]) @ shares
        forecast *= np.where(
            deviations @ shares > 0, ratio(length(vectors), deviations @ shares), 1
        )
        own = kriging.power.bounded(kriging.quantiles[:, None] * np.sqrt(variance) * kriging.size)
        spread = np.sign(SCORES)[:, None] * np.hypot(forecast, own)
        knots = kriging.power.undo(roots[MEDIAN] @ weights + spread)[..., None]
        knots += site.turn(knots[MEDIAN])
        lowest, highest = np.array([site.lowest]), np.array([site.highest])
        mean = np.tensordot(MEAN_WEIGHTS, knots.clip(lowest, highest), 1)

        noise = np.random.default_rng(0).standard_normal((horizon + 1, ORIGINS)).T / ORIGINS**0.5
        lasting, passing = np.sqrt([kriging.lasting, 1 - kriging.lasting]) * deviation(own)
        vectors += lasting * noise[:, :1] + passing * noise[:, 1:]
        found = Distribution(mean, knots, lowest, highest, np.zeros(1, bool))
        return found, ratio(vectors, length(vectors)).astype(np.float32)
