"""One request, tried again while that is safe and can help."""

import itertools
import random
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any

import httpx

from lagcast_client.errors import NotFound, Unavailable, translate
from lagcast_client.procedures import Call, Outcome, Procedure
from lagcast_client.uploads import Body, spelled

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 30.0
_PASSING_FAULTS = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)


def new_key() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Exchange:
    """Builds the procedures for requests under one URL path."""

    prefix: str
    retries: int

    def send(
        self,
        method: str,
        path: str = "",
        query: Mapping[str, object] | None = None,
        *,
        body: Body | None = None,
        key: str | None = None,
        accept: str = "application/json",
        sink: IO[bytes] | None = None,
        timeout: float | None = None,
    ) -> Procedure[httpx.Response]:
        """All attempts at a write carry the same Idempotency-Key, so it counts once."""
        headers = {"Accept": accept}
        arguments: dict[str, Any] = {
            "method": method,
            "url": self.prefix + path,
            "params": spelled(query or {}),
            "headers": headers,
        }
        if method != "GET":
            headers["Idempotency-Key"] = key or new_key()
        if body is not None:
            headers["Content-Type"] = body.content_type
            arguments["content"] = body.content
        if timeout is not None:
            arguments["timeout"] = timeout

        for attempt in itertools.count():
            if sink is not None:
                sink.seek(0)
                sink.truncate()
            outcome: Outcome = yield Call(arguments, sink)
            if isinstance(outcome, httpx.Response) and outcome.is_success:
                break
            error = translate(outcome)
            # It is gone because an earlier attempt, whose answer was lost, deleted it.
            gone = method == "DELETE" and path != "/observations" and isinstance(error, NotFound)
            if attempt and gone:
                return httpx.Response(204)
            passing = isinstance(error, Unavailable) or isinstance(outcome, _PASSING_FAULTS)
            if not passing or attempt >= self.retries:
                raise error
            yield _pause(attempt, outcome)
        assert isinstance(outcome, httpx.Response)
        return outcome

    def json(
        self, method: str, path: str = "", query: Mapping[str, object] | None = None, **more: Any
    ) -> Procedure[Any]:
        response = yield from self.send(method, path, query, **more)
        return response.json()


def _pause(attempt: int, outcome: Outcome) -> float:
    backoff = FIRST_PAUSE * 2.0 ** min(attempt, 16) * random.uniform(0.5, 1)
    asked = outcome.headers.get("Retry-After", "") if isinstance(outcome, httpx.Response) else ""
    return min(max(backoff, int(asked) if asked.isdecimal() else 0), LONGEST_PAUSE)
