"""The `lagcast` command. Only the module of the command being run is imported."""

import sys
from importlib import import_module

import typer

from lagcast_core.errors import InputError

# command -> (module in this package, function in it)
COMMANDS = {
    "serve": ("serve", "serve"),
    "demo": ("demo", "demo"),
    "inspect": ("inspect", "inspect"),
    "load": ("load", "load"),
    "forecast": ("forecast", "forecast"),
    "crossing": ("forecast", "crossing"),
    "backtest": ("backtest", "backtest"),
    "worker": ("worker", "worker"),
    "export": ("transfer", "export"),
    "import": ("transfer", "import_"),
}


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("lagcast"))
        raise typer.Exit


def _lagcast(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Streaming forecasts for time x location x variable data, with nothing to tune."""


def main() -> None:
    app = typer.Typer(
        callback=_lagcast,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
        module, function = COMMANDS[name]
        app.command(name)(getattr(import_module(f"{__name__}.{module}"), function))
    try:
        app(prog_name="lagcast")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
