"""The series as the model sees them, and the stream's status."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa

from lagcast.answers.queries import SeriesQuery
from lagcast.answers.view import View
from lagcast.settings import Settings
from lagcast.tables import id_columns, spell_time, step_column
from lagcast_core.errors import InputError
from lagcast_core.observations import Observations
from lagcast_core.window.window import Window


def series(view: View, query: SeriesQuery) -> pa.Table:
    chosen, (steps, values) = view.select(query), view.last_seen
    view.expect(len(chosen))
    return pa.table(
        {
            **id_columns(view.ids, chosen),
            "last_time": step_column(view.grid, steps[chosen]),
            "last_value": values[chosen],
            "live": view.live[chosen],
            "ended": view.ended[chosen],
            "subtotal": view.subtotals[chosen],
        }
    )


def end_markers(view: View, window: Window, query: SeriesQuery) -> Observations:
    """Those that retire the chosen series."""
    if not (query.location or query.variable or query.where):
        raise InputError("give the location or the variable of the series to retire")
    locations = {view.ids.locations[at] for at in view.ids.location[view.select(query)].tolist()}
    return window.end_markers(locations, query.variable)


def window_status(
    window: Window, stated: dict[str, Any], inferred: Collection[str]
) -> dict[str, Any]:
    """`inferred` names the settings that came from how the rows were written."""
    fields = window.status()
    in_force = {name: value for name, value in fields["settings"].items() if value is not None}
    fields["settings"] = dict.fromkeys(Settings.model_fields) | stated | in_force
    fields["inferred"] += [name for name in inferred if name not in stated]
    fields |= {"step": in_force.get("step"), "origin": None}
    if window.ready:
        grid = window.grid
        fields["origin"] = spell_time(grid.time_of(window.origin), grid.clock, grid.timezone)
    return fields
