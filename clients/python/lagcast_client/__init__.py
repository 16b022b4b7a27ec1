"""Python client for lagcast.

stream = Client("http://localhost:8000").stream("air")
stream.observe(rows_or_dataframe)
stream.forecast(location="Dongsi", variable="PM2.5", horizon=24)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lagcast_client.answers import Receipt, Table
    from lagcast_client.client import AsyncClient, AsyncStream, Client, Stream
    from lagcast_client.errors import (
        Conflict,
        InvalidInput,
        LagcastError,
        ModelNotReady,
        NotFound,
        ResponseError,
        TooLarge,
        Unauthorized,
        Unavailable,
        Undelivered,
        Unreachable,
    )
    from lagcast_client.writers import AsyncWriter, Writer

__all__ = [
    "AsyncClient",
    "AsyncStream",
    "AsyncWriter",
    "Client",
    "Conflict",
    "InvalidInput",
    "LagcastError",
    "ModelNotReady",
    "NotFound",
    "Receipt",
    "ResponseError",
    "Stream",
    "Table",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Undelivered",
    "Unreachable",
    "Writer",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Loaded on first use, as the command needs parts of this package but not httpx."""
        for module in ("answers", "errors", "writers", "client") if name in __all__ else ():
            if hasattr(found := import_module(f"{__name__}.{module}"), name):
                return getattr(found, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
