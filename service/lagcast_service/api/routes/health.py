"""For whoever runs the service: is it up, is it ready, and how is it doing."""

from asyncio import to_thread

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from lagcast.store import StoreUnavailable
from lagcast_service.api.context import streams_of
from lagcast_service.api.metrics import exposition

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """200 while the process runs."""
    return {"status": "ok"}


@router.get("/readyz")
async def readyz(request: Request) -> dict[str, str]:
    """200 while the store answers, otherwise 503."""
    try:
        await to_thread(streams_of(request).store.ping)
    except StoreUnavailable:
        # This route needs no key, so it does not say where the store is.
        raise HTTPException(503, "the store is unavailable") from None
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """The service's own metrics, for Prometheus."""
    streams = streams_of(request)
    text = await to_thread(exposition, streams.store, len(streams.in_memory))
    return Response(text, media_type=CONTENT_TYPE_LATEST)
