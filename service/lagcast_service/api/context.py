"""What the routes share: the running service's parts, and the parameters they have in common."""

from difflib import get_close_matches
from typing import Annotated, Any, cast

from fastapi import Path, Request
from pydantic import BaseModel, Field, model_validator

from lagcast.reading import ReadOptions
from lagcast_service.api.examples import STREAM
from lagcast_service.refits.service import Refits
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


class Parameters(BaseModel):
    """Unknown parameters are ignored, as is usual, unless they look like a slip."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_slips(cls, given: dict[str, Any]) -> dict[str, Any]:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in given.keys() - known - cls.model_fields.keys():
            if meant := get_close_matches(name[:64].lower(), known, 1, 0.8):
                raise ValueError(f"there is no parameter {name!r}; did you mean {meant[0]!r}?")
        return given


class ReadQuery(Parameters, ReadOptions):
    pass


class SeriesQuery(Parameters):
    location: list[str] = Field([], description="Repeatable. Default: all.")
    variable: list[str] = Field([], description="Repeatable. Default: all.")


def streams_of(request: Request) -> Streams:
    return cast(Streams, request.app.state.streams)


def statuses_of(request: Request) -> Statuses:
    return cast(Statuses, request.app.state.statuses)


def refits_of(request: Request) -> Refits:
    return cast(Refits, request.app.state.refits)
