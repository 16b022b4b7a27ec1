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
    ) -> Procedure[TableT]:
        """The newest steps on the stream's grid, as the model sees them."""
        return self._table("/history", chosen(location, variable, where, steps=steps))

    @operation
    def locations(self) -> Procedure[TableT]:
        """The locations' coordinates and attributes."""
        return self._table("/locations", {})

    @operation
    def edges(self) -> Procedure[TableT]:
        """The links between locations."""
        return self._table("/edges", {})
