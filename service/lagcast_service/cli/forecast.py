"""`lagcast forecast`: a file in, a forecast out, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from lagcast_service.cli.inputs import Inputs, with_inputs
from lagcast_service.cli.terminal import tell

PLOTTED_STEPS = 200


@with_inputs
def forecast(
    inputs: Inputs,
    output: Annotated[
        Path | None,
        typer.Option(
            help="A .csv, .json or .parquet file. Default: CSV on stdout.", dir_okay=False
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(help="Draw the first series into a .png, .svg or .pdf file.", dir_okay=False),
    ] = None,
    quantile: Annotated[
        list[float] | None,
        typer.Option(help="A further quantile, such as 0.95.", min=1e-6, max=1 - 1e-6),
    ] = None,
    above: Annotated[
        float | None, typer.Option(help="Add p_above, the chance of a value above this.")
    ] = None,
) -> None:
    """Forecast every series in a file, with no server."""
    from lagcast.tables import DEFAULT_QUANTILES, history_table, spell_time
    from lagcast_service.cli import files
    from lagcast_service.local.dataset import remarks

    format = files.check_output(output, inputs.file) if output else "csv"
    if plot:
        from lagcast import plot as drawing

        drawing.check_format(plot)
        files.check_folder(plot)
    dataset = files.read_dataset(inputs)
    window = dataset.window()
    grid, series = window.grid, window.select()
    origin = spell_time(grid.time_of(window.origin), grid.clock, grid.timezone)
    tell(
        *remarks(window),
        f"Forecasting {len(series):,} series {window.horizon} steps of {grid.step} from {origin}.",
    )
    table_of = dataset.forecaster(window)
    table = table_of(series, {*DEFAULT_QUANTILES, *(quantile or ())}, above)
    if simple := table["simple"].to_numpy().sum() // window.horizon:
        tell(f"{simple:,} series got a simple forecast: too little history for a model.")
    if output:
        files.write_file([table], output, format)
    else:
        files.write_stdout(table)
    if plot:
        shown = series[: drawing.MAX_PANELS]
        if len(shown) < len(series):
            tell(f"{plot} shows the first {len(shown)} of {len(series):,} series.")
        past = history_table(grid, window.history(), shown, PLOTTED_STEPS)
        drawing.draw_fans(past, table_of(shown, drawing.LEVELS), plot)
