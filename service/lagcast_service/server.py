"""One API process, from opening the store to a graceful stop."""

import gc
import logging
import os
import signal
import socket
import sys

import uvicorn
from threadpoolctl import threadpool_limits

from lagcast.limits import MIB
from lagcast_core.cache import CACHE
from lagcast_core.errors import InputError
from lagcast_service.api.access import ApiKeys, is_loopback
from lagcast_service.api.app import create_app
from lagcast_service.backends import is_shared, open_store
from lagcast_service.logs import configure_logging
from lagcast_service.refits.worker import Refits
from lagcast_service.streams.streams import Streams

GRACE_SECONDS = 8  # within the 10 s that container engines allow
# Clients should be the ones to close, or a request crosses the closing. Prometheus waits 5 minutes.
IDLE_CONNECTION_SECONDS = 360

log = logging.getLogger(__name__)


def run(
    host: str,
    port: int,
    store_url: str,
    accept_loss: bool,
    idle_seconds: float,
    cache_mib: int,
    log_level: str,
) -> None:
    keys = ApiKeys(_key("LAGCAST_API_KEY"), _key("LAGCAST_READ_KEY"))
    if not keys and not is_loopback(host):
        raise InputError(
            f"listening on {host or 'every address'} would let anyone on the network in: "
            "set LAGCAST_API_KEY, or listen on 127.0.0.1"
        )
    configure_logging(log_level)
    CACHE.budget = cache_mib * MIB
    # uvicorn raises the signal again once it has stopped, which would skip closing the store.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    sys.setswitchinterval(0.0002)  # the longest that a busy thread keeps the event loop waiting
    threadpool_limits(1)  # requests run side by side already
    with _listen(host, port) as listener, open_store(store_url, accept_loss=accept_loss) as store:
        streams = Streams(store, remote=is_shared(store_url), idle_seconds=idle_seconds)
        config = uvicorn.Config(
            create_app(streams, Refits(store, store_url), keys),
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_CONNECTION_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        gc.freeze()  # spares each collection a walk over all that was imported
        gc.set_threshold(2000, 5, 200)  # or a large request's objects are walked again and again
        address = f"[{host}]" if ":" in host else host
        log.info("lagcast is at http://%s:%d", address, listener.getsockname()[1])
        server = uvicorn.Server(config)
        server.run([listener])
    if not server.started:
        sys.exit("error: the service could not start; the log above has the cause")


def _key(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise OSError(f"cannot listen on {host}, port {port}: {cause}") from error
