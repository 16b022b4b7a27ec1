"""How good the forecasts are, which readings were odd, and what drives what."""

from collections.abc import Callable
from typing import Annotated, TypeVar

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, FiniteFloat

from lagcast_core.errors import InputError
from lagcast_core.insights.accuracy import Key
from lagcast_core.insights.anomalies import THRESHOLD
from lagcast_service.api.answers import TABLE, check_answer_size, table_response
from lagcast_service.api.caching import CachedRoute
from lagcast_service.api.context import PREFIX, SeriesQuery, StreamName, streams_of
from lagcast_service.api.routes.models import wait_for_first_model
from lagcast_service.api.routes.observations import RowsQuery
from lagcast_service.streams import insights
from lagcast_service.streams.view import View

router = APIRouter(prefix=PREFIX, tags=["insights"], route_class=CachedRoute)

T = TypeVar("T")

MOST_ROWS = 100_000
MOST_INFLUENCED = 200  # series in one request


class GeoJSONResponse(JSONResponse):
    media_type = "application/geo+json"


class AccuracyQuery(SeriesQuery):
    by: list[Key] = Field([], description="Repeatable. Default: `variable`.")


class AnomaliesQuery(RowsQuery):
    threshold: FiniteFloat = Field(THRESHOLD, ge=3, description="The lowest score to list.")
    limit: int = Field(1000, ge=1, le=MOST_ROWS)


class InfluencesQuery(SeriesQuery):
    horizon: str = Field("1", description="The step ahead: a count, or a duration such as `6h`.")
    limit: int = Field(100, ge=1, le=MOST_ROWS)


class ExplainQuery(SeriesQuery):
    horizon: str | None = Field(None, description="The last step ahead, as for `/forecast`.")


class FlowQuery(BaseModel):
    variable: list[str] = Field([], description="Repeatable. Default: all together.")


@router.get("/{stream}/accuracy", responses=TABLE)
async def accuracy(
    request: Request, stream: StreamName, query: Annotated[AccuracyQuery, Query()]
) -> Response:
    """The columns of `by`, then `source, count, mae, rmse, coverage, skill`.

    `source` is `live` for forecasts that were scored against what arrived later, and `held_out`
    for history that was kept out of the fit. `coverage` is that of the 80% interval.
    """

    def compute(view: View) -> pa.Table:
        series = view.select(query.location, query.variable)
        return insights.accuracy_table(view, series, list(dict.fromkeys(query.by or ["variable"])))

    return await table_response(request, await _with_model(request, stream, compute))


@router.get("/{stream}/anomalies", responses=TABLE)
async def anomalies(
    request: Request, stream: StreamName, query: Annotated[AnomaliesQuery, Query()]
) -> Response:
    """`time, location, variable, value, expected, score, kind`, newest first.

    `kind` is `sensor` if the series alone was off, `event` if other locations moved with it, and
    `silent` if it has stopped reporting. Without `from`, it covers the recent steps.
    """

    def compute(view: View) -> pa.Table:
        series, span = view.select(query.location, query.variable), query.times(view.head)
        return insights.anomalies_table(view, series, *span, query.threshold, query.limit)

    return await table_response(request, await _with_model(request, stream, compute))


@router.get("/{stream}/influences", responses=TABLE)
async def influences(
    request: Request, stream: StreamName, query: Annotated[InfluencesQuery, Query()]
) -> Response:
    """The other series that help to predict the chosen ones, strongest first.

    `location, variable, source_location, source_variable, lag, last_lag, weight, strength`
    """

    def compute(view: View) -> pa.Table:
        series, ahead = view.select(query.location, query.variable), view.horizon(query.horizon)
        if len(series) > MOST_INFLUENCED:
            raise InputError(
                f"that is {len(series):,} series, and the limit is {MOST_INFLUENCED}: give a "
                "location, or a location and a variable",
                field="location",
            )
        return insights.influences_table(view, series, ahead, query.limit)

    return await table_response(request, await _with_model(request, stream, compute))


@router.get("/{stream}/explain", responses=TABLE)
async def explain(
    request: Request, stream: StreamName, query: Annotated[ExplainQuery, Query()]
) -> Response:
    """Each forecast's `mean` as `baseline + own_history + other_series + correction`."""

    def compute(view: View) -> pa.Table:
        series, horizon = view.select(query.location, query.variable), view.horizon(query.horizon)
        check_answer_size(len(series) * horizon, 10, view.history.locations, view.history.variables)
        return insights.explain_table(view, series, horizon)

    return await table_response(request, await streams_of(request).read(stream, compute))


@router.get("/{stream}/flow", response_class=GeoJSONResponse)
async def flow(
    request: Request, stream: StreamName, query: Annotated[FlowQuery, Query()]
) -> Response:
    """Where the model says that patterns travel: a GeoJSON point for each location.

    Its properties are `location`; `east`, `north` and their length `strength`, in km a step; and
    `bearing`, the degrees clockwise from north towards which they go.
    """

    def compute(view: View) -> Response:
        return GeoJSONResponse(insights.flow_collection(view, view.select(None, query.variable)))

    return await _with_model(request, stream, compute)


async def _with_model(request: Request, stream: str, compute: Callable[[View], T]) -> T:
    await wait_for_first_model(request, stream)
    return await streams_of(request).study(stream, compute)
