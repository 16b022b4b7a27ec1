"""From a data frame to a forecast in one call, for notebooks."""

import warnings
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from threadpoolctl import threadpool_limits

from lagcast.frames import from_arrow, to_arrow
from lagcast.reading import read_edges, read_locations
from lagcast.readout import Readout, split_options
from lagcast.tables import DEFAULT_QUANTILES
from lagcast_client.uploads import Frame, Rows, whole
from lagcast_core.window.places import Places
from lagcast_service.local.dataset import Dataset, remarks

FrameT = TypeVar("FrameT", bound=Frame)


def forecast(
    frame: FrameT,
    /,
    horizon: int | str | None = None,
    *,
    quantiles: Iterable[float] = (),
    above: float | None = None,
    locations: Rows | None = None,
    edges: Rows | None = None,
    **options: Any,
) -> FrameT:
    """Forecast every series of a pandas or polars DataFrame, and return a frame of the same kind.

    The frame has any of the three layouts; a pandas index counts as a column. The result has
    `origin, time, location, variable, mean, q10, q50, q90, simple`, a column for each of
    `quantiles`, and `p_above` with `above`. `options` are stream settings, such as `step="1h"`,
    and input options, such as `location_column=["shop", "product"]`.
    """
    reading, settings = split_options(options | {"horizon": horizon})
    places = Places(
        {} if locations is None else read_locations(*whole(locations)),
        () if edges is None else read_edges(*whole(edges)),
    )
    source, library = to_arrow(frame)
    dataset = Dataset.of(Readout.of(source, reading, settings), places)
    window = dataset.window()
    for note in (*dataset.notes, *remarks(window)):
        warnings.warn(note, stacklevel=2)
    with threadpool_limits(1):  # the model's products are small, and more threads only spin
        table = dataset.forecaster(window)(window.select(), {*DEFAULT_QUANTILES, *quantiles}, above)
    return cast(FrameT, from_arrow(table, library))
