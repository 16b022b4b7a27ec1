"""Bounds on the work that is let in, and an end to reads whose client has left."""

import asyncio
import re

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lagcast import limits
from lagcast_service.api.access import PRIVATE_PATHS, only_reads
from lagcast_service.api.context import PREFIX
from lagcast_service.api.problems import problem
from lagcast_service.streams.fairness import FairQuota, Overloaded

CLIENT_LEFT = 499  # only the log and the metrics see it
# Bodies that become objects one by one, and so take hundreds of times their size in memory.
_DOCUMENT_PATH = re.compile(f"{PREFIX}/[^/]+(/layouts|/plans/[^/]+/overrides)?")
_WATCH_AFTER_SECONDS = 0.05  # most reads are over by then, and are spared a task


class Admission:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._requests = FairQuota(limits.MAX_QUEUED_REQUESTS)
        self._bytes = FairQuota(limits.MAX_QUEUED_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(PRIVATE_PATHS):
            return await self.app(scope, receive, send)
        # Apart, so that a stream's readers cannot lock out its writers.
        taker = _stream_of(scope), only_reads(scope)
        try:
            self._requests.take(taker, 1)
        except Overloaded as error:
            return await problem(503, str(error))(scope, receive, send)
        received, body_ended = 0, scope["method"] == "GET"
        # A refit goes on without its client, so only the waiting for it ends.
        disconnect = (
            _DisconnectWatcher(receive) if taker[1] or scope["path"].endswith("/refit") else None
        )

        # FastAPI lets only an HTTPException out of its body reader unchanged.
        async def receive_within_limits() -> Message:
            nonlocal received, body_ended
            if body_ended:
                return await receive()
            if not received:
                _check_length(scope, _declared_length(scope))
            try:
                async with asyncio.timeout(limits.MAX_PAUSE_SECONDS):
                    message = await receive()
                size = len(message.get("body", b""))
                _check_length(scope, received + size)
                self._bytes.take(taker, size)
            except TimeoutError:
                raise HTTPException(408, "the rest of the body did not arrive") from None
            except Overloaded as error:
                raise HTTPException(503, str(error)) from None
            received, body_ended = received + size, not message.get("more_body")
            if disconnect and body_ended:
                disconnect.watch()
            return message

        try:
            if disconnect and body_ended:
                disconnect.watch()
            await self.app(scope, receive_within_limits, send)
        except asyncio.CancelledError:
            if not disconnect or not disconnect.was_the_cause():
                raise
            await Response(status_code=CLIENT_LEFT)(scope, receive, send)
        finally:
            if disconnect:
                disconnect.stop_watching()
            self._requests.give_back(taker, 1)
            self._bytes.give_back(taker, received)


class _DisconnectWatcher:
    """Cancels the present task when the client leaves. The body must have been read."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._request, self._left = receive, asyncio.current_task(), False
        self._watcher: asyncio.TimerHandle | asyncio.Task[None] | None = None

    def watch(self) -> None:
        def start() -> None:
            self._watcher = asyncio.create_task(self._wait())

        self._watcher = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, start)

    def stop_watching(self) -> None:
        if self._watcher:
            self._watcher.cancel()

    def was_the_cause(self) -> bool:
        return self._left and self._request is not None and not self._request.uncancel()

    async def _wait(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._left = self._request is not None and self._request.cancel()


def _stream_of(scope: Scope) -> str:
    path: str = scope["path"]
    if path.startswith(PREFIX):
        return path[len(PREFIX) + 1 :].partition("/")[0]
    return QueryParams(scope["query_string"]).get("bucket", "")


def _check_length(scope: Scope, length: int) -> None:
    if length > limits.MAX_SETTINGS_BYTES and _DOCUMENT_PATH.fullmatch(scope["path"]):
        raise HTTPException(413, f"the body is over {limits.MAX_SETTINGS_BYTES // limits.MIB} MiB")
    if length > limits.MAX_BODY_BYTES:
        most = limits.MAX_BODY_BYTES // limits.MIB
        raise HTTPException(413, f"the body is over {most} MiB; send it in parts")


def _declared_length(scope: Scope) -> int:
    return int(dict(scope["headers"]).get(b"content-length", 0))
