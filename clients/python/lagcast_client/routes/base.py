"""What the routes of a stream share."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

from lagcast_client.answers import Table
from lagcast_client.exchange import Exchange, new_key
from lagcast_client.plans import Plan

Ids = str | Iterable[str] | None
Time = str | int | date | None
Horizon = int | str | None
Levels = float | Iterable[float] | None
Document = dict[str, Any]


class StreamRoutes:
    name: str
    _exchange: Exchange

    def _table(
        self, path: str, location: Ids = None, variable: Ids = None, **query: object
    ) -> Plan[Table]:
        query |= {"location": location, "variable": variable}
        return Table((yield from self._exchange.json("GET", path, query)))

    def _download(self, path: str, file: Path, query: Document, accept: str) -> Plan[None]:
        # A download that breaks off must not pass for the whole.
        partial = file.with_name(f"{file.name}.{new_key()}.part")
        try:
            with partial.open("wb") as sink:
                yield from self._exchange.send("GET", path, query, accept=accept, sink=sink)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)
