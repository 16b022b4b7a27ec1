"""The flags that say what is asked, for the commands that need no server."""

from pathlib import Path
from typing import Annotated, Literal

import typer

_PANEL = "What to forecast"

Quantiles = Annotated[
    list[float] | None,
    typer.Option(
        help="A further quantile, such as 0.95.", min=1e-6, max=1 - 1e-6, rich_help_panel=_PANEL
    ),
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(help="Only locations with an attribute: region:north.", rich_help_panel=_PANEL),
]
GroupBy = Annotated[
    list[str] | None,
    typer.Option(help="Totals by an attribute; by `variable`, of all.", rich_help_panel=_PANEL),
]
Period = Annotated[
    str | None,
    typer.Option(help="A row for each calendar 1d, 1w, 1mo, 1q or 1y.", rich_help_panel=_PANEL),
]
OverSteps = Annotated[
    bool, typer.Option("--over-steps", help="One row for all steps.", rich_help_panel=_PANEL)
]
Average = Annotated[
    bool, typer.Option("--average", help="Such rows are means, not sums.", rich_help_panel=_PANEL)
]
PeakOption = Annotated[
    Literal["max", "min"] | None,
    typer.Option(
        help="Such rows are the highest or lowest value, and when.", rich_help_panel=_PANEL
    ),
]
Locations = Annotated[
    list[str] | None,
    typer.Option(
        help="Only this one. It may have no sensor, or be a point: @52.52,13.4.",
        rich_help_panel=_PANEL,
    ),
]
From = Annotated[
    str | None, typer.Option("--from", help="The first date or time.", rich_help_panel=_PANEL)
]
To = Annotated[
    str | None,
    typer.Option("--to", help="The last, in place of a horizon.", rich_help_panel=_PANEL),
]
OutputOption = Annotated[
    Path | None,
    typer.Option(
        help="A .csv, .xlsx, .json or .parquet file. Default: CSV on stdout.", dir_okay=False
    ),
]
