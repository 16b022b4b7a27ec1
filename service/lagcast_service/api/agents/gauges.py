"""Forecasts as Prometheus gauges, to graph and to alert on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.registry import Collector
from pydantic import Field, FiniteFloat

from lagcast import limits
from lagcast.answers.queries import SeriesQuery
from lagcast_core.arrays import Floats
from lagcast_core.cancellation import checkpoint
from lagcast_core.errors import LimitError
from lagcast_core.window.steps import SECOND
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, StreamName, streams_of
from lagcast_service.streams.sharing import expect
from lagcast_service.streams.view import ServedView

router = APIRouter(prefix=PREFIX, tags=["integrations"], route_class=CachedRoute)

Level = Annotated[float, Field(ge=1e-6, le=1 - 1e-6)]


class GaugeQuery(SeriesQuery):
    horizon: str | None = Field(None, description="Steps or a duration. Default: the stream's.")
    quantile: list[Level] = Field([0.1, 0.5, 0.9], max_length=limits.MAX_QUANTILES)
    above: list[FiniteFloat] = Field(
        [], max_length=limits.MAX_QUANTILES, description="Thresholds for lagcast_forecast_p_above."
    )


@router.get(
    "/{stream}/gauges",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
async def gauges(
    request: Request, stream: StreamName, query: Annotated[GaugeQuery, Query()]
) -> Response:
    """The forecast in Prometheus's text format, with the step ahead as the label `horizon`."""
    text = await streams_of(request).read(stream, lambda v: generate_latest(_Gauges(v, query)))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class _Gauges(Collector):
    view: ServedView
    query: GaugeQuery

    def collect(self) -> Iterator[Metric]:
        view, query = self.view, self.query
        horizon, history = view.horizon(query.horizon), view.history
        series = view.select_present(query)
        # A series that is absent or silent disappears, as in Prometheus, and stops alerting.
        series = series[view.live[series]]
        levels, thresholds = sorted(set(query.quantile)), sorted(set(query.above))
        count = len(series) * horizon * (1 + len(levels) + len(thresholds))
        if count > limits.MAX_GAUGES:
            raise LimitError(
                f"{count:,} gauges are past the limit of {limits.MAX_GAUGES:,}; "
                "narrow them with location, variable, horizon or quantile"
            )
        expect(count)
        stream = {"stream": view.name}
        if view.grid.clock == "utc":
            origin = _gauge("origin_timestamp_seconds", "The time of the last step observed.")
            origin.add_sample(
                origin.name, stream, int(view.grid.times(history.steps[-1:])[0]) / SECOND
            )
            yield origin
        if not len(series):
            return
        labels = [
            stream | {"location": history.locations[place], "variable": history.variables[variable]}
            for place, variable in zip(
                history.ids.location[series], history.ids.variable[series], strict=True
            )
        ]

        def add(gauge: Metric, values: Floats, **more: str) -> None:
            for ids, path in zip(labels, values.T.tolist(), strict=True):
                checkpoint()
                for ahead, value in enumerate(path, 1):
                    gauge.add_sample(gauge.name, {**ids, **more, "horizon": str(ahead)}, value)

        distribution = view.outlook.distribution(horizon, series)
        mean = _gauge("mean", "The expected value, `horizon` steps after the origin.")
        add(mean, distribution.mean)
        quantile = _gauge("quantile", "A quantile of the forecast.")
        values = distribution.quantiles(np.array(levels))
        for position, level in enumerate(levels):
            add(quantile, values[..., position], quantile=_label(level))
        chance = _gauge("p_above", "The chance of a value above `threshold`.")
        for threshold in thresholds:
            add(chance, distribution.p_above(threshold), threshold=_label(threshold))
        simple = _gauge("simple", "1 while the series has too little history for the model.")
        for ids, flag in zip(labels, view.outlook.simple[series], strict=True):
            simple.add_sample(simple.name, ids, float(flag))
        yield from (mean, quantile, chance, simple)


def _gauge(name: str, description: str) -> Metric:
    return Metric(f"lagcast_forecast_{name}", description, "gauge")


def _label(number: float) -> str:
    return repr(number).removesuffix(".0")
