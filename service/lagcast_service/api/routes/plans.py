"""Plans: publishing and uploading them, listing them, and overriding their numbers."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Header, Path, Query, Request, Response
from pydantic import Field

from lagcast.answers import plans as answers
from lagcast.answers.queries import AheadQuery, EditionsQuery
from lagcast.plans.overrides import OverrideRequest
from lagcast.reading import ReadOptions
from lagcast.stream.planning import Planned, Planning
from lagcast_service.api import examples
from lagcast_service.api.answers import TABLE, recalled
from lagcast_service.api.context import PREFIX, StreamName, large_body, streams_of
from lagcast_service.api.routes.models import wait_for_first_model

router = APIRouter(prefix=PREFIX, tags=["plans"])

T = TypeVar("T")
PlanName = Annotated[str, Path(description="Up to 64 letters, digits, spaces, `_`, `.` and `-`.")]


class UploadQuery(ReadOptions):
    variable: str | None = Field(None, description="What the values are of, if named otherwise.")
    period: str | None = Field(None, description="Each value is the sum over such a period.")


async def _change(request: Request, stream: str, work: Callable[[Planning], T]) -> T:
    streams = streams_of(request)
    await streams.head(stream)
    return await streams.change(stream, partial(work, Planning(streams[stream])))


@router.post("/{stream}/plans/{plan}/publish")
async def publish(
    request: Request, stream: StreamName, plan: PlanName, query: Annotated[AheadQuery, Query()]
) -> Planned:
    """Keep the forecast as it is served now, as this origin's edition of the plan.

    Overrides of the edition before that reach into its times carry over.
    """
    await wait_for_first_model(request, stream)
    return await _change(request, stream, lambda planning: planning.publish(plan, query))


@router.put("/{stream}/plans/{plan}", openapi_extra=examples.table_body(examples.ASSUMED))
async def put_plan(
    request: Request, stream: StreamName, plan: PlanName, query: Annotated[UploadQuery, Query()]
) -> Planned:
    """Keep someone else's forecast, in any layout of observations, perhaps with a column `origin`.

    It replaces what the plan has for the same origins and times.
    """
    body, content_type = await large_body(request), request.headers.get("content-type")
    options = ReadOptions(**query.model_dump(exclude={"variable", "period"}))
    given = plan, body, content_type, options, query.variable, query.period
    return await _change(request, stream, lambda planning: planning.upload(*given))


@router.get("/{stream}/plans", responses=TABLE)
async def plans(request: Request, stream: StreamName) -> Response:
    """`plan, source, editions`, then the columns of its newest edition."""
    return await recalled(request, stream, answers.plans)


@router.get("/{stream}/plans/{plan}", responses=TABLE)
async def editions(request: Request, stream: StreamName, plan: PlanName) -> Response:
    """`plan, source, origin, time, until, rows, overrides, made_at`: a row for each origin.

    The numbers themselves are those of `/forecast`, `/total` and `/past` with `plan=`.
    """
    return await recalled(request, stream, partial(answers.editions, plan=plan))


@router.delete("/{stream}/plans/{plan}", status_code=204, response_class=Response)
async def delete_plan(
    request: Request, stream: StreamName, plan: PlanName, query: Annotated[EditionsQuery, Query()]
) -> None:
    """Delete the plan, or some of its editions, with their overrides."""
    await _change(request, stream, lambda planning: planning.delete(plan, query))


@router.post("/{stream}/plans/{plan}/overrides", openapi_extra=examples.OVERRIDE_BODY)
async def override(
    request: Request,
    stream: StreamName,
    plan: PlanName,
    idempotency_key: Annotated[
        str | None, Header(description="Any unique text. It makes a retry harmless.")
    ] = None,
) -> dict[str, Any]:
    """Change the newest edition by a `factor`, by an amount to `add`, or to a `value`.

    An amount is for the sum of the chosen series and times, and is spread in proportion. The
    answer is the override as it is listed.
    """
    # Read as JSON whatever the Content-Type, which `curl -d` gets wrong.
    asked = OverrideRequest.model_validate_json(await request.body())
    return await _change(request, stream, lambda p: p.override(plan, asked, idempotency_key))


@router.get("/{stream}/plans/{plan}/overrides", responses=TABLE)
async def overrides(
    request: Request, stream: StreamName, plan: PlanName, query: Annotated[EditionsQuery, Query()]
) -> Response:
    """`id, origin, location, where, variable, from, to, factor, add, value, note, change, carried,
    problem, made_at`
    """
    return await recalled(request, stream, partial(answers.overrides, plan=plan, query=query))


@router.delete("/{stream}/plans/{plan}/overrides/{id}", status_code=204, response_class=Response)
async def take_back(request: Request, stream: StreamName, plan: PlanName, id: str) -> None:
    """Remove an override. Its edition is then as if it had never been made."""
    await _change(request, stream, lambda planning: planning.take_back(plan, id))


@router.delete("/{stream}/plans/{plan}/overrides", status_code=204, response_class=Response)
async def take_back_all(request: Request, stream: StreamName, plan: PlanName) -> None:
    """Remove all overrides of the newest edition."""
    await _change(request, stream, lambda planning: planning.take_back(plan))
