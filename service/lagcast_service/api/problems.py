"""Every error becomes an RFC 9457 problem document, here."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lagcast.store import StoreUnavailable, UnknownStream, UnreadableStore
from lagcast_core.errors import Conflict, InputError, LimitError, NotFound
from lagcast_service.streams.fairness import Overloaded

PROBLEM_JSON = "application/problem+json"
RETRY_AFTER_SECONDS = 2
_MAX_DETAIL_LENGTH = 2_000
_STATUSES = {
    NotFound: 404,
    UnknownStream: 404,
    Conflict: 409,
    LimitError: 413,
    InputError: 422,
}
# Python before 3.13 knows these two by their older names.
_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}

log = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    row: int | None = Field(None, description="The data row at fault, counted from 1.")
    field: str | None = Field(None, description="The column, setting or parameter at fault.")


def problem(
    status: int,
    detail: str,
    *,
    row: int | None = None,
    field: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    document = {
        "type": "about:blank",
        "title": _TITLES.get(status) or HTTPStatus(status).phrase,
        "status": status,
        "detail": detail[:_MAX_DETAIL_LENGTH],
        "row": row,
        "field": field and field[:_MAX_DETAIL_LENGTH],
    }
    body = json.dumps({key: value for key, value in document.items() if value is not None})
    response = Response(body, status, headers, PROBLEM_JSON)
    if status == 503:
        response.headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    return response


def _from_validation(fault: Mapping[str, Any]) -> InputError:
    path = [str(part) for part in fault["loc"] if part not in ("body", "query", "path", "header")]
    if fault["type"] == "json_invalid":
        return InputError(f"the body is not valid JSON: {fault['ctx']['error']}")
    unknown = fault["type"] == "extra_forbidden"
    cause = "there is no such option" if unknown else fault["msg"].removeprefix("Value error, ")
    return InputError(cause, field=path[0] if path else None)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError | ValidationError):
        error = _from_validation(error.errors()[0])
    match error:
        case InputError():
            status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
            return problem(status, str(error), row=error.row, field=error.field)
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case Overloaded() | TimeoutError():
            return problem(503, str(error))
        case MemoryError():
            log.error("out of memory", extra={"path": request.scope["path"]})
            return problem(503, "the service is out of memory")
        case UnreadableStore():  # 503 too, so that agents keep their batches through an upgrade
            return problem(503, str(error))
        case StoreUnavailable():
            log.error("the store is unavailable", extra={"cause": str(error)})
            return problem(503, f"the store is unavailable: {error}")
        case ClientDisconnect():
            return problem(400, "the connection closed before the body ended")
    return problem(500, "a fault in lagcast; the service's log has the details")


def answer_errors_with_problems(app: FastAPI) -> None:
    for kind in (
        InputError,
        RequestValidationError,
        ValidationError,
        HTTPException,
        Overloaded,
        TimeoutError,
        MemoryError,
        StoreUnavailable,
        UnreadableStore,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(kind, _answer)
