"""What a stream stores beside its rows, its model and the attributes of its locations.

A line here is all that a further kind needs: it is then written by `Change.put`, atomically with
anything else, and is exported, imported and reached by deletion, in memory as in a database.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lagcast.past_forecasts import PastForecast
from lagcast.reading import Labels
from lagcast.reading.categories import BLANK
from lagcast.serialising import Json
from lagcast.store import parts
from lagcast.store.documents import Document, Erasure, Remains, Tables
from lagcast.store.plans import PLANS
from lagcast_core.observations import Observations
from lagcast_core.window.places import Exclusion


@dataclass(frozen=True)
class _RowsDocument(Document[Observations]):
    def encode(self, value: Observations) -> bytes:
        return parts.encode(value)

    def decode(self, data: bytes) -> Observations:
        return parts.decode(data).rows


def _erase_layouts(layouts: list[Json] | None, _: Erasure, remains: Remains) -> list[Json] | None:
    """A stream that has lost all its rows starts anew.

    A schema names the series that were columns or were renamed, and keeps the texts of a table of
    one location.
    """
    if remains.nothing:
        return []
    ids = {part for location in remains.locations for part in (location, *location.split("/"))}

    def erased(schema: Json) -> Json:
        texts = (schema.get("constants") or schema.get("labels") or {}).values()
        dropped = () if ids.isdisjoint(texts) else ("constants", "labels", "span")
        kept = {name: value for name, value in schema.items() if name not in dropped}
        if "values" in kept:
            gone = {*remains.locations, *remains.variables}
            kept["values"] = [name for name in kept["values"] if name not in gone]
        if "rename" in kept:
            kept["rename"] = [pair for pair in kept["rename"] if ids.isdisjoint(pair.split("="))]
        return kept

    return layouts and [*map(erased, layouts)]


def _erase_labels(labels: Labels, erasure: Erasure, remains: Remains) -> Labels:
    """A code is a position, so a label that no row has any more leaves a mark in its place."""
    erased = {}
    for name, texts in labels.items():
        if not (remains.nothing or name in remains.variables):
            if remains.locations or not erasure.expiry:
                used = remains.values_of(name)
                texts = tuple(
                    text if code in used or text == BLANK else f"(deleted {code})"
                    for code, text in enumerate(texts)
                )
            erased[name] = texts
    return erased


def _erase_ends(ends: Observations, erasure: Erasure, _: Remains) -> Observations:
    taken = erasure.takes(ends)
    return ends.take(~taken).trimmed() if np.any(taken) else ends


def _erase_exclusions(
    exclusions: list[Exclusion], erasure: Erasure, remains: Remains
) -> list[Exclusion]:
    """They outlast the deletion of a period, whose rows may be loaded again."""
    of_all = erasure.locations is None and erasure.variables is None and erasure.start is None
    return [
        one
        for one in exclusions
        if not erasure.emptied
        and not (of_all and erasure.stop is not None and one.stop <= erasure.stop)
        and one.variable not in remains.variables
        and remains.names.isdisjoint(value for _, value in one.where)
    ]


# The `locations`, `details` and `edges` that the user stated.
PLACES: Document[Json] = Document("places", Json, {}, shapes_model=True)
# The schema of each kind of table. None: the stream is from before they were stored.
LAYOUTS: Document[list[Json] | None] = Document("layouts", list[Json], None, _erase_layouts)
# The label of each code, for the inputs that are text.
LABELS: Document[Labels] = Document("labels", dict[str, tuple[str, ...]], {}, _erase_labels)
# The time at which each series was last said to have ended.
ENDS = _RowsDocument("ends", Observations, Observations.empty(), _erase_ends)
NEW_ENDS = _RowsDocument("new-ends", Observations, Observations.empty(), _erase_ends)
# The times that the model is not to learn from.
EXCLUSIONS: Document[list[Exclusion]] = Document(
    "exclusions", list[Exclusion], [], _erase_exclusions
)
# Past forecasts.
PAST: Tables[PastForecast] = Tables(
    "past", list[PastForecast], [], derived_at=lambda kept: kept.origin
)
# Deletions whose rows are gone, and which have yet to reach all of the above.
ERASURES: Document[list[Erasure]] = Document("erasures", list[Erasure], [])

CONTENTS: tuple[Document[Any], ...] = (
    PLACES,
    LAYOUTS,
    LABELS,
    ENDS,
    NEW_ENDS,
    PAST,
    PLANS,
    EXCLUSIONS,
    ERASURES,
)
