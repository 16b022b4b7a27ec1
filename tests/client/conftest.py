import asyncio
import inspect

import httpx
import pytest

from lagcast_client import AsyncClient, AsyncStream, Client, exchange


class Awaited:
    """An async client or stream that a blocking test can call."""

    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(self._target, name)(*args, **kwargs)
            if isinstance(result, AsyncStream):
                return Awaited(result, self._runner)
            assert inspect.iscoroutine(result)
            return self._runner.run(result)

        return call


class Link(httpx.MockTransport):
    """The way to the real server, with faults on demand.

    Each request takes the next of `faults`: a response to give instead, or "lose answer".
    While `down`, nothing connects.
    """

    def __init__(self):
        super().__init__(self._carry)
        self.faults, self.requests, self.down = [], [], False
        self.wire = httpx.HTTPTransport()

    def _carry(self, request):
        self.requests.append(request)
        if self.down:
            raise httpx.ConnectError("connection refused")
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, httpx.Response):
            return fault
        response = self.wire.handle_request(request)
        content = response.read()
        if fault == "lose answer":
            raise httpx.ReadTimeout("timed out")
        kind = response.headers.get("content-type", "")
        return httpx.Response(response.status_code, headers={"content-type": kind}, content=content)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(exchange, "FIRST_PAUSE", 0.001)
    monkeypatch.delenv("LAGCAST_API_KEY", raising=False)


@pytest.fixture
def link():
    link = Link()
    with link.wire:
        yield link


@pytest.fixture(params=["blocking", "async"])
def connect(request):
    """Makes clients of each flavour, so that one test covers both."""
    with asyncio.Runner() as runner:

        def make(url, **options):
            if request.param == "blocking":
                return Client(url, **options)
            return Awaited(AsyncClient(url, **options), runner)

        yield make


@pytest.fixture
def stream(connect, server, stream_name):
    return connect(server.url).stream(stream_name)
