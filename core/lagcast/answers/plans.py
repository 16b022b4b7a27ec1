"""A plan's numbers: its rows, its totals, and the lists of plans, editions and overrides."""

from collections.abc import Sequence
from itertools import groupby
from operator import eq, lt
from typing import Any

import numpy as np
import pyarrow as pa

from lagcast.answers.basis import basis_column
from lagcast.answers.observed import Observed, ObservedSums
from lagcast.answers.queries import (
    EditionsQuery,
    ForecastQuery,
    PlanForecastQuery,
    PlanTotalQuery,
    query_time,
)
from lagcast.answers.reach import period_of
from lagcast.answers.records import Records
from lagcast.answers.rows import NO_ORIGIN, ForecastRows, grouped, origin_column
from lagcast.answers.sums import RowSums
from lagcast.answers.view import View
from lagcast.plans.editions import Edition, editions_of
from lagcast.tables import quantile_name, real_times, spell_time, time_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import InputError, NotFound
from lagcast_core.filling.estimates import GapSums
from lagcast_core.forecasting.distribution.quantiles import normal_scores
from lagcast_core.window.alignment import calendar_grid
from lagcast_core.window.grid import Grid

_OTHER_COLUMNS = 10


def forecast(records: Records, query: PlanForecastQuery) -> pa.Table:
    """As `/forecast`, from the plan's newest edition."""
    view, (edition, rows, quantiles) = records.view, _asked(records, query)
    rows = rows.in_totals() if query.in_totals else rows
    if query.joins_steps:
        return _sums(records, edition, rows, query, quantiles, None)
    view.expect_table(len(rows), _OTHER_COLUMNS + len(quantiles), *rows.ids[:2])
    published = edition.source == "published"
    return pa.table(
        {
            **rows.key_columns(view.grid.clock, view.grid.timezone),
            **rows.number_columns(["mean", *quantiles, "original"]),
            **(
                {"simple": rows["simple"], "basis": basis_column(rows["basis"])}
                if published
                else {}
            ),
        }
    )


def total(records: Records, query: PlanTotalQuery) -> pa.Table:
    """As `/total`, from the plan's newest edition."""
    edition, rows, quantiles = _asked(records, query)
    return _sums(records, edition, rows.in_totals(), query, quantiles, query.group_by)


def _asked(
    records: Records, query: PlanForecastQuery | PlanTotalQuery
) -> tuple[Edition, ForecastRows, list[str]]:
    view, edition = records.view, editions_of(records.editions, query.plan or "")[-1]
    for field in "above", "below":
        if getattr(query, field) is not None:
            raise InputError("a plan keeps quantiles, and no chances", field=field)
    (rows,) = records.read([edition], query, *_times(view, edition, query))
    if not len(rows):
        raise NotFound(
            f"the plan has no values for these series and times; {span_of(view.grid, edition)}"
        )
    for level in query.quantile:
        if (name := quantile_name(level)) not in rows.columns:
            raise InputError(f"the plan has no {name}; publish it with that one", field="quantile")
    return edition, rows, [quantile_name(level) for level in sorted(query.levels)]


def span_of(grid: Grid, edition: Edition) -> str:
    first, last = (spell_time(t, grid.clock, grid.timezone) for t in (edition.first, edition.until))
    return f"it runs from {first} to {last}".replace("T00:00:00Z", "")


def _times(view: View, edition: Edition, query: ForecastQuery) -> tuple[int | None, int | None]:
    """Steps ahead count from the edition's origin. A period that is touched counts whole."""
    grid, (start, stop) = view.grid, query.times_ahead(view.grid.clock, view.grid.timezone)
    origin = view.origin if edition.origin is None else grid.index_of(edition.origin)
    if start is None and (query.start > 1 or query.horizon is not None):
        start = grid.start_of(origin + query.start)
    if query.horizon is not None:
        stop = grid.start_of(origin + 1 + grid.count(query.horizon, "horizon"))
    if period := period_of(view, query):
        calendar = calendar_grid(period, grid.timezone, edition.first)
        if start is not None and start > edition.first:
            start = calendar.start_of(calendar.index_of(label_from(grid, start)))
        if stop is not None and edition.first < stop <= edition.until:
            last = grid.time_of(grid.index_of(label_from(grid, stop)) - 1)
            stop = calendar.start_of(calendar.index_of(last) + 1)
    return start, stop


def label_from(grid: Grid, time: int) -> int:
    """That of the first step at or after a time."""
    return grid.time_of(int(grid.first_from(np.array(time))))


def _sums(
    records: Records,
    edition: Edition,
    rows: ForecastRows,
    query: ForecastQuery,
    quantiles: list[str],
    group_by: Sequence[str] | None,
) -> pa.Table:
    """A row that began before the plan includes what had been observed of it by the origin."""
    view = records.view
    sums = RowSums(view, rows, query, records.places_for(query, group_by or ()), group_by)
    view.expect_table(len(sums), _OTHER_COLUMNS + len(quantiles), *rows.ids[:2])
    numbers = sums.numbers(quantiles, edition.correlations)
    numbers["original"] = sums.add(rows["original"])
    (first, last), cells, columns = sums.spans(), sums.cells, dict[str, Any]()
    start = _start_of_first_row(view, edition, query)
    begun = (first == edition.first) & (start is not None)
    if query.period or begun.any():
        past, as_sent, gaps = (np.zeros((fields, len(sums))) for fields in (2, 2, 5))
        if start is not None and begun.any():
            members, first = np.flatnonzero(rows["time"] == edition.first), first.copy()
            before = observed_before(view, edition, start, rows.take(members), sums.group[members])
            for found, some in zip((past, as_sent, gaps), before, strict=True):
                found[:, : some[0].shape[1]] = np.vstack(some)
            first[begun] = start
        (total, steps), filled = past, GapSums._make(gaps)
        numbers = _widened(numbers, query, filled.deviation) if filled.cells.any() else numbers
        numbers = {name: values + total + filled.total for name, values in numbers.items()}
        cells = cells + steps + filled.cells
        with np.errstate(invalid="ignore"):
            columns["observed"] = as_sent[0] / (as_sent[1] if query.aggregate == "mean" else 1)
        columns["estimated"] = filled.total / (cells if query.aggregate == "mean" else 1)
        columns["gaps"] = filled.cells.astype(np.int64)
    divisor = cells if query.aggregate == "mean" else 1
    columns |= {name: values / divisor for name, values in numbers.items()}
    if edition.source == "published":
        columns["simple"] = 2 * sums.add(rows["simple"]) > sums.cells
        columns["basis"] = basis_column(sums.basis())
    return sums.table(columns, (first, last))


def _widened(
    numbers: dict[str, Floats], query: ForecastQuery, deviation: Floats
) -> dict[str, Floats]:
    """A plan's quantiles, with the error of its gaps' estimates."""
    levels, median = sorted(query.levels), numbers["q50"]
    scores = zip(map(quantile_name, levels), normal_scores(np.array(levels)), strict=True)
    return numbers | {
        name: median + np.sign(score) * np.hypot(numbers[name] - median, score * deviation)
        for name, score in scores
    }


def _start_of_first_row(view: View, edition: Edition, query: ForecastQuery) -> int | None:
    """If that is before the edition's first step, and no step lies between it and the origin."""
    grid, start = view.grid, None
    if period := period_of(view, query):
        calendar = calendar_grid(period, grid.timezone, edition.first)
        start = calendar.start_of(calendar.index_of(edition.first))
    elif query.over_steps and (start := query.times(grid.clock, grid.timezone)[0]) is not None:
        start = label_from(grid, start)
    return start if start is not None and follows_readings(view, edition, start) else None


def follows_readings(view: View, edition: Edition, start: int) -> bool:
    """Whether steps lie between `start` and the edition's first, all known when it was made."""
    grid = view.grid
    origin = view.origin if edition.origin is None else grid.index_of(edition.origin)
    return (
        edition.step == str(grid.step)
        and grid.index_of(edition.first) <= origin + 1
        and _steps_between(grid, start, edition.first) > 0
    )


def _steps_between(grid: Grid, start: int, stop: int) -> int:
    return int(np.diff(grid.first_from(np.array([start, stop])))[0])


def observed_before(
    view: View, edition: Edition, start: int, rows: ForecastRows, group: Ints
) -> tuple[ObservedSums, ObservedSums, GapSums]:
    """Of the rows' series in these groups, from the time `start` up to the edition's first step.

    These are the readings, the same with codes for missing ones, and the estimates of the gaps.
    """
    _, members = grouped(group, rows.series)
    series, edges = rows.series[members], view.grid.first_from(np.array([start, edition.first]))
    ids = rows.ids._replace(location=rows.ids.location[series], variable=rows.ids.variable[series])
    observed, own = Observed(view, edges, departed=True), (ids.among(view.ids), group[members])
    past, as_sent = (observed.sums(ids, *own, with_codes=codes) for codes in (False, True))
    return past, as_sent, observed.gaps(*own)


def plans(records: Records) -> pa.Table:
    """Each plan with its newest edition."""
    by_plan = [list(own) for _, own in groupby(records.editions, lambda edition: edition.plan)]
    newest = _editions_table([own[-1] for own in by_plan], records.view.grid)
    return newest.add_column(2, "editions", pa.array(map(len, by_plan), pa.int64()))


def editions(records: Records, plan: str) -> pa.Table:
    return _editions_table(editions_of(records.editions, plan), records.view.grid)


def overrides(records: Records, plan: str, query: EditionsQuery) -> pa.Table:
    return overrides_table(chosen_editions(records, plan, query), records.view.grid)


def chosen_editions(records: Records, plan: str, query: EditionsQuery) -> list[Edition]:
    grid, chosen = records.view.grid, editions_of(records.editions, plan)
    for field, text, fits in ("origin", query.origin, eq), ("before", query.before, lt):
        if text is not None:
            time = query_time(text, grid.clock, grid.timezone, field)
            chosen = [one for one in chosen if one.origin is not None and fits(one.origin, time)]
            if not chosen:
                raise NotFound("the plan has no such edition", field=field)
    return chosen


def _editions_table(editions: Sequence[Edition], grid: Grid) -> pa.Table:
    def times(name: str) -> pa.Array:
        return _times_column([getattr(edition, name) for edition in editions], grid)

    return pa.table(
        {
            "plan": pa.array([edition.plan for edition in editions], pa.string()),
            "source": pa.array([edition.source for edition in editions], pa.string()),
            "origin": times("origin"),
            "time": times("first"),
            "until": times("until"),
            "rows": pa.array([edition.rows for edition in editions], pa.int64()),
            "overrides": pa.array([len(edition.overrides) for edition in editions], pa.int64()),
            "made_at": real_times([edition.made_at for edition in editions], grid.timezone),
        }
    )


def overrides_table(editions: Sequence[Edition], grid: Grid) -> pa.Table:
    """Those of each edition, in the order that they apply in. Several ids share a cell."""
    every = [override for edition in editions for override in edition.overrides]

    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.array([getattr(override, name) for override in every], kind)

    def joined(name: str) -> pa.Array:
        return pa.array([", ".join(getattr(one, name)) or None for one in every], pa.string())

    bounds = grid.first_from(np.array([[one.start, one.stop] for one in every], np.int64).ravel())
    return pa.table(
        {
            "id": column("id", pa.string()),
            "origin": _times_column([e.origin for e in editions for _ in e.overrides], grid),
            "location": joined("locations"),
            "where": joined("where"),
            "variable": joined("variables"),
            "from": time_column(grid.times(bounds[::2]), grid.clock, grid.timezone),
            "to": time_column(grid.times(bounds[1::2] - 1), grid.clock, grid.timezone),
            **{
                name: pa.array(
                    [one.amount if one.operation == name else None for one in every], pa.float64()
                )
                for name in ("factor", "add", "value")
            },
            "note": column("note", pa.string()),
            "change": column("change", pa.float64()),
            "carried": column("carried", pa.bool_()),
            "problem": column("problem", pa.string()),
            "made_at": real_times([override.made_at for override in every], grid.timezone),
        }
    )


def _times_column(times: Sequence[int | None], grid: Grid) -> pa.Array:
    known = np.array([NO_ORIGIN if time is None else time for time in times], np.int64)
    return origin_column(known, grid.clock, grid.timezone)
