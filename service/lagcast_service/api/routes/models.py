"""The fitted model: refitting it, its summary and its weights."""

import io
import time
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response

from lagcast.tables import spell_time
from lagcast_core.errors import InputError
from lagcast_core.insights import coefficients as describing
from lagcast_service.api.answers import TABLE, table_response
from lagcast_service.api.context import (
    PREFIX,
    SeriesQuery,
    StreamName,
    refits_of,
    statuses_of,
    streams_of,
)
from lagcast_service.streams.errors import Conflict
from lagcast_service.streams.insights import covered
from lagcast_service.streams.view import View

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
    await streams.head(stream)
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
    if not query.location and not query.variable:
        attachment = {"Content-Disposition": f'attachment; filename="{stream}-factors.npz"'}
        return Response(await streams.study(stream, _factors), 200, attachment, _DOWNLOAD)

    def compute(view: View) -> pa.Table:
        series = view.select(query.location, query.variable)
        if len(series) > 1:
            field = "variable" if len(query.location) == 1 else "location"
            raise InputError(f"weights belong to one series: give one {field}", field=field)
        return pa.table(describing.coefficients(view.placed_model, int(covered(view, series)[0])))

    return await table_response(request, await streams.study(stream, compute))


async def wait_for_first_model(request: Request, stream: str) -> None:
    """Right after a load, a question about the model waits for it rather than fail."""
    head = await streams_of(request).head(stream)
    if (await statuses_of(request).get(stream, head)).state == "simple":
        await refits_of(request).refit_now(stream)


def _summary(view: View) -> dict[str, Any]:
    model, grid, info = view.fitted_model, view.grid, view.head.model
    assert info is not None
    return describing.summary(view.placed_model) | {
        "version": info.version,
        "origin": spell_time(grid.time_of(model.origin_step), grid.clock, grid.timezone),
        "age_seconds": round(max(time.time() - info.fitted_at, 0), 3),
        "refit_seconds": round(info.seconds, 3),
    }


def _factors(view: View) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **describing.factors(view.placed_model))
    return buffer.getvalue()
