"""How far off the past forecasts and the plans were."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from lagcast.answers.groups import attribute_values, table_with_attributes
from lagcast.answers.queries import AccuracyQuery, Joining
from lagcast.answers.reach import period_of
from lagcast.answers.records import Records, outcomes, with_subtotals
from lagcast.answers.rows import NO_ORIGIN, ForecastRows, grouped, origin_column
from lagcast.answers.view import View
from lagcast.past_forecasts import PastForecast
from lagcast.plans.editions import NAIVE, OWN, Edition, editions_of
from lagcast.tables import id_columns, number_column, time_column
from lagcast_core.arrays import Bools, Ints
from lagcast_core.backtest.naive import naive_at, naive_season
from lagcast_core.forecasting import HELD_OUT, LIVE
from lagcast_core.insights.scores import Scorer
from lagcast_core.window.alignment import calendar_grid
from lagcast_core.window.steps import Step

_NUMBERS = "mean", "q10", "q90"
_OWN_KEYS = "location", "variable", "horizon", "origin", "time"
_COLUMNS = 14


def accuracy(records: Records, query: AccuracyQuery) -> pa.Table:
    return _of_plans(records, query) if query.plan else _of_past_forecasts(records, query)


def _of_past_forecasts(records: Records, query: AccuracyQuery) -> pa.Table:
    """Every one counts, also where several were made for the same time."""
    view, grid = records.view, records.view.grid
    if _entries(records, None, stop=grid.time_of(view.origin)):
        rows = _due(records, None, query)
    else:
        rows = _sample(view)
        chosen = rows.selected_by(query, records.places_for(query))
        rows = rows.take(chosen & rows.matches(None, None, *query.times(grid.clock, grid.timezone)))
        rows = rows.take(_ahead(view, rows) >= _lead(view, query))
        view.select(query)
    rows = _with_outcomes(view, _counted(view, rows, query))
    breakdown = _Breakdown(records, query, rows, rows["replayed"].astype(bool))
    source = pa.array(["live", "held_out"]).take(rows["replayed"][breakdown.firsts].astype(int))
    return breakdown.table([{"source": source} | breakdown.scores(rows)])


def _of_plans(records: Records, query: AccuracyQuery) -> pa.Table:
    """Each cell counts once, with the newest edition made before it, and only if all have it."""
    view, names = records.view, list(dict.fromkeys(query.plan))
    forecasts = {name: _due(records, name, query) for name in names}
    editions = {name: editions_of(records.editions, name)[-1] for name in names}
    # The plan whose origins the others are held to.
    dated = sorted(
        (name for name in names if editions[name].origin is not None),
        key=lambda name: editions[name].source != "published",
    )
    published = bool(dated) and editions[dated[0]].source == "published"
    if not published:
        forecasts[OWN] = _due(records, None, query)
    forecasts = _on_same_cells(forecasts, dated[0] if dated else None)
    if published:
        forecasts[OWN] = _before_overrides(forecasts[dated[0]])

    cells = forecasts[dated[0] if dated else OWN if OWN in forecasts else names[0]]
    cells = cells.only(["subtotal"]).with_columns({"cell": np.arange(len(cells))})
    cells = _with_outcomes(view, _counted(view, cells, query))
    forecasts = {name: rows.take(cells["cell"]) for name, rows in forecasts.items()}
    forecasts[NAIVE] = cells.only([]).with_columns({"mean": cells["naive"]})
    if periods := [Step.parse(one.period) for one in editions.values() if one.period]:
        cells, forecasts = _in_periods(view, max(periods, key=lambda p: p.length), cells, forecasts)

    breakdown, parts = _Breakdown(records, query, cells), []
    for name, rows in forecasts.items():
        original = rows.columns.get("original", rows["mean"])
        before = (
            breakdown.scorer.scores(original, rows["q10"], rows["q90"]) if name in names else None
        )
        parts.append(
            {"plan": pa.repeat(name, len(breakdown.firsts))}
            | breakdown.scores(rows)
            | {"overridden": pa.array(breakdown.scorer.add(rows["mean"] != original), pa.int64())}
        )
        parts[-1]["original_wape"] = number_column(before.wape) if before else parts[-1]["wape"]
    return breakdown.table(parts)


def _entries(
    records: Records, plan: str | None, start: int | None = None, stop: int | None = None
) -> list[PastForecast | Edition]:
    return [
        one for one in records.entries(plan, start, stop) if one.step == str(records.view.grid.step)
    ]


def _due(records: Records, plan: str | None, query: AccuracyQuery) -> ForecastRows:
    """The chosen rows of a plan, or of the past forecasts, whose time has come. Oldest first."""
    view, grid = records.view, records.view.grid
    (start, stop), now = query.times(grid.clock, grid.timezone), grid.time_of(view.origin)
    stop = now + 1 if stop is None else min(stop, now + 1)
    entries, parts = _entries(records, plan, start, min(stop, now)), []
    for entry, rows in zip(entries, records.read(entries, query, start, stop), strict=True):
        rows = rows.only([*_NUMBERS, "original", "original_q10", "original_q90", "subtotal"])
        if isinstance(entry, PastForecast):
            rows = rows.with_columns({"replayed": np.full(len(rows), entry.source == "replayed")})
        parts.append(rows)
    rows, lead = ForecastRows.concat(parts), _lead(view, query)
    return (
        rows
        if lead == 1
        else rows.take((rows["origin"] == NO_ORIGIN) | (_ahead(view, rows) >= lead))
    )


def _sample(view: View) -> ForecastRows:
    """The forecasts that the model has recorded, for a stream that keeps none of its own."""
    if (record := view.fitted_model.record) is None:
        return ForecastRows.empty()
    record, grid = record.renumbered(view.placed_model.source), view.grid
    origins = record.origin_step.astype(np.int64)
    columns = {
        "origin": grid.times(origins),
        "time": grid.times(origins + record.ahead),
        "replayed": record.source == HELD_OUT,
    }
    numbers = dict(zip(_NUMBERS, record.served.astype(float), strict=True))
    rows = ForecastRows(view.history.ids, record.series, columns | numbers)
    return rows.take(
        np.isin(record.source, (LIVE, HELD_OUT)) & (origins + record.ahead <= view.origin)
    )


def _lead(view: View, query: AccuracyQuery) -> int:
    return 1 if query.lead is None else view.grid.count(query.lead, "lead")


def _ahead(view: View, rows: ForecastRows) -> Ints:
    """One, for a row that has no origin."""
    dated = rows["origin"] != NO_ORIGIN
    origins = view.grid.index(np.where(dated, rows["origin"], rows["time"]))
    return np.asarray(view.grid.index(rows["time"]) - origins + ~dated)


def _counted(view: View, rows: ForecastRows, query: AccuracyQuery) -> ForecastRows:
    """A series that is the sum of others would count them twice."""
    return rows if "location" in query.by else with_subtotals(view, rows).without_subtotals()


def _with_outcomes(view: View, rows: ForecastRows) -> ForecastRows:
    """Those that have an `actual`, with it and the `naive` forecast from their origin."""
    steps = view.grid.index(rows["time"])
    actual = outcomes(view, rows.ids, rows.series, steps)
    known = np.isfinite(actual)
    rows, steps = rows.with_columns({"actual": actual}).take(known), steps[known]
    history, ahead = view.history.readings, _ahead(view, rows)
    season = naive_season(history)
    naive = outcomes(view, rows.ids, rows.series, steps - -(-ahead // season) * season)
    # In a gap it is the latest reading, and for a series that had none, zero.
    series = rows.ids.among(history.ids)[rows.series]
    origins = np.searchsorted(history.steps, steps - ahead, "right") - 1
    gaps = np.flatnonzero(np.isnan(naive) & (series >= 0) & (origins >= 0))
    naive[gaps] = naive_at(history, origins[gaps], ahead[gaps], series[gaps])
    return rows.with_columns({"naive": np.nan_to_num(naive)})


def _on_same_cells(
    forecasts: dict[str, ForecastRows], leading: str | None
) -> dict[str, ForecastRows]:
    """Each one's newest row for every series and time that all have, in one order.

    lagcast's own is one that was made no later than the `leading` plan's, and is left out if it
    has none of those cells.
    """
    every = ForecastRows.concat([rows.only([]) for rows in forecasts.values()])
    (cell, firsts), start = grouped(every.series, every["time"]), 0
    newest: dict[str, Ints] = {}
    for name, rows in forecasts.items():
        own, usable = cell[start : (start := start + len(rows))], np.arange(len(rows))
        if name == OWN and leading:
            made = np.append(forecasts[leading]["origin"], NO_ORIGIN)[newest[leading]]
            usable = usable[rows["origin"] <= made[own]]
        newest[name] = np.full(len(firsts), -1)
        np.maximum.at(newest[name], own[usable], usable)
    common: Bools = np.all([rows >= 0 for name, rows in newest.items() if name != OWN], axis=0)
    if OWN in newest and (with_own := common & (newest[OWN] >= 0)).any():
        common = with_own
    else:
        newest.pop(OWN, None)
    return {name: forecasts[name].take(rows[common]) for name, rows in newest.items()}


def _before_overrides(rows: ForecastRows) -> ForecastRows:
    numbers = {name: rows[f"original_{name}"] for name in ("q10", "q90")}
    return rows.only([]).with_columns({"mean": rows["original"]} | numbers)


def _in_periods(
    view: View, period: Step, cells: ForecastRows, forecasts: dict[str, ForecastRows]
) -> tuple[ForecastRows, dict[str, ForecastRows]]:
    """A plan that was given by period says nothing of single steps, so all are scored by period."""
    cell, firsts = grouped(cells.series, _period_starts(view, period, cells["time"]))

    def summed(rows: ForecastRows) -> ForecastRows:
        names = rows.columns.keys() & {"mean", "original", "actual", "naive"}
        sums = {name: np.bincount(cell, rows[name]).astype(float) for name in names}
        return rows.only([]).take(firsts).with_columns(sums)

    return summed(cells), {name: summed(rows) for name, rows in forecasts.items()}


def _period_starts(view: View, period: Step, times: Ints) -> Ints:
    calendar = calendar_grid(period, view.grid.timezone, view.grid.time_of(view.origin))
    return calendar.starts(calendar.index(times))


class _Breakdown:
    """Rows with their outcomes, in the groups that a query asks for."""

    def __init__(
        self, records: Records, query: AccuracyQuery, rows: ForecastRows, *first_keys: Bools
    ) -> None:
        view, self._view, self._rows = records.view, records.view, rows
        period = period_of(view, Joining(period=query.period))
        self._by = list(dict.fromkeys([*query.by, *["time"] * bool(period)]))
        named = [name for name in self._by if name not in _OWN_KEYS]
        places = records.places_for(query, named)
        self._attributes, ranks = attribute_values(places, rows.ids, named, "by")
        of_series = dict(zip(self._attributes, ranks, strict=True))
        of_series |= {"location": rows.ids.location, "variable": rows.ids.variable}
        self._keys = {name: self._key(name, of_series, period) for name in self._by}
        variable = rows.ids.variable[rows.series]
        group, self.firsts = grouped(*first_keys, *self._keys.values())
        part, part_firsts = grouped(group, variable)
        self.scorer = Scorer(part, group[part_firsts], rows["actual"], rows["naive"])

    def scores(self, forecast: ForecastRows) -> dict[str, Any]:
        found = self.scorer.scores(*(forecast[name] for name in _NUMBERS))
        numbers = {name: number_column(values) for name, values in found._asdict().items()}
        return {"count": self.scorer.count} | numbers

    def table(self, parts: Sequence[dict[str, Any]]) -> pa.Table:
        """Group by group, a row for each of the parts."""
        rows, grid, count = self._rows, self._view.grid, len(self.firsts)
        self._view.expect_table(count * len(parts), _COLUMNS + len(self._by), *rows.ids[:2])
        series, keys = rows.series[self.firsts], {}
        for name in (name for name in self._by if name in _OWN_KEYS):
            values = self._keys[name][self.firsts]
            if name in ("location", "variable"):
                keys[name] = id_columns(rows.ids, series)[name]
            elif name == "horizon":
                keys[name] = pa.array(values)
            else:
                spell = origin_column if name == "origin" else time_column
                keys[name] = spell(values, grid.clock, grid.timezone)
        attributes = {name: values.take(series) for name, values in self._attributes.items()}
        table = pa.concat_tables(
            table_with_attributes({}, attributes, keys | part) for part in parts
        )
        return table.take(np.arange(len(table)).reshape(len(parts), count).ravel("F"))

    def _key(self, name: str, of_series: dict[str, Ints], period: Step | None) -> Ints:
        view, rows = self._view, self._rows
        if name in of_series:
            return of_series[name][rows.series]
        if name == "horizon":
            return _ahead(view, rows)
        return (
            _period_starts(view, period, rows["time"]) if name == "time" and period else rows[name]
        )
