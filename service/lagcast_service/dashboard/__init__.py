"""The dashboard: static files that talk to the REST API. They hold no data and need no key."""

import mimetypes
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

_POLICY = [
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "font", "connect")),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
]
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Revalidated each time, so that an upgrade never mixes old modules with new ones.
    "Cache-Control": "no-cache",
}

# Some Windows registries call .js plain text, which browsers refuse to run as a module.
mimetypes.add_type("text/javascript", ".js")

_files = StaticFiles(directory=Path(__file__).parent / "assets")
router = APIRouter(include_in_schema=False)


@router.get("/")
async def page(request: Request) -> Response:
    return await asset("index.html", request)


@router.get("/assets/{path:path}")
async def asset(path: str, request: Request) -> Response:
    response = await _files.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response
