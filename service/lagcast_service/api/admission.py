"""Bounds on the work that is let in: requests under way, and the bytes of their bodies."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lagcast import limits
from lagcast_service.api.access import PRIVATE_PATHS
from lagcast_service.api.problems import problem

_TOO_LARGE = f"the body is over {limits.MAX_BODY_BYTES // limits.MIB} MiB; send it in parts"
_OVERLOADED = "the service has too much work waiting"


class Admission:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.requests = 0
        self.bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(PRIVATE_PATHS):
            return await self.app(scope, receive, send)
        if self.requests >= limits.MAX_QUEUED_REQUESTS:
            return await problem(503, _OVERLOADED)(scope, receive, send)
        received = 0
        body_ended = scope["method"] == "GET"

        # FastAPI lets only an HTTPException out of its body reader unchanged.
        async def receive_within_limits() -> Message:
            nonlocal received, body_ended
            if body_ended:
                return await receive()
            if not received and _declared_length(scope) > limits.MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            try:
                async with asyncio.timeout(limits.MAX_PAUSE_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the rest of the body did not arrive") from None
            size = len(message.get("body", b""))
            body_ended = not message.get("more_body")
            received += size
            self.bytes += size
            if received > limits.MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            if self.bytes > limits.MAX_QUEUED_BYTES:
                raise HTTPException(503, _OVERLOADED)
            return message

        self.requests += 1
        try:
            await self.app(scope, receive_within_limits, send)
        finally:
            self.requests -= 1
            self.bytes -= received


def _declared_length(scope: Scope) -> int:
    return int(dict(scope["headers"]).get(b"content-length", 0))
