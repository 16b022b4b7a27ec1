"""`lagcast worker`: run refits for the API replicas that share a Redis."""

import asyncio
import logging
import signal
from typing import Annotated

import typer

from lagcast_core.errors import InputError
from lagcast_service.cli.store_options import AcceptDataLoss, StoreOption

logger = logging.getLogger(__name__)


def worker(
    store: StoreOption,
    concurrency: Annotated[
        int, typer.Option(envvar="LAGCAST_CONCURRENCY", min=1, help="Streams refitted at once.")
    ] = 2,
    accept_data_loss: AcceptDataLoss = False,
) -> None:
    from lagcast_service.backends import is_shared, open_store
    from lagcast_service.logs import configure_logging
    from lagcast_service.refits.worker import Refits

    if not is_shared(store):
        raise InputError(
            "a worker needs a Redis store; on SQLite, `lagcast serve` refits by itself"
        )
    configure_logging()

    async def work_until_stopped(refits: Refits) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with refits:
            logger.info("worker started", extra={"concurrency": concurrency})
            await stop.wait()

    with open_store(store, accept_loss=accept_data_loss) as opened:
        asyncio.run(work_until_stopped(Refits(opened, store, work=True, concurrency=concurrency)))
