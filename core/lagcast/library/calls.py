"""`lagcast.forecast` and `lagcast.backtest`: a table in, the answer out."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import pyarrow as pa

from lagcast.answers import forecasts
from lagcast.answers.queries import Peak, TotalQuery, aggregate_of, query_of, query_time
from lagcast.library.arguments import Options, spelled_out, split_options
from lagcast.library.backtesting import Backtest, Replay
from lagcast.library.frames import TableLike, content_of
from lagcast.plans.rival import Rival
from lagcast.reading import read_edges
from lagcast.reading.options import DEFAULTS
from lagcast.stream import MemoryStream
from lagcast.stream.excluding import put_exclusions
from lagcast.threads import one_thread
from lagcast_client.frames import Framing, Library, id_columns_of
from lagcast_client.routes.base import Horizon, Levels, Time, Where, ahead, chosen
from lagcast_client.routes.forecasts import AttributeNames, joined
from lagcast_client.uploads import plain
from lagcast_core.window.places import Places


@spelled_out
def forecast(
    data: TableLike,
    /,
    horizon: Horizon = None,
    *,
    start: Time = None,
    end: Time = None,
    quantile: Levels = None,
    above: float | None = None,
    below: float | None = None,
    where: Where = None,
    group_by: AttributeNames = None,
    period: str | int | None = None,
    over_steps: bool = False,
    average: bool = False,
    peak: Peak = None,
    locations: TableLike | None = None,
    edges: TableLike | None = None,
    exclusions: TableLike | None = None,
    frames: Library | None = None,
    **options: Unpack[Options],
) -> Any:
    """Forecast every series of a pandas, polars or Arrow frame, or of a file.

    The result is a frame of the same kind, with `origin, time, location`, your id columns,
    `variable, mean, q10, q50, q90, simple, basis`. What you might not expect of how the table was
    read comes as warnings. To ask several questions of one model, use a `Forecaster`.

    Args:
        horizon: how far to forecast: a count of steps, or a duration such as "48h".
        start, end: the first and last time instead. A date lasts to its end.
        quantile: further levels: 0.95 adds `q95`.
        above, below: add `p_above` and `p_below`, the chance of a value beyond this.
        where: selects locations by attribute, as `{"shop": "north"}`.
        group_by: totals by these attributes or id columns; by "variable", of all locations.
        period: a row for each calendar "1d", "1w", "1mo", "1q" or "1y", with what has been
            observed of it.
        over_steps: one row for all the steps together.
        average: such rows and totals are means, not sums.
        peak: "max" or "min": such rows are the highest or lowest value, with its time.
        locations: a table of the id columns, perhaps `latitude, longitude`, and any attributes.
        edges: a table of `source, target, weight`.
        exclusions: a table of `from, to, note` and perhaps ids: times not to learn from.
        frames: the kind of frame to return. After a file it is "pyarrow" by default.
        options: settings, such as `holidays="DE"` or `known_ahead=["price"]`, and input options,
            such as `location_column=["shop", "product"]`.
    """
    asked = _question(where, quantile, group_by, period, over_steps, average, peak)
    query = query_of(
        TotalQuery, asked | ahead(horizon, start, end) | {"above": above, "below": below}
    )
    stream, framing = _read(data, locations, edges, exclusions, frames, {**options})
    with one_thread():
        table = forecasts.each_or_total(stream.view_for(query), query)
    return framing.frame(table, id_columns_of(stream.layouts))


@spelled_out
def backtest(
    data: TableLike,
    /,
    horizon: Horizon = None,
    *,
    origins: Iterable[Time] | None = None,
    rival: TableLike | None = None,
    quantile: Levels = None,
    where: Where = None,
    group_by: AttributeNames = None,
    period: str | int | None = None,
    over_steps: bool = False,
    average: bool = False,
    peak: Peak = None,
    locations: TableLike | None = None,
    edges: TableLike | None = None,
    exclusions: TableLike | None = None,
    frames: Library | None = None,
    **options: Unpack[Options],
) -> Backtest:
    """Replay a frame or a file as a stream, and score its forecasts beside seasonal-naive ones.

    `origins` are the times to forecast from; by default, 32 spread over the last fifth. No forecast
    sees past its origin. `rival` is someone else's forecast, in any layout of observations and
    perhaps with a column `origin`, to score on the same cells. The other arguments are those of
    `forecast`, so totals and their quantiles can be scored too.
    """
    query = query_of(
        TotalQuery, _question(where, quantile, group_by, period, over_steps, average, peak)
    )
    stream, framing = _read(
        data, locations, edges, exclusions, frames, {**options, "horizon": horizon}
    )
    clock, zone, times = stream.rows.clock, stream.settings.zone, None
    if origins is not None:
        times = [query_time(str(plain(time)), clock, zone, "origins") for time in origins]
    with one_thread():
        theirs = None if rival is None else Rival(stream, content_of(rival), query.period)
        for note in theirs.notes if theirs else ():
            warnings.warn(note, stacklevel=2)
        run = Replay(stream, query, times, theirs)
        table = pa.concat_tables(run.tables())
    ids = id_columns_of(stream.layouts)
    return Backtest(framing.frame(run.scores(), ()), framing.frame(table, ids), run.report())


def _question(
    where: Where,
    quantile: Levels,
    group_by: AttributeNames,
    period: str | int | None,
    over_steps: bool,
    average: bool,
    peak: Peak,
) -> dict[str, Any]:
    query = chosen(None, None, where, quantile=quantile, group_by=group_by)
    return query | joined(period, over_steps, aggregate_of(average, peak))


def _read(
    data: TableLike,
    locations: TableLike | None,
    edges: TableLike | None,
    exclusions: TableLike | None,
    frames: Library | None,
    options: Mapping[str, Any],
) -> tuple[MemoryStream, Framing]:
    framing = Framing.of(data, frames)
    places = Places(edges=() if edges is None else read_edges(content_of(edges)))
    stream = MemoryStream.read(content_of(data), *split_options(options), places)
    if locations is not None:
        stream.describe(content_of(locations))
    if exclusions is not None:
        put_exclusions(stream, content_of(exclusions), None, DEFAULTS)
    for remark in stream.remarks():
        warnings.warn(remark, stacklevel=3)
    return stream, framing
