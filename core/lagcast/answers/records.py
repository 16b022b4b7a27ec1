"""What a question may read of a stream's stored forecasts, and what happened at their times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lagcast.answers.places import chosen_locations
from lagcast.answers.queries import SeriesQuery
from lagcast.answers.rows import ForecastRows
from lagcast.answers.view import View
from lagcast.limits import MAX_SUMMED_CELLS
from lagcast.past_forecasts import PastForecast
from lagcast.plans.editions import Edition, editions_of
from lagcast_core.arrays import Floats, Ints
from lagcast_core.cancellation import checkpoint
from lagcast_core.errors import LimitError
from lagcast_core.history import Ids
from lagcast_core.window.places import Places


@dataclass(frozen=True)
class Records:
    """A view, with the stream's past forecasts and plans."""

    view: View
    kept: Sequence[PastForecast]
    editions: Sequence[Edition]
    load: Callable[[PastForecast | Edition], ForecastRows]  # as it is stored
    all_places: Callable[[], Places]  # also of the locations that have left the window
    past_budget: int

    def entries(
        self, plan: str | None, start: int | None = None, stop: int | None = None
    ) -> list[PastForecast | Edition]:
        """Oldest first: a plan's editions or the past forecasts, that reach into these times."""
        every: Sequence[PastForecast | Edition] = (
            editions_of(self.editions, plan) if plan else self.kept
        )
        return [
            one
            for one in every
            if one.clock == self.view.grid.clock
            and (start is None or one.until >= start)
            and (stop is None or one.origin is None or one.origin < stop)
        ]

    def places_for(self, query: SeriesQuery, attributes: Sequence[str] = ()) -> Places:
        """Few questions need those that the view lacks, which are slow to read."""
        return self.all_places() if query.where or attributes else self.view.places

    def read(
        self,
        entries: Sequence[PastForecast | Edition],
        query: SeriesQuery,
        start: int | None = None,
        stop: int | None = None,
    ) -> list[ForecastRows]:
        """Each one's rows of the chosen series and times, as overridden."""
        locations = chosen_locations(self.places_for(query), query.location, query.where)
        self.view.expect(sum(entry.rows for entry in entries))
        parts, count = [], 0
        for entry in entries:
            checkpoint()
            rows = self.load(entry)
            rows = rows.take(rows.matches(locations, query.variable, start, stop))
            parts.append(rows.as_overridden() if isinstance(entry, Edition) else rows)
            if (count := count + len(rows)) > MAX_SUMMED_CELLS:
                raise LimitError(
                    f"that takes over {MAX_SUMMED_CELLS:,} rows of past forecasts; "
                    "ask for fewer series or times"
                )
        if not count:
            self.view.with_newcomers().select(query)  # which names an id that there is not
        return parts


def with_subtotals(view: View, rows: ForecastRows) -> ForecastRows:
    """An edition says which of its series were sums of others. Other rows go by the view."""
    if "subtotal" in rows.columns or not (len(rows) and view.subtotals.any()):
        return rows
    subtotal = np.append(view.subtotals, False)[rows.ids.among(view.ids)]
    return rows.with_columns({"subtotal": subtotal[rows.series]})


def outcomes(view: View, ids: Ids, series: Ints, steps: Ints) -> Floats:
    """The readings of these series at these steps, or NaN. Before the window, from the store."""
    own = ids.among(view.history.ids)[series]
    found = np.where(own >= 0, view.history.readings.at(steps, own), np.nan)
    beyond = steps < np.where(own >= 0, view.holds_from, view.holds_all_from)
    wanted = np.unique(steps[beyond])
    for run in np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1) if len(wanted) else ():
        stored = view.stored.sums(np.append(run, run[-1] + 1), view.codes)
        if len(stored.first):
            at = np.flatnonzero(beyond & (run[0] <= steps) & (steps <= run[-1]))
            values = np.full((len(run), len(stored.first) + 1), np.nan)
            values[stored.entries.step, stored.entries.series] = stored.entries.total
            found[at] = values[steps[at] - run[0], ids.among(stored.ids)[series[at]]]
    found[beyond & np.isnan(found) & (own >= 0) & view.zero[own]] = 0
    return found


def with_outcomes(view: View, entry: PastForecast | Edition, rows: ForecastRows) -> ForecastRows:
    """With the column `actual`. A forecast of another step than the stream's has no outcomes."""
    actual = np.full(len(rows), np.nan)
    if len(rows) and entry.step == str(view.grid.step):
        actual = outcomes(view, rows.ids, rows.series, view.grid.index(rows["time"]))
    return rows.with_columns({"actual": actual})
