"""What a caller may say of an upload, and the list of those that can be undone."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from lagcast.answers.queries import DatesQuery, Query
from lagcast.limits import MAX_ID_LENGTH
from lagcast.store.parts import Selection
from lagcast.store.uploads import Sending, Upload
from lagcast.tables import real_times, spell_time, time_column
from lagcast_core.arrays import Ints
from lagcast_core.errors import InputError
from lagcast_core.observations import Clock, Observations
from lagcast_core.window.alignment import calendar_grid
from lagcast_core.window.steps import DAY, Step


class UploadOptions(Query):
    name: str = Field(
        default="", max_length=MAX_ID_LENGTH, description="What to list it as, such as its file."
    )
    upload: int | None = Field(
        default=None, description="An earlier receipt's: this is a further part of that upload."
    )
    replace: bool | Literal["all"] = Field(
        default=False,
        description="Delete what is stored for its period: of its locations, or of `all`.",
    )
    first: str | None = Field(default=None, alias="from", description="That period's first time.")
    last: str | None = Field(
        default=None, alias="to", description="Its last. A date or a month counts to its end."
    )

    def sending(self, rows: Observations, zone: str, step: Callable[[], Step | None]) -> Sending:
        """`step` gives the stream's, if it has one."""
        if not self.replace:
            if self.first or self.last:
                field = "from" if self.first else "to"
                raise InputError("that is the period to replace, so it needs replace", field=field)
            return Sending(self.name, self.upload)
        if not len(rows):
            raise InputError("the table has no values to replace others with", field="replace")
        dates = DatesQuery.model_validate({"from": self.first, "to": self.last})
        span = int(rows.time.min()), int(rows.time.max())
        start, stop = dates.times(rows.clock, zone)
        for field, time in zip(("from", "to"), span, strict=True):
            if not Selection(start=start, stop=stop).overlaps(time, time):
                spelled = spell_time(time, rows.clock, zone)
                raise InputError(
                    f"the table has a row outside the period, at {spelled}", field=field
                )
        whole = whole_steps(step(), zone, *span)
        rows = rows.trimmed()
        period = Selection(
            None if self.replace == "all" else rows.locations,
            rows.variables,
            whole[0] if start is None else start,
            whole[1] if stop is None else stop,
        )
        return Sending(self.name, self.upload, period)


def whole_steps(step: Step | None, zone: str, first: int, last: int) -> tuple[int, int]:
    """From the start of one time's step up to the end of another's. Longer steps count as days."""
    if step is None or step.unit == "step":
        return first, last + 1
    grid = calendar_grid(step if step.length < DAY else Step(1, "d"), zone, first)
    return grid.start_of(grid.index_of(first)), grid.start_of(grid.index_of(last) + 1)


def uploads_table(uploads: Sequence[Upload], clock: Clock, zone: str) -> pa.Table:
    """Newest first."""
    uploads = sorted(uploads, key=lambda upload: -upload.id)

    def numbers(name: str) -> Ints:
        return np.array([getattr(upload, name) for upload in uploads], np.int64)

    return pa.table(
        {
            "id": numbers("id"),
            "name": pa.array([upload.name or None for upload in uploads], pa.string()),
            "made_at": real_times([upload.made_at for upload in uploads], zone),
            "from": time_column(numbers("first"), clock, zone),
            "to": time_column(numbers("last"), clock, zone),
            "accepted": numbers("rows"),
            "replaced": numbers("replaced"),
            "new_series": numbers("new_series"),
        }
    )
