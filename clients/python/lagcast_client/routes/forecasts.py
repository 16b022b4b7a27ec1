"""Routes for forecasts."""

from collections.abc import Iterable
from typing import Literal

from lagcast_client.procedures import Procedure, operation
from lagcast_client.routes.base import (
    Horizon,
    IdFilter,
    JsonObject,
    Levels,
    Questions,
    TableT,
    Time,
    Where,
    ahead,
    between,
    chosen,
)
from lagcast_client.uploads import Rows

AttributeNames = str | Iterable[str] | None
Aggregate = Literal["sum", "mean", "max", "min"] | None


class ForecastRoutes(Questions[TableT]):
    @operation
    def forecast(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        horizon: Horizon = None,
        start: Time = None,
        end: Time = None,
        quantile: Levels = None,
        above: float | None = None,
        below: float | None = None,
        period: str | int | None = None,
        over_steps: bool = False,
        aggregate: Aggregate = None,
        in_totals: bool = False,
        plan: str | None = None,
    ) -> Procedure[TableT]:
        """A row for each series and step: `mean, q10, q50, q90`.

        Args:
            location, variable: one id or several. Default: all. A location with coordinates and no
                readings, or a point such as "@52.52,13.4", is forecast from those around it.
            where: selects locations by attribute, as `{"region": ["north", "east"]}`.
            horizon: the last step ahead, as a count or a duration such as "24h".
            start, end: the first and last time instead. A date lasts to its end, and a number as
                `start` counts steps ahead.
            quantile: further levels: 0.95 adds `q95`.
            above, below: add `p_above` and `p_below`, the chance of a value beyond this.
            period: a row for each calendar "1d", "1w", "1mo", "1q" or "1y", with what has been
                observed of it.
            over_steps: one row for all the steps together.
            aggregate: whether such a row is their "sum", the default, or their "mean". "max" and
                "min" give its peak, with `time_q10, time_q50, time_q90`.
            in_totals: only the series that totals count: live, and no subtotals.
            plan: the numbers of this plan's newest edition, beside their `original`.
        """
        query = chosen(location, variable, where, quantile=quantile, above=above, below=below)
        query |= ahead(horizon, start, end) | joined(period, over_steps, aggregate)
        return self._table("/forecast", query | {"in_totals": in_totals or None, "plan": plan})

    @operation
    def total(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        horizon: Horizon = None,
        start: Time = None,
        end: Time = None,
        quantile: Levels = None,
        above: float | None = None,
        below: float | None = None,
        period: str | int | None = None,
        over_steps: bool = False,
        aggregate: Aggregate = None,
        group_by: AttributeNames = None,
        plan: str | None = None,
    ) -> Procedure[TableT]:
        """Each variable's sum or mean over the live locations, with quantiles of its own.

        `group_by` names attributes or id columns: one total for each of their values. The other
        options are those of `forecast`.
        """
        query = chosen(location, variable, where, quantile=quantile, above=above, below=below)
        query |= ahead(horizon, start, end) | joined(period, over_steps, aggregate)
        return self._table("/total", query | {"group_by": group_by, "plan": plan})

    @operation
    def scenario(
        self,
        assumed: Rows,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        horizon: Horizon = None,
        start: Time = None,
        end: Time = None,
        quantile: Levels = None,
        above: float | None = None,
        below: float | None = None,
        period: str | int | None = None,
        over_steps: bool = False,
        aggregate: Aggregate = None,
        group_by: AttributeNames = None,
    ) -> Procedure[TableT]:
        """The forecast if `assumed` future observations or inputs came true. Stores nothing.

        With `group_by` it gives totals; `group_by="variable"` is that of all locations. The other
        options are those of `forecast`.
        """
        query = chosen(location, variable, where, quantile=quantile, above=above, below=below)
        query |= ahead(horizon, start, end) | joined(period, over_steps, aggregate)
        return self._table("/scenario", query | {"group_by": group_by}, assumed)

    @operation
    def crossing(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        above: float | str | None = None,
        below: float | str | None = None,
        cumulative: bool = False,
        lasting: str | int | None = None,
        horizon: Horizon = None,
        start: Time = None,
        end: Time = None,
        quantile: Levels = None,
        limit: int | None = None,
    ) -> Procedure[TableT]:
        """Each live series' chance of passing a threshold in the horizon, and when; soonest first.

        Args:
            above, below: a number, or the attribute that holds each location's own.
            cumulative: it is the running sum that must pass it, as demand does a stock.
            lasting: it must be passed for so long: a count of steps, or a duration such as "15min".
            limit: only so many series.

        The other options are those of `forecast`.
        """
        query = chosen(location, variable, where, quantile=quantile, above=above, below=below)
        query |= ahead(horizon, start, end) | {"cumulative": cumulative or None, "limit": limit}
        return self._table("/crossing", query | {"lasting": lasting})

    @operation
    def past(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        start: Time = None,
        end: Time = None,
        origin: Time = None,
        limit: int | None = None,
        period: str | int | None = None,
        over_steps: bool = False,
        aggregate: Aggregate = None,
        group_by: AttributeNames = None,
        plan: str | None = None,
    ) -> Procedure[TableT]:
        """Earlier forecasts, unchanged, beside the `actual` outcomes.

        Args:
            start, end: the first and last time that they are for.
            origin: only the newest forecast made by this time.
            limit: only so many origins, the newest.
            plan: this plan's editions instead.

        The other options add the rows up, as those of `total` do.
        """
        query = chosen(location, variable, where, origin=origin, limit=limit, plan=plan)
        query |= joined(period, over_steps, aggregate) | {"group_by": group_by}
        return self._table("/past", query | between(start, end))


def joined(period: str | int | None, over_steps: bool, aggregate: Aggregate) -> JsonObject:
    return {"period": period, "over_steps": over_steps or None, "aggregate": aggregate}
