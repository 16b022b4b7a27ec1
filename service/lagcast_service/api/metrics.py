"""Prometheus metrics, and the log of requests."""

import logging
import time
from collections.abc import Callable, Iterator
from functools import cache

from prometheus_client import REGISTRY, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lagcast.store import Head, Store, StoreUnavailable

log = logging.getLogger(__name__)

_REQUESTS = Counter("lagcast_requests", "Requests answered.", ["method", "route", "status"])
_LATENCY = Histogram(
    "lagcast_request_seconds",
    "Time to answer a request.",
    ["method", "route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
)
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})
_NO_SNIFFING = b"x-content-type-options", b"nosniff"

# These are read from the store, so every replica reports the same, whoever did the work.
_PER_STREAM: dict[str, tuple[str, Callable[[Head], float | None]]] = {
    "ingested_observations_total": ("Observations accepted.", lambda head: head.log.written),
    "stored_observations": ("Observations in the store.", lambda head: head.rows),
    "model_age_seconds": (
        "Time since the served model was fitted.",
        lambda head: time.time() - head.model.fitted_at if head.model else None,
    ),
    "model_unseen_observations": (
        "Observations accepted since the served model was fitted.",
        lambda head: head.log.written - (head.model.written if head.model else 0),
    ),
    "refit_seconds": (
        "Time that the last refit took.",
        lambda head: head.attempt.seconds if head.attempt else None,
    ),
    "refits_total": (
        "Refits that succeeded.",
        lambda head: head.attempt.published if head.attempt else 0,
    ),
    "refit_failures": (
        "Refits that have failed since the last success.",
        lambda head: head.attempt.failures if head.attempt else 0,
    ),
}


class RequestMetrics:
    """Middleware that counts and times each request, and logs those that fail."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def send_and_note(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), _NO_SNIFFING]
            await send(message)

        try:
            await self.app(scope, receive, send_and_note)
        finally:
            _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in _METHODS else "other"
    route = getattr(scope.get("route"), "path", "other")
    requests, latency = _instruments(method, route, status)
    requests.inc()
    latency.observe(seconds)
    level = logging.DEBUG if status < 400 else logging.INFO if status < 500 else logging.WARNING
    if log.isEnabledFor(level):
        # Never the path, query or headers as sent: a misplaced key could be in any of them.
        stream = scope.get("path_params", {}).get("stream", "")[:128] or None
        fields = {"method": method, "route": route, "stream": stream, "status": status}
        fields["seconds"] = round(seconds, 4)
        log.log(level, "%s %s %s", method, route, status, extra=fields)


@cache
def _instruments(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _LATENCY.labels(method, route)


class _StoreCollector(Collector):
    def __init__(self, store: Store, in_memory: int) -> None:
        self._store, self._in_memory = store, in_memory

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("lagcast_streams_in_memory", "Windows held.", self._in_memory)
        try:
            heads, up = self._store.heads(), True
        except StoreUnavailable:
            heads, up = {}, False
        yield GaugeMetricFamily("lagcast_store_up", "Whether the store answers.", up)
        for name, (meaning, read) in _PER_STREAM.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"lagcast_{name}", meaning, labels=["stream"])
            for stream, head in heads.items():
                if (value := read(head)) is not None:
                    family.add_metric([stream], value)
            yield family


def exposition(store: Store, in_memory: int) -> bytes:
    return generate_latest(REGISTRY) + generate_latest(_StoreCollector(store, in_memory))
