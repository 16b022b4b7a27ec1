"""The blocking and async clients: a connection, joined to the routes that both share."""

import os
from ipaddress import ip_address
from typing import Any, Self, overload

import httpx

from lagcast_client.exchange import Exchange
from lagcast_client.frames import Framing, Library
from lagcast_client.procedures import Awaiting, Blocking
from lagcast_client.routes.base import TableT, segment
from lagcast_client.routes.data import DataRoutes
from lagcast_client.routes.exclusions import ExclusionRoutes
from lagcast_client.routes.forecasts import ForecastRoutes
from lagcast_client.routes.insights import InsightRoutes
from lagcast_client.routes.model import ModelRoutes
from lagcast_client.routes.plans import PlanRoutes
from lagcast_client.routes.series import SeriesRoutes
from lagcast_client.routes.service import ServiceRoutes
from lagcast_client.writers import CAPACITY, INTERVAL, AsyncWriter, Writer

DEFAULT_URL = "http://localhost:8000"
TIMEOUT = 60.0
RETRIES = 5


class _Stream(
    DataRoutes[TableT],
    ModelRoutes[TableT],
    SeriesRoutes[TableT],
    ForecastRoutes[TableT],
    InsightRoutes[TableT],
    PlanRoutes[TableT],
    ExclusionRoutes[TableT],
):
    def __init__(self, http: Any, name: str, retries: int, frames: Library | None) -> None:
        self.name, self._http, self._framing = name, http, Framing(frames) if frames else None
        self._exchange = Exchange(f"/v1/streams/{segment(name)}", retries)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class Stream(Blocking, _Stream[TableT]):
    """One stream of a `Client`."""

    def writer(self, *, interval: float = INTERVAL, capacity: int = CAPACITY) -> Writer:
        """A buffer of up to `capacity` rows that is sent every `interval` seconds."""
        return Writer(self._http, self._exchange, interval, capacity)


class AsyncStream(Awaiting, _Stream[TableT]):
    """One stream of an `AsyncClient`."""

    def writer(self, *, interval: float = INTERVAL, capacity: int = CAPACITY) -> AsyncWriter:
        """A buffer of up to `capacity` rows that is sent every `interval` seconds."""
        return AsyncWriter(self._http, self._exchange, interval, capacity)


def _connection(url: str, api_key: str | None, timeout: float) -> dict[str, Any]:
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError(f"the URL must start with http:// or https://, as in {DEFAULT_URL}")
    key = (os.environ.get("LAGCAST_API_KEY", "") if api_key is None else api_key).strip()
    # httpx would refuse such a header too, but quoting the key in its message.
    if not key.isprintable():
        raise ValueError("the API key holds a control character")
    headers = {"Authorization": f"Bearer {key}".encode()} if key else {}
    # A proxy cannot reach this machine's loopback, and would see the key.
    direct = {"http://": None, "https://": None} if _is_this_machine(httpx.URL(url).host) else None
    return {"base_url": url, "headers": headers, "timeout": timeout, "mounts": direct}


def _is_this_machine(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


class Client(Blocking, ServiceRoutes):
    """A connection to a lagcast service. Safe to share between threads.

    `api_key` defaults to the environment's LAGCAST_API_KEY. A request that meets a network
    fault or an overloaded server is tried `retries` more times, with growing pauses.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._http = httpx.Client(**_connection(url, api_key, timeout), transport=transport)
        self._exchange = Exchange("", retries)

    @overload
    def stream(self, name: str) -> Stream: ...
    @overload
    def stream(self, name: str, *, frames: Library) -> Stream[Any]: ...
    def stream(self, name: str, *, frames: Library | None = None) -> Stream[Any]:
        """A handle on the stream of that name. Its first write creates it.

        With `frames`, which needs pyarrow, tables are "pandas", "polars" or "pyarrow" frames.
        """
        return Stream(self._http, name, self._exchange.retries, frames)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(Awaiting, ServiceRoutes):
    """`Client` for asyncio: the same methods, awaited."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float = TIMEOUT,
        retries: int = RETRIES,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._http = httpx.AsyncClient(**_connection(url, api_key, timeout), transport=transport)
        self._exchange = Exchange("", retries)

    @overload
    def stream(self, name: str) -> AsyncStream: ...
    @overload
    def stream(self, name: str, *, frames: Library) -> AsyncStream[Any]: ...
    def stream(self, name: str, *, frames: Library | None = None) -> AsyncStream[Any]:
        """A handle on the stream of that name. Its first write creates it.

        With `frames`, which needs pyarrow, tables are "pandas", "polars" or "pyarrow" frames.
        """
        return AsyncStream(self._http, name, self._exchange.retries, frames)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
