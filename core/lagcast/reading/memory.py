"""Earlier names, until the write path uses `Schema`, `Target` and `read_whole`."""

from collections.abc import Sequence
from typing import Any

from lagcast.reading.batch import Batch
from lagcast.reading.options import DEFAULTS, ReadOptions
from lagcast.reading.read import read_whole
from lagcast.reading.schema import MOST_SCHEMAS, SCHEMA_OF_STORED_SERIES, Schema, Target

MOST_LAYOUTS = MOST_SCHEMAS
Remembered = Schema
Layouts = Sequence[Schema] | None


def read_body(
    body: bytes, kind: str | None, options: ReadOptions | None = None, *more: Any, **named: Any
) -> Batch:
    if len(more) > 3 and more[3] is None:
        more = (*more[:3], [SCHEMA_OF_STORED_SERIES], *more[4:])
    return read_whole(body, kind, options or DEFAULTS, Target(*more, **named))
