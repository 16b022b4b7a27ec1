"""Who may come in: holders of a key or, where no key is set, programs on this machine."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from lagcast_service.api.problems import problem

# The rest is the same for everyone: health checks, the OpenAPI page and the dashboard's files.
PRIVATE_PATHS = ("/v1", "/api", "/metrics")
HAS_READ_KEY = "lagcast.has_read_key"  # in the scope of a request made with that key
_POST_THAT_STORES_NOTHING = re.compile(r"/v1/streams/[^/]+/scenario")
_HOST_AND_PORT = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([^:\[\]]+))(?::\d+)?")


@dataclass(frozen=True)
class ApiKeys:
    write: str | None = field(default=None, repr=False)
    read: str | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return bool(self.write or self.read)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=16)
def _names_this_machine(host_header: bytes) -> bool:
    match = _HOST_AND_PORT.fullmatch(host_header.decode("latin-1"))
    return match is not None and is_loopback(match[1] or match[2])


def only_reads(scope: Scope) -> bool:
    return scope["method"] in ("GET", "HEAD") or bool(
        _POST_THAT_STORES_NOTHING.fullmatch(scope["path"])
    )


def _is_key(offered: bytes, key: str | None) -> bool:
    return bool(key and compare_digest(offered, key.encode()))


class Access:
    def __init__(self, app: ASGIApp, keys: ApiKeys) -> None:
        self.app, self.keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and scope["path"].startswith(PRIVATE_PATHS):
            headers = dict(scope["headers"])
            refusal = self._check_key(scope, headers) if self.keys else self._check_site(headers)
        await (refusal or self.app)(scope, receive, send)

    def _check_key(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
        # InfluxDB's agents say "Token".
        offered = offered.strip() if scheme.lower() in (b"bearer", b"token") else b""
        if _is_key(offered, self.keys.write):
            return None
        if not _is_key(offered, self.keys.read):
            detail = "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'"
            return problem(401, detail, headers={"WWW-Authenticate": "Bearer"})
        if only_reads(scope):
            scope[HAS_READ_KEY] = True
            return None
        return problem(403, "this API key may only read")

    def _check_site(self, headers: dict[bytes, bytes]) -> Response | None:
        host = headers.get(b"host", b"localhost")
        # Another site's name here means that its DNS was pointed at the loopback address.
        if not _names_this_machine(host):
            return problem(403, "without an API key, the service answers only to localhost")
        own_origin = b"http://" + host
        # Browsers send no Origin for scripts and images, but do say which site asked.
        site = headers.get(b"sec-fetch-site", b"none")
        if headers.get(b"origin", own_origin) != own_origin or site not in (
            b"none",
            b"same-origin",
        ):
            return problem(403, "without an API key, pages of other sites may not call the service")
        return None
