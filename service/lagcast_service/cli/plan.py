"""`lagcast plan`: the planner's cycle, on a stream of a running service."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import typer

from lagcast.tables import aligned, json_table
from lagcast_client.routes.base import JsonObject, segment
from lagcast_service.cli import files
from lagcast_service.cli import questions as flags
from lagcast_service.cli.connection import DEFAULT_URL, StreamOption, UrlOption, connected
from lagcast_service.cli.terminal import tell

plan = typer.Typer(no_args_is_help=True)


def _one_part(name: str | None) -> str | None:
    """Of a URL's path, which the service then checks."""
    try:
        return None if name is None else unquote(segment(name))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error


PlanArgument = Annotated[str, typer.Argument(help="The plan's name.", callback=_one_part)]
LocationOption = Annotated[list[str] | None, typer.Option(help="Only this location. Repeatable.")]
Variables = Annotated[list[str] | None, typer.Option(help="Only this variable. Repeatable.")]
_SHARES = "wape", "bias", "coverage", "original_wape"


@plan.command()
def publish(
    name: PlanArgument,
    stream: StreamOption,
    horizon: Annotated[str | None, typer.Option(help="A count of steps, or a duration.")] = None,
    location: LocationOption = None,
    variable: Variables = None,
    where: flags.WhereOption = None,
    first: flags.From = None,
    last: flags.To = None,
    quantile: flags.Quantiles = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Keep today's forecast under a name."""
    steps: JsonObject = {"horizon": horizon, "start": first, "end": last, "quantile": quantile}
    with connected(url, stream) as client:
        _say_stored(client.publish(name, location, variable, where=where, **steps))


@plan.command()
def upload(
    name: PlanArgument,
    file: Annotated[Path, typer.Argument(help="The forecast.", exists=True, dir_okay=False)],
    stream: StreamOption,
    variable: Annotated[str | None, typer.Option(help="What its values are of.")] = None,
    period: Annotated[str | None, typer.Option(help="Each value is the sum over a 1mo.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Of a workbook.")] = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Keep someone else's forecast as a plan."""
    with connected(url, stream) as client:
        _say_stored(client.set_plan(name, file, variable=variable, period=period, sheet=sheet))


@plan.command()
def override(
    name: PlanArgument,
    stream: StreamOption,
    factor: Annotated[float | None, typer.Option(help="Multiply by this: 1.1 is +10%.")] = None,
    add: Annotated[float | None, typer.Option(help="Add this amount to their sum.")] = None,
    value: Annotated[float | None, typer.Option(help="Make their sum this.")] = None,
    note: Annotated[str | None, typer.Option(help="Why.")] = None,
    location: LocationOption = None,
    variable: Variables = None,
    where: flags.WhereOption = None,
    first: flags.From = None,
    last: flags.To = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Change the plan for some series and times."""
    said: JsonObject = {"factor": factor, "add": add, "value": value, "note": note}
    with connected(url, stream) as client:
        made = client.override(name, location, variable, where=where, start=first, end=last, **said)
    print(f"Override {made['id']} changes the plan by {made['change']:+,.6g}")


@plan.command()
def take_back(
    name: PlanArgument,
    override: Annotated[
        str,
        typer.Argument(help="Its id, as `lagcast plan list NAME` shows it.", callback=_one_part),
    ],
    stream: StreamOption,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Remove an override."""
    with connected(url, stream) as client:
        client.take_back(name, override)


@plan.command("list")
def list_(
    stream: StreamOption,
    name: Annotated[
        str | None, typer.Argument(help="A plan, to list its overrides.", callback=_one_part)
    ] = None,
    output: flags.OutputOption = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """List the plans, or one's overrides."""
    format = files.check_output(output)
    with connected(url, stream) as client:
        table = client.plans() if name is None else client.overrides(name)
    files.write_answer(table, output, format)


@plan.command()
def show(
    name: PlanArgument,
    stream: StreamOption,
    output: flags.OutputOption = None,
    location: LocationOption = None,
    variable: Variables = None,
    where: flags.WhereOption = None,
    group_by: flags.GroupBy = None,
    period: flags.Period = None,
    over_steps: flags.OverSteps = False,
    first: flags.From = None,
    last: flags.To = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Write a plan's numbers or totals, beside the original."""
    format = files.check_output(output)
    asked: JsonObject = {"where": where, "period": period, "over_steps": over_steps, "plan": name}
    asked |= {"start": first, "end": last}
    with connected(url, stream) as client:
        if group_by:
            table = client.total(location, variable, group_by=group_by, **asked)
        else:
            table = client.forecast(location, variable, **asked)
    files.write_answer(table, output, format)


@plan.command()
def report(
    names: Annotated[list[str], typer.Argument(help="The plans to compare.")],
    stream: StreamOption,
    by: Annotated[
        list[str] | None, typer.Option(help="An attribute, location, time or horizon. Repeatable.")
    ] = None,
    period: flags.Period = None,
    lead: Annotated[str | None, typer.Option(help="Only what was planned so far ahead.")] = None,
    location: LocationOption = None,
    variable: Variables = None,
    where: flags.WhereOption = None,
    first: flags.From = None,
    last: flags.To = None,
    output: Annotated[Path | None, typer.Option(help="Write all its columns to a file.")] = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Say how far off the plans were, beside lagcast's own forecast and seasonal naive."""
    format, by = files.check_output(output), ["variable", *(by or ())]
    asked: JsonObject = {"by": by, "period": period, "start": first, "end": last, "lead": lead}
    with connected(url, stream) as client:
        table = client.accuracy(location, variable, where=where, plan=names, **asked)
    if output:
        files.write_file([table], output, format)
    if not len(table):
        return tell("None of the planned steps has an outcome yet.")
    shown = [*table.column_names[: table.column_names.index("count") + 1], *_SHARES]
    rows = [[_cell(name, row[name]) for name in shown] for row in json_table(table)]
    print(aligned([shown, *rows]))


@plan.command()
def delete(
    name: PlanArgument,
    stream: StreamOption,
    before: Annotated[str | None, typer.Option(help="Only editions from before this.")] = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Delete a plan with its overrides."""
    with connected(url, stream) as client:
        client.delete_plan(name, before=before)


def _say_stored(receipt: JsonObject) -> None:
    tell(*receipt["notes"])
    counts = "{rows:,} rows of {series:,} series, from {time} to {until}".format(**receipt)
    more = [f"{receipt[name]:,} {name}" for name in ("replaced", "overrides") if receipt[name]]
    print("; ".join([f"{receipt['plan']}: {counts}", *more]))


def _cell(column: str, value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:{'+' * (column == 'bias')}.1%}" if column in _SHARES else str(value)
