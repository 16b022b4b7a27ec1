"""`lagcast demo`: a throwaway service, fed with simulated weather."""

import itertools
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from lagcast.tables import aligned
from lagcast_client import Client, LagcastError, Stream
from lagcast_core.errors import InputError
from lagcast_service.simulation import SimulatedField

STREAM = "simulated-weather"
HISTORY_HOURS = 21 * 24
SHOWN = {"location": "r3c6", "variable": "pm25"}
HOST = "127.0.0.1"


def demo(
    port: Annotated[
        int | None,
        typer.Option(help="Default: 8000, or a free one.", min=1, max=65535, envvar="LAGCAST_PORT"),
    ] = None,
    interval: Annotated[float, typer.Option(help="Seconds to a simulated hour.", min=0)] = 2,
    steps: Annotated[
        int | None, typer.Option(help="Stop after this many live hours. Default: at Ctrl-C.", min=0)
    ] = None,
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    port = _free_port(port)
    url = f"http://{HOST}:{port}"
    try:
        with suppress(KeyboardInterrupt), Client(url) as client, _service(port, client):
            _feed(client.stream(STREAM), url, interval, steps)
    except LagcastError as error:
        raise InputError(str(error)) from error


def _feed(stream: Stream, url: str, interval: float, steps: int | None) -> None:
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    field = SimulatedField(hour - timedelta(hours=HISTORY_HOURS))
    locations = field.locations()
    _say(
        f"This data is simulated: smog and warm air drift over {len(locations)} stations in a wind "
        f"from the west.\nLoading {HISTORY_HOURS // 24} days of it and fitting a model...\n"
    )
    stream.set_locations(locations)
    stream.observe(row for _ in range(HISTORY_HOURS) for row in field.advance())
    stream.wait_for_model()
    columns = ("mean", "q10", "q90")
    rows = [
        [row["time"], *(f"{row[name]:.1f}" for name in columns)]
        for row in stream.forecast(SHOWN["location"], SHOWN["variable"], horizon=6)
    ]
    query = "&".join(f"{name}={value}" for name, value in SHOWN.items())
    _say(
        f"Forecast of {SHOWN['variable']} at {SHOWN['location']}:\n"
        f"{aligned([['time', *columns], *rows])}\n\n"
        f"Dashboard  {url}/#stream={STREAM}&{query}\n"
        f"API docs   {url}/docs\n"
        f"Try        curl '{url}/v1/streams/{STREAM}/forecast?{query}'\n\n"
        f"A simulated hour now passes every {interval:g} s. Press Ctrl-C to stop.\n"
    )
    for _ in itertools.count() if steps is None else range(steps):
        (expected,) = stream.forecast(SHOWN["location"], SHOWN["variable"], horizon=1)
        time.sleep(interval)
        readings = field.advance()
        stream.observe(readings)
        seen = next(row for row in readings if row["location"] == SHOWN["location"])
        _say(
            "{time}  forecast {mean:5.1f} ({q10:.1f} to {q90:.1f})".format(**expected)
            + f"  observed {seen[SHOWN['variable']]:5.1f}"
        )


@contextmanager
def _service(port: int, client: Client) -> Iterator[None]:
    with TemporaryDirectory(prefix="lagcast-demo-") as folder:
        log = Path(folder, "serve.log")
        command = [sys.executable, "-m", "lagcast_service", "serve", "--host", HOST]
        command += ["--port", str(port), "--store", str(Path(folder, "demo.db"))]
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            while not client.ready():
                if process.poll() is not None:
                    raise InputError(f"the service did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield
        finally:
            process.terminate()
            process.wait()


def _free_port(wanted: int | None) -> int:
    """Make sure of the port first, or the demo would feed whatever already listens there."""
    for port in (wanted,) if wanted else (8000, 0):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise InputError(f"cannot listen on port {wanted}; choose another", field="port")


def _say(text: str) -> None:
    print(text, flush=True)
