"""`lagcast forecast` and `lagcast crossing`: a file in, an answer out, with no server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lagcast_service.cli import questions as flags
from lagcast_service.cli.inputs import Inputs, with_inputs
from lagcast_service.cli.terminal import tell

if TYPE_CHECKING:
    import pyarrow as pa

    from lagcast.answers.queries import AheadQuery
    from lagcast.answers.view import View


@with_inputs
def forecast(
    inputs: Inputs,
    output: flags.OutputOption = None,
    plot: Annotated[
        Path | None,
        typer.Option(help="Draw the first series into a .png, .svg or .pdf file.", dir_okay=False),
    ] = None,
    above: Annotated[
        float | None, typer.Option(help="Add p_above, the chance of a value above this.")
    ] = None,
    below: Annotated[float | None, typer.Option(help="Add p_below.")] = None,
    quantile: flags.Quantiles = None,
    location: flags.Locations = None,
    where: flags.WhereOption = None,
    group_by: flags.GroupBy = None,
    period: flags.Period = None,
    over_steps: flags.OverSteps = False,
    average: flags.Average = False,
    peak: flags.PeakOption = None,
    first: flags.From = None,
    last: flags.To = None,
) -> None:
    from lagcast.answers.forecasts import each_or_total
    from lagcast.answers.queries import TotalQuery, aggregate_of, query_of
    from lagcast.answers.sites import with_sites
    from lagcast_service.cli import files

    format = files.check_output(output, inputs.file)
    if plot:
        from lagcast.library import plot as drawing

        drawing.check_format(plot)
        files.check_folder(plot)
    query = query_of(
        TotalQuery,
        {"horizon": inputs.settings.horizon, "from": first, "to": last}
        | {"quantile": quantile, "above": above, "below": below, "where": where}
        | {"group_by": group_by, "period": period, "over_steps": over_steps}
        | {"aggregate": aggregate_of(average, peak), "location": location},
    )
    view = _view(inputs, query)
    files.write_answer(each_or_total(view, query), output, format)
    if plot:
        drawing.plot_forecasts(view, query, plot)
        if (count := len(with_sites(view, query, _ids))) > drawing.MAX_PANELS:
            tell(f"{plot} shows the first {drawing.MAX_PANELS} of {count:,} series.")


@with_inputs
def crossing(
    inputs: Inputs,
    output: flags.OutputOption = None,
    above: Annotated[
        str | None, typer.Option(help="A number, or the attribute that holds each location's own.")
    ] = None,
    below: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    cumulative: Annotated[
        bool, typer.Option("--cumulative", help="Of the running sum, as demand against a stock.")
    ] = False,
    lasting: Annotated[
        str | None, typer.Option(help="It must be passed for so long: steps, or such as 15min.")
    ] = None,
    quantile: flags.Quantiles = None,
    where: flags.WhereOption = None,
    first: flags.From = None,
    last: flags.To = None,
) -> None:
    from lagcast.answers import crossings
    from lagcast.answers.queries import CrossingQuery, query_of
    from lagcast_service.cli import files

    format = files.check_output(output, inputs.file)
    query = query_of(
        CrossingQuery,
        {"horizon": inputs.settings.horizon, "from": first, "to": last}
        | {"quantile": quantile, "above": above, "below": below, "where": where}
        | {"cumulative": cumulative, "lasting": lasting},
    )
    query.check()
    files.write_answer(crossings.crossing(_view(inputs, query), query), output, format)


def _view(inputs: Inputs, query: "AheadQuery") -> "View":
    from lagcast.answers.reach import Reach
    from lagcast.answers.sites import with_sites
    from lagcast.tables import spell_time
    from lagcast_service.cli import files

    stream = files.read_stream(inputs)
    unfitted = stream.view()
    count = len(with_sites(unfitted.with_newcomers(), query, _ids))
    reach = Reach.of(unfitted, query)
    grid = reach.view.grid
    origin = spell_time(grid.time_of(reach.view.origin), grid.clock, grid.timezone)
    tell(*stream.remarks())
    if reach.horizon:
        tell(f"Forecasting {count:,} series {reach.horizon} steps of {grid.step} from {origin}.")
    return stream.view_for(query)


def _ids(view: "View", query: "AheadQuery") -> "pa.Table":
    import pyarrow as pa

    from lagcast.tables import id_columns

    return pa.table(id_columns(view.ids, view.select(query)))
