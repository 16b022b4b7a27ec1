"""The client's exceptions, and the one place where HTTP failures turn into them."""

import re
from typing import Any

import httpx


class LagcastError(Exception):
    """Base of everything the client raises about the server or the network."""


class Unreachable(LagcastError):
    """No answer came. A write may have been stored all the same."""


class ModelNotReady(LagcastError, TimeoutError):
    """The stream has no fitted model: its refit failed, or the wait ran out."""


class Undelivered(LagcastError):
    """A writer hands back `rows` that the server has not acknowledged."""

    def __init__(self, message: str, rows: list[dict[str, Any]]) -> None:
        super().__init__(message, rows)
        self.rows = rows

    def __str__(self) -> str:
        return str(self.args[0])


class ResponseError(LagcastError):
    """The server answered with an error. `problem` is its RFC 9457 document."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(status, problem)
        self.status, self.problem = status, problem

    def __str__(self) -> str:
        return str(self.problem["detail"])

    @property
    def row(self) -> int | None:
        """The row at fault, counted from 1 over all the rows passed to the call."""
        return self.problem.get("row")

    @property
    def field(self) -> str | None:
        return self.problem.get("field")

    def count_rows_from(self, rows_before: int) -> None:
        """Turn a row number within one chunk into one within the whole upload."""
        if self.row is not None:
            self.problem["row"] += rows_before
            self.problem["detail"] = re.sub(r"^row \d+", f"row {self.row}", str(self))


class InvalidInput(ResponseError):
    """The data or options cannot be used; nothing of that request was stored."""


class Unauthorized(ResponseError):
    """The API key is missing, wrong or read-only."""


class NotFound(ResponseError):
    """There is no such stream, series or model."""


class Conflict(ResponseError):
    """The stream's present state does not allow this."""


class TooLarge(ResponseError):
    """The request is past one of the server's limits."""


class Unavailable(ResponseError):
    """The server is overloaded or its store is down; the same request can succeed later."""


_BY_STATUS: dict[int, type[ResponseError]] = {
    **dict.fromkeys((400, 415, 422), InvalidInput),
    **dict.fromkeys((401, 403), Unauthorized),
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    **dict.fromkeys((408, 429, 502, 503, 504), Unavailable),
}


def translate(failure: httpx.Response | httpx.RequestError) -> LagcastError:
    if isinstance(failure, httpx.RequestError):
        url = failure.request.url
        cause = str(failure) or type(failure).__name__
        error = Unreachable(f"no answer from lagcast at {url.netloc.decode() or url}: {cause}")
        error.__cause__ = failure
        return error
    problem = {"detail": f"HTTP {failure.status_code} {failure.reason_phrase}"}
    if failure.headers.get("content-type", "").startswith("application/problem+json"):
        problem |= failure.json()
    return _BY_STATUS.get(failure.status_code, ResponseError)(failure.status_code, problem)
