"""What can be asked. The API takes these as query parameters, and the library as keywords."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from lagcast.limits import MAX_COMPARED_PLANS, MAX_GROUP_BY, MAX_LISTED_ROWS, MAX_QUANTILES
from lagcast.reading import read_time
from lagcast.settings import checked
from lagcast.tables import DEFAULT_QUANTILES
from lagcast_client.uploads import spelled
from lagcast_core.errors import InputError
from lagcast_core.insights.anomalies import THRESHOLD
from lagcast_core.observations import Clock
from lagcast_core.window.grid import month_of, month_start
from lagcast_core.window.steps import DAY, Step
from lagcast_core.window.zones import from_wall, to_wall

QuantileLevel = Annotated[float, Field(ge=1e-6, le=1 - 1e-6)]
Threshold = Annotated[FiniteFloat | str, Field(union_mode="left_to_right")]
Peak = Literal["max", "min"] | None
Lasting = Annotated[
    str | None,
    Field(description="The threshold must be passed for so long: a count of steps, or `15min`."),
]

_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$")
# How a date is written tells how long it lasts. The first match counts.
_DATE_LENGTHS = {
    r".*(\d:\d|\dT\d).*|[\d.]{9,}(?<!\.\d{4})(?<!\.\d\d)": None,
    r"\d{4}\W?Q\d|Q\d\W*\d{4}": Step(3, "mo"),
    r"\d{4}\W?W\d\d?": Step(7, "d"),
    r"\d{4}\W?\d\d|[A-Z]+\W*\d{4}": Step(1, "mo"),
    r".*": Step(1, "d"),
}


class Query(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)  # most go unused


class SeriesQuery(Query):
    location: list[str] = Field(default=[], description="Repeatable. Default: all.")
    variable: list[str] = Field(default=[], description="Repeatable. Default: all.")
    where: list[str] = Field(
        default=[], description="Repeatable: `region:north` selects locations by an attribute."
    )


class RowsQuery(SeriesQuery):
    first: str | None = Field(
        default=None, alias="from", description="The earliest time, included."
    )
    last: str | None = Field(default=None, alias="to", description="The latest time, included.")

    def times(self, clock: Clock | None, zone: str) -> tuple[int | None, int | None]:
        """As `start <= time < stop`."""
        start = None if self.first is None else query_time(self.first, clock, zone, "from")
        stop = None if self.last is None else self._stop(self.last, clock, zone)
        if start is not None and stop is not None and start >= stop:
            raise InputError("it is later than 'to'", field="from")
        return start, stop

    def _stop(self, text: str, clock: Clock | None, zone: str) -> int:
        return query_time(text, clock, zone, "to") + 1


class DatesQuery(RowsQuery):
    last: str | None = Field(
        default=None,
        alias="to",
        description="The latest time. A date or a month counts to its end.",
    )

    def _stop(self, text: str, clock: Clock | None, zone: str) -> int:
        return end_of(query_time(text, clock, zone, "to"), text, clock, zone)


class HorizonQuery(SeriesQuery):
    horizon: str | None = Field(
        default=None, description="The last step ahead: a count, or a duration such as `24h`."
    )


class AheadQuery(HorizonQuery, DatesQuery):
    start: int = Field(default=1, ge=1, le=10**9, description="The first step ahead.")
    quantile: list[QuantileLevel] = Field(
        default=[], max_length=MAX_QUANTILES, description="Repeatable: 0.95 adds the column `q95`."
    )

    @property
    def levels(self) -> frozenset[float]:
        return frozenset((*DEFAULT_QUANTILES, *self.quantile))

    def times_ahead(self, clock: Clock, zone: str) -> tuple[int | None, int | None]:
        """As `times`, which may not be given beside the counts that they stand for."""
        start, stop = self.times(clock, zone)
        if start is not None and self.start > 1:
            raise InputError("give either start or from", field="from")
        if stop is not None and self.horizon is not None:
            raise InputError("give either horizon or to", field="to")
        return start, stop


class Joining(Query):
    period: str | None = Field(
        default=None,
        description="`1d`, `1w`, `1mo`, `1q` or `1y`: one row for each calendar period.",
    )
    over_steps: bool = Field(default=False, description="One row for all the steps together.")
    aggregate: Literal["sum", "mean", "max", "min"] = Field(
        default="sum",
        description="How a row's values combine. `max` and `min` give its peak, and when that is.",
    )

    @property
    def is_of_peaks(self) -> bool:
        return self.aggregate in ("max", "min")

    @property
    def joins_steps(self) -> bool:
        return self.over_steps or self.period is not None or self.is_of_peaks


class Grouping(Joining):
    group_by: list[str] = Field(
        default=[],
        max_length=MAX_GROUP_BY,
        description="Repeatable: one total per value of an attribute.",
    )


class ForecastQuery(Joining, AheadQuery):
    above: FiniteFloat | None = Field(
        default=None, description="Adds `p_above`, the chance of a value above this."
    )
    below: FiniteFloat | None = Field(default=None, description="Adds `p_below`.")
    in_totals: bool = Field(
        default=False, description="Only the series that totals count: live, and no subtotals."
    )


class TotalQuery(Grouping, ForecastQuery):
    pass


class PlanQuery(Query):
    plan: str | None = Field(
        default=None, min_length=1, description="This plan's numbers, in place of the model's."
    )

    @property
    def is_of_past(self) -> bool:
        """Whether it is about a stored forecast."""
        return self.plan is not None


class PlanForecastQuery(PlanQuery, ForecastQuery):
    pass


class PlanTotalQuery(PlanQuery, TotalQuery):
    pass


class EditionsQuery(Query):
    model_config = ConfigDict(extra="forbid")  # an ignored filter would delete too much

    origin: str | None = Field(default=None, description="Only the edition from this origin.")
    before: str | None = Field(default=None, description="Only those from earlier origins.")


class CrossingQuery(AheadQuery):
    above: Threshold | None = Field(
        default=None, description="A number, or the attribute that holds each location's own."
    )
    below: Threshold | None = Field(default=None, description="Likewise. With both, either counts.")
    cumulative: bool = Field(
        default=False, description="Of the running sum, as demand against a stock."
    )
    lasting: Lasting = None
    limit: int | None = Field(default=None, ge=1, description="Only so many series, the soonest.")

    def check(self) -> None:
        if self.above is None and self.below is None:
            raise InputError("give a threshold, as above or below", field="above")
        if self.cumulative and self.lasting is not None:
            raise InputError("give either cumulative or lasting", field="lasting")


class OriginQuery(PlanQuery, Grouping, DatesQuery):
    origin: str | None = Field(
        default=None, description="Only the newest forecast made by this time."
    )

    def made_before(self, clock: Clock, zone: str) -> int | None:
        try:
            return None if self.origin is None else self._stop(self.origin, clock, zone)
        except InputError as error:
            raise InputError(error.cause, field="origin") from error


class PastQuery(OriginQuery):
    limit: int | None = Field(default=None, ge=1, description="Only so many origins, the newest.")


class ExplainQuery(OriginQuery, HorizonQuery):
    @property
    def is_of_past(self) -> bool:
        """It must be, to give more than its series and horizon."""
        if self.origin is None and self.plan is None:
            for name, field in type(self).model_fields.items():
                if name not in HorizonQuery.model_fields and getattr(self, name) != field.default:
                    raise InputError("that needs an origin or a plan", field=field.alias or name)
        return self.origin is not None or self.plan is not None


class HistoryQuery(DatesQuery):
    steps: int | None = Field(
        default=None, ge=1, description="How many of the newest steps, unless `from` is given: 200."
    )
    fill: bool = Field(
        default=False, description="Estimates in the gaps, and for sites without a sensor."
    )


class AccuracyQuery(DatesQuery):
    by: list[str] = Field(
        default=["variable"],
        max_length=MAX_GROUP_BY,
        description="Repeatable: variable, location, horizon, origin, time or an attribute.",
    )
    period: str | None = Field(
        default=None, description="`1d`, `1w`, `1mo`, `1q` or `1y`: also by calendar period."
    )
    plan: list[Annotated[str, Field(min_length=1)]] = Field(
        default=[],
        max_length=MAX_COMPARED_PLANS,
        description="Repeatable: scores these plans, lagcast and seasonal naive on the same cells.",
    )
    lead: str | None = Field(
        default=None, description="Only forecasts made at least so far ahead: a count, or `2w`."
    )


class AnomaliesQuery(RowsQuery):
    threshold: FiniteFloat = Field(default=THRESHOLD, ge=3, description="The lowest score to list.")
    limit: int = Field(default=1000, ge=1, le=MAX_LISTED_ROWS)


class InfluencesQuery(SeriesQuery):
    horizon: str = Field(
        default="1", description="The step ahead: a count, or a duration such as `6h`."
    )
    limit: int = Field(default=100, ge=1, le=MAX_LISTED_ROWS)


class FlowQuery(Query):
    variable: list[str] = Field(default=[], description="Repeatable. Default: all together.")


class RetractQuery(RowsQuery):
    model_config = ConfigDict(extra="forbid")  # an ignored filter would delete too much

    all: bool = Field(default=False, description="Needed to delete without any filter.")

    def check(self) -> None:
        if not any(vars(self).values()):
            raise InputError(
                "give location, variable, where, from or to; or all=true to delete every row"
            )


QueryT = TypeVar("QueryT", bound=Query)


def query_of(kind: type[QueryT], keywords: Mapping[str, object]) -> QueryT:
    """Checked as the service would check what the client makes of them."""
    fields = {field.alias or name: field for name, field in kind.model_fields.items()}
    given: dict[str, Any] = spelled(keywords)
    for name, values in given.items():
        if get_origin(fields[name].annotation) is not list:
            if len(values) > 1:
                raise InputError("give one value", field=name)
            given[name] = values[0]
    return checked(kind, given)


def aggregate_of(average: bool, peak: Peak) -> Any:
    """For the functions and commands, in which `aggregate` is the stream's setting."""
    if peak not in (None, "max", "min") or (peak and average):
        raise InputError("a peak is max or min, and is no average", field="peak")
    return peak or ("mean" if average else "sum")


def query_time(text: str, clock: Clock | None, zone: str, field: str) -> int:
    # A `+` that was not escaped in the URL arrives as a space.
    written, time = read_time(_LOST_PLUS.sub(r"\1+\2", text), zone, field)
    if clock not in (None, written):
        kind = "step numbers" if clock == "steps" else "dates"
        raise InputError(f"the stream's times are {kind}", field=field)
    return time


def end_of(time: int, text: str, clock: Clock | None, zone: str) -> int:
    """The first time after what was written as `text`, which may be a day or a month."""
    written = text.strip().upper()
    length = next(n for form, n in _DATE_LENGTHS.items() if re.fullmatch(form, written, re.S))
    return time + 1 if length is None or clock == "steps" else later(time, length, zone)


def later(time: int, length: Step, zone: str) -> int:
    """So many days or months on, by the zone's calendar."""
    wall = to_wall(zone, np.array([time]))
    if length.unit != "mo":
        return int(from_wall(zone, wall + length.length)[0])
    month = month_of(wall)
    day, within = np.divmod(wall - month_start(month), DAY)
    first, following = (month_start(month + length.count + more) for more in (0, 1))
    return int(from_wall(zone, np.minimum(first + day * DAY, following - DAY) + within)[0])
