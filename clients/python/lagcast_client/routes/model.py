"""Routes for the model, and for what only a service has."""

import time
from os import PathLike
from pathlib import Path
from typing import Any

from lagcast_client.errors import ModelNotReady
from lagcast_client.procedures import Procedure, operation
from lagcast_client.routes.base import IdFilter, JsonObject, StreamRoutes, TableT, Where, chosen

_POLL_SECONDS = 0.5


class ModelRoutes(StreamRoutes[TableT]):
    @operation
    def gauges(
        self,
        /,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        **query: Any,
    ) -> Procedure[str]:
        """The forecast as Prometheus scrapes it. `query` holds the route's other parameters."""
        query = chosen(location, variable, where, **query)
        response = yield from self._exchange.send("GET", "/gauges", query, accept="text/plain")
        return response.text

    @operation
    def refit(self, *, timeout: float = 900) -> Procedure[JsonObject]:
        """Refit now; returns the model's summary once it is served."""
        return self._exchange.json("POST", "/refit", timeout=timeout)

    @operation
    def wait_for_model(self, timeout: float = 300) -> Procedure[JsonObject]:
        """Wait until the stream has a fitted model, and return the model's summary."""
        deadline = time.monotonic() + timeout
        while (status := (yield from self._exchange.json("GET")))["model_age_seconds"] is None:
            if error := status["last_refit_error"]:
                raise ModelNotReady(f"{self.name!r} has no model, as its refit failed: {error}")
            if time.monotonic() >= deadline:
                cause = f"it holds {status['steps']} steps"
                raise ModelNotReady(f"{self.name!r} has no model after {timeout:g} s: {cause}")
            yield _POLL_SECONDS
        summary: JsonObject = yield from self._exchange.json("GET", "/model")
        return summary

    @operation
    def download_factors(self, file: str | PathLike[str]) -> Procedure[None]:
        """Save the tensor term's factors as a file for `numpy.load`."""
        return self._download("/coefficients", Path(file), {}, "*/*")
