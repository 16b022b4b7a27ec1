"""Streaming forecasts for time x location x variable data: tables in, tables out.

`forecast` and `backtest` take a frame or a file, `read` shows how it is read, and a `Forecaster`
keeps its model between questions.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lagcast.inspection.readout import Readout, read
    from lagcast.library.backtesting import Backtest
    from lagcast.library.calls import backtest, forecast
    from lagcast.library.forecaster import Forecaster
    from lagcast_core.errors import Conflict, InputError, NotFound

__all__ = [
    "Backtest",
    "Conflict",
    "Forecaster",
    "InputError",
    "NotFound",
    "Readout",
    "backtest",
    "forecast",
    "read",
]

# Loaded on first use, as every command and server process imports this package.
_MODULES = {
    "Backtest": "lagcast.library.backtesting",
    "Forecaster": "lagcast.library.forecaster",
    **dict.fromkeys(("backtest", "forecast"), "lagcast.library.calls"),
    **dict.fromkeys(("Readout", "read"), "lagcast.inspection.readout"),
    **dict.fromkeys(("Conflict", "InputError", "NotFound"), "lagcast_core.errors"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'lagcast' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
