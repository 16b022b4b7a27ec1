"""The options of every command that opens a store."""

from typing import Annotated

import typer

DEFAULT_STORE = "lagcast.db"

StoreOption = Annotated[
    str,
    typer.Option(
        "--store",
        envvar="LAGCAST_STORE",
        metavar="FILE|URL",
        help="A SQLite file, redis://HOST:PORT, redis+sentinel://HOST:PORT/NAME "
        "or redis+cluster://HOST:PORT.",
    ),
]
AcceptDataLoss = Annotated[
    bool,
    typer.Option(
        "--accept-data-loss",
        envvar="LAGCAST_ACCEPT_DATA_LOSS",
        help="Use a Redis that can lose or evict acknowledged writes.",
    ),
]
