"""Routes for forecasts, and the model behind them."""

import time
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from lagcast_client import uploads
from lagcast_client.answers import Table
from lagcast_client.errors import ModelNotReady
from lagcast_client.plans import Plan, operation
from lagcast_client.routes.base import Document, Horizon, Ids, Levels, StreamRoutes
from lagcast_client.uploads import Rows

_POLL_SECONDS = 0.5


class ForecastRoutes(StreamRoutes):
    @operation
    def forecast(
        self,
        location: Ids = None,
        variable: Ids = None,
        *,
        horizon: Horizon = None,
        quantile: Levels = None,
        above: float | None = None,
        start: int | None = None,
    ) -> Plan[Table]:
        """A row for each step and series. `horizon` is a count of steps or a duration ("24h")."""
        query = {"horizon": horizon, "quantile": quantile, "above": above, "start": start}
        return self._table("/forecast", location, variable, **query)

    @operation
    def total(
        self,
        location: Ids = None,
        variable: Ids = None,
        *,
        horizon: Horizon = None,
        quantile: Levels = None,
        above: float | None = None,
        aggregate: Literal["sum", "mean"] | None = None,
        group_by: str | None = None,
        over_steps: bool = False,
        start: int | None = None,
    ) -> Plan[Table]:
        """The sum or mean over locations (and steps, from `start` on), with its own quantiles."""
        return self._table(
            "/total",
            location,
            variable,
            horizon=horizon,
            quantile=quantile,
            above=above,
            aggregate=aggregate,
            group_by=group_by,
            over_steps=over_steps or None,
            start=start,
        )

    @operation
    def retire(self, location: Ids = None, variable: Ids = None) -> Plan[int]:
        """Take these series out of the totals until they report again, and count them."""
        query = {"location": location, "variable": variable}
        return int((yield from self._exchange.json("POST", "/retire", query))["retired"])

    @operation
    def scenario(
        self,
        assumed: Rows,
        location: Ids = None,
        variable: Ids = None,
        *,
        horizon: Horizon = None,
        quantile: Levels = None,
        above: float | None = None,
    ) -> Plan[Table]:
        """The forecast given `assumed` future observations. Stores nothing."""
        query = {"location": location, "variable": variable, "horizon": horizon}
        rows = yield from self._exchange.json(
            "POST",
            "/scenario",
            {**query, "quantile": quantile, "above": above},
            body=uploads.whole(assumed),
        )
        return Table(rows)

    @operation
    def gauges(self, /, location: Ids = None, variable: Ids = None, **query: Any) -> Plan[str]:
        """The forecast as Prometheus scrapes it. Also takes `horizon`, `quantile` and `above`."""
        query |= {"location": location, "variable": variable}
        response = yield from self._exchange.send("GET", "/gauges", query, accept="text/plain")
        return response.text

    @operation
    def refit(self, *, timeout: float = 900) -> Plan[Document]:
        """Refit now; returns the model's summary once it is served."""
        return self._exchange.json("POST", "/refit", timeout=timeout)

    @operation
    def model(self) -> Plan[Document]:
        """Ranks, each term's weight, validation scores and the solver's figures."""
        return self._exchange.json("GET", "/model")

    @operation
    def wait_for_model(self, timeout: float = 300) -> Plan[Document]:
        """Wait until the stream has a fitted model, and return the model's summary."""
        deadline = time.monotonic() + timeout
        while (status := (yield from self._exchange.json("GET")))["model_age_seconds"] is None:
            if time.monotonic() >= deadline:
                cause = status["last_refit_error"] or f"it holds {status['steps']} steps"
                raise ModelNotReady(f"{self.name!r} has no model after {timeout:g} s: {cause}")
            yield _POLL_SECONDS
        summary: Document = yield from self._exchange.json("GET", "/model")
        return summary

    @operation
    def coefficients(self, location: str, variable: str | None = None) -> Plan[Table]:
        """One series' weights, labelled by term, source, lag and horizon."""
        return self._table("/coefficients", location, variable)

    @operation
    def download_factors(self, file: str | PathLike[str]) -> Plan[None]:
        """Save the tensor term's factors as a file for `numpy.load`."""
        return self._download("/coefficients", Path(file), {}, "*/*")
