"""The file argument and the options that the commands that read one share."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_origin

import typer

from lagcast.reading import ReadOptions, options, read_edges
from lagcast.settings import Settings, checked
from lagcast_core.errors import InputError
from lagcast_core.window.rules import Absent, Aggregate, Kind

T = TypeVar("T")


def _setting(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Stream settings")


def file_option(help: str, panel: str | None = None) -> Any:
    return typer.Option(help=help, exists=True, dir_okay=False, rich_help_panel=panel)


@dataclass(frozen=True)
class Inputs:
    file: Path
    options: ReadOptions
    settings: Settings  # only what the user stated
    locations: Path | None
    edges: list[tuple[str, str, float]]
    exclusions: Path | None


def _gather(
    file: Annotated[
        Path,
        typer.Argument(
            help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not.",
            exists=True,
            dir_okay=False,
        ),
    ],
    step: Annotated[str | None, _setting("30s, 5min, 1h, 1d, 1bd, 1w, 1mo or 1.")] = None,
    horizon: Annotated[str | None, _setting("A count of steps, or a duration: 24h.")] = None,
    timezone: Annotated[str | None, _setting("Such as Europe/Berlin. Default: UTC.")] = None,
    kind: Annotated[Kind | None, _setting("With events, every row counts.")] = None,
    known_ahead: Annotated[
        list[str] | None, _setting("A column whose future values are given, such as a price.")
    ] = None,
    holidays: Annotated[str | None, _setting("Whose public holidays: DE or US-CA.")] = None,
    absent: Annotated[Absent | None, _setting("What a step without a row means.")] = None,
    aggregate: Annotated[Aggregate | None, _setting("How readings in a step combine.")] = None,
    settings: Annotated[
        Path | None, file_option("All settings, as JSON. Flags win.", "Stream settings")
    ] = None,
    locations: Annotated[
        Path | None,
        file_option("A table of id columns, coordinates and attributes.", "Stream settings"),
    ] = None,
    edges: Annotated[
        Path | None, file_option("A table of source, target, weight.", "Stream settings")
    ] = None,
    exclusions: Annotated[
        Path | None,
        file_option("Times not to learn from: a table of from, to, note.", "Stream settings"),
    ] = None,
    **reading: Any,
) -> Inputs:
    flags: dict[str, Any] = {"step": step, "horizon": horizon, "timezone": timezone}
    flags |= {"kind": kind, "absent": absent, "aggregate": aggregate}
    flags |= {"known_ahead": known_ahead or None, "holidays": holidays}
    stated = read_side_file(settings, _read_settings) if settings else {}
    stated |= {name: value for name, value in flags.items() if value is not None}
    pairs = read_side_file(edges, read_edges) if edges else []
    given = checked(ReadOptions, {name: value for name, value in reading.items() if value})
    return Inputs(file, given, Settings.checked(stated), locations, pairs, exclusions)


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, an `Inputs`, with the flags that make one."""
    shared = [*inspect.signature(_gather).parameters.values()][:-1] + _reading_flags()
    own = [*inspect.signature(command).parameters.values()][1:]

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(_gather(**{flag.name: arguments.pop(flag.name) for flag in shared}), **arguments)

    flags = [flag.replace(kind=inspect.Parameter.KEYWORD_ONLY) for flag in shared + own]
    vars(run)["__signature__"] = inspect.Signature(flags)
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


def read_side_file(path: Path, read: Callable[[Path], T]) -> T:
    """Name the file in any error, which would otherwise seem to be about the main one."""
    try:
        return read(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _reading_flags() -> list[inspect.Parameter]:
    flags = []
    for name, field in ReadOptions.model_fields.items():
        option = typer.Option(
            options.flag(name), help=field.description, rich_help_panel="Reading the file"
        )
        kind: Any = field.annotation
        many = get_origin(kind) is list
        flags.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None if many else field.default,
                annotation=Annotated[kind | None if many else kind, option],
            )
        )
    return flags


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        body = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not JSON: {error}") from error
    if not isinstance(body, dict):
        raise InputError('settings are one JSON object, such as {"step": "1h"}')
    return Settings.checked(body).stated()
