"""`lagcast backtest`: how good would the forecasts have been?"""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from lagcast.reading import read_time
from lagcast_core.errors import InputError
from lagcast_core.observations import Clock
from lagcast_service.cli import questions as flags
from lagcast_service.cli.inputs import Inputs, file_option, read_side_file, with_inputs
from lagcast_service.cli.terminal import progress, tell

T = TypeVar("T")

DECILES = tuple(tenth / 10 for tenth in range(1, 10))


@with_inputs
def backtest(
    inputs: Inputs,
    origins: Annotated[
        Path | None, file_option("A CSV with one column, origin. Default: over the last fifth.")
    ] = None,
    rival: Annotated[
        Path | None, file_option("Someone else's forecast, to score on the same cells.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            help="Write every forecast to a .csv, .xlsx, .json or .parquet file.", dir_okay=False
        ),
    ] = None,
    quantile: flags.Quantiles = None,
    where: flags.WhereOption = None,
    group_by: flags.GroupBy = None,
    period: flags.Period = None,
    over_steps: flags.OverSteps = False,
    average: flags.Average = False,
    peak: flags.PeakOption = None,
) -> None:
    from lagcast.answers.queries import TotalQuery, aggregate_of, query_of
    from lagcast.library.backtesting import Replay
    from lagcast.plans.rival import Rival
    from lagcast_service.cli import files

    format = files.check_output(output, inputs.file, rival)
    query = query_of(
        TotalQuery,
        {"quantile": quantile, "where": where, "group_by": group_by}
        | {"period": period, "over_steps": over_steps, "aggregate": aggregate_of(average, peak)},
    )
    stream, times = files.read_stream(inputs), None
    tell(*stream.notes)
    if origins:
        clock, zone = stream.rows.clock, stream.settings.zone
        times = read_side_file(origins, lambda path: _read_origins(path, clock, zone))
    theirs = read_side_file(rival, lambda path: Rival(stream, path, period)) if rival else None
    tell(*(theirs.notes if theirs else ()))
    run = Replay(stream, query, times, theirs)
    tell(f"Forecasting {run.horizon} steps of {run.step} from each origin.")
    tables = _with_progress(run.tables(DECILES if output else ()), len(run.origins))
    if output:
        files.write_file(tables, output, format)
    else:
        for _ in tables:
            pass
    print(run.report())


def _with_progress(tables: Iterator[T], count: int) -> Iterator[T]:
    with progress(f"origins: {count}", keep=True) as advance:
        for done, table in enumerate(tables, start=1):
            advance(done / count)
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
