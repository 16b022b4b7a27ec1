"""Whether each series passes a threshold within the horizon, and when."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lagcast.answers.basis import Basis, basis_column
from lagcast.answers.legs import Leg
from lagcast.answers.places import labels
from lagcast.answers.queries import CrossingQuery
from lagcast.answers.reach import Reach
from lagcast.answers.sites import with_sites
from lagcast.answers.view import View
from lagcast.tables import id_columns, number_column, quantile_name, step_column, time_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import Conflict, InputError
from lagcast_core.forecasting import MAX_HORIZON
from lagcast_core.forecasting.distribution.spells import Spell
from lagcast_core.window.stored import Statistic

_OTHER_COLUMNS = 7
_SOONEST = ("time_q50", "ascending"), ("time_q10", "ascending"), ("p_crossing", "descending")
_LONGEST_GAP = 48  # steps, that the beginning of a spell under way may lie in


def crossing(view: View, query: CrossingQuery) -> pa.Table:
    """Of the live series, soonest first."""
    query.check()
    if not len(table := with_sites(view.with_newcomers(), query, _of_series)):
        raise Conflict("none of these series is live and has a threshold")
    return table.take(pc.sort_indices(table, _SOONEST)[: query.limit])


def _of_series(view: View, query: CrossingQuery) -> pa.Table:
    series = view.select(query)
    low, high = (
        _thresholds(view, series, query.below, -np.inf, "below"),
        _thresholds(view, series, query.above, np.inf, "above"),
    )
    listed = view.live[series] & (np.isfinite(low) | np.isfinite(high))
    series, levels, reach = series[listed], sorted(query.levels), Reach.of(view, query)
    view.expect_table(len(series), _OTHER_COLUMNS + len(levels), view.ids.locations)
    chance, rows = first_crossings(
        reach, series, low[listed], high[listed], levels, query.cumulative, query.lasting
    )

    grid = view.grid
    labelled = time_column(reach.times, grid.clock, grid.timezone)
    times = pa.concat_arrays([labelled, pa.nulls(1, labelled.type)])
    simple, basis = view.outlook.simple[series], view.basis(min(reach.horizon, MAX_HORIZON), series)
    if reach.rolled:
        basis = basis.clip(Basis.COARSE)
    return pa.table(
        {
            "origin": step_column(grid, np.full(len(series), view.origin)),
            **id_columns(view.ids, series),
            "last_value": number_column(view.last_seen[1][series]),
            "p_crossing": chance,
            **{
                f"time_{quantile_name(level)}": times.take(row)
                for level, row in zip(levels, rows, strict=True)
            },
            "simple": simple | reach.rolled,
            "basis": basis_column(basis.max(0)),
            **reach.step_column(np.full(len(series), len(reach.times) - 1)),
        }
    )


def first_crossings(
    reach: Reach,
    series: Ints,
    low: Floats,
    high: Floats,
    levels: Sequence[float],
    cumulative: bool = False,
    lasting: str | None = None,
) -> tuple[Floats, Ints]:
    """Each series' chance, and levels x series rows of the reach; past them if later.

    Each leg gives the chance of staying within the band, given that the series has so far. These
    multiply, so a chance never falls with the horizon.
    """
    view, first_step = reach.view, int(reach.edges[0])
    view.expect_paths(len(series), reach.forecast_steps)
    staying, rows = np.ones(len(series)), np.zeros((len(levels), len(series)), np.int64)
    earlier_sum, never = np.zeros(len(series)), np.full(len(series), np.inf)
    spell = _spell(view, first_step, series, low, high, lasting)
    for leg in reach.legs:
        # A later leg's paths begin where the question does, as they must have stayed within too.
        whole = Leg.between(view.grid, leg.grid, first_step, int(leg.edges[-1]))
        if cumulative:
            ahead, start, horizon = whole.ahead(view)
            means = ahead.outlook.distribution(horizon, series).mean[start - 1 :]
            own_sum = leg.weights @ means[-len(leg) :]
            # Up to this leg, the running sum is expected to be what the finer legs say.
            shift = whole.weights @ means - own_sum - earlier_sum
            share = _staying(view, whole, "sum", series, low + shift, high + shift, whole.weights)
            earlier_sum += own_sum
        elif leg.grid == view.grid:
            share = _staying(view, whole, "sum", series, low, high, spell=spell)
        elif spell:  # which is as brief as a long step's mean can show
            longer = Spell(math.ceil(spell.steps / leg.weights.max()), 0 * spell.under_way)
            share = _staying(view, whole, "sum", series, low, high, spell=longer)
        else:  # a mean over a long step would hide a brief peak
            share = _staying(view, whole, "max", series, -never, high)
            share *= _staying(view, whole, "min", series, low, never)
        before, share = share[-len(leg) - 1], share[-len(leg) :]
        # Where none of its paths has lasted, the leg is taken to be as risky as those before it.
        as_before = np.tile(staying, (len(leg), 1))
        share = staying * np.divide(share, before, as_before, where=before > 0)
        rows += np.array([(1 - share < level - 1e-9).sum(0) for level in levels]).reshape(
            rows.shape
        )
        staying = share[-1]
    return 1 - staying, rows


def _spell(
    view: View, start: int, series: Ints, low: Floats, high: Floats, lasting: str | None
) -> Spell | None:
    """None if one step will do. One that is under way counts, if the question begins now."""
    if lasting is None or (steps := view.grid.count(lasting, "lasting")) == 1:
        return None
    if start > view.origin + 1:
        return Spell(steps, np.zeros(len(series), np.int64))
    rows = slice(-min(steps, len(view.history.steps)) - _LONGEST_GAP, None)
    return Spell.after(steps, view.past(rows, series, with_codes=False), low, high)


def _staying(
    view: View,
    leg: Leg,
    statistic: Statistic,
    series: Ints,
    low: Floats,
    high: Floats,
    weights: Floats | None = None,
    spell: Spell | None = None,
) -> Floats:
    """The share of each series' paths that stay within its band for 0, 1, 2, ... of the steps."""
    staying = np.ones((len(leg) + 1, len(series)))
    if np.isinf(low).all() and np.isinf(high).all():
        return staying
    view, start, horizon = leg.ahead(view, statistic)
    near = np.ones(len(series), bool)
    if weights is None:
        near = view.outlook.may_cross(horizon, series, low, high)
    shares = [staying[:, :0]]
    asked = series[near], low[near], high[near], weights, spell and spell.take(near)
    for first in view.outlook.first_crossings(start, horizon, *asked):
        draws, count = first.shape
        cells = first.astype(np.int64) * count + np.arange(count)
        leaving = np.bincount(cells.ravel(), minlength=(len(leg) + 1) * count).reshape(-1, count)
        shares.append(leaving[::-1].cumsum(0)[::-1] / draws)
    staying[:, near] = np.hstack(shares)
    return staying


def _thresholds(
    view: View, series: Ints, given: float | str | None, none: float, field: str
) -> Floats:
    if not isinstance(given, str):
        return np.full(len(series), none if given is None else given)
    ids = [view.ids.locations[at] for at in view.ids.location[series].tolist()]
    numbers = []
    for name, text in zip(ids, labels(view.places, given, ids, field), strict=True):
        try:
            numbers.append(none if text is None else float(text))
        except ValueError:
            raise InputError(
                f"the {given} of {name!r} is {text!r}, not a number", field=field
            ) from None
    return np.where(np.isnan(numbers), none, numbers)
