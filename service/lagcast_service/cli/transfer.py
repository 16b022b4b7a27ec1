"""`lagcast export` and `lagcast import`: move a whole stream between stores."""

import re
from pathlib import Path
from typing import Annotated

import typer

from lagcast.limits import STREAM_NAME_PATTERN
from lagcast_core.errors import InputError
from lagcast_service.cli.store_options import DEFAULT_STORE, AcceptDataLoss, StoreOption


def export(
    file: Annotated[Path, typer.Argument(help="The file to write, such as air.lagcast.")],
    stream: Annotated[str, typer.Option(help="The stream to export.")],
    store: StoreOption = DEFAULT_STORE,
) -> None:
    from lagcast.store.archive import export_stream
    from lagcast_service.backends import is_shared, open_store

    if not is_shared(store) and not Path(store).exists():
        raise InputError(f"there is no store at {store}: name it with --store")
    if file.resolve() == Path(store).resolve():
        raise InputError(f"{file} is the store itself: name another file to write")
    with open_store(store, accept_loss=True) as source:
        if stream not in source.names():
            known = ", ".join(source.names()[:20]) or "none"
            raise InputError(f"there is no stream {stream!r} in this store, which has: {known}")
        head = export_stream(source.stream(stream, as_it_is=True), file)
    print(f"Exported {head.rows:,} observations of {stream!r} to {file}")


def import_(
    file: Annotated[Path, typer.Argument(help="A file written by `lagcast export`.")],
    stream: Annotated[
        str | None, typer.Option(help="A name for the new stream, if not the one it had.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    accept_data_loss: AcceptDataLoss = False,
) -> None:
    from lagcast.store.archive import archived_name, import_stream
    from lagcast_service.backends import open_store

    name = stream or archived_name(file)
    if not re.fullmatch(STREAM_NAME_PATTERN, name):
        raise InputError(f"{name!r} is not a stream name: use letters, digits, '_', '.' and '-'")
    with open_store(store, accept_loss=accept_data_loss) as target:
        head = import_stream(target.stream(name), file)
    print(f"Imported {head.rows:,} observations as {name!r}")
