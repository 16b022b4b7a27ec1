"""All series' departures from their profiles, with gaps and outliers filled in."""

from threading import Lock

import numpy as np

from lagcast_core.arrays import Bools, Floats
from lagcast_core.forecasting import hyperparameters as hp
from lagcast_core.forecasting.context import Context
from lagcast_core.forecasting.moments import blocks, latest_rows
from lagcast_core.forecasting.outliers import Fences
from lagcast_core.parallel import for_each

_BLOCK_CELLS = 1 << 18
_SPARE_CELLS = 20_000
_GAP_MEMORY = 48  # rows for which a gap is filled from the reading before it


class Departures:
    """Rows x series, from the row `first` on, which may lie before the history's beginning."""

    def __init__(self, context: Context, first: int) -> None:
        self.first, series = first, np.arange(len(context.source))
        self.values = np.zeros((context.rows - first, len(series)), np.float32)
        self.observed: Bools = np.zeros(self.values.shape, bool)
        rows = slice(max(first - _GAP_MEMORY, 0), None)
        count = min(context.rows - first, context.rows)
        positions = context.calendar().positions[: context.rows][rows]

        def fill(block: slice) -> None:
            values = context.values[rows].take(series[block], 1)
            fences = Fences(*(fence[series[block]] for fence in context.profiles.fences))
            values[fences.exclude(values)] = np.nan
            found = context.profiles.departures(values, positions, series[block])
            found = found.clip(-hp.LARGEST_DEPARTURE, hp.LARGEST_DEPARTURE).astype(np.float32)
            if (gaps := np.isnan(found)).any():
                latest = latest_rows(gaps)
                age = np.arange(len(found), dtype=np.float32)[:, None] - latest.astype(np.float32)
                fading = np.exp(age * np.float32(np.log(hp.GAP_FADING)))
                fading *= age <= _GAP_MEMORY  # so that no value depends on where the table begins
                found = np.nan_to_num(np.take_along_axis(found, latest, 0)) * fading
            self.values[-count:, block], self.observed[-count:, block] = (
                found[-count:],
                ~gaps[-count:],
            )

        for_each(fill, blocks(len(series), max(64, _BLOCK_CELLS // len(positions))))

    def since(self, row: int) -> tuple[Floats, Bools]:
        """The values from that row on, and which of them were observed."""
        return self.values[row - self.first :], self.observed[row - self.first :]


def departures_since(context: Context, row: int) -> Departures:
    """Of all series, from that row or an earlier one."""
    kept: list[Departures] = context.once("departures", list)
    with context.once("departures' lock", Lock):
        if not kept or kept[0].first > row:
            # Its readers want slightly different rows, so there are some to spare.
            spare = max(hp.USUAL_LAGS, _SPARE_CELLS // len(context.source))
            kept[:] = [Departures(context, max(row - spare, min(row, -2 * hp.LONGEST_LAG)))]
        return kept[0]
