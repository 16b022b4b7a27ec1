"""Someone else's forecast, as a backtest scores it beside lagcast's."""

import numpy as np

from lagcast.answers.view import View
from lagcast.plans.drafts import uploaded
from lagcast.reading import Content
from lagcast.reading.forecasts import read_forecast
from lagcast.reading.options import DEFAULTS
from lagcast.stream import MemoryStream
from lagcast_core.arrays import Floats
from lagcast_core.errors import InputError


class Rival:
    """It is read as a plan is. If its values are sums over periods, those are the `period`."""

    def __init__(self, stream: MemoryStream, table: Content, period: str | None) -> None:
        given, view = read_forecast(table, None, DEFAULTS, stream.intake().target), stream.view()
        try:
            self._drafts, self.notes = uploaded(view, "rival", given, None, None)
        except InputError as error:
            if error.field != "period" or period is None:
                raise
            self._drafts, self.notes = uploaded(view, "rival", given, None, period)
        editions = [draft.edition for draft in self._drafts]
        self.origins = [one.origin for one in editions if one.origin is not None]
        self.span = min(one.first for one in editions), max(one.until for one in editions)

    def values(self, view: View, horizon: int) -> Floats:
        """Steps ahead x the view's series: the newest made by its origin, or NaN."""
        values, now = np.full((horizon, len(view.live)), np.nan), view.grid.time_of(view.origin)
        for edition, rows in self._drafts:
            if (edition.origin is None or edition.origin <= now) and edition.until > now:
                ahead = view.grid.index(rows["time"]) - view.origin - 1
                series = rows.ids.among(view.ids)[rows.series]
                wanted = (0 <= ahead) & (ahead < horizon) & (series >= 0)
                values[ahead[wanted], series[wanted]] = rows["mean"][wanted]
        return values
