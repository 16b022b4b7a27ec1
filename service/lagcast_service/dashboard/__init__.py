"""The dashboard: static files that talk to the REST API. They hold no data and need no key."""

import mimetypes
import posixpath
import re
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

_ASSETS = Path(__file__).parent / "assets"
_IMPORT = re.compile(r'^(?:import .*|\}) from "(.+)";$', re.MULTILINE)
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

_files = StaticFiles(directory=_ASSETS)
router = APIRouter(include_in_schema=False)


@router.get("/")
async def page() -> Response:
    return HTMLResponse(_index(), headers=_HEADERS)


@router.get("/assets/{path:path}")
async def asset(path: str, request: Request) -> Response:
    response = await _files.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@cache
def _index() -> str:
    """With the first view's modules listed, so that a browser asks for them all at once."""
    modules = ["js/main.js"]
    for module in modules:
        for imported in _IMPORT.findall((_ASSETS / module).read_text("utf-8")):
            if (path := posixpath.normpath(f"{module}/../{imported}")) not in modules:
                modules.append(path)
    links = "".join(f'  <link rel="modulepreload" href="assets/{path}">\n' for path in modules)
    return (_ASSETS / "index.html").read_text("utf-8").replace("</head>", f"{links}</head>")
