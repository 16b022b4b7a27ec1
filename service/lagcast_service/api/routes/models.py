"""The fitted model: refitting it, its summary and its weights."""

import io
import time
from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from lagcast.answers import insights
from lagcast.answers.queries import SeriesQuery
from lagcast_core.errors import Conflict
from lagcast_core.insights import coefficients as describing
from lagcast_service.api.answers import TABLE, table_response
from lagcast_service.api.context import (
    PREFIX,
    StreamName,
    refits_of,
    statuses_of,
    streams_of,
)
from lagcast_service.streams.view import ServedView

router = APIRouter(prefix=PREFIX, tags=["model"])

_DOWNLOAD = "application/octet-stream"
_TABLE_OR_DOWNLOAD: dict[int | str, dict[str, Any]] = {
    200: TABLE[200] | {"content": TABLE[200]["content"] | {_DOWNLOAD: {}}}
}


@router.post("/{stream}/refit")
async def refit(request: Request, stream: StreamName) -> dict[str, Any]:
    """Refit now, and answer as `/model` does once that model is served."""
    streams = streams_of(request)
    await request.body()  # after which a client that leaves is noticed
    await statuses_of(request).get(stream, await streams.head(stream))  # drops an unusable model
    head = await refits_of(request).refit_now(stream)
    if head.attempt and head.attempt.error:
        raise Conflict(f"the refit failed: {head.attempt.error}")
    return await streams.read(stream, _summary)


@router.get("/{stream}/model")
async def model(request: Request, stream: StreamName) -> dict[str, Any]:
    """Ranks, each term's weight, validation scores, and the solver's iterations and seconds."""
    await wait_for_first_model(request, stream)
    return await streams_of(request).read(stream, _summary)


@router.get("/{stream}/coefficients", responses=_TABLE_OR_DOWNLOAD)
async def coefficients(
    request: Request, stream: StreamName, query: Annotated[SeriesQuery, Query()]
) -> Response:
    """One series' weights, by term, source series, span of lags and horizon.

    With no parameters, the model's factors as an `.npz` download.
    """
    await wait_for_first_model(request, stream)
    streams = streams_of(request)
    if not (query.location or query.variable or query.where):
        attachment = {"Content-Disposition": f'attachment; filename="{stream}-factors.npz"'}
        return Response(await streams.study(stream, _factors), 200, attachment, _DOWNLOAD)

    compute = partial(insights.coefficients, query=query)
    return await table_response(request, await streams.study(stream, compute))


async def wait_for_first_model(request: Request, stream: str) -> None:
    """Right after a load, a question about the model waits for it rather than fail."""
    head = await streams_of(request).head(stream)
    if (await statuses_of(request).get(stream, head)).state == "simple":
        await refits_of(request).refit_now(stream)


def _summary(view: ServedView) -> dict[str, Any]:
    summary, info = insights.model_summary(view), view.head.model
    assert info is not None
    return summary | {
        "version": info.version,
        "age_seconds": round(max(time.time() - info.fitted_at, 0), 3),
        "refit_seconds": round(info.seconds, 3),
    }


def _factors(view: ServedView) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **describing.factors(view.placed_model))
    return buffer.getvalue()
