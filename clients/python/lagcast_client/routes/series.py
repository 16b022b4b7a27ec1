"""Routes that show what a stream holds, and that undo an upload."""

from lagcast_client.procedures import Procedure, operation
from lagcast_client.routes.base import (
    IdFilter,
    JsonObject,
    Questions,
    TableT,
    Time,
    Where,
    between,
    chosen,
)


class SeriesRoutes(Questions[TableT]):
    @operation
    def observations(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        start: Time = None,
        end: Time = None,
    ) -> Procedure[TableT]:
        """The stored rows, exactly. `start` and `end` are both included."""
        return self._table("/observations", chosen(location, variable, where) | between(start, end))

    @operation
    def uploads(self) -> Procedure[TableT]:
        """The newest uploads, which can be undone; newest first."""
        return self._table("/uploads", {})

    @operation
    def undo(self, upload: int) -> Procedure[JsonObject]:
        """Delete an upload's rows and the series that it made, and bring back what it replaced."""
        return self._change("DELETE", f"/uploads/{int(upload)}", {})

    @operation
    def series(
        self, location: IdFilter = None, variable: IdFilter = None, *, where: Where = None
    ) -> Procedure[TableT]:
        """Each series' last reading, and whether it is live."""
        return self._table("/series", chosen(location, variable, where))

    @operation
    def history(
        self,
        location: IdFilter = None,
        variable: IdFilter = None,
        *,
        where: Where = None,
        steps: int | None = None,
        start: Time = None,
        end: Time = None,
        fill: bool = False,
    ) -> Procedure[TableT]:
        """The newest 200 steps on the stream's grid, as the model sees them.

        Args:
            steps: so many instead.
            start, end: the first and last time instead. A date lasts to its end.
            fill: estimates in the gaps, with `mean, q10, q90` and `filled`. A location with
                coordinates and no readings, or a point such as "@52.52,13.4", is estimated too.
        """
        query = chosen(location, variable, where, steps=steps, fill=fill or None)
        return self._table("/history", query | between(start, end))

    @operation
    def locations(self) -> Procedure[TableT]:
        """The locations' coordinates and attributes."""
        return self._table("/locations", {})

    @operation
    def edges(self) -> Procedure[TableT]:
        """The links between locations."""
        return self._table("/edges", {})
