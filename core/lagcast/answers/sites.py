"""The places in a question that have no sensor, as a view of their own.

A site is a location with coordinates and no readings, or a point such as `@52.52,13.4`.
"""

import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.answers.basis import Basis
from lagcast.answers.places import chosen_locations
from lagcast.answers.queries import SeriesQuery
from lagcast.answers.view import View
from lagcast.limits import MAX_SITES
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import Conflict, InputError, LimitError, NotFound
from lagcast_core.filling.estimates import Estimates
from lagcast_core.filling.sites import (
    LEAST_STATIONS,
    STATIONS,
    Site,
    SitesOutlook,
    find_sites,
    site_estimates,
    stations_of,
)
from lagcast_core.forecasting import Outlook
from lagcast_core.history import Ids
from lagcast_core.window.grid import Grid
from lagcast_core.window.stored import Statistic

QueryT = TypeVar("QueryT", bound=SeriesQuery)

_POINT = re.compile(r"@\s*([-+]?[0-9]{1,3}(?:\.[0-9]+)?)\s*,\s*([-+]?[0-9]{1,3}(?:\.[0-9]+)?)")
_SITE_COST = 5_000  # in forecast cells


class SitesView(View):
    """Its series are sites. `history` and the model are those of the stations."""

    def __init__(self, stations: View, ids: Ids, sites: Sequence[Site]) -> None:
        vars(self).update(vars(stations))
        self._stations, self._sites, self.ids = stations, sites, ids
        self.live, self.zero = np.ones(len(sites), bool), np.zeros(len(sites), bool)
        self.last_seen = np.full(len(sites), self.origin), np.full(len(sites), np.nan)
        self._outlook, self._subtotals, self.newcomer_inputs = None, self.zero, None

    @property
    def outlook(self) -> Outlook:
        self._outlook = self._outlook or SitesOutlook(self._stations.outlook, self._sites)
        return self._outlook

    def basis(self, horizon: int, series: Ints) -> Ints:
        return np.full((horizon, len(series)), Basis.NEIGHBOURS, np.int8)

    def rolled_up(self, grid: Grid, statistic: Statistic) -> Self:
        return type(self)(self._stations.rolled_up(grid, statistic), self.ids, self._sites)

    def past(self, rows: slice, series: Ints, with_codes: bool) -> Floats:
        return np.full((len(self.history.steps[rows]), len(series)), np.nan)

    def estimates(
        self, series: Ints, start: int, stop: int, *, margins: bool = False
    ) -> Iterator[Estimates]:
        steps = np.arange(max(start, self.gaps.first_step), min(stop, self.origin + 1))
        if len(steps):
            self.expect(len(steps) * len(series) * STATIONS)
            yield from site_estimates(
                self.history,
                self._sites,
                series,
                steps,
                lambda stations: self._stations.estimates(stations, start, stop),
            )

    def expect(self, cells: int) -> None:
        self._stations.expect(cells)

    def expect_paths(self, series: int, steps: int) -> None:
        self._stations.expect_paths(series * STATIONS, steps)

    def expect_table(self, rows: int, columns: int, *ids: Sequence[str]) -> None:
        self._stations.expect_table(rows, columns, *ids)
        self._stations.expect_paths(rows, STATIONS)


def site_names(view: View, query: SeriesQuery) -> list[str]:
    """Those of the named locations that are sites."""
    known = view.ids.locations
    names = {name for name in query.location if name != known[bisect(known, name) - 1]}
    return sorted(name for name in names if _place(view, name))


def without_sites(view: View, query: QueryT) -> QueryT:
    """For a total, which has no site."""
    if not (names := site_names(view, query)):
        return query
    if not (others := [name for name in query.location if name not in names]):
        raise NotFound("a site without a sensor is in no total", field="location")
    return query.model_copy(update={"location": others})


def with_sites(view: View, query: QueryT, answer: Callable[[View, QueryT], pa.Table]) -> pa.Table:
    """The answer for the view's own series and for the sites that the query names, by location."""
    if not (names := site_names(view, query)):
        return answer(view, query)
    chosen = chosen_locations(view.places, query.location, query.where) or ()
    tables, others = [], [name for name in chosen if name not in names]
    if others:
        tables.append(answer(view, query.model_copy(update={"location": others})))
    if names := [name for name in names if name in chosen]:
        own = query.model_copy(update={"location": [], "variable": [], "where": []})
        tables.append(answer(_sites_view(view.established, names, query.variable), own))
    table = pa.concat_tables(tables)
    return table.take(pc.sort_indices(table["location"].cast(pa.string())))


def _place(view: View, name: str) -> tuple[float, float] | None:
    if point := _POINT.fullmatch(name):
        latitude, longitude = map(float, point.groups())
        if abs(latitude) > 90 or abs(longitude) > 360:
            cause = f"{name!r} is not a latitude and a longitude, as @52.52,13.4 is"
            raise InputError(cause, field="location")
        return latitude, longitude
    found = view.places.coordinates([name])
    return (found[0, 0], found[0, 1]) if found is not None and np.isfinite(found).all() else None


def _sites_view(view: View, names: list[str], variables: list[str]) -> SitesView:
    history, places = view.history, np.array([_place(view, name) for name in names])
    asked = np.unique(view.ids.variable[view.select(SeriesQuery(variable=variables))]).tolist()
    stations = {one: stations_of(history, one) for one in asked}
    stations = {one: series[~view.subtotals[series]] for one, series in stations.items()}
    if not (usable := [one for one in asked if len(stations[one]) >= LEAST_STATIONS]):
        needed = f"{LEAST_STATIONS} locations with readings, a latitude and a longitude"
        raise Conflict(f"{names[0]!r} has no readings, and estimating it takes {needed}")
    if (count := len(names) * len(usable)) > MAX_SITES:
        raise LimitError(f"{count:,} series of sites are past the limit of {MAX_SITES:,}")
    view.expect(count * _SITE_COST)
    found = (find_sites(history, view.live, places, stations[one]) for one in usable)
    sites = [site for at_place in zip(*found, strict=True) for site in at_place]
    location, variable = np.divmod(np.arange(count), len(usable))
    ids = Ids(tuple(names), view.ids.variables, location, np.array(usable)[variable])
    return SitesView(view, ids, sites)
