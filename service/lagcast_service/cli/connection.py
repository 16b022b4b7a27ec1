"""The options and the client of the commands that talk to a running service."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from lagcast_client import Client, LagcastError, Stream
from lagcast_client.frames import Library
from lagcast_core.errors import InputError

DEFAULT_URL = "http://127.0.0.1:8000"

StreamOption = Annotated[str, typer.Option(help="The stream's name.")]
UrlOption = Annotated[
    str,
    typer.Option(help="The service. Its key comes from LAGCAST_API_KEY.", envvar="LAGCAST_URL"),
]


@contextmanager
def connected(url: str, stream: str, frames: Library | None = "pyarrow") -> Iterator[Stream[Any]]:
    """What the client refuses or fails with becomes an error that the command prints."""
    try:
        client = Client(url)
        handle = client.stream(stream, frames=frames) if frames else client.stream(stream)
    except ValueError as error:
        raise InputError(str(error)) from error
    try:
        with client:
            yield handle
    except LagcastError as error:
        raise InputError(str(error)) from error
