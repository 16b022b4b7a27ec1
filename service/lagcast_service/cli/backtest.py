"""`lagcast backtest`: how good would the forecasts have been?"""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import TYPE_CHECKING, Annotated

import typer

from lagcast.reading import read_time
from lagcast_core.errors import InputError
from lagcast_core.observations import Clock
from lagcast_core.window.steps import Step
from lagcast_service.cli.inputs import Inputs, file_option, read_side_file, with_inputs
from lagcast_service.cli.terminal import aligned, progress, tell

if TYPE_CHECKING:
    import pyarrow as pa

    from lagcast_core.backtest import Scorecard, Scores
    from lagcast_service.local.dataset import Dataset

DECILES = tuple(tenth / 10 for tenth in range(1, 10))
LISTED_VARIABLES = 40


@with_inputs
def backtest(
    inputs: Inputs,
    origins: Annotated[
        Path | None, file_option("A CSV with one column, origin. Default: over the last fifth.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            help="Write every forecast to a .csv, .json or .parquet file.", dir_okay=False
        ),
    ] = None,
) -> None:
    """Replay a file as a stream, and print its errors beside those of a seasonal-naive forecast."""
    from lagcast_core.backtest import Scorecard, spread_origins
    from lagcast_service.cli import files

    format = files.check_output(output, inputs.file) if output else "csv"
    dataset = files.read_dataset(inputs)
    truth = dataset.window(replace(dataset.settings.rules(), window=None, retention=None))
    clock, zone = truth.grid.clock, truth.grid.timezone
    if origins:
        times = read_side_file(origins, lambda path: _read_origins(path, clock, zone))
    else:
        times = spread_origins(truth)
    tell(f"Forecasting {truth.horizon} steps of {truth.grid.step} from each origin.")
    scorecard = Scorecard(truth)
    tables = _replay(dataset, times, scorecard, DECILES if output else (0.1, 0.9))
    if output:
        files.write_file(tables, output, format)
    else:
        for _ in tables:
            pass
    print(_report(scorecard.scores(), scorecard.season))


def _replay(
    dataset: "Dataset", origins: list[int], scorecard: "Scorecard", quantiles: tuple[float, ...]
) -> Iterator["pa.Table"]:
    """Each origin's forecast table, scored on the way."""
    from lagcast.tables import forecast_table
    from lagcast_core.backtest import replay

    settings = dataset.settings
    paced = settings.refit_every and dataset.rows.clock == "utc"
    pace = Step.parse(settings.refit_every or "").length if paced else None
    run = replay(
        dataset.rows, settings.rules(), origins, dataset.places, settings.var_options(), pace
    )
    with progress(f"origins: {len(origins)}", keep=True) as advance:
        for done, at in enumerate(run, start=1):
            table = forecast_table(
                at.grid, at.history, at.outlook, at.horizon, at.series, quantiles
            )
            columns = (table[name].to_numpy() for name in ("mean", "q10", "q90"))
            scorecard.add(at, *(column.reshape(-1, at.horizon).T for column in columns))
            advance(done / len(origins))
            yield table
        advance(1)


def _read_origins(path: Path, clock: Clock, timezone: str) -> list[int]:
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    cells = [[cell.strip() for cell in row] for row in csv.reader(lines) if "".join(row).strip()]
    if len(cells) < 2 or [name.lower() for name in cells[0]] != ["origin"]:
        raise InputError("expected one column, headed origin, with at least one time")
    times = set()
    for row, (text, *_) in enumerate(cells[1:], start=1):
        try:
            kind, time = read_time(text, timezone, "origin")
        except InputError as error:
            raise InputError(error.cause, row=row, field="origin") from error
        if kind != clock:
            wanted = "a step number" if clock == "steps" else "a calendar time"
            raise InputError(f"{text} is not {wanted}, as the data has", row=row, field="origin")
        times.add(time)
    return sorted(times)


def _report(scores: list["Scores"], season: int) -> str:
    if not scores:
        return "No observation follows the origins, so there is nothing to score."
    rows = [["variable", "scored", "MAE", "naive MAE", "RMSE", "naive RMSE", "80% coverage"]]
    for entry in scores[:LISTED_VARIABLES]:
        errors = entry.mae, entry.naive_mae, entry.rmse, entry.naive_rmse
        numbers = [f"{error:.4g}" for error in errors]
        rows.append([entry.variable, f"{entry.count:,}", *numbers, f"{entry.coverage:.0%}"])
    lines = [aligned(rows)]
    if len(scores) > LISTED_VARIABLES:
        lines.append(f"and {len(scores) - LISTED_VARIABLES:,} more variables")
    repeats = "the last value" if season == 1 else f"the last {season} steps"
    lines.append(f"\nSeasonal naive repeats {repeats}.")
    if ratios := [s.rmse / s.naive_rmse for s in scores if s.rmse and s.naive_rmse]:
        over = " (geometric mean over variables)" if len(ratios) > 1 else ""
        lines.append(
            f"lagcast's RMSE is {geometric_mean(ratios):.2f} times seasonal naive's{over}."
        )
    return "\n".join(lines)
