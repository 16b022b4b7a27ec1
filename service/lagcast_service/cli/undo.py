"""`lagcast undo`: take back an upload."""

from typing import Annotated

import typer

from lagcast_service.cli import files
from lagcast_service.cli.connection import DEFAULT_URL, StreamOption, UrlOption, connected


def undo(
    stream: StreamOption,
    upload: Annotated[
        int | None, typer.Argument(help="Its id. Without one, the uploads are listed.")
    ] = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    with connected(url, stream) as client:
        if upload is None:
            return files.write_answer(client.uploads(), None, "csv")
        undone = client.undo(upload)
    names = {"deleted": "deleted", "restored": "restored", "series": "series gone"}
    print(f"{stream}: " + ", ".join(f"{undone.get(key, 0):,} {n}" for key, n in names.items()))
