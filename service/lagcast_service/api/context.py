"""What the routes share: the running service's parts, and the parameters they have in common."""

from asyncio import to_thread
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, cast

from cachetools import cached
from fastapi import Path, Request
from fastapi.routing import APIRoute

from lagcast.limits import MIB
from lagcast_core.errors import InputError
from lagcast_service.api.examples import STREAM
from lagcast_service.refits.worker import Refits
from lagcast_service.streams.status import Statuses
from lagcast_service.streams.streams import Streams

PREFIX = "/v1/streams"

StreamName = Annotated[
    str,
    Path(
        description="Up to 128 letters, digits, `_`, `.` and `-`.",
        openapi_examples={STREAM: {"value": STREAM}},
    ),
]


async def large_body(request: Request) -> bytes:
    """As `request.body()`, which would hold up the event loop while it joins many chunks."""
    chunks = [chunk async for chunk in request.stream()]
    is_small = sum(map(len, chunks)) <= MIB
    return b"".join(chunks) if is_small else await to_thread(b"".join, chunks)


async def refuse_unknown_parameters(request: Request) -> None:
    check_parameters(request.scope["route"], request.query_params)


def check_parameters(route: APIRoute, names: Iterable[str]) -> None:
    """An ignored filter or option would give a wrong answer that looks right."""
    known = _parameters_of(route)
    for name in names:
        if name not in known and name != "_":  # which browsers' scripts add to get past caches
            meant = get_close_matches(name[:64].lower(), known, 1, 0.8)
            there_are = f"there are {', '.join(known)}" if known else "this route takes none"
            hint = f"did you mean {meant[0]!r}?" if meant else there_are
            raise InputError(f"there is no parameter {name[:64]!r}; {hint}", field=name[:64])


@cached({}, key=id)
def _parameters_of(route: APIRoute) -> list[str]:
    names = []
    for parameter in route.dependant.query_params:
        # A model stands for all of its fields.
        fields = getattr(parameter.field_info.annotation, "model_fields", {})
        names += [field.alias or name for name, field in fields.items()] or [parameter.alias]
    return names


def streams_of(request: Request) -> Streams:
    return cast(Streams, request.app.state.streams)


def statuses_of(request: Request) -> Statuses:
    return cast(Statuses, request.app.state.statuses)


def refits_of(request: Request) -> Refits:
    return cast(Refits, request.app.state.refits)
