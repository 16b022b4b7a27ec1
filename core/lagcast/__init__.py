"""Streaming forecasts for time x location x variable data: tables in, tables out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lagcast.readout import Readout, read
    from lagcast_core.errors import InputError

__all__ = ["InputError", "Readout", "read"]

# Loaded on first use, as every command and server process imports this package.
_MODULES = {
    "InputError": "lagcast_core.errors",
    "Readout": "lagcast.readout",
    "read": "lagcast.readout",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'lagcast' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
