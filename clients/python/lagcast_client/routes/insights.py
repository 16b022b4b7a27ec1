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
        limit: int | None = None,
    ) -> Plan[Table]:
        """Improbable observations, and series that fell silent."""
        span = {"from": start, "to": end}
        return self._table("/anomalies", location, variable, limit=limit, **span)

    @operation
    def influences(
        self, location: str, variable: str | None = None, *, limit: int | None = None
    ) -> Plan[Table]:
        """The series and lags that drive this one, strongest first."""
        return self._table("/influences", location, variable, limit=limit)

    @operation
    def explain(
        self, location: str, variable: str | None = None, *, horizon: Horizon = None
    ) -> Plan[Table]:
        """A forecast split into terms that add up to its mean."""
        return self._table("/explain", location, variable, horizon=horizon)

    @operation
    def flow(self, variable: str | None = None) -> Plan[Document]:
        """The direction in which patterns travel at each location, as GeoJSON."""
        return self._exchange.json("GET", "/flow", {"variable": variable})
