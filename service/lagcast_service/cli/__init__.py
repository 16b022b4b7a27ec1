"""The `lagcast` command. Only the module of the command being run is imported."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import typer

from lagcast_core.errors import InputError

COMMANDS = {
    "serve": "Run the service.",
    "demo": "Start a throwaway service, feed it live simulated weather, and print its forecasts.",
    "inspect": "Show each column's role, the step, the series and the first rows of a file.",
    "load": "Send a file to a running service. It is safe to run again, as after an interruption.",
    "forecast": "Forecast every series in a file, or their totals, with no server.",
    "crossing": "Tell whether and when each series passes a threshold; soonest first.",
    "fill": "Write a file's series on their grid, with estimates where readings are missing.",
    "backtest": "Replay a file as a stream, and print its errors beside those of seasonal naive.",
    "undo": "Undo an upload to a running service, and bring back what it replaced.",
    "plan": "Publish, override and score plans on a running service.",
    "worker": "Refit the streams of a Redis store. Run as many workers as you like.",
    "export": "Write a stream's observations, settings, places and model to one file.",
    "import": "Make a new stream from an exported file.",
}
# Each other command is the function of its name in the module of its name.
_ELSEWHERE = {
    "crossing": ("forecast", "crossing"),
    "export": ("transfer", "export"),
    "import": ("transfer", "import_"),
}
_ON_FILES = ("inspect", "load", "forecast", "crossing", "fill", "backtest", "plan")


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


class _WithoutFrames:
    """Arrow loads pandas if it is installed, though no frame can reach it here."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(f"the command does not use {name}", name=name)


def _start_lightly() -> None:
    """For a small file, most of the time would else go on starting and ending the process."""
    sys.meta_path.insert(0, _WithoutFrames())
    os.environ.update(OPENBLAS_NUM_THREADS="1", PYDANTIC_DISABLE_PLUGINS="1")
    gc.set_threshold(100_000)  # imports make many objects, and none of them is garbage
    atexit.register(gc.freeze)


def _function(command: str) -> Any:
    module, function = _ELSEWHERE.get(command, (command, command))
    return getattr(import_module(f"{__name__}.{module}"), function)


def main() -> None:
    # Names may hold letters that the terminal's encoding lacks. Error output does this by itself.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        callback=_lagcast,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    chosen = next((word for word in sys.argv[1:] if word in COMMANDS), None)
    if chosen in _ON_FILES:
        _start_lightly()
    for name, summary in COMMANDS.items():
        run = _function(name) if name == chosen else lambda: None
        if isinstance(run, typer.Typer):
            app.add_typer(run, name=name, help=summary)
        else:
            app.command(name, help=f"{summary}\n\n{run.__doc__ or ''}")(run)
    try:
        app(prog_name="lagcast")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
