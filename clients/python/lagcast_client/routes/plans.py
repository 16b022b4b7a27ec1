"""Routes for plans and their overrides."""

from os import PathLike
from typing import Any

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
    segment,
)
from lagcast_client.uploads import Rows, plain, spelled


class PlanRoutes(Questions[TableT]):
    @operation
    def publish(
        self,
        plan: str,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        horizon: Horizon = None,
        start: Time = None,
        end: Time = None,
        quantile: Levels = None,
    ) -> Procedure[JsonObject]:
        """Keep the forecast as it is now, as this origin's edition of the plan.

        The options are those of `forecast`. Overrides that reach into its times carry over.
        """
        query = chosen(location, variable, where, quantile=quantile) | ahead(horizon, start, end)
        return self._change("POST", f"{_path(plan)}/publish", query)

    @operation
    def set_plan(
        self,
        /,
        plan: str,
        rows: Rows | str | PathLike[str],
        *,
        variable: str | None = None,
        period: str | int | None = None,
        **options: Any,
    ) -> Procedure[JsonObject]:
        """Keep someone else's forecast: rows, a frame or a file, perhaps with a column `origin`.

        Args:
            variable: what its values are of, if their column has another name.
            period: each value is the sum over a calendar "1w", "1mo", "1q" or "1y".
            options: input options.
        """
        query = {"variable": variable, "period": period, **options}
        return self._change("PUT", _path(plan), query, rows=rows)

    @operation
    def plans(self, plan: str | None = None) -> Procedure[TableT]:
        """Each plan with its newest edition; or all the editions of one."""
        return self._table("/plans" if plan is None else _path(plan), {})

    @operation
    def delete_plan(
        self, plan: str, *, origin: Time = None, before: Time = None
    ) -> Procedure[None]:
        """All of it, or only the edition from an `origin`, or those from `before` one."""
        yield from self._change("DELETE", _path(plan), {"origin": origin, "before": before})

    @operation
    def override(
        self,
        plan: str,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        start: Time = None,
        end: Time = None,
        factor: float | None = None,
        add: float | None = None,
        value: float | None = None,
        note: str | None = None,
    ) -> Procedure[JsonObject]:
        """Change the plan's newest edition for these series and times. The answer has its `id`.

        Args:
            start, end: the first and last time. A date or a month lasts to its end.
            factor: multiply the values, as by 1.1 for 10% more. Or one of these two:
            add, value: add this amount to their sum, or make their sum this. Either is spread
                in proportion.
        """
        given = between(start, end) | {"factor": factor, "add": add, "value": value, "note": note}
        document = spelled(chosen(location, variable, where)) | {
            name: plain(one) for name, one in given.items() if one is not None
        }
        return self._change("POST", f"{_path(plan)}/overrides", {}, document=document)

    @operation
    def overrides(self, plan: str, *, origin: Time = None) -> Procedure[TableT]:
        """Those of every edition, or of the one from this `origin`, with the `change` each made."""
        return self._table(f"{_path(plan)}/overrides", {"origin": origin})

    @operation
    def take_back(self, plan: str, id: str | None = None) -> Procedure[None]:
        """Remove an override, as if it had never been made; or all of the newest edition's."""
        one = "" if id is None else f"/{segment(id)}"
        yield from self._change("DELETE", f"{_path(plan)}/overrides{one}", {})


def _path(plan: str) -> str:
    return f"/plans/{segment(plan)}"
