"""Routes that say how good the forecasts are, and what drives them."""

from collections.abc import Iterable

from lagcast_client.procedures import Procedure, operation
from lagcast_client.routes.base import (
    Horizon,
    IdFilter,
    JsonObject,
    Questions,
    TableT,
    Time,
    Where,
    between,
    chosen,
)
from lagcast_client.routes.forecasts import AttributeNames, joined


class InsightRoutes(Questions[TableT]):
    @operation
    def accuracy(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        by: IdFilter = None,
        period: str | int | None = None,
        start: Time = None,
        end: Time = None,
        plan: str | Iterable[str] | None = None,
        lead: Horizon = None,
    ) -> Procedure[TableT]:
        """How far off the past forecasts were: `wape`, `bias`, `coverage`, `skill` and more.

        Args:
            by: any of "variable", "location", "horizon", "origin", "time" and the attributes.
            period: also by calendar "1d", "1w", "1mo", "1q" or "1y".
            start, end: the first and last time that they were for.
            plan: score these plans, beside lagcast and seasonal naive on the same cells.
            lead: only forecasts that were made at least so far ahead.
        """
        query = chosen(location, variable, where, by=by, period=period, plan=plan, lead=lead)
        return self._table("/accuracy", query | between(start, end))

    @operation
    def anomalies(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        start: Time = None,
        end: Time = None,
        threshold: float | None = None,
        limit: int | None = None,
    ) -> Procedure[TableT]:
        """Improbable observations, and series that fell silent."""
        query = chosen(location, variable, where, threshold=threshold, limit=limit)
        return self._table("/anomalies", query | between(start, end))

    @operation
    def influences(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        horizon: Horizon = None,
        limit: int | None = None,
    ) -> Procedure[TableT]:
        """The series and lags that drive the chosen ones, strongest first."""
        query = chosen(location, variable, where, horizon=horizon, limit=limit)
        return self._table("/influences", query)

    @operation
    def explain(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        horizon: Horizon = None,
        origin: Time = None,
        plan: str | None = None,
        start: Time = None,
        end: Time = None,
        period: str | int | None = None,
        over_steps: bool = False,
        group_by: AttributeNames = None,
    ) -> Procedure[TableT]:
        """A forecast split into terms that add up to its mean.

        With an `origin` or a `plan` it is a past forecast, and its `miss` is split too: by each
        input that turned out otherwise, and the `rest`. The later options are then those of `past`.
        """
        query = chosen(location, variable, where, horizon=horizon, origin=origin, plan=plan)
        query |= between(start, end) | joined(period, over_steps, None) | {"group_by": group_by}
        return self._table("/explain", query)

    @operation
    def flow(self, variable: IdFilter = None) -> Procedure[JsonObject]:
        """The direction in which patterns travel at each location, as GeoJSON."""
        return self._document("/flow", {"variable": variable})

    @operation
    def model(self) -> Procedure[JsonObject]:
        """Ranks, each term's weight, validation scores and the solver's figures."""
        return self._document("/model", {})

    @operation
    def coefficients(self, location: str, variable: str | None = None) -> Procedure[TableT]:
        """One series' weights, labelled by term, source, lag and horizon."""
        return self._table("/coefficients", chosen(location, variable, None))
