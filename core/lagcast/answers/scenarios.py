"""Forecasts that take some future values as given."""

from dataclasses import replace

import numpy as np

from lagcast.answers.view import View
from lagcast.limits import MAX_ASSUMPTIONS
from lagcast.tables import spell_time
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import InputError, LimitError
from lagcast_core.forecasting import MAX_HORIZON, predict
from lagcast_core.history import History
from lagcast_core.observations import Observations, positions
from lagcast_core.window.aggregation import split_inputs
from lagcast_core.window.ahead import NewcomerInputs
from lagcast_core.window.rules import EVERY


def assume(view: View, assumed: Observations) -> View:
    if not len(assumed):
        return view
    if len(assumed) > MAX_ASSUMPTIONS:
        raise LimitError(f"a scenario may assume at most {MAX_ASSUMPTIONS:,} values")
    _steps_ahead(view, assumed)
    readings, inputs = split_inputs(assumed.ordered(), view.rules)
    outlook, planned = view.outlook, view.newcomer_inputs
    if planned and (new := inputs.matches(locations=planned.locations)).any():
        planned, inputs = (
            _with_newcomer_inputs(view, planned, inputs.take(new).trimmed()),
            inputs.take(~new).trimmed(),
        )
    if len(inputs):
        assumed_inputs = _with_inputs(view.history, inputs, _steps_ahead(view, inputs))
        outlook = predict(view.model, replace(view.history, inputs=assumed_inputs))
    if not len(readings):
        return view.given(outlook, planned)
    history = view.history
    location = _positions(readings.locations, history.locations, "location")[readings.location]
    variable = _positions(readings.variables, history.variables, "variable")[readings.variable]
    series, ahead = history.ids.find(location, variable), _steps_ahead(view, readings)
    for at in np.flatnonzero(series < 0)[:1]:
        names = history.locations[location[at]], history.variables[variable[at]]
        raise InputError(
            "the location {!r} has no readings of {!r}".format(*names), field="variable"
        )
    if len(np.unique([ahead, series], axis=1).T) < len(series):
        raise InputError("a series has two assumed values within one step", field="time")
    _check_bounds(history, variable, readings.value)
    return view.given(outlook.given(ahead, series, readings.value), planned)


def _check_bounds(history: History, variable: Ints, values: Floats) -> None:
    if history.bounds is None:
        return
    low, high = history.bounds[variable].T
    for at in np.flatnonzero((values < low) | (values > high))[:1]:
        raise InputError(
            f"{values[at]:g} is outside the bounds of {history.variables[variable[at]]!r}, "
            f"{low[at]:g} to {high[at]:g}",
            field="value",
        )


def _steps_ahead(view: View, rows: Observations) -> Ints:
    grid, origin = view.grid, view.origin
    if rows.clock == grid.clock:
        ahead = grid.index(rows.time) - origin
        if ahead.min() >= 1 and ahead.max() <= MAX_HORIZON:
            return ahead
    spelled = spell_time(grid.time_of(origin), grid.clock, grid.timezone)
    cause = f"assumed values must be 1 to {MAX_HORIZON:,} steps after the origin, {spelled}"
    raise InputError(cause, field="time")


def _with_inputs(history: History, rows: Observations, ahead: Ints) -> Floats:
    """A location's own value overrides the one for all locations."""
    variable = _positions(rows.variables, history.input_names, "variable")[rows.variable]
    location = _positions(rows.locations, (*history.locations, EVERY), "location")[rows.location]
    assert history.inputs is not None
    own, row = location < len(history.locations), len(history.steps) - 1 + ahead
    steps, width, variables = history.inputs.shape
    shape = max(steps, int(row.max()) + 1), len(history.locations) if own.any() else width
    inputs = np.full((*shape, variables), np.nan, history.inputs.dtype)
    inputs[:steps] = history.inputs
    inputs[row[~own], :, variable[~own]] = rows.value[~own, None]
    inputs[row[own], location[own], variable[own]] = rows.value[own]
    return inputs


def _with_newcomer_inputs(
    view: View, planned: NewcomerInputs, rows: Observations
) -> NewcomerInputs:
    variable = _positions(rows.variables, view.history.input_names, "variable")[rows.variable]
    location, ahead = positions(rows.locations, planned.locations), _steps_ahead(view, rows)
    more = max(0, int(ahead.max()) - len(planned.values))
    values = np.pad(planned.values, ((0, more), (0, 0), (0, 0)), constant_values=np.nan)
    values[ahead - 1, location[rows.location], variable] = rows.value
    return planned._replace(values=values)


def _positions(ids: tuple[str, ...], among: tuple[str, ...], field: str) -> Ints:
    found = positions(ids, among)
    if (found < 0).any():
        name = ids[int(found.argmin())]
        raise InputError(f"the stream has no readings of the {field} {name!r}", field=field)
    return found
