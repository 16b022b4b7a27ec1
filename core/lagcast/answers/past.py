"""Past forecasts: making those that are due, and showing them beside what happened."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.answers.forecasts import series_table
from lagcast.answers.places import chosen_locations
from lagcast.answers.queries import ForecastQuery, PastQuery
from lagcast.answers.reach import Reach
from lagcast.answers.replays import earlier_views
from lagcast.answers.view import View
from lagcast.kept import LEAST_ROWS, Kept, Provenance
from lagcast.tables import number_column, time_column
from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.cancellation import checkpoint
from lagcast_core.errors import Conflict
from lagcast_core.forecasting import Model
from lagcast_core.history import Ids

_FIRST_REPLAYS, _FIRST_ROWS = 12, 50_000  # at most, so that the first model is not held up
_MOST_REPLAYS = 100  # for the steps that came between two refits
_NUMBERS = ("mean", "q10", "q50", "q90")
_SCHEMA = pa.schema(
    {"time": pa.int64(), "location": pa.string(), "variable": pa.string()}
    | dict.fromkeys(_NUMBERS, pa.float64())
)


def due_forecasts(
    view: View, kept: Sequence[Kept], earlier: Sequence[Model], stride: int, budget: int
) -> Iterator[tuple[Kept, pa.Table]]:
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


def _forecast(view: View, source: Provenance) -> Iterator[tuple[Kept, pa.Table]]:
    """Of the series that had begun and had not stopped."""
    view, query = view.with_newcomers(), ForecastQuery()
    reporting = view.live | (view.last_seen[0] >= view.origin)
    series = np.flatnonzero(reporting & view.begun)
    if len(series):
        reach, grid = Reach.of(view, query), view.grid
        table = series_table(reach, series, query).select(_SCHEMA.names).cast(_SCHEMA)
        span = grid.time_of(view.origin), int(reach.times[-1])
        yield Kept(uuid.uuid4().hex, grid.clock, str(grid.step), *span, len(table), source), table


def past(
    view: View,
    query: PastQuery,
    kept: Sequence[Kept],
    load: Callable[[Kept], pa.Table | None],
    budget: int,
) -> pa.Table:
    """Origin by origin. `load` gives None for a forecast that has left meanwhile."""
    grid, locations = view.grid, chosen_locations(view.places, query.location, query.where)
    if not kept and (rows := _budgeted_rows(view)) > budget:
        raise Conflict(f"none are kept, as one forecast has {rows:,} rows; raise past_rows")
    start, stop = query.times(grid.clock, grid.timezone)
    asked = {"location": locations, "variable": query.variable}
    ids = {name: pa.array(names, pa.string()) for name, names in asked.items() if names}

    def wanted(table: pa.Table) -> Bools:
        times = table["time"].to_numpy()
        keep: Bools = np.ones(len(table), bool) if start is None else times >= start
        keep &= True if stop is None else times < stop
        for name, names in ids.items():
            keep &= pc.is_in(table[name], names).to_numpy()
        return keep

    chosen, tables, rows = _chosen(view, query, kept, start, stop), [], 0
    for one in chosen:
        checkpoint()
        table = load(one)
        tables.append(_SCHEMA.empty_table() if table is None else table.filter(wanted(table)))
        view.expect_table(rows := rows + len(tables[-1]), 14)
    if not rows:
        view.with_newcomers().select(query)  # which names an id that there is not
    found = pa.concat_tables([_SCHEMA.empty_table(), *tables]).combine_chunks()
    which = np.repeat(np.arange(len(chosen)), [len(table) for table in tables] or 0)
    origins, times = np.array([one.origin for one in chosen], np.int64), found["time"].to_numpy()
    same_step = np.array([one.step == str(grid.step) for one in chosen], bool)[which]
    return pa.table(
        {
            "origin": time_column(origins[which], grid.clock, grid.timezone),
            "time": time_column(times, grid.clock, grid.timezone),
            **{name: found[name] for name in _SCHEMA.names[1:]},
            "actual": number_column(np.where(same_step, _outcomes(view, found, times), np.nan)),
            "source": pa.array([one.source for one in chosen], pa.string()).take(which),
        }
    )


def _chosen(
    view: View, query: PastQuery, kept: Iterable[Kept], start: int | None, stop: int | None
) -> list[Kept]:
    made_before = query.made_before(view.grid.clock, view.grid.timezone)
    chosen = [
        one
        for one in kept
        if one.clock == view.grid.clock
        and (start is None or one.until >= start)
        and all(end is None or one.origin < end for end in (stop, made_before))
    ]
    return chosen[-(query.limit or (0 if made_before is None else 1)) :]


def _outcomes(view: View, rows: pa.Table, times: Ints) -> Floats:
    """From the window, and from the store for the steps before it."""
    steps, names, codes = view.grid.index(times), [], []
    for name in "location", "variable":
        coded = rows[name].combine_chunks().dictionary_encode()
        names.append(tuple(coded.dictionary.to_pylist()))
        codes.append(coded.indices.to_numpy())
    ids = Ids(names[0], names[1], *codes)
    series = ids.among(view.history.ids)
    outcomes = np.where(series >= 0, view.history.at(steps, series), np.nan)
    beyond = steps < np.where(series >= 0, view.holds_from, view.holds_all_from)
    wanted = np.unique(steps[beyond])
    for run in np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1) if len(wanted) else ():
        stored = view.stored.sums(np.append(run, run[-1] + 1), view.codes)
        if len(stored.first):
            at = np.flatnonzero(beyond & (run[0] <= steps) & (steps <= run[-1]))
            values = np.full((len(run), len(stored.first) + 1), np.nan)
            values[stored.entries.step, stored.entries.series] = stored.entries.total
            own = ids._replace(location=ids.location[at], variable=ids.variable[at])
            outcomes[at] = values[steps[at] - run[0], own.among(stored.ids)]
    outcomes[beyond & np.isnan(outcomes) & (series >= 0) & view.zero[series]] = 0
    return outcomes
