"""Python client for lagcast.

stream = Client("http://localhost:8000").stream("air")
stream.observe(rows_or_dataframe)
stream.forecast(location="Dongsi", variable="PM2.5", horizon=24)
"""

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
