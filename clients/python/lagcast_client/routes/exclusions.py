"""Routes for the times that the model is not to learn from."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from lagcast_client.procedures import Procedure, operation
from lagcast_client.routes.base import IdFilter, Questions, TableT, Time, Where, chosen, segment
from lagcast_client.uploads import Rows


class ExclusionRoutes(Questions[TableT]):
    @operation
    def exclude(
        self,
        start: Time,
        end: Time = None,
        *,
        location: str | int | None = None,
        variable: str | None = None,
        where: Mapping[str, Any] | None = None,
        note: str | None = None,
    ) -> Procedure[None]:
        """Keep the model from learning from these times, as of a strike. The readings stay.

        A date lasts to its end. `where` gives one value for each attribute, as `{"shop": 7}`.
        """
        row = {"from": start, "to": end, "location": location, "variable": variable, "note": note}
        yield from self._change("POST", "/exclusions", {}, rows=[row | dict(where or {})])

    @operation
    def exclusions(
        self, location: IdFilter = None, variable: IdFilter = None, *, where: Where = None
    ) -> Procedure[TableT]:
        """All of them, or those that are for any of these series."""
        return self._table("/exclusions", chosen(location, variable, where))

    @operation
    def set_exclusions(
        self, /, rows: Rows | str | PathLike[str], **options: Any
    ) -> Procedure[None]:
        """Replace them by a table of `from, to, note`, and perhaps ids or attributes."""
        yield from self._change("PUT", "/exclusions", options, rows=rows)

    @operation
    def delete_exclusion(self, id: str) -> Procedure[None]:
        """Remove one, so that the model learns from its readings again."""
        yield from self._change("DELETE", f"/exclusions/{segment(id)}", {})
