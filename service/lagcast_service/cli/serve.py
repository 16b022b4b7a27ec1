"""`lagcast serve`"""

from typing import Annotated, Literal

from typer import Option

from lagcast_service.cli.store_options import DEFAULT_STORE, AcceptDataLoss, StoreOption


def serve(
    host: Annotated[
        str, Option(envvar="LAGCAST_HOST", help="Any but a loopback address needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(envvar="LAGCAST_PORT", min=0, max=65535)] = 8000,
    store: StoreOption = DEFAULT_STORE,
    accept_data_loss: AcceptDataLoss = False,
    idle_seconds: Annotated[
        float,
        Option(
            envvar="LAGCAST_IDLE_SECONDS", min=1, help="A stream unread this long leaves memory."
        ),
    ] = 600,
    cache_mib: Annotated[
        int,
        Option(envvar="LAGCAST_CACHE_MIB", min=1, help="Memory for windows kept between requests."),
    ] = 2048,
    log_level: Annotated[
        Literal["debug", "info", "warning"],
        Option(envvar="LAGCAST_LOG_LEVEL", help="With debug, every request is logged."),
    ] = "info",
) -> None:
    """The keys are read from LAGCAST_API_KEY (read and write) and LAGCAST_READ_KEY (read only)."""
    from lagcast_service.server import run

    run(host, port, store, accept_data_loss, idle_seconds, cache_mib, log_level)
