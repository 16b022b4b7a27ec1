"""A stream's settings: the body of `PUT /v1/streams/{stream}`, and of `--settings FILE`."""

import math
from collections.abc import Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from lagcast.past_forecasts import PAST_ROWS
from lagcast_core.errors import InputError
from lagcast_core.holidays import is_region
from lagcast_core.window.rules import EVERY, WINDOW_CELLS, Absent, Aggregate, Kind, Rules
from lagcast_core.window.steps import SECOND, Step
from lagcast_core.window.zones import find_zone

if TYPE_CHECKING:
    from lagcast_core.forecasting import VarOptions

MAX_NAMED_VARIABLES = 1000
READING_SETTINGS = ("kind", "timezone", "known_ahead")  # may come with a first table

ModelT = TypeVar("ModelT", bound=BaseModel)


def checked(model: type[ModelT], body: Mapping[str, Any]) -> ModelT:
    """Validate, raising the InputError that names the first bad field."""
    try:
        return model.model_validate(body)
    except ValidationError as error:
        problem = error.errors()[0]
        field = str(problem["loc"][0]) if problem["loc"] else None
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            meant = get_close_matches(str(field)[:64], [*model.model_fields], 1, 0.75)
            hint = f"; did you mean {meant[0]!r}?" if meant and meant != [field] else ""
            cause = f"there is no setting {problem['loc'][-1]!r}{hint}"
        raise InputError(cause, field=field) from error


def _length(text: Any) -> int | str:
    step = Step.parse(text)
    return step.count if step.unit == "step" else str(text).strip()


def _duration(text: str) -> str:
    if Step.parse(text).unit == "step":
        raise ValueError("give a duration with its unit, such as 30s or 1h")
    return text


def _zone(name: str) -> str:
    try:
        find_zone(name)
    except InputError as error:
        raise ValueError(error.cause) from error
    return name


def _region(name: str) -> str:
    if not is_region(name):
        raise ValueError(f"no holidays are known for {name!r}; give an ISO code, as DE or US-CA")
    return name


def _as_pair(bound: Any) -> Any:
    named = isinstance(bound, dict) and bound.keys() <= {"min", "max"}
    return (bound.get("min"), bound.get("max")) if named else bound


def _rising(bound: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = bound
    if low is not None and high is not None and low > high:
        raise ValueError(f"the lower bound {low:g} is above the upper bound {high:g}")
    return bound


Length = Annotated[int | str, BeforeValidator(_length)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=1024)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Bound = Annotated[
    tuple[Number | None, Number | None], BeforeValidator(_as_pair), AfterValidator(_rising)
]


class VarSettings(BaseModel):
    """The plain low-rank VAR of Yu and Liu (2016), in place of the default model."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    lags: StrictInt | None = Field(None, ge=1, le=64)
    rank: StrictInt | None = Field(None, ge=1, le=256)
    mu: Number | None = Field(None, ge=0, le=1e6, description="Weight of the Laplacian penalty.")
    sketch_size: StrictInt | None = Field(None, ge=1, le=100_000)


class Settings(BaseModel):
    """All optional: what is left out is inferred from the data, or has a default."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        json_schema_extra={"examples": [{"timezone": "Europe/Berlin", "horizon": "48h"}]},
    )

    step: Length | None = Field(None, description="30s, 5min, 1h, 1d, 1bd, 1w, 1mo or 1.")
    timezone: Annotated[str, AfterValidator(_zone)] | None = Field(
        None, description="Zone of seasons, answers and times without an offset. Default: UTC."
    )
    horizon: Length | None = Field(None, description="How far to forecast: steps or a duration.")
    window: Length | None = Field(None, description="History the model sees: steps or a duration.")
    retention: Length | None = Field(
        None, description="Delete rows this far behind the origin. Default: keep all."
    )
    kind: Kind | None = Field(None, description="With `events`, every row counts.")
    absent: Absent | None = Field(None, description="What a step without a row means.")
    aggregate: Aggregate | None = Field(None, description="How readings in one step combine.")
    bounds: Annotated[dict[Name, Bound], Field(max_length=MAX_NAMED_VARIABLES)] | None = Field(
        None, description="[lowest, highest] by variable, or by `*` for all; null leaves one open."
    )
    known_ahead: Annotated[list[Name], Field(max_length=MAX_NAMED_VARIABLES)] | None = Field(
        None, description="Variables whose future values are posted, such as holidays or prices."
    )
    holidays: Annotated[Name, AfterValidator(_region)] | None = Field(
        None,
        description="Whose public holidays to learn from: a country or subdivision, DE or US-CA.",
    )
    refit_every: Annotated[str, AfterValidator(_duration)] | None = Field(
        None, description="A fixed pace for refits, such as 10min."
    )
    past_rows: StrictInt | None = Field(
        None, ge=0, le=10**8, description=f"Rows of past forecasts to keep. Default: {PAST_ROWS:,}."
    )
    model: VarSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, body: Any) -> Any:
        if isinstance(body, dict) and isinstance(body.get("known_ahead"), str):
            body = body | {"known_ahead": [body["known_ahead"]]}
        if isinstance(body, dict) and isinstance(body.get("bounds"), list | tuple):
            return body | {"bounds": {EVERY: body["bounds"]}}
        return body

    @classmethod
    def checked(cls, body: Mapping[str, Any]) -> Self:
        return checked(cls, body)

    def stated(self) -> dict[str, Any]:
        """Only what the user set, as JSON."""
        return self.model_dump(mode="json", exclude_none=True)

    def for_reading(self, stated: Mapping[str, Any], *, has_rows: bool) -> Self:
        """With those that came with a table. A stream with rows is not asked its kind again."""
        if not has_rows:
            return self.checked(self.stated() | dict(stated)) if stated else self
        settled = {"kind": self.kind or "readings", "timezone": self.zone}
        for name, value in stated.items():
            if value != settled.get(name, self.known_ahead):
                cause = "the stream has rows, so change that with its PUT, or with configure()"
                raise InputError(cause, field=name)
        return self.model_copy(update={"kind": settled["kind"]})

    @property
    def past_budget(self) -> int:
        return PAST_ROWS if self.past_rows is None else self.past_rows

    @property
    def events(self) -> bool:
        return self.kind == "events"

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.known_ahead or ())))

    @property
    def zone(self) -> str:
        return self.timezone or "UTC"

    @property
    def refit_seconds(self) -> float | None:
        return Step.parse(self.refit_every).length / SECOND if self.refit_every else None

    def rules(self, max_cells: int = WINDOW_CELLS) -> Rules:
        step, horizon, window, retention = (
            None if length is None else Step.parse(length)
            for length in (self.step, self.horizon, self.window, self.retention)
        )
        bounds = {
            name: (-math.inf if low is None else low, math.inf if high is None else high)
            for name, (low, high) in (self.bounds or {}).items()
        }
        return Rules(
            step=step,
            timezone=self.zone,
            horizon=horizon,
            window=window,
            retention=retention,
            kind=self.kind or "readings",
            absent=self.absent,
            aggregate=self.aggregate,
            bounds=bounds,
            known_ahead=self.inputs,
            holidays=self.holidays,
            max_cells=max_cells,
        )

    def var_options(self) -> "VarOptions | None":
        from lagcast_core.forecasting import VarOptions

        return (
            None if self.model is None else VarOptions(**self.model.model_dump(exclude_none=True))
        )
