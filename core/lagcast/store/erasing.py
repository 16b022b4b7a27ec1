"""Taking deleted rows out of all that was derived from them.

The commit that deletes the last of the rows notes an `Erasure`, and the one that ends this work
takes the note away. So whoever deletes or refits next finishes what a crash interrupted.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from lagcast.store import attributes, uploads
from lagcast.store.change import Change
from lagcast.store.contents import CONTENTS, ERASURES
from lagcast.store.documents import Erasure, Remains, Tables
from lagcast.store.head import Head
from lagcast.store.keys import StoredStream
from lagcast.store.races import retrying
from lagcast.store.snapshot import Snapshot
from lagcast_client.frames import split_id

REWRITE_ROWS = 1 << 21  # of tables, in one commit


def finish(stream: StoredStream) -> None:
    while pending := stream.document(stream.head(), ERASURES):
        clean: set[str] = set()  # the keys of tables that have been seen to
        while not retrying(stream, partial(_erase_tables, stream, pending[0], clean)):
            pass
        retrying(stream, partial(_conclude, stream, pending[0]))


def _erase_tables(stream: StoredStream, erasure: Erasure, clean: set[str], head: Head) -> bool:
    """Whether that was all of them."""
    change, allowance = Change(stream, head), REWRITE_ROWS
    if erasure not in change.get(ERASURES):  # another process has finished it
        return True
    for tables in (content for content in CONTENTS if isinstance(content, Tables)):
        entries, new = [], {}
        for entry in change.get(tables):
            if entry.key in clean or allowance <= 0 or tables.spares(erasure, entry):
                entries.append(entry)
            elif not erasure.emptied and (table := stream.table(tables, entry)) is not None:
                if len(kept := tables.remainder(erasure, entry, table)):
                    allowance -= max(entry.rows, 1)
                    if kept is not table:
                        new[entry := tables.relisted(entry, kept)] = kept
                    entries.append(entry)
                    clean.add(entry.key)
        change.put_tables(tables, entries, new)
    if change.values:
        change.commit()
    return allowance > 0


def _conclude(stream: StoredStream, erasure: Erasure, head: Head) -> None:
    change = Change(stream, head)
    if erasure in (pending := change.get(ERASURES)):
        remains = _remains(stream, head, erasure)
        attributes.forget(change, remains.locations)
        uploads.erase(change, erasure)
        for document in CONTENTS:
            if document.erase:
                after = document.erase(before := change.get(document), erasure, remains)
                if after is not before and document.encode(after) != document.encode(before):
                    change.put(document, after)
        # Rows that arrive meanwhile may need what would be forgotten.
        unchanged = ["log"] if change.values else []
        change.put(ERASURES, [other for other in pending if other != erasure])
        change.allow_when_full()
        change.commit(*unchanged)


def _remains(stream: StoredStream, head: Head, erasure: Erasure) -> Remains:
    """Ids that were named count too, as an earlier release may have left their traces."""
    locations = {location for location, _ in erasure.gone}.union(erasure.locations or ())
    variables = {variable for _, variable in erasure.gone}.union(erasure.variables or ())
    if erasure.emptied:
        locations.update(attributes.every(stream, head))
    names: set[str] = set()
    if locations or variables:
        with_rows = Snapshot(stream, head).ids()
        locations, variables = locations - with_rows[0], variables - with_rows[1]
        names = _names_in(locations) - _names_in(with_rows[0] if locations else ())

    def values_of(variable: str) -> set[float]:
        chunks = Snapshot(stream, head).read()
        found = (np.unique(rows.value[rows.matches(variables=[variable])]) for rows in chunks)
        return {value for values in found for value in values.tolist()}

    nothing = erasure.emptied and not head.rows
    return Remains(frozenset(locations), frozenset(variables), nothing, frozenset(names), values_of)


def _names_in(locations: Iterable[str]) -> set[str]:
    return {name for location in locations for name in (location, *split_id(location))}
