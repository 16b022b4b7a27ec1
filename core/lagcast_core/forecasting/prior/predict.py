"""The prior's forecast of any cells. It reads each series alone, and has nothing to fit."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from lagcast_core.arrays import Bools, Floats, Ints
from lagcast_core.forecasting.context import Cells, Context
from lagcast_core.forecasting.distribution.quantiles import LEVELS, MEDIAN, SCORES
from lagcast_core.forecasting.moments import blocks, mean_of, spaced
from lagcast_core.forecasting.prior.features import Beside, Description, Origins
from lagcast_core.forecasting.prior.network import CellInputs, Encoding, Network, Output
from lagcast_core.forecasting.prior.past import FEW_READINGS, Past, shared_if_equal
from lagcast_core.forecasting.prior.table import LocalGrid
from lagcast_core.parallel import for_each

WEIGHTS = files(__package__) / "weights.npz"

# The simple forecasts that callers get, of the many that the network blends.
_SIMPLE_FORECASTS = (
    "last value",
    "mean of 256",
    "minimum of 256",
    "maximum of 256",
    "the last move again",
    "own season, mean",
    "short season, last cycle",
    "short season, winsorised mean",
    "short season, line through the cycles",
    "short season, similar cycles",
    "short season, from the last value",
    "short season, with the trend of the level",
    "short season, scaled to the last cycle",
    "long season, last cycle",
    "long season, mean",
    "long season, with the trend of the level",
    "long season, from the last short cycles",
)
_BLOCK_ORIGINS, _BLOCK_CELLS = 384, 8192  # large enough to repay a call, and still in the cache
# A forecast's centre stays within so many times the range that its series has lately covered, and
# a quantile within as many more for each standard deviation that it lies further out.
_REACH, _REACH_A_DEVIATION = 3.0, 3.5
_LEAST_RANGE = 4.0  # mean steps
_SCATTERED_STEPS, _SCATTERED_REACH = 4, 1 / 6  # for each reading; of the usual reach
_REACH_ABOVE = (_REACH + _REACH_A_DEVIATION * SCORES.clip(0)).astype(np.float32)[:, None, None]
_REACH_BELOW = _REACH_ABOVE[::-1]
# A jump is shared if so many of the variable's series, and at least two, moved by so many of
# their usual steps.
_SHARING, _JUMP = 0.3, 6
_COMPARED_SERIES, _COMPARED_STEPS = 64, 48


class BaseForecast(NamedTuple):
    """For K x N cells, in the series' own units."""

    mean: Floats  # K x N
    quantiles: Floats  # LEVELS x K x N, rising
    # Levels, trends and seasonal repeats, each K x N. One that cannot be made is the present level.
    simple_forecasts: Mapping[str, Floats]


def forecast(context: Context, cells: Cells) -> BaseForecast:
    """Each cell from its series' values up to its origin. NaN is a gap."""
    out = np.empty((1 + len(LEVELS) + len(_SIMPLE_FORECASTS), *cells.ahead.shape))
    grid = LocalGrid(context, int(cells.target.max(initial=0)))
    order = np.argsort(cells.series, kind="stable")
    in_order = (np.diff(order) == 1).all()

    def fill(block: slice) -> None:
        chosen = block if in_order else order[block]
        _forecast_block(context, grid, cells.take(chosen), out, chosen)

    with np.errstate(all="ignore"):
        for_each(fill, _equal_blocks(len(order), _BLOCK_ORIGINS))
    mean, quantiles, simple = np.split(out, [1, 1 + len(LEVELS)])
    return BaseForecast(mean[0], quantiles, dict(zip(_SIMPLE_FORECASTS, simple, strict=True)))


def _forecast_block(
    context: Context, grid: LocalGrid, cells: Cells, out: Floats, columns: Ints | slice
) -> None:
    series, column = np.unique(cells.series, return_inverse=True)
    table, rows = grid.table(series, cells.origin.max() + 1), grid.row[cells.origin]
    past = Past(table, column, rows, partial(_jump_is_shared, context, cells))
    origins, network = Origins(past), _network()
    ahead = shared_if_equal((grid.row[cells.target] - rows).clip(1))
    # numpy is fastest with the longer axis last.
    horizons_last = len(rows) < min(len(ahead), _BLOCK_CELLS**0.5)

    def beside(values: Any) -> Any:
        return values[..., None] if horizons_last else values[..., None, :]

    encoding = Encoding._make(map(beside, network.encode(origins.inputs)))
    for steps in _equal_blocks(len(ahead), _BLOCK_CELLS // len(rows)):
        seen = origins.cells(ahead[steps].T if horizons_last else ahead[steps], beside)
        values = _in_own_units(network.decode(encoding, seen.inputs), seen, past, beside)
        out[:, steps, columns] = values.swapaxes(1, 2) if horizons_last else values


def _in_own_units(answer: Output, seen: Description, past: Past, beside: Beside) -> Floats:
    """The mean, the quantiles and the simple forecasts."""
    mean, quantiles = _within_reach(answer, seen.inputs, beside(_is_scattered(past)))
    if past.constant.any():  # only how far it may move is in doubt
        constant = beside(past.constant)
        mean, quantiles = mean * ~constant, quantiles - quantiles[MEDIAN] * constant
    standard = np.array([mean, *quantiles, *(seen.forecasts[name] for name in _SIMPLE_FORECASTS)])
    values: Floats = standard * beside(past.scale)
    values += beside(past.centre)
    if past.stops_at_zero.any():  # the network was taught that this is done
        np.maximum(values, beside(np.where(past.stops_at_zero, 0, -np.inf)), out=values)
    return values


def _is_scattered(past: Past) -> Bools:
    """A few readings far apart. Carried over their gaps, they look like a long and steady trend."""
    return (past.readings < FEW_READINGS) & (past.length > _SCATTERED_STEPS * past.readings)


def _within_reach(answer: Output, cell: CellInputs, scattered: Bools) -> tuple[Floats, Floats]:
    """A burst of growth is not carried on for ever, however steep it is."""
    low, high = cell.extremes
    reach = np.maximum(high - low, _LEAST_RANGE)
    reach = np.where(scattered, _SCATTERED_REACH * reach, reach)
    quantiles = np.minimum(
        np.maximum(answer.quantiles, low - _REACH_BELOW * reach), high + _REACH_ABOVE * reach
    )
    return answer.mean.clip(low - _REACH * reach, high + _REACH * reach), quantiles


def _equal_blocks(count: int, size: int) -> Iterator[slice]:
    """Of about that size. A small last one would cost nearly as much as the others."""
    return blocks(count, -(-count // max(round(count / size), 1)))


def _jump_is_shared(context: Context, cells: Cells, chosen: Ints) -> Bools:
    variable = context.ids.variable
    asked = [cells.origin[chosen], variable[cells.series[chosen]]]
    distinct, which = np.unique(asked, axis=1, return_inverse=True)
    shared = []
    for row, kind in distinct.T.tolist():
        peers = np.flatnonzero(variable == kind)
        rows = slice(max(0, row - _COMPARED_STEPS), row + 1)
        values = context.values[rows, peers[spaced(len(peers), _COMPARED_SERIES)]]
        steps = np.abs(np.diff(values, axis=0))
        jumped = steps[-1] > _JUMP * mean_of(steps[:-1], empty=np.inf)
        shared.append(jumped.sum() >= max(2, _SHARING * np.isfinite(steps[-1]).sum()))
    return np.array(shared)[which]


@cache
def _network() -> Network:
    with WEIGHTS.open("rb") as file, np.load(file) as stored:
        return Network({name: stored[name].astype(np.float32) for name in stored})
