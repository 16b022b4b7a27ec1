"""Flat tables of forecasts and observations. Rows go series by series, each in time order."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lagcast.tables.times import step_column, time_column
from lagcast_core.arrays import Floats, Ints
from lagcast_core.cancellation import checkpoint
from lagcast_core.errors import InputError
from lagcast_core.history import History
from lagcast_core.observations import Observations
from lagcast_core.window.grid import Grid

if TYPE_CHECKING:
    from lagcast_core.forecasting import Distribution, Outlook

DEFAULT_QUANTILES = (0.1, 0.5, 0.9)
_BLOCK_CELLS = 1 << 16


def forecast_table(
    grid: Grid,
    history: History,
    outlook: "Outlook",
    horizon: int,
    series: Ints,
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    above: float | None = None,
    *,
    start: int = 1,
) -> pa.Table:
    """The forecasts of `series` from `start` to `horizon` steps after the history's origin."""
    origin, ahead = int(history.steps[-1]), np.arange(start, horizon + 1)
    times = step_column(grid, np.append(origin, origin + ahead))
    levels, blocks = list(quantiles), []
    for block in np.array_split(series, 1 + len(series) * horizon // _BLOCK_CELLS):
        checkpoint()
        blocks.append(
            distribution_columns(outlook.distribution(horizon, block), levels, above, start)
        )
    numbers = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    return pa.table(
        {
            "origin": times.take(np.zeros(len(series) * len(ahead), np.int32)),
            "time": times.take(np.tile(ahead - start + 1, len(series))),
            **id_columns(history, series, len(ahead)),
            **numbers,
            "simple": outlook.simple[series].repeat(len(ahead)),
        }
    )


def distribution_columns(
    distribution: "Distribution",
    quantiles: Iterable[float] = DEFAULT_QUANTILES,
    above: float | None = None,
    start: int = 1,
) -> dict[str, Floats]:
    """`mean`, a `qNN` for each level, and `p_above`: each flattened series by series."""
    levels = {_quantile_name(level): level for level in sorted(quantiles)}
    columns = {"mean": distribution.mean}
    if levels:
        values = distribution.quantiles(np.array(list(levels.values())))
        columns |= {name: values[..., position] for position, name in enumerate(levels)}
    if above is not None:
        if not np.isfinite(above):
            raise InputError(f"{above} is not a finite number", field="above")
        columns["p_above"] = distribution.p_above(above)
    return {
        name: np.ravel(array[start - 1 :], "F").astype(float) for name, array in columns.items()
    }


def id_columns(history: History, series: Ints, repeats: int = 1) -> dict[str, pa.Array]:
    """`location` and `variable`, with each series on `repeats` rows running."""
    location, variable = history.ids.location[series], history.ids.variable[series]
    rows = np.arange(len(series)).repeat(repeats)
    return {
        "location": _ids([history.locations[p] for p in location.tolist()], rows),
        "variable": _ids([history.variables[m] for m in variable.tolist()], rows),
    }


def history_table(grid: Grid, history: History, series: Ints, steps: int) -> pa.Table:
    """The newest `steps` values of `series` as the model sees them, null in a gap."""
    values = history.values[-steps:, series]
    times = step_column(grid, history.steps[-steps:])
    return pa.table(
        {
            "time": times.take(np.tile(np.arange(len(values)), len(series))),
            **id_columns(history, series, len(values)),
            "value": pa.array(values.ravel("F"), mask=np.isnan(values).ravel("F")),
        }
    )


def observations_table(rows: Observations, timezone: str) -> pa.Table:
    return pa.table(
        {
            "time": time_column(rows.time, rows.clock, timezone),
            "location": _ids(rows.locations, rows.location),
            "variable": _ids(rows.variables, rows.variable),
            "value": rows.value,
        }
    )


def _ids(names: Sequence[str], codes: Ints) -> pa.Array:
    return pa.array(names, pa.string()).take(codes)


def _quantile_name(level: float) -> str:
    """q05, q90, q99.5"""
    if not 1e-6 <= level <= 1 - 1e-6:
        raise InputError(f"{level:g} is not between 0 and 1, as 0.95 is", field="quantile")
    return "q" + f"{100 * level:09.6f}".rstrip("0").rstrip(".")
