"""How good the forecasts are, which readings were odd, and what drives what."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from lagcast.answers import accuracy as scoring
from lagcast.answers import insights
from lagcast.answers.misses import explain_miss
from lagcast.answers.queries import (
    AccuracyQuery,
    AnomaliesQuery,
    ExplainQuery,
    FlowQuery,
    InfluencesQuery,
)
from lagcast.answers.view import View
from lagcast_service.api.answers import TABLE, answer, recalled, table_response
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, StreamName, streams_of
from lagcast_service.api.routes.models import wait_for_first_model

router = APIRouter(prefix=PREFIX, tags=["insights"], route_class=CachedRoute)

T = TypeVar("T")


class GeoJSONResponse(JSONResponse):
    media_type = "application/geo+json"


@router.get("/{stream}/accuracy", responses=TABLE)
async def accuracy(
    request: Request, stream: StreamName, query: Annotated[AccuracyQuery, Query()]
) -> Response:
    """The columns of `by`, `source`, then `count, mae, rmse, coverage, skill, wape, bias`.

    `source` is `live` for forecasts that were served, and `held_out` for those that were replayed.
    `coverage` is that of the 80% interval. With `plan`, there is a row for each plan, for `lagcast`
    and for `seasonal_naive` instead, all on the same cells.
    """
    await wait_for_first_model(request, stream)
    return await recalled(request, stream, partial(scoring.accuracy, query=query))


@router.get("/{stream}/anomalies", responses=TABLE)
async def anomalies(
    request: Request, stream: StreamName, query: Annotated[AnomaliesQuery, Query()]
) -> Response:
    """`time, until, location, variable, value, expected, score, kind`, newest first.

    Each row is an incident that touches the range; `until` is its last step, null while it lasts.
    `kind` is `sensor` if the series alone was off, `event` if other locations moved with it, and
    `silent` if it has stopped reporting. Without `from`, it covers the recent steps.
    """
    compute = partial(insights.anomalies, query=query)
    return await table_response(request, await _with_model(request, stream, compute))


@router.get("/{stream}/influences", responses=TABLE)
async def influences(
    request: Request, stream: StreamName, query: Annotated[InfluencesQuery, Query()]
) -> Response:
    """The other series that help to predict the chosen ones, strongest first.

    `location, variable, source_location, source_variable, lag, last_lag, weight, strength`
    """
    compute = partial(insights.influences, query=query)
    return await table_response(request, await _with_model(request, stream, compute))


@router.get("/{stream}/explain", responses=TABLE)
async def explain(
    request: Request, stream: StreamName, query: Annotated[ExplainQuery, Query()]
) -> Response:
    """Each forecast's `mean` as `baseline + own_history + other_series + correction`.

    With `origin` or `plan` it is a past forecast, and adds `actual` and `miss`. That is the sum of
    `miss_NAME` for each input that turned out otherwise, a plan's `override`, and the `rest`.
    """
    if query.is_of_past:
        await wait_for_first_model(request, stream)
        return await recalled(request, stream, partial(explain_miss, query=query))
    return await answer(request, stream, insights.explain, query)


@router.get("/{stream}/flow", response_class=GeoJSONResponse)
async def flow(
    request: Request, stream: StreamName, query: Annotated[FlowQuery, Query()]
) -> Response:
    """Where the model says that patterns travel: a GeoJSON point for each location.

    Its properties are `location`; `east`, `north` and their length `strength`, in km a step; and
    `bearing`, the degrees clockwise from north towards which they go.
    """

    def compute(view: View) -> Response:
        return GeoJSONResponse(insights.flow(view, query))

    return await _with_model(request, stream, compute)


async def _with_model(request: Request, stream: str, compute: Callable[[View], T]) -> T:
    await wait_for_first_model(request, stream)
    return await streams_of(request).study(stream, compute)
