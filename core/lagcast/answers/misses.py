"""Why a past forecast missed: its terms, and what each input that turned out otherwise did.

The model that made it is gone. So it is made again, from the same origin, by today's model: once
with the inputs that it took, and then with those that came true, changing one at a time.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from lagcast.answers.insights import adding_up_to
from lagcast.answers.past import chosen_entries
from lagcast.answers.queries import ExplainQuery
from lagcast.answers.records import Records, with_outcomes, with_subtotals
from lagcast.answers.rows import ForecastRows
from lagcast.answers.sums import RowSums
from lagcast.answers.view import View
from lagcast.past_forecasts import INPUT, PastForecast
from lagcast.plans.editions import Edition
from lagcast_core.arrays import Floats
from lagcast_core.errors import Conflict, InputError, NotFound
from lagcast_core.forecasting import Outlook, predict
from lagcast_core.history import History
from lagcast_core.observations import positions


def explain_miss(records: Records, query: ExplainQuery) -> pa.Table:
    """`miss` is `mean` less `actual`, and the sum of `override`, each `miss_NAME` and `rest`."""
    view, grid = records.view, records.view.grid
    entry, origin = _entry(records, query)
    start, stop = query.times(grid.clock, grid.timezone)
    if query.horizon is not None:
        stop = grid.start_of(origin + 1 + view.horizon(query.horizon))
    (rows,) = records.read([entry], query, start, stop)
    rows = with_subtotals(view, rows).in_totals() if query.group_by else rows
    if not len(rows):
        raise NotFound("that forecast has no rows for these series and times")
    rows = with_outcomes(view, entry, rows.only(["mean", "original"]))
    view.expect_table(len(rows), 12 + 2 * len(view.history.input_names), *rows.ids[:2])

    again = _Again(view, origin, records.load(entry), rows)
    made = rows.columns.get("original", rows["mean"])
    override = {"override": rows["mean"] - made} if query.plan else {}
    miss, by_input = rows["mean"] - rows["actual"], again.misses_by_input()
    columns = {
        "mean": rows["mean"],
        **again.terms(made),
        **override,
        "actual": rows["actual"],
        "miss": miss,
    }
    columns |= {
        f"miss_{name}": np.where(np.isnan(miss), np.nan, part) for name, part in by_input.items()
    }
    columns["rest"] = miss - sum(by_input.values()) - sum(override.values())
    rows = rows.with_columns(columns)
    if not (query.group_by or query.joins_steps):
        return pa.table(rows.key_columns(grid.clock, grid.timezone) | rows.number_columns(columns))
    rows = rows.take(np.isfinite(miss)) or rows  # so that the parts of a sum's miss add up
    sums = RowSums(
        view, rows, query, records.places_for(query, query.group_by), query.group_by or None
    )
    divisor = sums.cells if query.aggregate == "mean" else 1
    return sums.table({name: sums.add(rows[name]) / divisor for name in columns})


def _entry(records: Records, query: ExplainQuery) -> tuple[PastForecast | Edition, int]:
    """And the step of its origin."""
    view, entries = records.view, chosen_entries(records, query, None, None)
    if not entries:
        raise NotFound("no forecast that was made by then is kept", field="origin")
    if (entry := entries[-1]).source == "uploaded" or entry.origin is None:
        raise InputError("the plan was uploaded, so its terms are not known", field="plan")
    origin = view.grid.index_of(entry.origin)
    if entry.step != str(view.grid.step) or origin not in view.history.steps:
        raise Conflict("that forecast's origin is no longer in the window", field="origin")
    return entry, origin


class _Again:
    """Today's model at an earlier origin. Each result has a value for each of the `rows`."""

    def __init__(self, view: View, origin: int, whole: ForecastRows, rows: ForecastRows) -> None:
        self._model = view.model
        self._history = view.history.until(int(view.history.steps.searchsorted(origin)))
        self._taken = _inputs_taken(view, self._history, whole)
        series = rows.ids.among(self._history.ids)[rows.series]
        self._known = series >= 0  # a series that has left the window cannot be forecast again
        self._series, self._column = np.unique(series.clip(0), return_inverse=True)
        self._ahead = view.grid.index(rows["time"]) - origin - 1
        self._horizon = int(self._ahead.max()) + 1
        self._as_taken = self._outlook([])

    def terms(self, mean: Floats) -> dict[str, Floats]:
        """They add up to the mean, as the correction takes what today's model does differently."""
        asked = self._horizon, self._series
        terms = {name: self._of_rows(term) for name, term in self._as_taken.terms(*asked).items()}
        effects = self._as_taken.effects(*asked)
        return adding_up_to(mean, terms) | {
            f"effect_{name}": self._of_rows(part) for name, part in effects.items()
        }

    def misses_by_input(self) -> dict[str, Floats]:
        """Where effects multiply, the order of the changes matters. This is the mean of two."""
        names, came = self._history.input_names, self._history.inputs
        found: dict[str, Floats] = {name: np.zeros(len(self._ahead)) for name in names}
        if came is None or self._taken is None:
            return found
        same = (self._taken == came) | (np.isnan(self._taken) & np.isnan(came))
        changed, means = np.flatnonzero(~same.all((0, 1))).tolist(), dict[frozenset[int], Floats]()

        def mean(true: list[int]) -> Floats:
            if (key := frozenset(true)) not in means:
                outlook = self._outlook(true) if true else self._as_taken
                means[key] = self._of_rows(outlook.distribution(self._horizon, self._series).mean)
            return means[key]

        for order in changed, changed[::-1]:
            for at, one in enumerate(order):
                found[names[one]] += (mean(order[:at]) - mean(order[: at + 1])) / 2
        return found

    def _outlook(self, true: list[int]) -> Outlook:
        """With these inputs as they came true, and the others as they were taken."""
        came = self._history.inputs
        if came is None or self._taken is None:
            return predict(self._model, self._history)
        inputs = np.where(np.isin(np.arange(came.shape[2]), true), came, self._taken)
        return predict(self._model, replace(self._history, inputs=inputs))

    def _of_rows(self, values: Floats) -> Floats:
        return np.nan_to_num(np.where(self._known, values[self._ahead, self._column], 0.0))


def _inputs_taken(view: View, history: History, rows: ForecastRows) -> Floats | None:
    """The history's inputs, with those that the forecast in these rows took for its steps."""
    if history.inputs is None:
        return None
    inputs = history.inputs.copy()
    row = len(history.steps) - 1 + view.grid.index(rows["time"]) - history.steps[-1]
    location = positions(rows.ids.locations, history.locations)[rows.ids.location[rows.series]]
    held = (row < len(inputs)) & (location >= 0)
    for at, name in enumerate(history.input_names):
        if INPUT + name in rows.columns:
            inputs[row[held], location[held] % inputs.shape[1], at] = rows[INPUT + name][held]
    return inputs
