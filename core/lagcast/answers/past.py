"""Past forecasts: making those that are due, and showing them beside what happened."""

import uuid
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from lagcast.answers.forecasts import series_table
from lagcast.answers.queries import ForecastQuery, OriginQuery, PastQuery
from lagcast.answers.reach import Reach
from lagcast.answers.records import Records, with_outcomes, with_subtotals
from lagcast.answers.replays import earlier_views
from lagcast.answers.rows import ForecastRows
from lagcast.answers.sums import RowSums, correlations_of
from lagcast.answers.view import View
from lagcast.past_forecasts import INPUT, LEAST_ROWS, PastForecast, Provenance
from lagcast.plans.editions import Correlations, Edition
from lagcast_core.arrays import Ints
from lagcast_core.errors import Conflict
from lagcast_core.forecasting import Model
from lagcast_core.forecasting.moments import blocks
from lagcast_core.observations import positions

_FIRST_REPLAYS, _FIRST_ROWS = 12, 50_000  # at most, so that the first model is not held up
_MOST_REPLAYS = 100  # for the steps that came between two refits
_PART_ROWS = 1 << 19
_NUMBERS = ("mean", "q10", "q50", "q90")
_STORED = (*_NUMBERS, "original", "live", "subtotal")


def due_forecasts(
    view: View, kept: Sequence[PastForecast], earlier: Sequence[Model], stride: int, budget: int
) -> Iterator[tuple[PastForecast, pa.Table]]:
    """The view's own if it is time for one, and replays so that no horizon's worth goes without.

    One is due each day, and before the last would fall more than a horizon behind: the next chance
    is expected in `stride` steps. It is also due in place of one from the same origin. `earlier`
    models make the replays, each from its own origin on.
    """
    grid, steps, horizon = view.grid, view.history.steps, view.usual_horizon
    now = grid.time_of(view.origin)
    before = [one.origin for one in kept if one.clock == grid.clock and one.origin <= now]
    last = grid.index_of(max(before)) if before else None
    rows = _budgeted_rows(view)
    if rows > budget:
        return
    if last == view.origin:
        # Once some series have reported later steps, a forecast holds a part of its own outcome.
        if view.last_seen[0].max() <= view.origin:
            yield from _forecast(view, "served")
        return
    if last is not None and view.origin - last < grid.cycles().get("day", 1):
        if view.origin - last + max(stride, 1) <= horizon:
            return
    most = min(_FIRST_REPLAYS, max(_FIRST_ROWS // rows, 1)) if last is None else _MOST_REPLAYS
    models, origin = sorted(earlier, key=lambda model: model.origin_step), view.origin
    replays: list[tuple[int, Model]] = []
    for _ in range(min(most, budget // rows - 1) if models else 0):
        if last is not None and origin - last <= horizon:
            break
        row = int(np.searchsorted(steps, max(origin - horizon, models[0].origin_step)))
        row -= row > 0 and steps[row] == origin and steps[row - 1] >= models[0].origin_step
        if row == len(steps) or steps[row] >= origin:
            break
        origin = int(steps[row])
        model = next(model for model in reversed(models) if model.origin_step <= origin)
        replays.append((row, model))
    for then in earlier_views(view, replays):
        yield from _forecast(then, "replayed")
    yield from _forecast(view, "served")


def _budgeted_rows(view: View) -> int:
    """What one forecast counts as."""
    return max(int(view.live.sum()) * view.usual_horizon, LEAST_ROWS)


def _forecast(view: View, source: Provenance) -> Iterator[tuple[PastForecast, pa.Table]]:
    """Of the series that had begun and had not stopped."""
    view, query = view.with_newcomers(), ForecastQuery()
    reporting = view.live | (view.last_seen[0] >= view.origin)
    series = np.flatnonzero(reporting & view.begun)
    if len(series):
        reach, grid = Reach.of(view, query), view.grid
        table = served_table(reach, series, query).drop_columns(["simple", "basis"])
        span = grid.time_of(view.origin), int(reach.times[-1])
        yield (
            PastForecast(uuid.uuid4().hex, grid.clock, str(grid.step), *span, len(table), source),
            table,
        )


def served_table(reach: Reach, series: Ints, query: ForecastQuery) -> pa.Table:
    """A forecast to store. It has the inputs that it took, so that its miss can be explained."""
    view, history = reach.view, reach.view.history
    # In parts, since the limit on the size of an answer is not for this.
    parts = blocks(len(series), _PART_ROWS // (len(reach.times) * len(query.levels)))
    table = pa.concat_tables(series_table(reach, series[part], query) for part in parts)
    table = table.drop_columns("origin").combine_chunks()
    table = table.set_column(0, "time", table["time"].cast(pa.int64()))
    if history.inputs is None:
        return table
    rows = len(history.steps) - 1 - view.origin + reach.edges[:-1]
    location = positions(view.ids.locations, history.locations)[view.ids.location[series]]
    inputs = np.full((len(series), len(rows), len(history.input_names)), np.nan)
    posted = history.inputs[rows[rows < len(history.inputs)]]
    own = location >= 0
    inputs[own, : len(posted)] = posted[:, location[own] % posted.shape[1]].swapaxes(0, 1)
    for name, values in zip(history.input_names, np.moveaxis(inputs, 2, 0), strict=True):
        table = table.append_column(INPUT + name, pa.array(values.ravel()))
    return table


def past(records: Records, query: PastQuery) -> pa.Table:
    """Origin by origin: the past forecasts or a plan's editions, beside what happened."""
    view, grid = records.view, records.view.grid
    if not (query.plan or records.kept) and (rows := _budgeted_rows(view)) > records.past_budget:
        raise Conflict(f"none are kept, as one forecast has {rows:,} rows; raise past_rows")
    start, stop = query.times(grid.clock, grid.timezone)
    entries = chosen_entries(records, query, start, stop)
    entries = entries[-(query.limit or (0 if query.origin is None else 1)) :]
    parts = [
        with_outcomes(view, entry, rows.only(_STORED))
        for entry, rows in zip(entries, records.read(entries, query, start, stop), strict=True)
    ]
    numbers = [*_NUMBERS, *["original"] * bool(query.plan), "actual"]
    sources = pa.array([entry.source for entry in entries], pa.string())
    if not (query.group_by or query.joins_steps):
        view.expect_table(sum(map(len, parts)), 14)
        every = ForecastRows.concat(parts)
        columns = every.key_columns(grid.clock, grid.timezone) | every.number_columns(numbers)
        which = np.repeat(np.arange(len(parts)), [*map(len, parts)] or 0)
        return pa.table(columns | {"source": sources.take(which)})
    if query.plan and entries:
        tables = [
            _sums(records, query, rows, entry.correlations if isinstance(entry, Edition) else None)
            for entry, rows in zip(entries, parts, strict=True)
        ]
        which = np.repeat(np.arange(len(tables)), [*map(len, tables)])
        return pa.concat_tables(tables).append_column("source", sources.take(which))
    correlations = correlations_of(view, view.usual_horizon)
    table = _sums(records, query, ForecastRows.concat(parts), correlations)
    origins = table["origin"].cast(pa.int64()).to_numpy()
    which = np.searchsorted([entry.origin or 0 for entry in entries], origins)
    return table.append_column("source", sources.take(which))


def chosen_entries(
    records: Records, query: OriginQuery, start: int | None, stop: int | None
) -> list[PastForecast | Edition]:
    grid, entries = records.view.grid, records.entries(query.plan, start, stop)
    if (made_before := query.made_before(grid.clock, grid.timezone)) is not None:
        entries = [one for one in entries if one.origin is None or one.origin < made_before]
    return entries


def _sums(
    records: Records, query: PastQuery, rows: ForecastRows, correlations: Correlations | None
) -> pa.Table:
    """A row has an `actual` once its last step has come. `gaps` counts the readings it lacks."""
    view = records.view
    if query.group_by:
        rows = with_subtotals(view, rows).in_totals()
    places = records.places_for(query, query.group_by)
    sums = RowSums(view, rows, query, places, query.group_by or None)
    view.expect_table(len(sums), 14, *rows.ids[:2])
    numbers = sums.numbers(_NUMBERS[1:], correlations)
    if query.plan:
        numbers["original"] = sums.add(rows["original"])
    seen, cells = sums.add(np.isfinite(rows["actual"])), sums.cells
    is_over = sums.spans()[1] <= view.grid.time_of(view.origin)
    actual = np.where(is_over & (seen > 0), sums.add(np.nan_to_num(rows["actual"])), np.nan)
    if query.aggregate == "mean":
        numbers, actual = (
            {n: values / cells for n, values in numbers.items()},
            actual / seen.clip(1),
        )
    return sums.table(numbers | {"actual": actual, "gaps": (cells - seen).astype(np.int64)})
