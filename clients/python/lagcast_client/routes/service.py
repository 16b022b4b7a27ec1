"""Routes about the service as a whole."""

from lagcast_client.answers import Table
from lagcast_client.errors import LagcastError
from lagcast_client.exchange import Exchange
from lagcast_client.procedures import Procedure, operation


class ServiceRoutes:
    _exchange: Exchange

    @operation
    def streams(self) -> Procedure[Table]:
        """A row for each stream, with its size and state."""
        return Table((yield from self._exchange.json("GET", "/v1/streams")))

    @operation
    def alive(self) -> Procedure[bool]:
        """Whether the service answers at all. Asks once, with no retry."""
        return self._answers("/healthz")

    @operation
    def ready(self) -> Procedure[bool]:
        """Whether the service and its store both answer. Asks once, with no retry."""
        return self._answers("/readyz")

    @operation
    def metrics(self) -> Procedure[str]:
        """The service's own metrics, in Prometheus' text format."""
        response = yield from self._exchange.send("GET", "/metrics", accept="text/plain")
        return response.text

    def _answers(self, path: str) -> Procedure[bool]:
        try:
            yield from Exchange(path, retries=0).send("GET")
        except LagcastError:
            return False
        return True
