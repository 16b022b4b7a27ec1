"""A new edition before it is stored: the forecast as it is served, or someone else's."""

import time
import uuid
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lagcast.answers.past import served_table
from lagcast.answers.queries import AheadQuery, ForecastQuery, Joining, query_of
from lagcast.answers.reach import Reach, period_of
from lagcast.answers.rows import ForecastRows, grouped
from lagcast.answers.sums import correlations_of
from lagcast.answers.view import View
from lagcast.limits import MAX_ROWS
from lagcast.plans.editions import Correlations, Edition, EditionSource, check_size
from lagcast.reading.forecasts import GivenForecast
from lagcast.reading.table import listed
from lagcast.tables import id_columns, spell_time
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import InputError, LimitError
from lagcast_core.forecasting import MAX_HORIZON
from lagcast_core.history import Ids
from lagcast_core.observations import Observations
from lagcast_core.window.alignment import calendar_grid
from lagcast_core.window.steps import Step


class EditionDraft(NamedTuple):
    edition: Edition
    rows: ForecastRows


def published(view: View, plan: str, query: AheadQuery) -> EditionDraft:
    view = view.with_newcomers()
    series, reach = view.select(query), Reach.of(view, query)
    if reach.horizon > MAX_HORIZON:
        cause = f"a plan reaches {MAX_HORIZON:,} steps ahead at most, and that is {reach.horizon:,}"
        raise InputError(cause, field="horizon")
    check_size(len(series) * (steps := len(reach.times)))
    table = served_table(reach, series, ForecastQuery(quantile=query.quantile))
    columns = {
        "live": view.live[series].repeat(steps),
        "subtotal": view.subtotals[series].repeat(steps),
    }
    origin = view.grid.time_of(view.origin)
    rows = ForecastRows.of(table, origin).with_columns(columns)
    return _draft(view, plan, "published", origin, rows, correlations_of(view, steps), None)


def uploaded(
    view: View, plan: str, given: GivenForecast, variable: str | None, period: str | None
) -> tuple[list[EditionDraft], list[str]]:
    """One for each origin, and notes. `variable` is what a column such as `forecast` is of."""
    known, grid = view.with_newcomers(), view.grid
    length = period_of(view, query_of(Joining, {"period": period}))
    parts: dict[int | None, list[ForecastRows]] = {}
    unmatched: dict[str, None] = {}
    for origin, numbers in given.by_origin:
        if numbers["mean"].clock != grid.clock:
            kind = "step numbers" if grid.clock == "steps" else "dates"
            raise InputError(f"the stream's times are {kind}", field="time")
        origin = None if origin is None else grid.time_of(grid.index_of(origin))
        rows = _rows(view, {n: _named(view, o, variable) for n, o in numbers.items()}, origin)
        series = rows.ids.among(known.ids)[rows.series]
        for one in np.unique(rows.series[series < 0]).tolist():
            unmatched[_series_name(rows.ids, one, view)] = None
        if len(rows := rows.with_columns({"subtotal": known.subtotals[series]}).take(series >= 0)):
            parts.setdefault(origin, []).append(rows)
    if not parts:
        found = f"it has {listed([*unmatched])}, and the stream " if unmatched else "it has "
        example = _series_name(view.ids, 0, view, whole=True)
        raise InputError(f"the table has no value of this stream's series: {found}{example!r}")
    every: dict[int | None, ForecastRows] = {}
    for origin, some in parts.items():
        every[origin] = _on_steps(view, ForecastRows.concat(some), length)
        if sum(map(len, every.values())) > MAX_ROWS:  # as periods are spread over their steps
            raise LimitError(f"the plan has more than {MAX_ROWS:,} values; send it in parts")
    steps = max(len(np.unique(rows["time"])) for rows in every.values())
    has_interval = any({"q10", "q90"} <= rows.columns.keys() for rows in every.values())
    correlations = correlations_of(known, min(steps, MAX_HORIZON)) if has_interval else None
    period = str(length) if length and length != grid.step else None
    drafts = [
        _draft(view, plan, "uploaded", origin, every[origin], correlations, period)
        for origin in sorted(every, key=lambda origin: origin or 0)
    ]
    left_out = f"These are not series of the stream, and were left out: {listed([*unmatched])}."
    return drafts, [*given.notes, *[left_out] * bool(unmatched)]


def _draft(
    view: View,
    plan: str,
    source: EditionSource,
    origin: int | None,
    rows: ForecastRows,
    correlations: Correlations | None,
    period: str | None,
) -> EditionDraft:
    grid, first, until = view.grid, int(rows["time"].min()), int(rows["time"].max())
    if origin is not None and first <= origin:
        spelled = spell_time(origin, grid.clock, grid.timezone)
        raise InputError(
            f"the forecast from {spelled} is for that time or earlier ones; an origin is the last "
            "step whose reading was known",
            field="origin",
        )
    about = grid.clock, str(grid.step), origin, first, until, len(rows), time.time()
    return EditionDraft(Edition(uuid.uuid4().hex, plan, source, *about, correlations, period), rows)


def _named(view: View, rows: Observations, variable: str | None) -> Observations:
    """Without inputs. Values that are called something else, such as `forecast`, get their name."""
    ids = view.ids
    rows = rows.take(~rows.matches(variables=view.rules.known_ahead)).trimmed()
    if variable is not None:
        if variable not in ids.variables:
            raise InputError(f"the stream forecasts {listed(ids.variables)}", field="variable")
        if len(rows.variables) > 1:
            return rows.take(rows.matches(variables=[variable])).trimmed()
    if len(rows.variables) == 1 and rows.variables[0] not in ids.variables:
        if variable is None and len(ids.variables) > 1:
            cause = f"say which variable {rows.variables[0]!r} is of: {listed(ids.variables)}"
            raise InputError(cause, field="variable")
        rows = replace(rows, variables=(variable or ids.variables[0],))
    if len(rows.locations) == len(ids.locations) == 1:
        rows = replace(rows, locations=ids.locations)
    return rows


def _series_name(ids: Ids, series: int, view: View, *, whole: bool = False) -> str:
    location = ids.locations[int(ids.location[series])]
    variable = ids.variables[int(ids.variable[series])]
    if whole or (variable in view.ids.variables and len(view.ids.variables) > 1):
        return f"{location}: {variable}"
    return location if variable in view.ids.variables else variable


def _rows(view: View, numbers: dict[str, Observations], origin: int | None) -> ForecastRows:
    """Those that have a mean. Of two for one time and series the later counts, as for readings."""
    every = Observations.concat([*numbers.values()])
    cell, firsts = grouped(every.series, every.time)
    columns, start = {"time": every.time[firsts]}, 0
    for name, rows in numbers.items():
        columns[name] = np.full(len(firsts), np.nan)
        columns[name][cell[start : (start := start + len(rows))]] = rows.value
    ids = Ids(every.locations, every.variables, every.location, every.variable)
    table = pa.table({**id_columns(ids, firsts), **columns})
    return ForecastRows.of(table.filter(np.isfinite(columns["mean"])), origin)


def _on_steps(view: View, rows: ForecastRows, period: Step | None) -> ForecastRows:
    """With one row for each series and step of the stream."""
    grid = view.grid
    if period and period != grid.step:
        return _spread(view, rows, period)
    steps = grid.index(rows["time"])
    if period is None:
        _refuse_periods(view, np.unique(steps))
    cell, firsts = grouped(rows.series, steps)
    joined = rows.take(firsts).with_columns({"time": grid.times(steps[firsts])})
    if len(firsts) == len(rows):
        return joined
    mean = _combined(rows["mean"], cell, view.rules.combine)
    return joined.only(["subtotal"]).with_columns({"mean": mean})


def _combined(values: Floats, cell: Ints, aggregate: str) -> Floats:
    """As the stream joins several readings in one step."""
    if aggregate in ("sum", "mean"):
        return np.bincount(cell, values) / (np.bincount(cell) if aggregate == "mean" else 1)
    found = np.empty(cell.max() + 1)
    found[cell] = values  # the last
    if aggregate != "last":
        (np.minimum if aggregate == "min" else np.maximum).at(found, cell, values)
    return found


def _refuse_periods(view: View, steps: Ints) -> None:
    """A month's sum must not pass for that of its first day."""
    gaps, step = np.diff(steps), view.grid.step
    if len(gaps) and gaps.min() >= (2 if len(gaps) > 1 else 7) and np.ptp(gaps) <= gaps.min() / 6:
        raise InputError(
            f"the times are {gaps.min()} steps of {step} apart. If each value is the sum over a "
            f"calendar period, name that, as 1w or 1mo; if it is for one step, give {step}",
            field="period",
        )


def _spread(view: View, rows: ForecastRows, period: Step) -> ForecastRows:
    """Each value evenly over the steps of its calendar period."""
    grid = view.grid
    calendar = calendar_grid(period, grid.timezone, int(rows["time"][0]))
    number = calendar.index(rows["time"])
    if len(grouped(rows.series, number)[1]) < len(rows):
        raise InputError(f"a series has several values within one {period}", field="period")
    first, stop = (grid.first_from(calendar.starts(number + more)) for more in (0, 1))
    check_size(int((counts := stop - first).sum()))
    row = np.arange(len(rows)).repeat(counts)
    steps = first[row] + np.arange(len(row)) - (counts.cumsum() - counts)[row]
    spread = {"time": grid.times(steps), "mean": rows["mean"][row] / counts[row]}
    return rows.only(["subtotal"]).take(row).with_columns(spread)
