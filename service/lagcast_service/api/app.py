"""The application: its routes, what stands before them, and what runs beside them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline
from pydantic.json_schema import models_json_schema

from lagcast.plans.overrides import OverrideRequest
from lagcast.settings import Settings
from lagcast_service import dashboard
from lagcast_service.api import examples
from lagcast_service.api.access import PRIVATE_PATHS, Access, ApiKeys
from lagcast_service.api.admission import Admission
from lagcast_service.api.agents import gauges, influx, prometheus
from lagcast_service.api.context import refuse_unknown_parameters
from lagcast_service.api.metrics import RequestMetrics
from lagcast_service.api.problems import PROBLEM_JSON, Problem, answer_errors_with_problems
from lagcast_service.api.routes import (
    exclusions,
    forecasts,
    health,
    insights,
    models,
    observations,
    places,
    plans,
    series,
)
from lagcast_service.api.routes import streams as stream_routes
from lagcast_service.refits.worker import Refits
from lagcast_service.streams.status import Statuses
from lagcast_service.streams.streams import Streams

DESCRIPTION = """
Post observations, get forecasts. To try it here, send the example of
`POST /v1/streams/{stream}/observations` first: the other examples work on the stream it creates.
"""

# Matched in this order, so the busiest come first.
ROUTERS = (
    forecasts.router,
    observations.router,
    series.router,
    stream_routes.router,
    models.router,
    places.router,
    insights.router,
    plans.router,
    exclusions.router,
    prometheus.router,
    gauges.router,
)
# Other programs' conventions apply to these, such as InfluxDB's `org`.
LENIENT_ROUTERS = influx.router, health.router, dashboard.router

_PROBLEM = {
    "description": "An RFC 9457 problem document.",
    "content": {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def create_app(streams: Streams, refits: Refits, keys: ApiKeys) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with refits:
            eviction = asyncio.create_task(streams.evict_idle_forever())
            yield
            eviction.cancel()

    app = FastAPIOffline(
        title="lagcast",
        version=version("lagcast"),
        description=DESCRIPTION,
        redoc_url=None,
        lifespan=lifespan,
        responses={"4XX": _PROBLEM, 503: _PROBLEM},
        generate_unique_id_function=lambda route: route.name,
        openapi_tags=[{"name": name} for name in ("observations", "forecasts", "plans", "streams")],
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
    app.state.streams, app.state.statuses, app.state.refits = streams, Statuses(streams), refits
    for router in ROUTERS:
        app.include_router(router, dependencies=[Depends(refuse_unknown_parameters)])
    for router in LENIENT_ROUTERS:
        app.include_router(router)
    answer_errors_with_problems(app)
    app.add_middleware(Admission)
    app.add_middleware(Access, keys=keys)
    app.add_middleware(RequestMetrics)
    _complete_openapi(app, keyed=bool(keys))
    return app


def _complete_openapi(app: FastAPI, *, keyed: bool) -> None:
    """Add what FastAPI cannot see: the key, examples, and the bodies that it does not read."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        _, schemas = models_json_schema(
            [(model, "validation") for model in (Settings, OverrideRequest, Problem)],
            ref_template="#/components/schemas/{model}",
        )
        document["components"]["schemas"] |= schemas["$defs"]
        for operation in (one for path in document["paths"].values() for one in path.values()):
            needed: Any = examples.PARAMETERS.get(operation["operationId"], {})
            for parameter in operation.get("parameters", ()):
                if (value := needed.get(parameter["name"])) is not None:
                    parameter["examples"] = {"example": {"value": value}}
        if keyed:
            key = {"key": {"type": "http", "scheme": "bearer"}}
            document["components"]["securitySchemes"] = key
            for path, operations in document["paths"].items():
                for operation in operations.values():
                    operation["security"] = [{"key": []}] if path.startswith(PRIVATE_PATHS) else []
        return document

    app.openapi = openapi  # type: ignore[method-assign]
