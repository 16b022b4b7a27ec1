"""Flat tables of forecasts and observations. Rows go series by series, each in time order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lagcast.tables.ids import id_column
from lagcast.tables.times import step_column, time_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.errors import InputError
from lagcast_core.history import History, Ids
from lagcast_core.observations import Observations
from lagcast_core.window.grid import Grid

if TYPE_CHECKING:
    from lagcast_core.forecasting import Distribution

DEFAULT_QUANTILES = (0.1, 0.5, 0.9)


def distribution_columns(
    distribution: "Distribution",
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    above: float | None = None,
    below: float | None = None,
    start: int = 1,
) -> dict[str, Floats]:
    """`mean`, a `qNN` for each level, `p_above` and `p_below`: each flattened series by series."""
    levels = {quantile_name(level): level for level in sorted(quantiles)}
    columns = {"mean": distribution.mean}
    if levels:
        values = distribution.quantiles(np.array(list(levels.values())))
        columns |= {name: values[..., position] for position, name in enumerate(levels)}
    if above is not None:
        columns["p_above"] = distribution.p_above(above)
    if below is not None:
        columns["p_below"] = distribution.p_below(below)
    return {
        name: np.ravel(array[start - 1 :], "F").astype(float) for name, array in columns.items()
    }


def id_columns(ids: Ids, series: Ints, repeats: int = 1) -> dict[str, pa.Array]:
    """`location` and `variable`, with each series on `repeats` rows running."""
    return {
        "location": id_column(ids.locations, ids.location[series].repeat(repeats)),
        "variable": id_column(ids.variables, ids.variable[series].repeat(repeats)),
    }


def number_column(values: Floats) -> pa.Array:
    """Null where there is no finite number."""
    return pa.array(values, pa.float64(), mask=~np.isfinite(values))


def history_table(grid: Grid, history: History, series: Ints, steps: int) -> pa.Table:
    """The newest `steps` values of `series` as the model sees them, null in a gap."""
    values = history.values[-steps:, series]
    times = step_column(grid, history.steps[-steps:])
    return pa.table(
        {
            "time": times.take(np.tile(np.arange(len(values)), len(series))),
            **id_columns(history.ids, series, len(values)),
            "value": number_column(values.ravel("F")),
        }
    )


def observations_table(
    rows: Observations, timezone: str, labels: Mapping[str, Sequence[str]] | None = None
) -> pa.Table:
    """With `labels`, the column `label` has the text that the value of such an input stands for."""
    table = pa.table(
        {
            "time": time_column(rows.time, rows.clock, timezone),
            "location": id_column(rows.locations, rows.location),
            "variable": id_column(rows.variables, rows.variable),
            "value": rows.value,
        }
    )
    return table.append_column("label", _label_column(rows, labels)) if labels else table


def _label_column(rows: Observations, labels: Mapping[str, Sequence[str]]) -> pa.Array:
    texts: list[str] = []
    position = np.full(len(rows), -1)
    for name in labels.keys() & rows.variables:
        coded = rows.matches(variables=[name]) & np.isin(rows.value, range(len(labels[name])))
        position[coded] = len(texts) + rows.value[coded]
        texts += labels[name]
    return pa.array(texts, pa.string()).take(pa.array(position, mask=position < 0))


def quantile_name(level: float) -> str:
    """q05, q90, q99.5"""
    if not 1e-6 <= level <= 1 - 1e-6:
        raise InputError(f"{level:g} is not between 0 and 1, as 0.95 is", field="quantile")
    return "q" + f"{100 * level:09.6f}".rstrip("0").rstrip(".")
