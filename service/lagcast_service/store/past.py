"""Past forecasts: a list, and a Parquet table for each. They change with a model's publication."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from lagcast.kept import Kept, keep
from lagcast_service.store.stream import StoredStream

PAST_KEY = "past"


class NewPast(NamedTuple):
    forecasts: Sequence[tuple[Kept, bytes]]
    budget: int


def table_key(kept: Kept) -> str:
    return f"past/{kept.key}"


def decode(data: bytes | None) -> list[Kept]:
    return msgspec.json.decode(data or b"[]", type=list[Kept])


def load(stream: StoredStream) -> list[Kept]:
    return decode(stream.read([PAST_KEY])[0])


def changes(stream: StoredStream, new: NewPast) -> dict[str, Any]:
    """Those that add the new ones and keep to the budget."""
    before, tables = load(stream), dict(new.forecasts)
    after = keep(before, tables, new.budget)
    if after == before:
        return {}
    leaving = {table_key(one): None for one in set(before).difference(after)}
    coming = {table_key(one): tables[one] for one in after if one in tables}
    return {**leaving, **coming, PAST_KEY: after or None}
