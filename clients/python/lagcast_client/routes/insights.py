"""Routes that say how good the forecasts are, and what drives them."""

from lagcast_client.answers import Table
from lagcast_client.plans import Plan, operation
from lagcast_client.routes.base import Document, Horizon, Ids, StreamRoutes, Time


class InsightRoutes(StreamRoutes):
    @operation
    def accuracy(
        self, location: Ids = None, variable: Ids = None, *, by: Ids = None
    ) -> Plan[Table]:
        """Error, coverage and skill, `by` any of "horizon", "variable" and "location"."""
        return self._table("/accuracy", location, variable, by=by)

    @operation
    def anomalies(
        self,
        location: Ids = None,
        variable: Ids = None,
        *,
        start: Time = None,
        end: Time = None,
        threshold: float | None = None,
        limit: int | None = None,
    ) -> Plan[Table]:
        """Improbable observations, and series that fell silent."""
        query = {"from": start, "to": end, "threshold": threshold, "limit": limit}
        return self._table("/anomalies", location, variable, **query)

    @operation
    def influences(
        self,
        location: Ids = None,
        variable: Ids = None,
        *,
        horizon: Horizon = None,
        limit: int | None = None,
    ) -> Plan[Table]:
        """The series and lags that drive the chosen ones, strongest first."""
        return self._table("/influences", location, variable, horizon=horizon, limit=limit)

    @operation
    def explain(
        self, location: Ids = None, variable: Ids = None, *, horizon: Horizon = None
    ) -> Plan[Table]:
        """A forecast split into terms that add up to its mean."""
        return self._table("/explain", location, variable, horizon=horizon)

    @operation
    def flow(self, variable: Ids = None) -> Plan[Document]:
        """The direction in which patterns travel at each location, as GeoJSON."""
        return self._exchange.json("GET", "/flow", {"variable": variable})
